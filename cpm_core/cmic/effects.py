"""Step 3 (section 4.3) for any outcome, with hidden confounders and an interval."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from cpm_core.cmic.columns import as_frame, discrete_codes, group_rows, kind_of, without_arrow
from cpm_core.cmic.identify import IdFormula, NotIdentified, back_door_sets
from cpm_core.cmic.resampling import Cells, Placebo, mean_of
from cpm_core.cmic.structure import SINK, Edge, as_edges
from cpm_core.errors import InputError
from cpm_core.names import require_names

MAX_JOINT_CELLS = 50_000
_CONTROL, _TREATED, _NEITHER = range(3)  # A row's arm: which value of the cause it has.


@dataclass(frozen=True)
class Effect:
    """An effect, its 95% bootstrap interval, and how it was reached.

    `method` is "back door", "ID algorithm", "no causal path" (the effect is 0) or "not identified"
    (it is NaN). `unsupported` is the share of rows that have no counterpart with the other value
    of the cause. The effect is that on the remaining rows, and NaN when none remain. `thin` is
    the share with fewer than five counterparts; the interval is too narrow when that is large.
    """

    effect: float
    low: float
    high: float
    method: str
    adjustment: tuple[Hashable, ...] = ()
    unsupported: float = 0.0
    thin: float = 0.0
    placebo: Placebo | None = None

    @property
    def identified(self) -> bool:
        return self.method != "not identified"

    def __str__(self) -> str:
        if not self.identified:
            return "Not identified: with these hidden confounders, no amount of data gives it."
        if self.method == "no causal path":
            return "Effect 0: the graph has no path from the cause to the outcome."
        adjusted = ", ".join(map(str, self.adjustment)) if self.adjustment else "nothing"
        how = f"adjusting for {adjusted}" if self.method == "back door" else "by the ID algorithm"
        if math.isnan(self.effect):
            return f"No estimate: {how}, no row has a counterpart with the other value."
        interval = f"95% interval {self.low:+.3f} to {self.high:+.3f}"
        return f"Effect {self.effect:+.3f} ({interval}), {how}; {self.unsupported:.1%} unsupported."


def back_door_effect(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Equation 4 by Equation 5: the sum over z of P(z) (E[L | A = 1, z] - E[L | A = 0, z]).

    A stratum z is one setting of the confounders. P(z) is their joint distribution, over the strata
    that hold both arms. Rows are counted, and L totalled, in arrays of (..., strata, arms).
    """
    means = mean_of(totals[..., :2], counts[..., :2])
    rows = _supported_rows(counts)
    with np.errstate(invalid="ignore"):
        return (rows * (means[..., _TREATED] - means[..., _CONTROL])).sum(-1) / rows.sum(-1)


def stratified(confounders: Iterable[np.ndarray], arms: np.ndarray, values: np.ndarray) -> Cells:
    strata = group_rows(confounders, len(arms))
    return Cells(strata * 3 + arms, (strata.max() + 1, 3), values)


def _supported_rows(counts: np.ndarray, least: int = 1) -> np.ndarray:
    """The size of each stratum that holds `least` rows of both arms; 0 for the rest."""
    return np.where((counts[..., :2] >= least).all(axis=-1), counts.sum(axis=-1), 0)


def concept_effect(
    members: dict[str, np.ndarray],
    graph: nx.DiGraph,
    concept: str,
    target: np.ndarray,
    hidden: Sequence[Edge],
    rng: np.random.Generator,
) -> Effect:
    """Equation 4: E[target | do(concept = 1)] - E[target | do(concept = 0)]."""
    if not nx.has_path(graph, concept, SINK):  # Too few rows may hide one, so estimate anyway.
        graph = nx.DiGraph(graph)
        graph.add_edge(concept, SINK)
    codes = {name: has.view(np.uint8) for name, has in members.items()}.__getitem__
    return _estimate(codes, graph, concept, SINK, codes(concept), target.astype(float), hidden, rng)


def _estimate(
    codes: Callable[[Any], np.ndarray],
    graph: nx.DiGraph,
    cause: Hashable,
    outcome: Hashable,
    arms: np.ndarray,
    values: np.ndarray,
    hidden: Sequence[Edge],
    rng: np.random.Generator,
) -> Effect:
    """The effect on `values` of moving from arm 0 to arm 1. `codes` gives a node's column."""
    sets = back_door_sets(graph, cause, outcome, hidden)
    options = {nodes: stratified(map(codes, nodes), arms, values) for nodes in sets}
    if options:
        adjustment = min(options, key=lambda nodes: _rank_adjustment(options[nodes].counts))
        return _by_back_door(options[adjustment], adjustment, rng)
    try:
        formula = IdFormula(graph, cause, outcome, hidden)
    except NotIdentified:
        return Effect(math.nan, math.nan, math.nan, "not identified")
    return _by_id_algorithm(formula, list(map(codes, formula.nodes[:-1])), arms, values, rng)


def _rank_adjustment(counts: np.ndarray) -> tuple[int, float]:
    """The best adjustment set loses the fewest rows, and then gives the least variance."""
    rows = _supported_rows(counts)
    return -int(rows.sum()), round(float(rows**2.0 @ (1 / counts[:, :2].clip(1)).sum(axis=1)), 6)


def _by_back_door(cells: Cells, nodes: tuple[Hashable, ...], rng: np.random.Generator) -> Effect:
    unsupported = float(1 - _supported_rows(cells.counts).sum() / cells.counts.sum())
    thin = float(1 - _supported_rows(cells.counts, least=5).sum() / cells.counts.sum())
    if unsupported == 1:
        return Effect(math.nan, math.nan, math.nan, "back door", nodes, unsupported, thin)
    effect = float(back_door_effect(cells.counts, cells.totals))
    low, high = cells.interval(back_door_effect, rng)
    placebo = cells.placebo(back_door_effect, effect, rng)
    return Effect(effect, low, high, "back door", nodes, unsupported, thin, placebo)


def _by_id_algorithm(
    formula: IdFormula,
    columns: list[np.ndarray],
    arms: np.ndarray,
    values: np.ndarray,
    rng: np.random.Generator,
) -> Effect:
    shape = tuple(int(codes.max()) + 1 for codes in columns)
    if math.prod(shape) > MAX_JOINT_CELLS:
        raise InputError(
            f"The ID algorithm needs the joint table of {len(shape)} variables, with "
            f"{math.prod(shape):,} cells, and the limit is {MAX_JOINT_CELLS:,}. Use fewer of them."
        )
    # The formula is linear in the outcome, so a number can stand in as a probability.
    span = float(np.ptp(values)) if np.ptp(values) else 1.0
    cells = Cells(np.ravel_multi_index(columns, shape), shape, (values - values.min()) / span)
    compared = [columns[formula.cause][np.argmax(arms == arm)] for arm in (_CONTROL, _TREATED)]

    def estimate(counts: np.ndarray, totals: np.ndarray) -> tuple[float, float]:
        table = formula(np.stack([counts - totals, totals], axis=-1) / len(arms))[compared]
        mass = table.sum(axis=1)
        if mass.min() <= 0:
            return math.nan, 1.0
        unsupported = max(0.0, float(round(1 - mass.min(), 12)))
        return span * float(np.diff(table[:, 1] / mass)[0]), unsupported

    def estimate_each(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return np.array([effect for effect, _ in map(estimate, counts, totals)])

    effect, unsupported = estimate(cells.counts, cells.totals)
    low, high = [effect, effect] if math.isnan(effect) else cells.interval(estimate_each, rng)
    return Effect(effect, low, high, "ID algorithm", (), unsupported, unsupported)


def causal_effect(
    frame: pd.DataFrame,
    graph: nx.DiGraph,
    cause: Hashable,
    outcome: Hashable,
    treated: Any = 1,
    control: Any = 0,
    outcome_value: Any = None,
    *,
    hidden: Iterable[Edge] = (),
    random_state: int | None = 0,
) -> Effect:
    """Estimate E[outcome | do(cause = treated)] - E[outcome | do(cause = control)].

    Parameters
    ----------
    frame
        A column for each node that the estimate needs. All but the outcome are discrete, and a
        missing value in them counts as a value of its own.
    graph
        A directed acyclic graph. Of the back-door sets that it offers, the one that leaves the
        fewest rows unsupported is used, with the joint distribution of its variables.
    cause, outcome
        Two of its nodes.
    treated, control
        The two values of the cause to compare.
    outcome_value
        Measure the probability of this value. By default a number's mean is measured, or the
        probability of the later of two labels ("yes" rather than "no").
    hidden
        Pairs of nodes that share an unobserved cause. If no back-door set is left, the ID
        algorithm is used, and the result says so if the effect cannot be identified.
    random_state
        Seeds the bootstrap and the placebo. The effect itself is not random.

    Examples
    --------
    >>> frame = pd.DataFrame({"rain": [0, 1, 1, 1] * 25, "wet": [0, 1, 1, 0] * 25})
    >>> round(causal_effect(frame, nx.DiGraph([("rain", "wet")]), "rain", "wet").effect, 3)
    0.667
    """
    frame = as_frame(frame, "frame")
    if not isinstance(graph, nx.DiGraph) or not nx.is_directed_acyclic_graph(graph):
        raise InputError("The graph must be a networkx.DiGraph with no cycle. Check its edges.")
    require_names([cause, outcome], graph, "node")
    pairs = as_edges(hidden, graph, "hidden")
    upstream = nx.ancestors(graph, cause) | nx.ancestors(graph, outcome) | {cause, outcome}
    require_names([node for node in graph if node in upstream], frame.columns, "column")
    require_names([treated, control], frame[cause].dropna().unique().tolist(), f"{cause!r} value")
    if cause == outcome or treated == control:
        raise InputError("The cause and outcome must differ, and so must treated and control.")
    values = _outcome_values(frame[outcome], outcome_value)
    if not nx.has_path(graph, cause, outcome):
        return Effect(0.0, 0.0, 0.0, "no causal path")
    arms = np.full(len(frame), _NEITHER, dtype=np.uint8)
    for arm, value in ((_CONTROL, control), (_TREATED, treated)):
        arms[(frame[cause] == value).to_numpy(dtype=bool, na_value=False)] = arm

    def codes(node: Hashable) -> np.ndarray:
        return discrete_codes(frame[node])

    rng = np.random.default_rng(random_state)
    return _estimate(codes, graph, cause, outcome, arms, values, pairs, rng)


def _outcome_values(series: pd.Series, value: Any) -> np.ndarray:
    series = without_arrow(series)  # Arrow would cast infinity to True, to compare with booleans.
    if unusable := int((series.isna() | series.isin([np.inf, -np.inf])).sum()):
        raise InputError(
            f"{unusable} values of the outcome {series.name!r} are missing or infinite. "
            "Drop or fill those rows first."
        )
    if value is None and kind_of(series) == "number":
        return series.to_numpy(dtype=float)
    labels = sorted(series.unique().tolist(), key=str)
    if value is None and len(labels) > 2:
        raise InputError(
            f"The outcome {series.name!r} has {len(labels)} labels. "
            f"Say which to measure with outcome_value, such as {labels[0]!r}."
        )
    value = labels[-1] if value is None else value
    require_names([value], labels, f"{series.name!r} value")
    return (series == value).to_numpy(dtype=float)

"""Step 2 (section 4.2) for any discrete columns, and quicker than in `paper.py`."""

import math
import warnings
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, partial
from itertools import permutations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.stats import iqr

from cpm_core.cmic.columns import Column, as_frame, constant_and_twin_columns, discrete_codes
from cpm_core.cmic.paper import LEAST_NOISE
from cpm_core.cmic.scores import NodeData, Parents, bic_score, logistic_score
from cpm_core.errors import InputError
from cpm_core.names import choose, require_names

SINK = "prediction"  # The node that the paper calls the f-label.
MAX_NODES = 200
_PATIENCE = 30  # Moves allowed without a new best graph.
_TINY = 1e-6

Edge = tuple[Hashable, Hashable]


def gaussian_score(data: NodeData, child: int, parents: Parents) -> float:
    """One node's term of Equation 3, with a linear function F of the parents and Gaussian noise.

    Least squares needs only the covariances. A sink of many classes is one-hot, as in section 4.3.
    """
    covariance = data.covariance
    indicators = range(len(data.columns), len(covariance))
    given = sorted(parents)
    among = covariance[given][:, given]
    ridge = 1e-12 * np.eye(len(given))  # Parents may be collinear.
    score = 0.0
    for target in indicators if child == data.sink and indicators else [child]:
        between = covariance[target, given]
        weights = np.linalg.solve(among + ridge, between)
        variance = covariance[target, target] - weights @ (2 * between - among @ weights)
        likelihood = -data.rows / 2 * math.log(2 * math.pi * math.e * max(variance, LEAST_NOISE))
        score += likelihood - data.penalty * (len(given) + 1)
    return score


def self_score(data: NodeData, child: int, parents: Parents) -> float:
    """The same term, much as the R package by SELF's authors (Cai et al., 2018) computes it.

    F is the child's commonest value for each setting of the parents or, for a number, its mean.
    The noise has the residuals' own distribution.
    """
    if data.is_number(child):
        residuals, spread, settings = data.residuals(child, parents)
        return _kernel_log_likelihood(residuals, spread) - data.penalty * settings
    size = data.sizes[child]
    values = data.codes[child]
    setting = data.settings(parents)
    counts = np.bincount(setting * size + values, data.repeats, (setting.max() + 1) * size)
    counts = counts.reshape(-1, size)  # (settings of the parents, values of the child)
    residuals = values - counts.argmax(axis=1)[setting]
    likelihood = data.sum_n_log_n(residuals + size) - data.n_log_n[data.rows]
    return float(likelihood - data.penalty * counts.any(axis=1).sum() * (size - 1))


def _kernel_log_likelihood(residuals: np.ndarray, spread: float) -> float:
    """Under the residuals' own kernel density, with Silverman's bandwidth, on a fine grid."""
    rows = len(residuals)
    quartile_spread = iqr(residuals) / 1.34
    bandwidth = 0.9 * (min(spread, quartile_spread) if quartile_spread else spread) * rows**-0.2
    step = max(bandwidth / 4, np.ptp(residuals) / 4096, spread / 4096)
    counts = np.bincount(((residuals - residuals.min()) / step).astype(np.intp)).astype(float)
    density = gaussian_filter1d(counts, bandwidth / step, mode="constant") / (rows * step)
    return float(counts @ np.log(density.clip(1e-300)))


SCORES = {
    "logistic": logistic_score,
    "bic": bic_score,
    "gaussian": gaussian_score,
    "self": self_score,
}


def concept_graph(
    members: dict[str, np.ndarray], label: np.ndarray, score: str, forbidden: Sequence[Edge] = ()
) -> nx.DiGraph:
    """The graph over the concepts and the model's `label`, which may cause none of them."""
    columns: dict[Hashable, np.ndarray] = {n: m.astype(np.uint8) for n, m in members.items()}
    # Of two concepts that split the rows alike, neither can be adjusted for the other.
    split = {name: (column == column[0]).tobytes() for name, column in columns.items()}
    twins = [(a, b) for a, b in permutations(split, 2) if split[a] == split[b]]
    search = GraphSearch({**columns, SINK: label}, SINK, score, [*forbidden, *twins])
    search.climb(_PATIENCE)
    return search.graph()


def learn_structure(
    frame: pd.DataFrame,
    sink: Hashable | None = None,
    *,
    score: str = "logistic",
    forbidden: Iterable[Edge] = (),
) -> nx.DiGraph:
    """Learn a directed acyclic graph over discrete columns.

    Parameters
    ----------
    frame
        One node for each column. A missing value counts as a value of its own.
    sink
        A column that causes nothing, such as a model's prediction.
    score
        ``"bic"`` gives each node a full probability table. ``"logistic"`` also lets the sink add
        up its parents, which finds weak causes from fewer rows. Two read the paper's Equation 3:
        ``"gaussian"`` fits a linear function, and ``"self"`` the commonest value. They count a
        column's values 0, 1, 2 and so on, so they suit columns with two values.
    forbidden
        Edges ``(cause, effect)`` that the graph may not hold.

    Returns
    -------
    networkx.DiGraph
        With its score, in nats, as ``graph.graph["score"]``. Nothing in the search is random.
        Data alone often cannot tell an arrow from its reverse. Constant columns, and columns
        that repeat another, are named in a warning.

    Examples
    --------
    >>> frame = pd.DataFrame({"rain": [0, 1, 1, 1] * 25, "wet": [0, 1, 1, 0] * 25})
    >>> list(learn_structure(frame, sink="wet").edges)
    [('rain', 'wet')]
    """
    frame = as_frame(frame, "frame")
    score = choose(score, SCORES, "score")
    require_names([] if sink is None else [sink], frame.columns, "column")
    if len(frame) < 2 or not 0 < frame.shape[1] <= MAX_NODES:
        raise InputError(
            f"A graph needs at least 2 rows and 1 to {MAX_NODES} columns, "
            f"and the frame has shape {frame.shape}. Select the columns that matter."
        )
    columns = {name: discrete_codes(frame[name]) for name in frame.columns.tolist()}
    constant, twins = constant_and_twin_columns(
        {name: Column("category", codes) for name, codes in columns.items()}
    )
    if constant:
        warnings.warn(f"Columns {constant} are constant, so they get no edges.", stacklevel=2)
    for names in twins:
        message = f"Columns {names} repeat one another, so which gets an edge is arbitrary."
        warnings.warn(message, stacklevel=2)
    # This works harder at the arrows' directions than `concept_graph`, where they mean little.
    search = GraphSearch(columns, sink, score, as_edges(forbidden, columns, "forbidden"))
    search.start_from_spanning_tree()
    search.climb()
    search.try_reversing_each_edge()
    return search.graph()


def as_edges(pairs: Any, nodes: Iterable[Hashable], what: str) -> list[Edge]:
    edges = list(pairs or ())
    if not all(isinstance(edge, tuple | list) and len(edge) == 2 for edge in edges):
        raise InputError(f"{what} must be a list of pairs, such as [('a', 'b')], not {pairs!r}.")
    require_names([node for edge in edges for node in edge], nodes, "node")
    return [(first, second) for first, second in edges]


class GraphSearch:
    """Hill climbing on the sum of the nodes' scores. Its matrices are indexed [cause, effect].

    A move adds, deletes or reverses one edge. It changes the parents of two nodes at most, so
    only their columns of `gains` are scored again.
    """

    def __init__(
        self,
        columns: dict[Hashable, np.ndarray],
        sink: Hashable | None,
        score: str,
        forbidden: Sequence[Edge],
    ) -> None:
        self.names = list(columns)
        self.allowed = ~np.eye(len(columns), dtype=bool)
        for cause, effect in forbidden:
            self.allowed[self.names.index(cause), self.names.index(effect)] = False
        sink_index = None if sink is None else self.names.index(sink)
        if sink_index is not None:
            self.allowed[sink_index] = False
        self.score = cache(partial(SCORES[score], NodeData(list(columns.values()), sink_index)))
        self.edges = np.zeros_like(self.allowed)
        self.gains = np.full(self.allowed.shape, -np.inf)  # Of adding or deleting each edge.
        self.node_scores = np.zeros(len(columns))
        self.known: dict[tuple[int, bytes], tuple[float, np.ndarray]] = {}
        for node in range(len(columns)):
            self._rescore(node)

    def graph(self) -> nx.DiGraph:
        graph = nx.DiGraph(score=sum(self.node_scores.tolist()))
        graph.add_nodes_from(self.names)
        graph.add_edges_from((self.names[i], self.names[j]) for i, j in np.argwhere(self.edges))
        return graph

    def climb(self, patience: int = 0, fixed: np.ndarray | None = None) -> None:
        """Take the best move until none helps, then `patience` more that undo no recent move."""
        best = self.edges.copy()
        lead = 0.0  # Of the present graph over the best.
        idle = 0
        recent: deque[tuple[int, int]] = deque(maxlen=min(patience // 2, len(best) - 1))
        while idle < max(patience, 1):
            moves = self._legal_gains()
            if fixed is not None:
                moves[:, fixed] = -np.inf
            for pair in recent:  # Tabu, unless it leads to a new best.
                for i, j in (pair, pair[::-1]):
                    moves[moves[:, i, j] + lead <= _TINY, i, j] = -np.inf
            # Rounded, so that the order of the columns and not the last bit settles a tie.
            reverse, i, j = map(int, np.unravel_index(moves.round(6).argmax(), moves.shape))
            if moves[reverse, i, j] <= (-np.inf if patience else _TINY):
                break
            for cause, effect in [(i, j), (j, i)] if reverse else [(i, j)]:
                self.edges[cause, effect] ^= True
                self._rescore(effect)
            recent.append((i, j))
            lead += moves[reverse, i, j]
            idle += 1
            if lead > _TINY:
                best = self.edges.copy()
                lead = idle = 0
        self._go_to(best)

    def start_from_spanning_tree(self) -> None:
        """Start from the best forest, its arrows leading away from each tree's busiest node.

        A climb from nothing points its first arrows either way, and may keep false colliders.
        """
        pairs = np.minimum(self.gains, self.gains.T).clip(0).round(6)
        forest = nx.maximum_spanning_tree(nx.from_numpy_array(pairs))
        edges = np.zeros_like(self.edges)
        for tree in nx.connected_components(forest):
            for cause, effect in nx.bfs_edges(forest, max(sorted(tree), key=forest.degree)):
                edges[cause, effect] = True
        self._go_to(edges)

    def try_reversing_each_edge(self) -> None:
        """Reverse an edge by force, let both its ends choose their parents afresh, and climb.

        The result is kept if it is no worse. Sweeps go on until one brings nothing.
        """
        before = -np.inf
        while self.node_scores.sum() > before + _TINY:
            before = self.node_scores.sum()
            for cause, effect in np.argwhere(self.edges & self.allowed.T).tolist():
                best = self.edges.copy()
                score = self.node_scores.sum()
                turned = best.copy()
                fixed = np.zeros_like(best)
                turned[:, [cause, effect]] = False
                turned[effect, cause] = fixed[effect, cause] = fixed[cause, effect] = True
                self._go_to(turned)
                self.climb(fixed=fixed)
                self.climb()
                if self.node_scores.sum() < score - _TINY:
                    self._go_to(best)

    def _go_to(self, edges: np.ndarray) -> None:
        changed = np.flatnonzero((edges != self.edges).any(axis=0))
        self.edges = edges.copy()
        for node in changed.tolist():
            self._rescore(node)

    def _rescore(self, node: int) -> None:
        key = node, self.edges[:, node].tobytes()
        if key not in self.known:
            parents = frozenset(np.flatnonzero(self.edges[:, node]).tolist())
            gains = np.full(len(self.edges), -np.inf)
            now = self.score(node, parents)
            for other in np.flatnonzero(self.allowed[:, node]).tolist():
                gains[other] = self.score(node, parents ^ {other}) - now
            self.known[key] = now, gains
        self.node_scores[node], self.gains[:, node] = self.known[key]

    def _legal_gains(self) -> np.ndarray:
        """(2, cause, effect): the gain of toggling and of reversing each edge; -inf for a cycle."""
        step = self.edges.astype(np.float32)
        reach = step
        while not np.array_equal(further := np.minimum(reach + reach @ reach, 1), reach):
            reach = further
        toggle = np.where(reach.T > 0, -np.inf, self.gains)
        reversible = self.edges & (step @ reach == 0)
        return np.stack([toggle, np.where(reversible, self.gains + self.gains.T, -np.inf)])

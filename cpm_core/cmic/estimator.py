"""`CMIC`: the three steps of the paper's figure 1, as one scikit-learn estimator."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cpm_core.cmic import analysis, display, one_row, storage
from cpm_core.cmic.concepts import Concepts, concept_names, find_clusters, find_rules
from cpm_core.cmic.evaluation import as_matrix, best_overlaps, cross_validate
from cpm_core.cmic.interventions import ROWS_EDITED, Experiment, sample_rows, unread_columns
from cpm_core.cmic.outcome import BlackBox, Outcome, as_predictions
from cpm_core.cmic.rules import Rule, parse_rule
from cpm_core.cmic.scores import SCORES
from cpm_core.cmic.structure import Edge, as_edges
from cpm_core.cmic.table import (
    Table,
    as_frame,
    constant_and_twin_columns,
    kind_of,
    read_table,
    take_rows,
)
from cpm_core.errors import InputError
from cpm_core.names import choose

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_ROWS, MAX_ROWS, MAX_COLUMNS = 20, 10_000_000, 500
_CHOICES = {
    "concepts": ("rules", "clusters", "none"),
    "meanings": ("rules", "quartiles"),
    "graph_score": SCORES,
    "output": ("auto", "classes", "number"),
}
_RANGES = {"max_concepts": (1, 40), "n_clusters": (2, 100), "max_rows": (MIN_ROWS, 100_000)}
_MAX_OWN_CONCEPTS = 50


class CMIC(TransformerMixin, BaseEstimator):
    """Explain a model of a table by concepts, a causal graph over them, and their effects.

    Parameters
    ----------
    model
        Anything with ``predict``, or a function of a DataFrame. With None, pass the model's
        predictions to `fit`; there are then no interventions.
    concepts
        ``"rules"`` finds short rules. ``"clusters"`` is the paper's discriminative clustering.
        ``"none"`` uses `extra_concepts` alone.
    meanings
        How a cluster is put into words: short ``"rules"``, or the paper's ``"quartiles"``.
    graph_score
        ``"logistic"``, ``"bic"`` or the paper's ``"self"``; see `learn_structure`.
    max_concepts
        The most rules to find.
    n_clusters
        The k of k-means. By default one for every 30 rows, up to 60.
    cluster_size
        The paper's m, as a share of the discovery rows. By default each cluster's own size.
    extra_concepts
        Your own, by name: ``{"pensioner": {"age": (65, None), "job": ["retired"]}}``.
    forbidden
        Edges ``(cause, effect)`` to leave out of the graph, whose sink is ``"prediction"``.
    hidden
        Pairs of nodes that share an unobserved cause.
    output
        Whether the predictions are ``"classes"`` or a ``"number"``. With ``"auto"``, text, two
        values, or up to 20 whole numbers are classes.
    max_rows
        Concepts and graph come from a sample of at most this many rows. Effects use every row.
    random_state
        A whole number gives one answer in any process.

    Attributes
    ----------
    effects_ : pandas.DataFrame
        A row for each concept (and class, when there are more than two).
    graph_ : networkx.DiGraph
        Over the concepts and ``"prediction"``.
    completeness_ : float
        How well the concepts predict the model on held-out rows: AUC, or R² for a number.
    classes_ : tuple
        The predicted classes in order; empty for a number.
    notes_ : list of str
        What was sampled, set aside or missing.

    Examples
    --------
    >>> X = pd.DataFrame({"age": range(20, 80), "town": ["a", "b", "c"] * 20})
    >>> cmic = CMIC(lambda rows: rows["age"] >= 65, random_state=0).fit(X)
    >>> cmic.effects_[["meaning", "effect", "intervention"]]
        meaning  effect  intervention
    0  age ≥ 65     1.0           1.0
    """

    def __init__(
        self,
        model: Any = None,
        *,
        concepts: str = "rules",
        meanings: str = "rules",
        graph_score: str = "logistic",
        max_concepts: int = 12,
        n_clusters: int | None = None,
        cluster_size: float | None = None,
        extra_concepts: Mapping[str, Mapping[Hashable, Any]] | None = None,
        forbidden: Sequence[Edge] = (),
        hidden: Sequence[Edge] = (),
        output: str = "auto",
        max_rows: int = 20_000,
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.concepts = concepts
        self.meanings = meanings
        self.graph_score = graph_score
        self.max_concepts = max_concepts
        self.n_clusters = n_clusters
        self.cluster_size = cluster_size
        self.extra_concepts = extra_concepts
        self.forbidden = forbidden
        self.hidden = hidden
        self.output = output
        self.max_rows = max_rows
        self.random_state = random_state

    @classmethod
    def as_published(cls, model: Any = None, **settings: Any) -> CMIC:
        """The paper's steps: clusters, quartile meanings and SELF. `settings` may change any."""
        paper: dict[str, Any] = {"concepts": "clusters", "meanings": "quartiles"}
        return cls(model, **{**paper, "graph_score": "self", **settings})

    def fit(self, X: pd.DataFrame, y: Any = None) -> CMIC:
        """Explain the model on the rows of `X`. With no model, `y` holds its predictions."""
        choices, frame = self._checked_settings(), _checked_frame(X)
        # A stream for each step, so that changing one step leaves the others' draws alone.
        sampling, probing, finding, editing, resampling = self._generator().spawn(5)
        kinds = {name: kind_of(frame[name]) for name in frame.columns.tolist()}
        own = self._own_concepts(frame, kinds, required=choices["concepts"] == "none")
        box = None if self.model is None else BlackBox(self.model, frame is not X)
        if box is None and y is None:
            raise InputError("Give a model, CMIC(model).fit(X), or its predictions, fit(X, y).")
        predictions = as_predictions(y, len(frame)) if box is None else box.predict(frame)
        outcome = Outcome.of(predictions, choices["output"])
        targets = outcome.targets(predictions)

        if choices["concepts"] == "rules":  # One table gives one set of rules, whatever the seed.
            sampling = np.random.default_rng(0)
        rows = sample_rows(len(frame), self.max_rows, sampling)
        sample, notes = _usable_columns(read_table(frame.iloc[rows], kinds))
        unread = [] if box is None else unread_columns(box, frame, predictions, probing)
        own_table = read_table(frame.iloc[rows], {c: kinds[c] for c in own.columns})
        concepts, completeness, stability = self._find_concepts(
            choices, sample, targets[rows], not outcome.classes, unread, own, own_table, finding
        )
        kinds = {column: kinds[column] for column in concepts.columns}
        members = concepts.members(read_table(frame, kinds))

        nodes = [*members, analysis.SINK]
        forbidden = as_edges(self.forbidden, nodes, "forbidden")
        hidden = as_edges(self.hidden, nodes, "hidden")
        sampled = {name: member[rows] for name, member in members.items()}
        sink = analysis.sink_column(outcome, targets[rows])
        graph = analysis.concept_graph(sampled, sink, choices["graph_score"], forbidden)
        experiment = None if box is None else Experiment(box, outcome, frame, editing)
        self.effects_ = analysis.effects_table(
            concepts.meanings, members, stability, graph, hidden,
            outcome, targets, experiment, unread, resampling,
        )  # fmt: skip
        self.graph_, self.completeness_, self.classes_ = graph, completeness, outcome.classes
        self.notes_ = notes + _notes(len(frame), len(rows), box, y, unread, bool(members))
        self.n_features_in_ = frame.shape[1]
        self._concepts, self._kinds = concepts, kinds
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Which concepts each row has, as 0 and 1, with the index of `X`."""
        check_is_fitted(self)
        frame = as_frame(X)
        members = self._concepts.members(read_table(frame, self._kinds))
        return pd.DataFrame(members, index=frame.index).astype(np.int64)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The concepts' names."""
        check_is_fitted(self)
        return np.array(list(self._concepts.meanings), dtype=object)

    def flip_test(self, X: pd.DataFrame) -> pd.DataFrame:
        """The paper's table 6: move rows in and out of each meaning's ranges, and ask the model.

        For each concept, `changed` is the share of predictions that change, and `flipped` the
        share of rows whose concept really did.
        """
        check_is_fitted(self)
        if self.model is None:
            raise InputError("The flip test asks the model. Pass it to CMIC() or CMIC.load().")
        frame = _checked_frame(X)
        table = read_table(frame, self._kinds)
        box = BlackBox(self.model, frame is not X)
        experiment = Experiment(box, Outcome(self.classes_), frame, self._generator())
        results = {}
        for name, members in self._concepts.members(table).items():
            edited, changed = experiment.flip(members, self._concepts.meanings[name], table)
            after = self._concepts.members(read_table(edited, self._kinds))[name]
            results[name] = changed, float(np.mean(after != members[experiment.rows]))
        return pd.DataFrame.from_dict(results, "index", columns=["changed", "flipped"])

    def explain_row(self, X: pd.DataFrame, row: Hashable) -> pd.DataFrame:
        """What the model says of the row of `X` labelled `row`, when each concept is switched.

        Up to 200 other rows of `X` each lend the cells that switch the concept. `after` is the
        model's commonest answer to those edits (the median, for a number), and `changed` the share
        of them that change its answer from `before`. `cells` is the smallest edit that gets
        `after`, as ``{column: (old, new)}``, and `also` names the other concepts that it switches.
        """
        check_is_fitted(self)
        if self.model is None:
            raise InputError("Explaining a row asks the model. Pass it to CMIC() or CMIC.load().")
        frame = _checked_frame(X)
        places = np.flatnonzero(frame.index.isin([row]) if isinstance(row, Hashable) else [])
        if len(places) != 1:
            raise InputError(
                f"`row` must be the index label of one row of X, and {len(places)} rows have the "
                "one given. X.index[i] is the label of row i, if no label is repeated."
            )
        box, numeric = BlackBox(self.model, frame is not X), not self.classes_
        return one_row.explain_row(
            box, self._concepts, self._kinds, frame, places[0], numeric, self._generator()
        )

    def plot_graph(self, ax: Axes | None = None) -> Axes:
        """Draw the graph, with the prediction's direct causes marked."""
        from cpm_core.cmic.plots import plot_graph

        check_is_fitted(self)
        return plot_graph(self.graph_, ax)

    def plot_effects(self, ax: Axes | None = None, top: int = 15) -> Axes:
        """Draw the first `top` rows of `effects_`: effect, interval and intervention."""
        from cpm_core.cmic.plots import plot_effects

        check_is_fitted(self)
        return plot_effects(self.effects_.head(top), ax)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the explanation as ``cmic.json`` in `folder`. The model is not saved."""
        check_is_fitted(self)
        storage.save(self, Path(folder))

    @classmethod
    def load(cls, folder: str | PathLike[str], model: Any = None) -> CMIC:
        """Read what `save` wrote. It is plain JSON, so loading runs no code."""
        return storage.load(cls, Path(folder), model)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not hasattr(self, "effects_"):
            return super()._repr_mimebundle_(**kwargs)
        return display.bundle(self)

    @property
    def _repr_html_(self) -> Any:
        return lambda: self._repr_mimebundle_().get("text/html")

    def __sklearn_clone__(self) -> CMIC:
        # The usual clone would reset the model too, and there would be nothing left to explain.
        return type(self)(**self.get_params(deep=False))

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)

    def _checked_settings(self) -> dict[str, str]:
        for name, (low, high) in {**_RANGES, "random_state": (0, 2**64)}.items():
            value = getattr(self, name)
            optional = value is None and name in ("n_clusters", "random_state")
            if not optional and not (isinstance(value, Integral) and low <= int(value) <= high):
                raise InputError(f"{name} must be a whole number from {low} to {high}: {value!r}.")
        size = self.cluster_size
        if size is not None and not (isinstance(size, Real) and 0 < float(size) < 1):
            raise InputError(f"cluster_size must be a share between 0 and 1, or None: {size!r}.")
        return {name: choose(getattr(self, name), valid, name) for name, valid in _CHOICES.items()}

    def _own_concepts(self, frame: pd.DataFrame, kinds: Any, required: bool) -> Concepts:
        specs = {} if self.extra_concepts is None else self.extra_concepts
        if not isinstance(specs, Mapping) or not required <= len(specs) <= _MAX_OWN_CONCEPTS:
            raise InputError(
                f"extra_concepts must map {int(required)} to {_MAX_OWN_CONCEPTS} names to rules, "
                "such as {'pensioner': {'age': (65, None)}}."
            )
        if any(not isinstance(name, str) or name == analysis.SINK for name in specs):
            raise InputError(f"A concept's name must be text other than {analysis.SINK!r}.")
        own = Concepts({name: parse_rule(name, s, frame, kinds) for name, s in specs.items()})
        table = read_table(frame, {column: kinds[column] for column in own.columns})
        for name, members in own.members(table).items():
            if members.all() or not members.any():
                raise InputError(
                    f"Concept {name!r} ({own.meanings[name]}) holds for {members.mean():.0%} of the"
                    " rows, so there is nothing to compare. Change its conditions."
                )
        return own

    def _find_concepts(
        self,
        choices: dict[str, str],
        sample: Table,
        targets: np.ndarray,
        numeric: bool,
        unread: list[Hashable],
        own: Concepts,
        own_table: Table,
        rng: np.random.Generator,
    ) -> tuple[Concepts, float, dict[str, float]]:
        """The concepts, their completeness, and how well each rule recurs in the folds."""
        rows, table = len(targets), {**own_table, **sample}
        fixed = own
        if choices["concepts"] == "clusters":
            clusters = self.n_clusters or int(np.clip(round(rows / 30), 2, 60))
            short = choices["meanings"] == "rules"
            found = find_clusters(sample, clusters, self.cluster_size, short, own.meanings, rng)
            fixed = replace(found, meanings={**own.meanings, **found.meanings})
        given = fixed.members(table)

        def rules_from(seen: np.ndarray) -> list[Rule]:
            if choices["concepts"] != "rules":
                return []
            part = take_rows(sample, seen)
            return find_rules(part, targets[seen], numeric, unread, self.max_concepts)

        def concepts_from(seen: np.ndarray) -> np.ndarray:
            return as_matrix([*given.values(), *(r.holds(table) for r in rules_from(seen))], rows)

        def is_new(rule: Rule) -> bool:
            alike = (n for n, r in own.meanings.items() if set(r.columns) == set(rule.columns))
            return not any(np.array_equal(given[name], rule.holds(table)) for name in alike)

        completeness, folds = cross_validate(concepts_from, targets, numeric, rng)
        new = list(filter(is_new, rules_from(np.arange(rows))))
        names = concept_names(len(new), own.meanings)
        final = as_matrix([rule.holds(table) for rule in new], rows)
        refound = [fold[:, len(given) :] for fold in folds]  # A rule may return as its opposite.
        recurs = np.mean([best_overlaps(final, np.hstack([f, ~f])) for f in refound], axis=0)
        meanings = {**fixed.meanings, **dict(zip(names, new, strict=True))}
        stability = dict(zip(names, recurs.tolist(), strict=True))
        return replace(fixed, meanings=meanings), completeness, stability


def _checked_frame(X: Any) -> pd.DataFrame:
    frame = as_frame(X)
    if not (MIN_ROWS <= len(frame) <= MAX_ROWS and 0 < frame.shape[1] <= MAX_COLUMNS):
        raise InputError(
            f"X has {len(frame):,} rows and {frame.shape[1]:,} columns. CMIC takes {MIN_ROWS} to "
            f"{MAX_ROWS:,} rows and 1 to {MAX_COLUMNS} columns: add rows, sample, or drop columns."
        )
    return frame


def _usable_columns(table: Table) -> tuple[Table, list[str]]:
    constant, twins = constant_and_twin_columns(table)
    if len(constant) == len(table):
        raise InputError(f"Every column is constant: {constant}. Use rows that differ.")
    notes = [f"Constant or empty, so in no concept: {display.listed(constant)}."] * bool(constant)
    for group in twins:
        notes.append(f"These columns repeat one another: {display.listed(group)}.")
    for note in notes:
        warnings.warn(note, stacklevel=3)
    if gaps := [name for name, c in table.items() if name not in constant and c.missing.any()]:
        notes.append(
            f"Missing values in {display.listed(gaps)}. No row is dropped: a missing value "
            "meets a condition only if it says so."
        )
    return {name: column for name, column in table.items() if name not in constant}, notes


def _notes(
    rows: int, sampled: int, box: BlackBox | None, y: Any, unread: list[Hashable], any_found: bool
) -> list[str]:
    sample = f"a random sample of {sampled:,} rows; effects use all {rows:,}"
    notes = {
        f"Concepts, graph and completeness come from {sample}.": sampled < rows,
        f"Interventions edit a sample of {ROWS_EDITED:,} rows.": box and rows > ROWS_EDITED,
        f"Never seen to move the model: {display.listed(unread)}.": unread,
        "With no model to ask, effects may reflect columns that it never reads.": box is None,
        "y was ignored: the model's own predictions are explained.": box and y is not None,
        "No concept was found. The rows may be too few, or the model too diffuse.": not any_found,
    }
    return [note for note, applies in notes.items() if applies]

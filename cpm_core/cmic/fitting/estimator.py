"""`CMIC`: the three steps of the paper's figure 1, as one scikit-learn estimator."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import count
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cpm_core.cmic.beyond import one_row
from cpm_core.cmic.beyond.inputs import MIN_ROWS, FitInputs, checked_frame, together_in
from cpm_core.cmic.beyond.interventions import Experiment
from cpm_core.cmic.beyond.rules import Finding
from cpm_core.cmic.beyond.validation import completeness, stability
from cpm_core.cmic.columns import Table, as_frame, read_table, require_kinds
from cpm_core.cmic.concepts import Concepts
from cpm_core.cmic.conditions import Rule, parse_rule
from cpm_core.cmic.effects import concept_effect
from cpm_core.cmic.fitting import display, storage
from cpm_core.cmic.fitting.searches import SEARCHES, Found, SearchAccount
from cpm_core.cmic.fitting.tables import curves_table, effects_table, ranked
from cpm_core.cmic.predictions import OutputType, TableModel
from cpm_core.cmic.structure import SCORES, SINK, Edge, as_edges, concept_graph
from cpm_core.errors import InputError
from cpm_core.names import choose, require_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHOICES = {
    "concepts": tuple(SEARCHES),
    "meanings": ("rules", "quartiles"),
    "graph_score": tuple(SCORES),
    "output": ("auto", "classes", "number"),
}
_RANGES = {"max_concepts": (1, 40), "n_clusters": (2, 100), "max_rows": (MIN_ROWS, 100_000)}
_MAX_OWN_CONCEPTS = 50
_Spec = Mapping[Hashable, Any]
_NONE_FOUND = "No concept was found. The rows may be too few, or the model too diffuse."


@dataclass(eq=False, repr=False)
class CMIC(TransformerMixin, BaseEstimator):
    """Explain a model of a table by concepts, a causal graph over them, and their effects.

    Parameters
    ----------
    model
        Anything with ``predict``, or a function of a DataFrame. With None, pass the model's
        predictions to `fit`; there are then no interventions.
    concepts
        ``"rules"`` finds short rules and curves by asking the model. ``"observed"`` fits rules to
        the predictions for the real rows, as ``"rules"`` must with no model. ``"clusters"`` is the
        paper's discriminative clustering. ``"none"`` uses `extra_concepts` alone.
    meanings
        How a cluster is put into words: short ``"rules"``, or the paper's ``"quartiles"``.
    graph_score
        ``"logistic"``, ``"bic"``, ``"gaussian"`` or ``"self"``; see `learn_structure`.
    max_concepts
        The most rules to find.
    n_clusters
        The k of k-means. By default one for every 30 rows, up to 60.
    cluster_size
        The paper's m, as a share of the discovery rows. By default each cluster's own size.
    extra_concepts
        Your own, by name: ``{"pensioner": {"age": (65, None), "job": ["retired"]}}``.
        A list of such rules means "or".
    forbidden
        Edges ``(cause, effect)`` to leave out of the graph, whose sink is ``"prediction"``.
    hidden
        Pairs of nodes that share an unobserved cause.
    output
        Whether the predictions are ``"classes"`` or a ``"number"``. With ``"auto"``, a classifier
        or regressor says which. Otherwise text, two values, or up to 20 whole numbers are classes.
    max_rows
        Concepts and graph come from a sample of at most this many rows. Effects use every row.
    random_state
        A whole number gives one answer in any process.
    roots
        Those of `extra_concepts` that no other concept may cause.
    together
        Lists of columns that are one thing, such as ``[["amount", "log_amount"]]``. An edit moves
        them as one, as it does the dummies, bands and computed columns that `fit` notices. With
        False, each column and each copy of a row stands alone, as in the paper.

    Attributes
    ----------
    effects_ : pandas.DataFrame
        A row for each concept (and class, when there are more than two).
    edits_ : pandas.DataFrame
        Every edit behind the interventions, by position in `X`, with the model's answers.
    curves_ : pandas.DataFrame
        For each graded finding, the model's mean answer at several values of its column.
    concepts_ : Concepts
        Its ``meanings`` maps each concept's name to its rule.
    graph_ : networkx.DiGraph
        Over the concepts and ``"prediction"``.
    completeness_ : float
        How well the concepts predict the model on held-out rows: AUC, or R² for a number.
    search_ : SearchAccount
        Which search ran, on how many rows, and with how many folds to check it.
    classes_ : tuple
        The predicted classes in order; empty for a number.
    unread_ : tuple
        The columns that never moved the model.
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

    model: Any = None
    _: KW_ONLY
    concepts: str = "rules"
    meanings: str = "rules"
    graph_score: str = "logistic"
    max_concepts: int = 12
    n_clusters: int | None = None
    cluster_size: float | None = None
    extra_concepts: Mapping[str, _Spec | Sequence[_Spec]] | None = None
    forbidden: Sequence[Edge] = ()
    hidden: Sequence[Edge] = ()
    output: str = "auto"
    max_rows: int = 20_000
    random_state: int | None = None
    roots: Sequence[str] = ()
    together: Any = None

    @classmethod
    def as_published(cls, model: Any = None, **settings: Any) -> "CMIC":
        """The paper's steps, as its results on Bank suggest. `settings` may change any of them."""
        paper = {"concepts": "clusters", "meanings": "quartiles", "graph_score": "gaussian"}
        settings = paper | {"together": False} | settings
        return cls(model, **settings)

    def fit(self, X: pd.DataFrame, y: Any = None) -> "CMIC":
        """Explain the model on the rows of `X`. With no model, `y` holds its predictions."""
        choices = self._checked_choices()
        no_model_to_ask = choices["concepts"] == "rules" and self.model is None
        kind = "observed" if no_model_to_ask else choices["concepts"]
        settings = self.max_rows, self.max_concepts, self.n_clusters, self.cluster_size
        search = SEARCHES[kind](*settings, choices["meanings"])
        frame = checked_frame(X)
        own = self._own_concepts(frame, least=1 if kind == "none" else 0)
        model = None if self.model is None else TableModel(self.model, like=X)
        # A stream for each step, so that changing one step leaves the others' draws alone.
        sampling, probing, finding, editing, resampling = self._generator().spawn(5)
        drawn = search.sample(len(frame), sampling)
        inputs = FitInputs(frame, model, y, choices["output"], self.together, drawn, probing)
        rows = inputs.rows

        # Step 1: find the concepts, and which rows have each.
        found = search.run(inputs, finding)
        concepts, findings = _named(own, found, inputs.sample)
        kinds = {column: inputs.sample[column].kind for column in concepts.columns}
        members = concepts.members(read_table(frame, kinds))

        # Step 2: learn a causal graph over the concepts and the prediction.
        forbidden = as_edges(self.forbidden, [*members, SINK], "forbidden")
        forbidden = [*forbidden, *((n, root) for root in self.roots or () for n in members)]
        sampled = {name: member[rows] for name, member in members.items()}
        label = inputs.output.as_node(inputs.targets[rows])
        graph = concept_graph(sampled, label, choices["graph_score"], forbidden)

        # Step 3: estimate each concept's effect on the prediction.
        hidden = as_edges(self.hidden, graph, "hidden")
        effects = {
            name: {
                outcome: concept_effect(members, graph, name, target, hidden, resampling)
                for outcome, target in zip(inputs.output.names, inputs.targets.T, strict=True)
            }
            for name in members
        }

        # This book's checks: look for the concepts on other rows, and ask the model about each.
        stable = {
            name: np.nan if name in own else stability(one, found.repeats, inputs.sample)
            for name, one in findings.items()
        }
        given = [sampled[name] for name in (*own, *concepts.detectors)]
        complete = completeness(inputs, given, found.folds)
        experiment = None
        if model is not None:
            experiment = Experiment(
                model, inputs.output, frame, inputs.together, editing, found.not_to_edit
            )
        table, edits = effects_table(effects, findings, members, stable, graph, experiment, inputs)
        self.curves_ = curves_table(findings, experiment, inputs)
        self.effects_ = ranked(table, self._intervention_first(table))
        self.edits_ = edits
        self.concepts_ = concepts
        self.graph_ = graph
        self.completeness_ = complete
        self.search_ = SearchAccount(kind, len(rows), found.searched, len(found.folds))
        self.classes_ = inputs.output.classes
        self.notes_ = inputs.notes if members else [*inputs.notes, _NONE_FOUND]
        self.unread_ = tuple(inputs.unread)
        self.n_features_in_ = frame.shape[1]
        self._kinds = kinds
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Which concepts each row has, as 0 and 1, with the index of `X`."""
        check_is_fitted(self)
        frame = self._like_fitted(X, as_frame(X))
        members = self.concepts_.members(read_table(frame, self._kinds))
        return pd.DataFrame(members, index=frame.index).astype(np.int64)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The concepts' names."""
        check_is_fitted(self)
        return np.array(list(self.concepts_.meanings), dtype=object)

    def flip_test(self, X: pd.DataFrame) -> pd.DataFrame:
        """The paper's table 6: move rows in and out of each meaning's ranges, and ask the model.

        For each concept, `changed` is the share of predictions that change, and `flipped` the
        share of rows whose concept really did.
        """
        model, frame = self._model_and_frame(X, "The flip test")
        table = read_table(frame, self._kinds)
        together = together_in(frame, self.together)
        experiment = Experiment(
            model, OutputType(self.classes_), frame, together, self._generator()
        )
        results = {}
        for name, members in self.concepts_.members(table).items():
            edited, changed = experiment.flip(members, self.concepts_.meanings[name], table)
            after = self.concepts_.members(read_table(edited, self._kinds))[name]
            results[name] = changed, float(np.mean(after != members[experiment.rows]))
        return pd.DataFrame.from_dict(results, "index", columns=["changed", "flipped"])

    def explain_row(self, X: pd.DataFrame, row: Hashable) -> pd.DataFrame:
        """What the model says of the row of `X` labelled `row`, when each concept is switched.

        Up to 200 other rows of `X` each lend the cells that switch the concept. `after` is the
        model's commonest answer to those edits (the median, for a number), and `changed` the share
        of them that change its answer from `before`. `cells` is the smallest edit that gets
        `after`, as ``{column: (old, new)}``, and `also` names the other concepts that it switches.
        """
        model, frame = self._model_and_frame(X, "Explaining a row")
        places = np.flatnonzero(frame.index.isin([row]) if isinstance(row, Hashable) else [])
        if len(places) != 1:
            raise InputError(
                f"`row` must be the index label of one row of X, and {len(places)} rows have the "
                "one given. X.index[i] is the label of row i, if no label is repeated."
            )
        numeric = not self.classes_
        together = together_in(frame, self.together)
        return one_row.explain_row(
            model, self.concepts_, together, frame, places[0], numeric, self._generator()
        )

    def plot_graph(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the graph, with the prediction's direct causes marked."""
        from cpm_core.cmic.plots import plot_graph

        check_is_fitted(self)
        labels = {name: f"{name}: {rule}" for name, rule in self.concepts_.meanings.items()}
        return plot_graph(self.graph_, ax, labels=labels)

    def plot_effects(self, ax: "Axes | None" = None, top: int = 15) -> "Axes":
        """Draw the first `top` rows of `effects_`: effect, interval and intervention."""
        from cpm_core.cmic.plots import plot_effects

        check_is_fitted(self)
        return plot_effects(self.effects_.head(top), ax)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the explanation as ``cmic.json`` in `folder`. The model is not saved."""
        check_is_fitted(self)
        storage.save(self, Path(folder))

    @classmethod
    def load(cls, folder: str | PathLike[str], model: Any = None) -> "CMIC":
        """Read what `save` wrote. It is plain JSON, so loading runs no code."""
        return storage.load(cls, Path(folder), model)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not hasattr(self, "effects_"):
            return super()._repr_mimebundle_(**kwargs)
        return display.mime_bundle(self, self._intervention_first(self.effects_))

    def _repr_html_(self) -> str | None:
        return self._repr_mimebundle_().get("text/html")

    def __sklearn_clone__(self) -> "CMIC":
        # The usual clone would reset the model too, and there would be nothing left to explain.
        return type(self)(**self.get_params(deep=False))

    def _intervention_first(self, effects: pd.DataFrame) -> bool:
        """Concepts that came from the real rows alone keep the paper's order, by Equation 4."""
        kind = choose(self.concepts, _CHOICES["concepts"], "concepts")
        return kind in ("rules", "none") and bool(effects["intervention_low"].notna().any())

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)

    def _model_and_frame(self, X: pd.DataFrame, task: str) -> tuple[TableModel, pd.DataFrame]:
        check_is_fitted(self)
        if self.model is None:
            raise InputError(f"{task} asks the model. Pass it to CMIC() or CMIC.load().")
        return TableModel(self.model, like=X), self._like_fitted(X, checked_frame(X))

    def _like_fitted(self, X: Any, frame: pd.DataFrame) -> pd.DataFrame:
        """Named columns may come in any order, with others. An array's have only their places."""
        if not hasattr(X, "columns") and frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but CMIC is expecting {self.n_features_in_} "
                "features as input. Give the columns that it was fitted on, in that order."
            )
        require_kinds(frame, self._kinds)
        return frame

    def _checked_choices(self) -> dict[str, str]:
        for name, (low, high) in {**_RANGES, "random_state": (0, 2**64)}.items():
            value = getattr(self, name)
            optional = value is None and name in ("n_clusters", "random_state")
            if not optional and not (isinstance(value, Integral) and low <= int(value) <= high):
                raise InputError(f"{name} must be a whole number from {low} to {high}: {value!r}.")
        size = self.cluster_size
        if size is not None and not (isinstance(size, Real) and 0 < float(size) < 1):
            raise InputError(f"cluster_size must be a share between 0 and 1, or None: {size!r}.")
        return {name: choose(getattr(self, name), valid, name) for name, valid in _CHOICES.items()}

    def _own_concepts(self, frame: pd.DataFrame, least: int) -> dict[str, Rule]:
        specs = {} if self.extra_concepts is None else self.extra_concepts
        if not isinstance(specs, Mapping) or not least <= len(specs) <= _MAX_OWN_CONCEPTS:
            raise InputError(
                f"extra_concepts must map {least} to {_MAX_OWN_CONCEPTS} names to rules, "
                "such as {'pensioner': {'age': (65, None)}}."
            )
        if any(not isinstance(name, str) or name == SINK for name in specs):
            raise InputError(f"A concept's name must be text other than {SINK!r}.")
        roots = self.roots or ()
        if isinstance(roots, str) or not isinstance(roots, Collection) or (roots and not specs):
            raise InputError(f"roots must be a list of names from extra_concepts, not {roots!r}.")
        require_names(roots, specs, "concept of your own named")
        return {name: parse_rule(name, spec, frame) for name, spec in specs.items()}


def _named(own: dict[str, Rule], found: Found, table: Table) -> tuple[Concepts, dict[str, Finding]]:
    """The user's `own` concepts, then those `found`, named A1, A2 and so on as in the paper."""
    names = (f"A{i}" for i in count(1) if f"A{i}" not in own)
    new = {
        next(names): one
        for one in found.findings
        if found.detectors or not any(one.rule.repeats(rule, table) for rule in own.values())
    }
    findings = {name: Finding(rule) for name, rule in own.items()} | new
    meanings = {name: one.rule for name, one in findings.items()}
    detectors = dict(zip(new, found.detectors, strict=False))
    return Concepts(meanings, detectors, found.features), findings

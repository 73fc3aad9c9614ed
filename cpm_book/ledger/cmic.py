"""The ledger's entries for the CMIC paper, computed from the records."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from cpm_book.datasets.synthetic import STUDY_CONCEPTS
from cpm_book.ledger.entry import NOT_RUN, Entry, Line, judged
from cpm_book.runs.cmic import FIRST_SEED, TRUE_LABELS, CmicRun
from cpm_book.runs.cmic_models import CLASSIFIERS
from cpm_book.runs.records import all_records

_TABLES = {"bank": "Bank", "divorce": "Divorce"}
_MODELS = (*CLASSIFIERS, TRUE_LABELS)
_SEEDS = range(FIRST_SEED, FIRST_SEED + 3)
_GRAPH = {"bank": "logistic", "divorce": "published"}  # SELF finds almost no cause on Bank
_REAL, _STUDY = "cmic/bank-and-divorce", "cmic/synthetic-study"
_BASICS = "cmic/concepts-graphs-effects"
_COMMAND = "python -m cpm_book.runs.cmic"

_CLUSTERS = "The paper leaves the clustering's settings open; these are ours."
_DEFAULTS = "The classifiers have scikit-learn's defaults, and the split is ours."
_SELF = "SELF predicts a node by its commonest value, and not by boosted trees."
_LOGISTIC = "On Bank the causes are chosen by a logistic score, in place of SELF."
_JOINT = "Effects adjust for the confounders jointly, where Equation 5 multiplies marginals."
_FLIPS = "The paper gives no recipe for a flip; this one is ours."


class _Mean(NamedTuple):
    """A mean over seeds, with its 95% t-interval."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "_Mean":
        mean = float(np.mean(values))
        margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
        return cls(mean, mean - margin, mean + margin)


Judge = Callable[[_Mean], object] | None


class _Study:
    def __init__(self, paper: pd.DataFrame) -> None:
        self.paper = paper.replace({"classifier": {"ground_truth": TRUE_LABELS}})
        self._runs = {run.spec: run for run in map(CmicRun, all_records("cmic"))}

    def cells(self, table: int, dataset: str, classifier: str | None = None) -> pd.DataFrame:
        cells = self.paper[(self.paper["table"] == str(table)) & (self.paper["dataset"] == dataset)]
        return cells[cells["classifier"] == classifier] if classifier else cells

    def line(
        self,
        label: str,
        published: str,
        needs: Sequence[tuple[str, str]],
        measure: Callable[..., float],
        judge: Judge,
        digits: int = 2,
    ) -> Line:
        """`measure` is given, for each seed, the run of each (data set, classifier) in `needs`."""
        seeds = range(FIRST_SEED, FIRST_SEED + 10) if "synthetic" in needs[0][0] else _SEEDS
        found = {(s.dataset, s.classifier, s.seed): run for s, run in self._runs.items()}
        if not all((*need, seed) in found for need in needs for seed in seeds):
            return Line(label, published, "", NOT_RUN if judge else "")
        groups = [[found[*need, seed] for need in needs] for seed in seeds]
        ours = _Mean.of([measure(*group) for group in groups])
        shown = "{:z.{n}f} [{:z.{n}f}, {:z.{n}f}]".format(*ours, n=digits)
        names = [f"cmic/{run.spec.name}" for group in groups for run in group]
        return Line(label, published, shown, judged(judge(ours)) if judge else "", names)

    def cell(
        self,
        need: tuple[str, str],
        value: float,
        measure: Callable[[CmicRun], float],
        tolerance: float | None,
        digits: int = 2,
    ) -> Line:
        """Within `tolerance` of the published value or, with none, within a factor of two."""

        def judge(ours: _Mean) -> bool:
            if tolerance is None:
                return value / 2 <= ours.mean <= value * 2
            return abs(ours.mean - value) <= tolerance

        label = f"{_TABLES[need[0]]}, {'true labels' if need[1] == TRUE_LABELS else need[1]}"
        return self.line(label, f"{value:.{digits}f}", [need], measure, judge, digits)


def _causes(run: CmicRun, variant: str | None = None) -> pd.Series:
    """The direct causes' effects, the largest in size first."""
    effects = run.effects(variant or _GRAPH[run.spec.dataset]).query("role == 'direct'")
    return effects["effect"].dropna().sort_values(key=abs, ascending=False)


def _flips(run: CmicRun) -> pd.Series:
    return 100 * run.effects("published")["changed"]


def _boxes(study: _Study) -> Iterator[Line]:
    for name, cells in study.cells(2, "synthetic").groupby("item"):
        concept, feature = str(name).split(":")
        published, ours = tuple(cells["value"]), STUDY_CONCEPTS[concept][feature]
        shown = ("{:g} to {:g}".format(*ends) for ends in (published, ours))
        yield Line(f"{concept}, {feature}", next(shown), next(shown), judged(published == ours))


def _ari(study: _Study, variant: str, less: str | None, published: str, judge: Judge) -> Line:
    def measure(run: CmicRun) -> float:
        metrics = run.record["metrics"]
        return metrics[f"ari_{variant}"] - (metrics[f"ari_{less}"] if less else 0)

    names = {"published": "CMIC", "large_m": "CMIC with a large m", "default": "Our default"}
    label = names[variant] + (f" less {less}" if less else "")
    return study.line(label, published, [("synthetic-100", TRUE_LABELS)], measure, judge, 3)


def _f1(study: _Study) -> Iterator[Line]:
    for name in _TABLES:
        for model in CLASSIFIERS:
            value = study.cells(3, name, model)["value"].item()
            yield study.cell((name, model), value, lambda run: run.record["metrics"]["f1"], 0.05)


def _seconds(study: _Study) -> Iterator[Line]:
    def seconds(*runs: CmicRun) -> float:
        return float(np.mean([run.measure("published", "seconds") for run in runs]))

    for name, title in _TABLES.items():
        value, needs = study.cells(4, name)["value"].item(), [(name, m) for m in CLASSIFIERS]
        judge = lambda ours, most=value: ours.high <= most  # noqa: E731
        yield study.line(f"{title}, seconds", f"{value:.1f}", needs, seconds, judge, 1)


def _graphs(study: _Study, name: str) -> Iterator[Line]:
    for variant in dict.fromkeys(["published", _GRAPH[name]]):
        for model in _MODELS:
            count = study.cells(5, name, model)["value"].count()
            causes = lambda run, v=variant: run.graph(v).in_degree("prediction")  # noqa: E731
            line = study.cell((name, model), count, causes, None, 1)
            aside = line._replace(label=f"{line.label}, logistic score", verdict="")
            yield line if variant == "published" else aside


def _effects(study: _Study) -> Iterator[Line]:
    for name in _TABLES:
        for model in _MODELS:
            value = study.cells(5, name, model)["value"].abs().max()
            yield study.cell((name, model), value, lambda run: _causes(run).abs().max(), 0.1)


def _changed(study: _Study) -> Iterator[Line]:
    for name in _TABLES:
        for model in CLASSIFIERS:
            values = study.cells(6, name, model)["value"]

            def leading(run: CmicRun, count: int = len(values)) -> float:
                return _flips(run)[_causes(run).index[:count]].mean()

            yield study.cell((name, model), values.mean(), leading, 10, 1)


def _meanings(study: _Study, table: int, name: str) -> list[Line]:
    def conditions(run: CmicRun) -> float:
        meanings = run.effects("published").loc[_causes(run).index, "meaning"]
        return meanings.str.count(" and ").mean() + 1

    items = study.cells(table, name)["item"].drop_duplicates()
    value = len(items) / items.str.partition(":")[0].nunique()
    return [study.cell((name, TRUE_LABELS), value, conditions, None, 1)]


def _misses_a_cause(*runs: CmicRun) -> float:
    *classifiers, truth = (set(_causes(run).index) for run in runs)
    return float(np.mean([bool(truth - found) for found in classifiers]))


def _quality_against_distance(*runs: CmicRun) -> float:
    effects = {run.spec: run.effects(_GRAPH[run.spec.dataset])["effect"] for run in runs}
    truth = {spec.dataset: e for spec, e in effects.items() if spec.classifier == TRUE_LABELS}
    points = [
        (run.record["metrics"]["f1"], (effects[run.spec] - truth[run.spec.dataset]).abs().mean())
        for run in runs
        if run.spec.classifier != TRUE_LABELS
    ]
    return np.corrcoef(np.transpose(points))[0, 1]


def _flips_beyond_control(*runs: CmicRun) -> float:
    flips = [(_flips(run), _causes(run).index) for run in runs]
    return float(
        np.mean([each[causes].mean() - each.drop(causes).mean() for each, causes in flips])
    )


def _finds_the_pensioners(run: CmicRun) -> float:
    causes = _causes(run)
    meanings = run.effects("published").loc[causes.index[causes > 0], "meaning"]
    named = (meanings.str.contains(rf"\b{column}\b") for column in ("age", "housing", "duration"))
    return float(np.all(list(named), axis=0).any())


def _each_table(
    study: _Study,
    published: str,
    models: Sequence[str],
    measure: Callable[..., float],
    judge: Judge,
) -> list[Line]:
    return [
        study.line(title, published, [(name, model) for model in models], measure, judge)
        for name, title in _TABLES.items()
    ]


def entries(paper: pd.DataFrame) -> list[Entry]:
    """`paper` is `data/published/cmic.csv`."""
    study = _Study(paper)
    return [
        one._replace(command=_COMMAND)
        for one in (*_tables(study), *_figures(study), *_claims(study))
    ]


def _tables(study: _Study) -> Iterator[Entry]:
    yield Entry("Table 1", "What earlier methods do", _BASICS, "A comparison in words. Quoted.")
    yield Entry(
        "Table 2",
        "The synthetic concepts",
        _STUDY,
        "Our generator's ranges equal the published ones.",
        [*_boxes(study)],
        ["The last row, printed as A3, is read as A4."],
    )
    yield Entry(
        "Table 3",
        "The classifiers' F1",
        _REAL,
        "Our mean is within 0.05 of the published F1.",
        [*_f1(study)],
        [_DEFAULTS],
    )
    yield Entry(
        "Table 4",
        "Running time",
        _REAL,
        "The whole interval is no slower than the published time.",
        [*_seconds(study)],
        ["Another machine: CPU seconds on one core, averaged over the classifiers."],
    )
    yield Entry(
        "Table 5",
        "The concepts' effects",
        _REAL,
        "Clusters cannot be matched one for one, so we compare the size of each column's "
        "strongest effect. Our mean is within 0.1 of it.",
        [*_effects(study)],
        [_CLUSTERS, _DEFAULTS, _LOGISTIC, _JOINT],
    )
    yield Entry(
        "Table 6",
        "The flip test",
        _REAL,
        "The per cent of predictions changed, averaged over as many leading causes as the paper "
        "lists, is within 10 points.",
        [*_changed(study)],
        [_CLUSTERS, _DEFAULTS, _LOGISTIC, _FLIPS],
    )
    for table, (name, title) in enumerate(_TABLES.items(), 7):
        yield Entry(
            f"Table {table}",
            f"The concepts' meanings on {title}",
            _REAL,
            "Only their length can be compared: a cause's mean number of conditions is within a "
            "factor of two.",
            _meanings(study, table, name),
            [_CLUSTERS, "λ is the synthetic study's.", *[_LOGISTIC] * (name == "bank")],
        )


def _figures(study: _Study) -> Iterator[Entry]:
    yield Entry("Figure 1", "The three steps", _BASICS, "A diagram. Redrawn from a real fit.")
    yield Entry("Figure 2", "A graph with a back door", _BASICS, "A diagram. Redrawn.")
    yield Entry("Figure 3", "The synthetic study's graph", _STUDY, "A diagram. Redrawn.")
    yield Entry(
        "Figure 4",
        "ARI against biclustering",
        _STUDY,
        "The paper gives no number. CMIC's lead in mean best ARI has an interval above zero.",
        [
            _ari(study, "published", "biclustering", "above 0", lambda ours: ours.low > 0),
            _ari(study, "large_m", "biclustering", "", None),
        ],
        [_CLUSTERS],
    )
    for figure, (name, title) in enumerate(_TABLES.items(), 5):
        yield Entry(
            f"Figure {figure}",
            f"The graphs on {title}",
            _REAL,
            "SELF's mean number of direct causes is within a factor of two of the number of "
            "relevant concepts in Table 5.",
            [*_graphs(study, name)],
            [_CLUSTERS, _DEFAULTS, _SELF],
        )


def _claims(study: _Study) -> Iterator[Entry]:
    real = [_CLUSTERS, _DEFAULTS, _LOGISTIC]
    yield Entry(
        "Claim 1",
        "CMIC extracts high-quality concepts",
        _STUDY,
        "The planted concepts' mean best ARI is 0.8 or more.",
        [
            _ari(study, "published", None, "high", lambda ours: ours.mean >= 0.8),
            *(_ari(study, variant, None, "", None) for variant in ("large_m", "default")),
        ],
        [_CLUSTERS],
    )
    yield Entry(
        "Claim 2",
        "No classifier has all of the true labels' concepts",
        _REAL,
        "Of the classifiers, the share that lack a direct cause of the true labels is 1.",
        _each_table(study, "1", _MODELS, _misses_a_cause, lambda ours: ours.mean == 1),
        real,
    )
    everything = [(name, model) for name in _TABLES for model in _MODELS]
    yield Entry(
        "Claim 3",
        "Better classifiers have effects nearer the true labels'",
        _REAL,
        "Over both tables' classifiers, the correlation of F1 with the mean distance from the "
        "true labels' effects has an interval below zero.",
        [
            study.line(
                "Correlation",
                "below 0",
                everything,
                _quality_against_distance,
                lambda ours: ours.high < 0,
            )
        ],
        real,
    )
    yield Entry(
        "Claim 4",
        "Flipping a relevant concept changes predictions",
        _REAL,
        "Flipping a direct cause changes more predictions than flipping another concept: the "
        "difference, in points, has an interval above zero.",
        _each_table(
            study, "above 0", [*CLASSIFIERS], _flips_beyond_control, lambda ours: ours.low > 0
        ),
        [*real, _FLIPS, "The paper has no such control."],
    )
    yield Entry(
        "Claim 5",
        "On Bank, older clients with no housing loan say yes after a long call",
        _REAL,
        "In most seeds, a cause that raises the true labels names age, housing and duration.",
        [
            study.line(
                "Share of seeds",
                "found",
                [("bank", TRUE_LABELS)],
                _finds_the_pensioners,
                lambda ours: ours.mean > 0.5,
            )
        ],
        [_CLUSTERS, _LOGISTIC],
    )

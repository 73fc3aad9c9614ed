"""The recorded CMIC runs: which there are, how one is made, and how a chapter reads it.

``python -m cpm_book.runs.cmic`` makes whichever records are missing.
"""

import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.cluster import SpectralBiclustering
from sklearn.metrics import f1_score

from cpm_book import locations
from cpm_book.datasets import tabular
from cpm_book.datasets.synthetic import STUDY_CONCEPTS, synthetic_study
from cpm_book.runs import cmic_grid
from cpm_book.runs.cmic_measures import best_overlaps, rand_indices
from cpm_book.runs.cmic_models import BANK_SETTINGS, CLASSIFIERS, PAPER_SETTINGS, train_classifier
from cpm_book.runs.records import Record, all_records, is_damaged, write_record
from cpm_core.cmic import CMIC
from cpm_core.cmic.columns import column_kinds, read_table
from cpm_core.cmic.effects import concept_effect
from cpm_core.cmic.fitting import storage
from cpm_core.cmic.fitting.tables import role_of
from cpm_core.cmic.structure import SCORES, concept_graph
from cpm_explain.cache import set_aside

TRUE_LABELS = "labels"  # In place of a classifier: the paper's "ground truth" column.
FIRST_SEED = 100  # The method's settings were chosen on seeds below this.
_REAL = {
    "bank": (tabular.load_bank, tabular.BANK),
    "divorce": (tabular.load_divorce, tabular.DIVORCE),
}
_LEFT_OUT = ["month", "day"]  # Of Bank. None of the 15 meanings in the paper's Table 7 names them.
_SYNTHETIC_ROWS = {"synthetic-100": 100, "synthetic-2000": 2000}
GRID = "-grid"  # After a data set's name: its run of every reading of the paper's open settings.
_SYNTHETIC_CLUSTERS = 8
_RECORDED = [
    *("concept", "meaning", "support", "effect", "low", "high", "intervention"),
    *("flag", "role", "unsupported", "stability"),
]


@dataclass(frozen=True)
class CmicSpec:
    dataset: str
    classifier: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.dataset}-{self.classifier.lower()}-{self.seed}"


def book_specs() -> list[CmicSpec]:
    """Three seeds of each classifier. Ten where runs are cheap and vary most."""
    seeds = {(name, model): 3 for name in _REAL for model in (*CLASSIFIERS, TRUE_LABELS)}
    seeds |= {("divorce", "RF"): 10} | {(name, TRUE_LABELS): 10 for name in _SYNTHETIC_ROWS}
    seeds[f"synthetic-100{GRID}", TRUE_LABELS] = 10
    seeds[f"synthetic-2000{GRID}", TRUE_LABELS] = 3
    seeds[f"bank{GRID}", "RF"] = 1
    return [CmicSpec(*pair, FIRST_SEED + i) for pair, count in seeds.items() for i in range(count)]


@dataclass(frozen=True)
class CmicRun:
    """A record, read by variant: "published", "default" and the others that the run compared.

    "default" is `CMIC(concepts="observed")`: the default when there are only predictions.
    """

    record: Record

    @property
    def spec(self) -> CmicSpec:
        return CmicSpec(**self.record["spec"])

    def concepts(self, variant: str) -> pd.DataFrame:
        return pd.DataFrame(self.record.arrays[variant], columns=list(self.graph(variant))[:-1])

    def graph(self, variant: str) -> nx.DiGraph:
        return storage.graph_from_json(self.record["variants"][variant]["graph"])

    def effects(self, variant: str) -> pd.DataFrame:
        return pd.DataFrame(self.record["variants"][variant]["effects"]).set_index("concept")

    def measure(self, variant: str, name: str) -> Any:
        """A variant's "completeness", "seconds" (of CPU) or, for a forest's, its checks."""
        return self.record["variants"][variant][name]


def recorded_runs(dataset: str, classifier: str | None = None) -> list[CmicRun]:
    runs = [CmicRun(record) for record in all_records("cmic")]
    return [
        r for r in runs if r.spec.dataset == dataset and classifier in (None, r.spec.classifier)
    ]


def grid_scores(runs: Iterable[CmicRun]) -> pd.DataFrame:
    """The scores in some runs of the grid: a row for each reading, and a column for each seed."""
    return pd.DataFrame({run.spec.seed: cmic_grid.scores(run.record.arrays) for run in runs})


def metrics_from_arrays(arrays: dict[str, np.ndarray]) -> dict[str, float]:
    """A record's metrics, which its arrays alone determine."""
    if "readings" in arrays:
        by_reading = cmic_grid.scores(arrays)
        scores = {"best": by_reading.max(), "mean": by_reading.mean()}
    elif "truth" in arrays:
        found = ("biclustering", "published", "large_m", "default")
        scores = {f"ari_{v}": rand_indices(arrays["truth"], arrays[v]).max(axis=1) for v in found}
    else:
        held_out = arrays["held_out"]
        scores = {"f1": f1_score(arrays["labels"][held_out], arrays["predictions"][held_out])}
        for variant in ("published", "default"):
            if f"{variant}_reseeded" in arrays:
                again = arrays[f"{variant}_reseeded"]
                halves = [arrays[f"{variant}_half{i}"] for i in (0, 1)]
                scores[f"stability_{variant}"] = best_overlaps(arrays[variant], again)
                scores[f"half_stability_{variant}"] = best_overlaps(*halves)
    return {name: round(float(np.mean(score)), 9) for name, score in scores.items()}


def experiment(spec: CmicSpec) -> tuple[tabular.TableData, Any, np.ndarray]:
    """A run's real table, its classifier (None for the true labels), and the held-out rows."""
    dataset = spec.dataset.removesuffix(GRID)
    load, _ = _REAL[dataset]
    data = load()
    data = replace(data, X=data.X.drop(columns=_LEFT_OUT, errors="ignore"))
    if spec.classifier == TRUE_LABELS:
        return data, None, np.arange(len(data.X))
    settings = (BANK_SETTINGS if dataset == "bank" else PAPER_SETTINGS).get(spec.classifier, {})
    return data, *train_classifier(spec.classifier, data, spec.seed, **settings)


def run(spec: CmicSpec, folder: Path) -> CmicRun:
    contents = _RecordContents()
    dataset = spec.dataset.removesuffix(GRID)
    is_grid = dataset != spec.dataset
    if dataset in _SYNTHETIC_ROWS:
        checksum = None
        data, truth = synthetic_study(_SYNTHETIC_ROWS[dataset], spec.seed)
        if is_grid:
            contents.arrays = cmic_grid.on_planted(data.X, truth, spec.seed)
        else:
            _run_synthetic(data, truth, spec.seed, contents)
    else:
        checksum = _REAL[dataset][1].sha256
        if is_grid:
            data, model, _ = experiment(spec)
            positive = model.predict(data.X) == data.y.max()
            contents.arrays = cmic_grid.on_predictions(data.X, positive, spec.seed)
        else:
            _run_real(spec, contents)
    metrics = metrics_from_arrays(contents.arrays)
    details = {"data_sha256": checksum, "variants": storage.plain(contents.variants)}
    return CmicRun(write_record(folder, "cmic", asdict(spec), metrics, contents.arrays, **details))


def run_missing() -> None:
    for folder in filter(is_damaged, sorted((locations.results_dir() / "cmic").glob("[!.]*"))):
        set_aside(folder)
    done = {CmicRun(record).spec for record in all_records("cmic")}
    for spec in book_specs():
        if spec not in done:
            made = run(spec, locations.results_dir() / "cmic" / spec.name)
            print(spec.name, made.record["metrics"])


class _RecordContents:
    """The arrays and the variants' results that a run collects for its record."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.variants: dict[str, dict[str, Any]] = {}

    def fit(self, variant: str, cmic: CMIC, X: pd.DataFrame, y: pd.Series | None) -> CMIC:
        start = time.process_time()
        cmic.fit(X, y)
        seconds = round(time.process_time() - start, 2)
        effects = cmic.effects_[_RECORDED]
        self.add(variant, cmic.transform(X), cmic.graph_, effects)
        self.variants[variant] |= {"completeness": cmic.completeness_, "seconds": seconds}
        return cmic

    def add(self, variant: str, concepts: Any, graph: nx.DiGraph, effects: pd.DataFrame) -> None:
        self.arrays[variant] = np.asfortranarray(concepts, dtype=bool)
        stored = effects.round(6).to_dict("list")
        self.variants[variant] = {"graph": storage.graph_to_json(graph), "effects": stored}


def _run_synthetic(
    data: tabular.TableData, truth: pd.DataFrame, seed: int, contents: _RecordContents
) -> None:
    common: dict[str, Any] = {"random_state": seed}
    variants = {
        "published": CMIC.as_published(n_clusters=_SYNTHETIC_CLUSTERS, **common),
        "large_m": CMIC.as_published(n_clusters=_SYNTHETIC_CLUSTERS, cluster_size=0.5, **common),
        "default": CMIC(**common),
    }
    common |= {"concepts": "none", "extra_concepts": STUDY_CONCEPTS}
    variants |= {f"truth_{score}": CMIC(graph_score=score, **common) for score in SCORES}
    for variant, cmic in variants.items():
        contents.fit(variant, cmic, data.X, data.y)
    contents.arrays["truth"] = truth.to_numpy(dtype=bool)
    contents.arrays["predictions"] = data.y.to_numpy(dtype=bool)
    # The paper's baseline: each cluster of rows is a concept.
    baseline = SpectralBiclustering(truth.shape[1], random_state=seed).fit(data.X.to_numpy())
    contents.arrays["biclustering"] = baseline.row_labels_[:, None] == np.arange(truth.shape[1])


def _run_real(spec: CmicSpec, contents: _RecordContents) -> None:
    data, model, held_out = experiment(spec)
    X = data.X
    answers = data.y if model is None else pd.Series(model.predict(X))
    positive = (answers == data.y.max()).to_numpy()
    contents.arrays["predictions"] = positive
    contents.arrays["held_out"] = np.sort(held_out)
    contents.arrays["labels"] = (data.y == data.y.max()).to_numpy()

    y = data.y if model is None else None
    published = contents.fit("published", CMIC.as_published(model, random_state=spec.seed), X, y)
    contents.fit(
        "default", CMIC(model, concepts="observed", together=False, random_state=spec.seed), X, y
    )
    for score in ("logistic", "self"):
        _rescore(published.transform(X), positive, score, spec.seed, contents)
    if model is not None:
        flips = published.flip_test(X).loc[published.effects_["concept"]]
        contents.variants["published"]["effects"] |= flips.round(6).to_dict("list")
    if spec.classifier == "RF":
        _check_robustness(model, X, spec.seed, contents)


def _rescore(
    concepts: pd.DataFrame, positive: np.ndarray, score: str, seed: int, contents: _RecordContents
) -> None:
    """The published clusters again, with another score for the graph."""
    members = {str(name): concepts[name].to_numpy(dtype=bool) for name in concepts}
    graph = concept_graph(members, positive.astype(int), score)
    rng = np.random.default_rng(seed)
    rows = []
    for name in members:
        found = concept_effect(members, graph, name, positive, (), rng)
        rows.append((name, role_of(graph, name), found.effect, found.unsupported))
    effects = pd.DataFrame(rows, columns=["concept", "role", "effect", "unsupported"])
    contents.add(score, concepts, graph, effects)


def _check_robustness(model: Any, X: pd.DataFrame, seed: int, contents: _RecordContents) -> None:
    """Concepts from another seed and from two halves of the rows; meanings on unseen rows."""
    order = np.random.default_rng(seed).permutation(len(X))
    halves = [X.iloc[rows] for rows in np.array_split(order, 2)]
    # Only the concepts are kept, so the quickest score will do.
    quick = {"n_clusters": len(contents.arrays["published"].T), "graph_score": "self"}
    for variant, cmic in {
        "published": CMIC.as_published(random_state=seed + 1000, **quick),
        "default": CMIC(model, concepts="observed", together=False, random_state=seed + 1000),
    }.items():
        for name, rows in {"reseeded": X, "half0": halves[0], "half1": halves[1]}.items():
            found = cmic.fit(rows, model.predict(rows)).transform(X)
            contents.arrays[f"{variant}_{name}"] = np.asfortranarray(found, dtype=bool)
    unseen = read_table(halves[1], column_kinds(X))
    for meanings in ("quartiles", "rules"):
        cmic = CMIC.as_published(meanings=meanings, random_state=seed, **quick)
        concepts = cmic.fit(halves[0], model.predict(halves[0])).concepts_
        members = concepts.members(unseen)
        rules = concepts.meanings
        f1 = [f1_score(members[n], r.holds(unseen), zero_division=0) for n, r in rules.items()]
        lengths = [len(rule.conditions) for rule in rules.values()]
        contents.variants["published"][meanings] = {
            "f1": np.mean(f1),
            "conditions": np.mean(lengths),
        }


if __name__ == "__main__":
    run_missing()

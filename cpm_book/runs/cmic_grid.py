"""The published clustering under many readings of the settings that the CMIC paper leaves open."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from cpm_book.runs.cmic_measures import rand_indices
from cpm_core.cmic import paper
from cpm_core.cmic.columns import column_kinds, features_of, read_table, z_scores
from cpm_core.cmic.regression import fit_additive
from cpm_core.cmic.structure import SINK, concept_graph

Arrays = dict[str, np.ndarray]

_SVMS = {
    "linear": paper.linear_svm(),
    "quadratic": SVC(kernel="poly", degree=2, coef0=1, class_weight="balanced"),
    "RBF": SVC(kernel="rbf", class_weight="balanced"),
}
_FOLDS = 3


class Reading(NamedTuple):
    """One choice of the open settings, in the words that a table shows."""

    kernel: str
    scaling: str
    clusters: str
    m: str  # "own size", or a share of the discovery rows
    smallest: str  # the smallest k-means cluster that is kept


class Grid(NamedTuple):
    kernels: Sequence[str]
    clusters: Sequence[int]
    sizes: Sequence[float | None]


_PLANTED = Grid(tuple(_SVMS), (4, 8, 16), (None, 0.25, 0.5))
_REAL = Grid(("linear",), (60,), (None, 0.04))


def _scaled(X: pd.DataFrame) -> Arrays:
    table = read_table(X, column_kinds(X))
    features = features_of(table)
    standard = z_scores(table, features)
    raw = standard * [one.scale for one in features] + [one.mean for one in features]
    return {"z-scores": standard, "0 to 1": minmax_scale(standard), "none": raw}


def readings(X: pd.DataFrame, grid: Grid, seed: int) -> Iterator[tuple[Reading, np.ndarray]]:
    """Each reading, and its detectors' (rows, concepts) margins. All share one split."""
    for (scaling, inputs), clusters in product(_scaled(X).items(), grid.clusters):
        rng = np.random.default_rng(seed)
        discovery, natural, groups = paper.starting_clusters(inputs, clusters, rng)
        is_large = np.array([len(members) for members in groups]) >= len(discovery) / clusters
        for kernel, size in product(grid.kernels, grid.sizes):
            svm = clone(_SVMS[kernel])
            found = np.zeros((len(inputs), len(groups)))
            for column, members in enumerate(groups):
                paper.train_detector(svm, discovery, natural, members, size)
                found[:, column] = svm.decision_function(inputs)
            m = "own size" if size is None else f"{100 * size:g}%"
            reading = Reading(kernel, scaling, str(clusters), m, f"{paper.SMALLEST_CLUSTER} rows")
            yield reading, _distinct(found)
            yield reading._replace(smallest="the mean size"), _distinct(found[:, is_large])


def _distinct(margins: np.ndarray) -> np.ndarray:
    """Without repeats, and without a concept that every row has or that none has."""
    concepts = margins > 0
    splits_rows = concepts.any(axis=0) & ~concepts.all(axis=0)
    return margins[:, splits_rows & ~pd.DataFrame(concepts.T).duplicated().to_numpy()]


def on_planted(X: pd.DataFrame, truth: pd.DataFrame, seed: int) -> Arrays:
    """A record's arrays: for each reading, the best match of each planted concept."""
    planted = truth.to_numpy(dtype=bool)
    matches = {}
    for reading, margins in readings(X, _PLANTED, seed):
        candidates = np.column_stack([margins > 0, np.zeros(len(X), dtype=bool)])  # never empty
        matches[reading] = candidates[:, rand_indices(planted, candidates).argmax(axis=1)].T
    return {
        "readings": np.array(list(matches)),
        "truth": planted,
        "matches": np.array(list(matches.values())),
    }


def on_predictions(X: pd.DataFrame, positive: np.ndarray, seed: int) -> Arrays:
    """A record's arrays: what each reading's concepts predict, and figures of its causes."""
    splits = list(StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(X, positive))
    fold = np.zeros(len(X), dtype=np.uint8)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    log_odds = {}
    figures = []
    scaled = _scaled(X)
    for reading, margins in readings(X, _REAL, seed):
        found = margins > 0
        log_odds[reading] = np.zeros(len(X), dtype=np.float16)
        for train, test in splits:
            fit = fit_additive(list(found[train].T), positive[train].astype(float), False)
            log_odds[reading][test] = fit.weights[0] + found[test] @ fit.weights[1:]
        figures.append(_of_causes(scaled[reading.scaling], margins, positive))
    return {
        "readings": np.array(list(log_odds)),
        "predictions": positive,
        "fold": fold,
        "log_odds": np.array(list(log_odds.values())),
        **{name: column.to_numpy() for name, column in pd.DataFrame(figures).items()},
    }


def _of_causes(inputs: np.ndarray, margins: np.ndarray, positive: np.ndarray) -> dict[str, float]:
    """The direct causes' number, their effects with no adjustment, and their meanings' length."""
    members = {str(number): own > 0 for number, own in enumerate(margins.T)}
    among_concepts = list(permutations(members, 2))
    graph = concept_graph(members, positive.astype(int), "gaussian", among_concepts)
    causes = margins.T[list(map(int, graph.predecessors(SINK)))]
    effects = np.array([positive[own > 0].mean() - positive[own <= 0].mean() for own in causes])
    sets = map(paper.members_and_rivals, causes)
    lengths = [len(paper.select_features(inputs[rows], inputs[rivals])) for rows, rivals in sets]
    return {
        "causes": len(causes),
        "negative": (effects < 0).sum(),
        "strongest": np.abs(effects).max(initial=0),
        "wordless": lengths.count(0),
        "conditions": sum(lengths) / max(len(causes), 1),
    }


def scores(arrays: Mapping[str, np.ndarray]) -> pd.Series:
    """Each reading's mean ARI with the planted concepts, or else its completeness."""
    if "truth" in arrays:
        by_part = [
            rand_indices(planted[:, None], arrays["matches"][:, concept].T)[0]
            for concept, planted in enumerate(arrays["truth"].T)
        ]
    else:
        by_part = [
            _auc(arrays["predictions"][test], arrays["log_odds"][:, test])
            for test in arrays["fold"] == np.arange(_FOLDS)[:, None]
        ]
    index = pd.MultiIndex.from_arrays(arrays["readings"].T, names=Reading._fields)
    return pd.Series(np.mean(by_part, axis=0), index)


def _auc(positive: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """The area under the ROC curve for each row of `log_odds`, from the positives' mean rank."""
    mean_rank = rankdata(log_odds.astype(float), axis=1)[:, positive].mean(axis=1)
    return (mean_rank - (positive.sum() + 1) / 2) / (~positive).sum()

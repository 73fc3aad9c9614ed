"""Step 1, concept mining (section 4.1): cluster the rows, and put each cluster into words."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import wasserstein_distance
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from cpm_core.cmic.beyond.candidates import short_meanings
from cpm_core.cmic.columns import Column, Feature, Table, features_of, row_count, z_scores
from cpm_core.cmic.conditions import Condition, Interval, Levels, Rule
from cpm_core.errors import InputError

FEATURE_PENALTY = 0.1  # The paper's lambda.
MAX_FEATURES = 1000
SMALLEST_CLUSTER = 4
_MAX_ROUNDS = 5
_SVM_C = 0.1
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Concepts:
    """Named concepts. A cluster has a linear detector; any other concept is its meaning."""

    meanings: dict[str, Rule]
    detectors: dict[str, list[float]] = field(default_factory=dict)
    features: tuple[Feature, ...] = ()

    @property
    def columns(self) -> list[Hashable]:
        """All that the meanings and the detectors read."""
        named = [column for rule in self.meanings.values() for column in rule.columns]
        return list(dict.fromkeys([*named, *(feature.column for feature in self.features)]))

    def members(self, table: Table) -> dict[str, np.ndarray]:
        """The concept-level data (section 4.1.2): for each concept, whether each row has it."""
        found: dict[str, np.ndarray] = {}
        if self.detectors:
            weights = np.array(list(self.detectors.values()))
            parts = []
            for start in range(0, max(row_count(table), 1), _ROWS_AT_ONCE):
                inputs = z_scores(table, self.features, slice(start, start + _ROWS_AT_ONCE))
                parts.append(detector_margins(inputs, weights) > 0)
            found = dict(zip(self.detectors, np.vstack(parts).T.copy(), strict=True))
        return {n: found[n] if n in found else r.holds(table) for n, r in self.meanings.items()}


def mine_concepts(
    table: Table, clusters: int | None, size: float | None, short: bool, rng: np.random.Generator
) -> tuple[list[Rule], np.ndarray, tuple[Feature, ...]]:
    """The clusters' meanings, their detectors, and the features that the detectors read.

    The meanings are the paper's quartile ranges, or else this book's `short` rules.
    """
    features = features_of(table)
    if not 0 < len(features) <= MAX_FEATURES:
        raise InputError(
            f"Clustering takes 1 to {MAX_FEATURES} inputs, and the columns make {len(features)} "
            "once categories are spelled out. Choose other columns, or use concepts='rules'."
        )
    inputs = z_scores(table, features)
    if clusters is None:
        clusters = int(np.clip(round(len(inputs) / 30), 2, 60))
    detectors = discriminative_clusters(inputs, clusters, size, rng)
    margins = detector_margins(inputs, detectors).T
    if short:
        return short_meanings(table, margins > 0), detectors, features
    return [quartile_meaning(table, features, inputs, m) for m in margins], detectors, features


def discriminative_clusters(
    inputs: np.ndarray, clusters: int, size: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Section 4.1.1: linear concept detectors, as (concepts, features + 1) with the bias last.

    Half the rows are clustered by k-means. An SVM then learns to tell each cluster from the other
    half, its top-scoring rows become the new cluster, and so on until the cluster settles. `size`
    is the paper's m as a share of that half; with None, each cluster keeps its k-means size.
    """
    discovery, natural, groups = starting_clusters(inputs, clusters, rng)
    svm = linear_svm()
    detectors = {}
    for members in groups:
        train_detector(svm, discovery, natural, members, size)
        present = svm.decision_function(inputs) > 0
        if present.any() and not present.all():  # Keyed by its rows, so repeats collapse.
            detectors[present.tobytes()] = np.r_[svm.coef_[0], svm.intercept_]
    return np.reshape(list(detectors.values()), (-1, inputs.shape[1] + 1))


def starting_clusters(
    inputs: np.ndarray, clusters: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The discovery half, the natural half, and the discovery rows of each k-means cluster."""
    discovery, natural = np.array_split(inputs[rng.permutation(len(inputs))], 2)
    k_means = KMeans(min(clusters, len(discovery)), n_init=1, random_state=rng.integers(2**31))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct rows than clusters.
        labels = k_means.fit_predict(discovery)
    kept = np.flatnonzero(np.bincount(labels) >= SMALLEST_CLUSTER)
    return discovery, natural, [np.flatnonzero(labels == label) for label in kept]


def linear_svm() -> LinearSVC:
    return LinearSVC(C=_SVM_C, class_weight="balanced", dual=False, tol=1e-3)


def train_detector(
    svm: SVC | LinearSVC,
    discovery: np.ndarray,
    natural: np.ndarray,
    members: np.ndarray,
    size: float | None,
) -> None:
    """Fit `svm` to a cluster's `members`, then to its own top rows, until those stay the same."""
    top = len(members) if size is None else max(1, round(size * len(discovery)))
    for _ in range(_MAX_ROUNDS):
        examples = np.vstack([discovery[members], natural])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(examples, np.arange(len(examples)) < len(members))
        best = np.sort(np.argsort(-svm.decision_function(discovery), kind="stable")[:top])
        if np.array_equal(best, members):
            return
        members = best


def detector_margins(inputs: np.ndarray, detectors: np.ndarray) -> np.ndarray:
    """(rows, concepts); a row has a concept where its margin is above zero."""
    return inputs @ detectors[:, :-1].T + detectors[:, -1]


def quartile_meaning(
    table: Table, features: tuple[Feature, ...], inputs: np.ndarray, margins: np.ndarray
) -> Rule:
    """Section 4.1.3: select features by contrast with the closest non-members, and give ranges."""
    ranking = np.argsort(-margins, kind="stable")
    size = int((margins > 0).sum())
    members = ranking[:size]
    closest = ranking[size : 2 * size]
    selected = [features[k] for k in select_features(inputs[members], inputs[closest])]
    ranges = [value_range(feature, table[feature.column].take(members)) for feature in selected]
    return Rule(tuple(condition for condition in ranges if condition is not None))


def select_features(positive: np.ndarray, negative: np.ndarray) -> list[int]:
    """Equations 1 and 2: the features that describe a concept. Both sets are (rows, features).

    The objective is a sum over features, so its exact optimum keeps each feature whose Wasserstein
    distance between the sets, minus its variance in the positive set, exceeds lambda.
    """
    distances = np.array(list(map(wasserstein_distance, positive.T, negative.T)))
    return np.flatnonzero(distances - positive.var(axis=0) > FEATURE_PENALTY).tolist()


def value_range(feature: Feature, members: Column) -> Condition | None:
    """The members' quartiles of a number, or their commoner value of a category's indicator."""
    if feature.level is not None:
        share = members.as_numbers(feature.level).mean()
        return Levels(feature.column, (feature.level,), negated=bool(share <= 0.5))
    finite = members.values[np.isfinite(members.values)]
    if not len(finite):
        return None
    low, high = np.percentile(finite, [25, 75]).tolist()
    return Interval(feature.column, low, high, is_date=members.kind == "date")

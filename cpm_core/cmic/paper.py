"""CMIC as the paper (Yao et al., 2023) writes it, on plain arrays. `explain` runs its three steps.

The paper leaves many settings open. Comments that start "Our reading" give the choices made here.
`CMIC.as_published` calls step 1, and is tested against steps 2 and 3.
"""

import warnings
from functools import cache
from itertools import permutations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.stats import wasserstein_distance, zscore
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

# Step 1, concept mining (section 4.1). `inputs` is (rows, features). Our reading: as z-scores.

SMALLEST_CLUSTER = 4  # Our reading of the paper's k.
FEATURE_PENALTY = 0.1  # The paper's lambda, which it states only for its synthetic data.


def discriminative_clusters(
    inputs: np.ndarray, clusters: int, size: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Section 4.1.1: a linear detector for each concept, as (concepts, features + 1), bias last.

    `size` is the paper's m, as a share of the discovery rows. With None, it is each cluster's own.
    """
    discovery, natural, groups = starting_clusters(inputs, clusters, rng)
    svm = linear_svm()
    detectors = {}
    for members in groups:
        train_detector(svm, discovery, natural, members, size)
        present = svm.decision_function(inputs) > 0
        # Our reading: a concept must split the rows, and concepts with the same rows are one.
        if present.any() and not present.all():
            detectors[present.tobytes()] = np.r_[svm.coef_[0], svm.intercept_]
    return np.reshape(list(detectors.values()), (-1, inputs.shape[1] + 1))


def starting_clusters(
    inputs: np.ndarray, clusters: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """The discovery set, the natural set, and the discovery rows in each k-means cluster."""
    # Our reading: the two sets are random halves.
    discovery, natural = np.array_split(inputs[rng.permutation(len(inputs))], 2)
    k_means = KMeans(min(clusters, len(discovery)), n_init=1, random_state=rng.integers(2**31))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Repeated rows.
        labels = k_means.fit_predict(discovery)
    kept = np.flatnonzero(np.bincount(labels) >= SMALLEST_CLUSTER)
    return discovery, natural, [np.flatnonzero(labels == label) for label in kept]


def linear_svm() -> LinearSVC:
    """Our reading: the SVM is linear, and a small cluster weighs as much as the natural set."""
    return LinearSVC(C=0.1, class_weight="balanced", dual=False, tol=1e-3)


def train_detector(
    svm: Any, discovery: np.ndarray, natural: np.ndarray, members: np.ndarray, size: float | None
) -> None:
    """Fit `svm` to tell `members` from the natural set. Its m top rows are the next members."""
    m = len(members) if size is None else max(1, round(size * len(discovery)))
    for _ in range(5):  # Our reading of "until convergence": five rounds at most.
        examples = np.vstack([discovery[members], natural])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(examples, np.arange(len(examples)) < len(members))
        top_rows = np.sort(np.argsort(-svm.decision_function(discovery), kind="stable")[:m])
        if np.array_equal(top_rows, members):
            return
        members = top_rows


def detector_margins(inputs: np.ndarray, detectors: np.ndarray) -> np.ndarray:
    """Section 4.1.2: (rows, concepts) scores. A row has a concept where its score is positive."""
    return inputs @ detectors[:, :-1].T + detectors[:, -1]


def members_and_rivals(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Section 4.1.3: a concept's rows, and as many other rows. Our reading: the top scorers."""
    ranking = np.argsort(-margins, kind="stable")
    size = (margins > 0).sum()
    return ranking[:size], ranking[size : 2 * size]


def select_features(positive: np.ndarray, negative: np.ndarray) -> list[int]:
    """Equations 1 and 2: the features that differ between the sets, and vary little in the first.

    Our reading: the variance is subtracted, as in Equation 2, though Equation 1 adds it. Each
    feature has its own term in the sum, so the best set is exactly those whose term is positive.
    """
    distances = np.array(list(map(wasserstein_distance, positive.T, negative.T)))
    return np.flatnonzero(distances - positive.var(axis=0) > FEATURE_PENALTY).tolist()


def value_range(feature: np.ndarray, members: np.ndarray) -> list[float]:
    """The members' quartiles or, for a category's 0/1 feature, their commoner value twice."""
    if np.isin(feature, [0, 1]).all():
        return [float(feature[members].mean() > 0.5)] * 2
    return np.percentile(feature[members], [25, 75]).tolist()


# Step 2, causal structure learning (section 4.2). `nodes` is (rows, concepts + 1), of zeros and
# ones. Its last column is the black box's label, and a graph's nodes are its column numbers.

LEAST_NOISE = 1e-9  # As a variance. Without it, an exact fit would have an infinite score.


def gaussian_score(nodes: np.ndarray, node: int, parents: list[int]) -> float:
    """One node's term of Equation 3: the sum of log P(V - F(parents)), minus d log(n) / 2."""
    # Our reading: F is linear, with d coefficients, and the noise is Gaussian.
    inputs = np.column_stack([np.ones(len(nodes)), nodes[:, parents]])
    n, d = inputs.shape
    residuals = nodes[:, node] - inputs @ np.linalg.lstsq(inputs, nodes[:, node])[0]
    variance = max(np.mean(residuals**2), LEAST_NOISE)
    return -n / 2 * np.log(2 * np.pi * np.e * variance) - d * np.log(n) / 2


def learn_graph(nodes: np.ndarray) -> nx.DiGraph:
    """Maximise Equation 3. Our reading: add, delete or reverse the best edge, until none helps."""
    label = nodes.shape[1] - 1
    graph = nx.empty_graph(label + 1, nx.DiGraph)
    score = cache(lambda node, parents: gaussian_score(nodes, node, list(parents)))

    def gain(cause: int, effect: int) -> float:
        """What the score gains if this edge is added or, if the graph has it, deleted."""
        parents = frozenset(graph.predecessors(effect))
        return score(effect, parents ^ {cause}) - score(effect, parents)

    while True:
        # A move is a set of edges to add or delete. The label is the cause of no concept.
        moves = [{edge} for edge in permutations(graph, 2) if edge[0] != label]
        moves += [{(a, b), (b, a)} for a, b in sorted(graph.edges) if b != label]
        gains = np.round([sum(gain(*edge) for edge in move) for move in moves], 6)
        for best in np.argsort(-gains, kind="stable")[: (gains > 0).sum()]:
            edges = sorted(set(graph.edges) ^ moves[best])
            if nx.is_directed_acyclic_graph(nx.DiGraph(edges)):
                graph.clear_edges()
                graph.add_edges_from(edges)
                break
        else:
            return graph


# Step 3, concept effect analysis (section 4.3).


def effect(nodes: np.ndarray, concept: int, confounders: list[int]) -> float:
    """Equation 4, P(L = 1 | do(A = 1)) - P(L = 1 | do(A = 0)), by Equation 5's back-door sum.

    Our reading: a stratum's weight is its share of the rows. Equation 5 multiplies the
    confounders' own probabilities, which is the same only if they are independent. A stratum
    whose rows all have the concept, or all lack it, gives no comparison and is left out.
    """
    stratum = nodes[:, confounders] @ 2 ** np.arange(len(confounders))  # As a binary number.
    differences = []
    sizes = []
    for rows in (nodes[stratum == number] for number in np.unique(stratum)):
        has = rows[:, concept] == 1
        if has.any() and not has.all():
            differences.append(rows[has, -1].mean() - rows[~has, -1].mean())
            sizes.append(len(rows))
    return float(np.average(differences, weights=sizes)) if sizes else np.nan


class Explanation(NamedTuple):
    nodes: np.ndarray
    meanings: list[dict[int, list[float]]]  # for each concept, the range of each of its features
    graph: nx.DiGraph
    effects: dict[int, float]  # for each concept with a path to the label


def explain(
    features: np.ndarray, label: np.ndarray, clusters: int, rng: np.random.Generator
) -> Explanation:
    """Explain the black box's 0/1 `label` for each row of `features`, of which none is constant."""
    inputs = zscore(features)
    margins = detector_margins(inputs, discriminative_clusters(inputs, clusters, None, rng))
    meanings = []
    for members, rivals in map(members_and_rivals, margins.T):
        selected = select_features(inputs[members], inputs[rivals])
        meanings.append({k: value_range(features[:, k], members) for k in selected})

    nodes = np.column_stack([margins > 0, label]).astype(int)
    graph = learn_graph(nodes)

    # No node is hidden, so a concept's parents close all its back doors: no ID algorithm is needed.
    causes = sorted(nx.ancestors(graph, len(meanings)))
    effects = {cause: effect(nodes, cause, list(graph.predecessors(cause))) for cause in causes}
    return Explanation(nodes, meanings, graph, effects)

"""`paper.py` against answers known by hand, and `CMIC.as_published` against `paper.py`."""

import math
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.tree import DecisionTreeClassifier

from cpm_book.datasets.synthetic import study_effects, synthetic_study
from cpm_book.datasets.tabular import load_bank, load_divorce
from cpm_core import CMIC
from cpm_core.cmic import causal_effect, learn_structure, paper
from cpm_core.cmic.conditions import Interval
from cpm_core.cmic.scores import NodeData
from cpm_core.cmic.structure import GraphSearch, gaussian_score


def test_it_fits_in_200_lines_and_needs_no_other_file_of_ours():
    source = Path(paper.__file__).read_text(encoding="utf-8")
    assert source.count("\n") <= 200 and "cpm_" not in source


def test_equation_3_by_hand():
    calls = np.array([[0, 0]] * 5 + [[0, 1]] + [[1, 1]] * 4)
    alone = norm.logpdf([-0.5, 0.5] * 5, scale=0.5).sum() - math.log(10) / 2
    residuals = [-1 / 6] * 5 + [5 / 6] + [0] * 4
    with_parent = norm.logpdf(residuals, scale=math.sqrt(1 / 12)).sum() - 2 * math.log(10) / 2
    assert paper.gaussian_score(calls, 1, []) == pytest.approx(alone)
    assert paper.gaussian_score(calls, 1, [0]) == pytest.approx(with_parent)


def test_the_score_from_covariances_is_the_papers_even_for_exact_fits():
    first, second = np.random.default_rng(0).integers(2, size=(2, 50))
    nodes = np.column_stack([first, 1 - first, second, first * second, np.zeros(50, int)])
    data = NodeData(list(nodes.T), sink=None)
    for node in range(5):
        others = set(range(5)) - {node}
        for parents in (some for size in range(5) for some in combinations(others, size)):
            quick = gaussian_score(data, node, frozenset(parents))
            assert quick == pytest.approx(paper.gaussian_score(nodes, node, list(parents)))


def test_a_cause_of_only_the_middle_class_is_found():
    rng = np.random.default_rng(0)
    cause, decoy, side = rng.integers(2, size=(3, 300))
    frame = pd.DataFrame({"cause": cause, "decoy": decoy, "label": np.where(cause, 1, 2 * side)})
    assert list(learn_structure(frame, "label", score="gaussian").edges) == [("cause", "label")]


def test_equations_4_and_5_by_hand():
    # Two confounders, the concept and the label. The last stratum has no row without the concept.
    counts = {
        (0, 0, 0, 0): 3, (0, 0, 0, 1): 1, (0, 0, 1, 0): 1, (0, 0, 1, 1): 1,
        (1, 0, 0, 0): 1, (1, 0, 1, 1): 3,
        (1, 1, 1, 0): 7,
    }  # fmt: skip
    nodes = np.repeat(list(counts), list(counts.values()), axis=0)
    assert paper.effect(nodes, 2, [0, 1]) == pytest.approx(0.6 * (0.5 - 0.25) + 0.4 * (1 - 0))
    assert paper.effect(nodes, 2, []) == pytest.approx(4 / 12 - 1 / 5)
    assert math.isnan(paper.effect(nodes[-7:], 2, [0]))


def test_the_true_concepts_of_the_synthetic_study_get_their_true_effects():
    data, truth = synthetic_study(20_000, seed=0)
    nodes = np.column_stack([truth, data.y]).astype(int)
    effects = [paper.effect(nodes, concept, []) for concept in range(4)]
    assert effects == pytest.approx(study_effects().tolist(), abs=0.02)


def noisy_copies(seed):
    """Each of five concepts and the label is a noisy "and" of one or two earlier nodes."""
    rng = np.random.default_rng(seed)
    nodes = rng.random((400, 2)) < 0.6
    for _ in range(4):
        parents = nodes[:, rng.choice(nodes.shape[1], 2)]
        nodes = np.column_stack([nodes, parents.all(axis=1) ^ (rng.random(400) < 0.05)])
    return nodes.astype(int)


def plain_climb(nodes):
    search = GraphSearch(dict(enumerate(nodes.T)), nodes.shape[1] - 1, "gaussian", [])
    search.climb()
    return search.graph()


def total_score(nodes, graph):
    return sum(paper.gaussian_score(nodes, node, list(graph.predecessors(node))) for node in graph)


@pytest.mark.parametrize("seed", range(12))
def test_the_quick_search_climbs_to_the_papers_graph(seed):
    nodes = noisy_copies(seed)
    graph = paper.learn_graph(nodes)
    quick = plain_climb(nodes)
    assert len(graph.edges) >= 3 and set(graph.edges) == set(quick.edges)
    assert total_score(nodes, graph) == pytest.approx(quick.graph["score"])


def as_numbers(X):
    """A 0/1 column for each category, named (column, category). Yes or no needs only one."""
    features = {}
    for name, column in X.items():
        if pd.api.types.is_numeric_dtype(column):
            features[name, None] = column
            continue
        levels = sorted(column.unique())
        for level in levels[1:] if len(levels) == 2 else levels:
            features[name, level] = column == level
    # Stored by column, so that the z-scores round as the estimator's do. An SVM feels that.
    return list(features), np.array(list(features.values()), dtype=float).T


def as_range(condition):
    if isinstance(condition, Interval):
        return (condition.column, None), [condition.low, condition.high]
    return (condition.column, *condition.levels), [float(not condition.negated)] * 2


@pytest.mark.parametrize(
    ("load", "file", "clusters", "seed"),
    [
        (load_divorce, "divorce.csv", 6, 0),
        (load_divorce, "divorce.csv", 10, 1),
        (load_bank, "bank.csv", 20, 0),
        pytest.param(load_bank, "bank.csv", 60, 100, marks=pytest.mark.slow),
    ],
)
def test_the_published_estimator_agrees_on_real_tables(load, file, clusters, seed, shared_file):
    shared_file(f"data/{file}")
    data = load()
    names, features = as_numbers(data.X)
    tree = DecisionTreeClassifier(max_depth=3, class_weight="balanced", random_state=0)
    label = tree.fit(features, data.y).predict(features) == data.y.max()
    stream = np.random.default_rng(seed).spawn(5)[2]  # The one that `fit` gives to step 1.
    nodes, meanings, graph, effects = paper.explain(features, label, clusters, stream)
    cmic = CMIC.as_published(n_clusters=clusters, random_state=seed).fit(data.X, label)

    assert np.array_equal(cmic.transform(data.X), nodes[:, :-1])
    for rule, meaning in zip(cmic.concepts_.meanings.values(), meanings, strict=True):
        assert dict(map(as_range, rule.conditions)) == {names[k]: meaning[k] for k in meaning}

    # The estimator goes on past the first peak, so its graph is the paper's or scores higher.
    assert set(plain_climb(nodes).edges) == set(graph.edges)
    number = {name: i for i, name in enumerate(cmic.graph_)}
    further = nx.relabel_nodes(cmic.graph_, number)
    lead = total_score(nodes, further) - total_score(nodes, graph)
    assert cmic.graph_.graph["score"] == pytest.approx(total_score(nodes, further))
    assert lead > 1e-6 or set(further.edges) == set(graph.edges)

    for row in cmic.effects_.itertuples():
        wanted = paper.effect(nodes, number[row.concept], [number[n] for n in row.adjustment])
        assert row.effect == pytest.approx(wanted, nan_ok=True)
    frame = pd.DataFrame(nodes)
    estimates = {cause: causal_effect(frame, graph, cause, len(meanings)) for cause in effects}
    # The library may adjust for another valid set than the parents.
    alike = [c for c in effects if set(estimates[c].adjustment) == set(graph.predecessors(c))]
    assert alike and all(effects[c] == pytest.approx(estimates[c].effect) for c in alike)

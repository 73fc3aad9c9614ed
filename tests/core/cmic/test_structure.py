import math
from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from cpm_book.datasets.synthetic import synthetic_study
from cpm_core import InputError
from cpm_core.cmic import learn_structure
from cpm_core.cmic.columns import group_rows
from cpm_core.cmic.regression import fit_additive
from cpm_core.cmic.scores import NodeData, bic_score
from cpm_core.cmic.structure import SCORES, GraphSearch, self_score


def collider(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 2, (2, rows))
    c = (a | b) ^ (rng.random(rows) < 0.1)
    return pd.DataFrame({"d": c ^ (rng.random(rows) < 0.1), "c": c, "b": b, "a": a})


def test_a_collider_is_oriented_and_the_frame_is_left_alone():
    frame = collider()
    assert set(learn_structure(frame).edges) == {("a", "c"), ("b", "c"), ("c", "d")}
    pd.testing.assert_frame_equal(frame, collider())


def test_the_search_reaches_the_best_of_all_graphs_on_four_nodes():
    frame = collider(300)
    data = NodeData([frame[c].to_numpy() for c in frame], None)
    totals = []
    for ways in product((0, 1, -1), repeat=6):
        graph = nx.empty_graph(4, nx.DiGraph)
        graph.add_edges_from(
            p[::w] for p, w in zip(combinations(range(4), 2), ways, strict=True) if w
        )
        if nx.is_directed_acyclic_graph(graph):
            totals.append(sum(bic_score(data, n, frozenset(graph.predecessors(n))) for n in graph))
    assert learn_structure(frame, score="bic").graph["score"] == pytest.approx(max(totals))


def test_scores_by_hand():
    parent, child = np.array([0, 0, 0, 0, 1, 1, 1, 1]), np.array([0, 0, 0, 1, 1, 1, 1, 0])
    table = 6 * math.log(3 / 4) + 2 * math.log(1 / 4) - math.log(8)
    residuals = 6 * math.log(6 / 8) + 2 * math.log(1 / 8) - math.log(8)  # Six 0s, a +1 and a -1.
    data = NodeData([parent, child], sink=1)
    assert bic_score(data, 1, frozenset({0})) == pytest.approx(table)
    assert self_score(data, 1, frozenset({0})) == pytest.approx(residuals)
    assert self_score(data, 1, frozenset()) == pytest.approx(8 * math.log(1 / 2) - math.log(8) / 2)


def test_self_scores_a_number_by_the_density_of_its_residuals():
    rng = np.random.default_rng(0)
    parent = rng.integers(0, 2, 20_000)
    data = NodeData([parent, 5 * parent + rng.normal(0, 2, 20_000)], sink=1)
    normal_entropy = math.log(2 * math.sqrt(2 * math.pi * math.e))
    assert self_score(data, 1, frozenset({0})) / 20_000 == pytest.approx(-normal_entropy, abs=0.02)


def test_the_spanning_tree_leads_away_from_its_busiest_node():
    rng = np.random.default_rng(0)
    hub = rng.integers(0, 2, 1000)
    columns = {name: hub ^ (rng.random(1000) < 0.1) for name in "abc"}
    columns |= {"hub": hub, "noise": rng.integers(0, 2, 1000)}
    search = GraphSearch(columns, None, "bic", ())
    search.start_from_spanning_tree()
    assert set(search.graph().edges) == {("hub", "a"), ("hub", "b"), ("hub", "c")}


def test_the_logistic_fit_is_scikit_learns():
    data, concepts = synthetic_study(500)
    ours = fit_additive(list(concepts.to_numpy().T), data.y.to_numpy(dtype=float), numeric=False)
    theirs = LogisticRegression(C=100, tol=1e-8).fit(concepts, data.y)
    assert ours.weights == pytest.approx(np.r_[theirs.intercept_, theirs.coef_[0]], abs=1e-3)


@pytest.mark.parametrize("score", SCORES)
def test_every_score_finds_the_causes_of_a_number(score):
    rng = np.random.default_rng(0)
    columns = list(rng.integers(0, 2, (3, 1000)))
    data = NodeData([*columns, 3 * columns[0] - 2 * columns[2] + rng.normal(size=1000)], 3)
    subsets = [frozenset(s) for size in range(4) for s in combinations(range(3), size)]
    assert max(subsets, key=lambda parents: SCORES[score](data, 3, parents)) == {0, 2}


def test_a_sink_with_three_classes_finds_many_weak_parents():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (2000, 9)))
    frame["L"] = np.digitize(frame.iloc[:, :8].sum(axis=1) + rng.logistic(size=2000), [3, 5])
    assert set(learn_structure(frame, "L").predecessors("L")) == set(range(8))
    assert learn_structure(frame, "L", score="bic").in_degree("L") < 8


@given(st.integers(0, 10**6), st.sampled_from(list(SCORES)), st.sampled_from("abcd"))
def test_graphs_are_acyclic_and_obey_the_sink_and_the_forbidden_edges(seed, score, sink):
    forbidden = [("a", "c"), ("c", "d")]
    graph = learn_structure(collider(200, seed), sink, score=score, forbidden=forbidden)
    assert nx.is_directed_acyclic_graph(graph) and graph.out_degree(sink) == 0
    assert not set(forbidden) & set(graph.edges)


@given(st.integers(0, 10**6), st.integers(1, 80))
def test_group_rows_matches_numpy(seed, columns):
    codes = np.random.default_rng(seed).integers(0, 3, (15, columns)).repeat(2, axis=0)
    _, expected = np.unique(codes, axis=0, return_inverse=True)
    assert group_rows(codes.T, len(codes)).tolist() == expected.ravel().tolist()


def test_constant_and_twin_columns_are_named():
    frame = collider()[["a", "d"]].assign(k=1, b=lambda f: f["a"], c=lambda f: 1 - f["a"])
    with pytest.warns(UserWarning) as caught:
        graph = learn_structure(frame)
    said = " ".join(str(warning.message) for warning in caught)
    assert "['k'] are constant" in said and "['a', 'b', 'c'] repeat" in said
    assert graph.degree("k") == 0


def test_text_and_missing_values_are_values():
    frame = collider()
    frame["a"] = frame["a"].map({0: "no", 1: pd.NA})
    assert set(learn_structure(frame).edges) == {("a", "c"), ("b", "c"), ("c", "d")}


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (collider(), {"sink": "dd"}, "Did you mean 'd'"),
        (collider(), {"score": "bik"}, "Did you mean 'bic'"),
        (collider(), {"forbidden": [("a", "z")]}, "no node 'z'"),
        (collider().assign(a=np.arange(2000) / 7), {}, "Bin it first"),
        (collider(0), {}, "at least 2 rows"),
        (pd.DataFrame(np.eye(201)), {}, "1 to 200 columns"),
    ],
)
def test_mistakes_are_named(frame, options, message):
    with pytest.raises(InputError, match=message):
        learn_structure(frame, **options)

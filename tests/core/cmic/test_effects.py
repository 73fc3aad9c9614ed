from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpm_book.datasets.synthetic import study_effects, synthetic_study
from cpm_core import InputError
from cpm_core.cmic import causal_effect
from cpm_core.cmic.effects import back_door_effect, concept_effect
from cpm_core.cmic.identify import IdFormula, NotIdentified

CONFOUNDED = nx.DiGraph([("Z", "A"), ("Z", "L"), ("A", "L")])


def coin(rng, chance, rows):
    return (rng.random(rows) < chance).astype(int)


def confounded(effect, rows=20_000, seed=0):
    rng = np.random.default_rng(seed)
    z = coin(rng, 0.5, rows)
    a = coin(rng, 0.2 + 0.6 * z, rows)
    return pd.DataFrame({"Z": z, "A": a, "L": coin(rng, 0.1 + 0.5 * z + effect * a, rows)})


def test_back_door_formula_by_hand():
    # Z=0: 6 rows, 1/2 - 1/4. Z=1: 4 rows, 1 - 0.
    rows = ["000", "000", "000", "001", "010", "011", "100", "111", "111", "111"]
    frame = pd.DataFrame([list(map(int, row)) for row in rows], columns=["Z", "A", "L"])
    result = causal_effect(frame, CONFOUNDED, "A", "L")
    assert result.effect == pytest.approx(0.6 * 0.25 + 0.4 * 1)
    assert (result.adjustment, result.unsupported, result.thin) == (("Z",), 0, 1)


def test_equation_5_by_hand():
    # Strata of 6 and 4 rows. The third has no treated row, so it is left out.
    counts = np.array([[4, 2], [1, 3], [5, 0]])
    totals = np.array([[1, 1], [0, 3], [5, 0]])
    assert back_door_effect(counts, totals) == pytest.approx(0.6 * (1 / 2 - 1 / 4) + 0.4 * (1 - 0))


def test_equation_4_by_hand_for_a_concept_with_no_path():
    members = {"A": np.array([False] * 4 + [True] * 4)}
    labels = np.array([0, 0, 0, 1, 0, 1, 1, 1])
    graph = nx.empty_graph(["A", "prediction"], nx.DiGraph)
    result = concept_effect(members, graph, "A", labels, (), np.random.default_rng(0))
    assert result.effect == 3 / 4 - 1 / 4 and not graph.edges


def test_correlated_confounders_are_adjusted_jointly():
    rng, rows = np.random.default_rng(0), 100_000
    u = coin(rng, 0.5, rows)
    v = u ^ coin(rng, 0.1, rows)
    a = coin(rng, 0.2 + 0.3 * u + 0.3 * v, rows)
    frame = pd.DataFrame({"U": u, "V": v, "A": a, "L": coin(rng, 0.1 + 0.8 * a * u * v, rows)})
    graph = nx.DiGraph(["UV", "UA", "VA", "UL", "VL", "AL"])
    # P(U=1, V=1) is 0.45; the product of the marginals would give 0.8 * 0.25.
    assert causal_effect(frame, graph, "A", "L").effect == pytest.approx(0.8 * 0.45, abs=0.015)


def test_effect_on_a_non_descendant_is_zero():
    result = causal_effect(confounded(0.3), CONFOUNDED, "A", "Z")
    assert (result.effect, result.low, result.high, result.method) == (0, 0, 0, "no causal path")


def test_rows_without_overlap_are_reported_with_the_estimate():
    frame = confounded(0.3)
    frame.loc[frame["Z"] == 1, "A"] = 1
    result = causal_effect(frame, CONFOUNDED, "A", "L")
    assert result.unsupported == pytest.approx(frame["Z"].mean())
    assert result.effect == pytest.approx(frame.query("Z == 0").groupby("A")["L"].mean().diff()[1])
    assert f"{result.unsupported:.1%} unsupported" in str(result)


def test_no_overlap_at_all_invents_no_effect():
    result = causal_effect(confounded(0.3).assign(A=lambda f: f["Z"]), CONFOUNDED, "A", "L")
    assert np.isnan(result.effect) and result.unsupported == 1
    assert str(result).startswith("No estimate")


@pytest.mark.parametrize("noise", [0, 0.2], ids=["class", "number"])
def test_placebo_gives_its_verdict_in_words(noise):
    frame = confounded(0.3)
    frame["L"] = frame["L"] + noise * np.random.default_rng(1).normal(size=len(frame))
    before = frame.copy()
    real = causal_effect(frame, CONFOUNDED, "A", "L")
    assert real.effect == pytest.approx(0.3, abs=0.02)
    assert abs(real.placebo.effect) < 0.005 and real.placebo.verdict.startswith("Passed")
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("noise", [0, 0.2], ids=["class", "number"])
def test_placebo_and_interval_are_calibrated_when_there_is_no_effect(noise):
    passed = covered = 0
    for seed in range(100):
        frame = confounded(0, rows=400, seed=seed)
        frame["L"] = frame["L"] + noise * np.random.default_rng([seed, 1]).normal(size=400)
        result = causal_effect(frame, CONFOUNDED, "A", "L")
        passed += result.placebo.verdict.startswith("Passed")
        covered += result.low <= 0 <= result.high
    assert 1 <= passed <= 10 and 89 <= covered <= 99


@pytest.mark.parametrize("rows", [100, 2000])
def test_intervals_cover_the_studys_true_effects(rows):
    graph, covered = nx.DiGraph((concept, "L") for concept in study_effects().index), []
    for seed in range(100, 160):
        data, concepts = synthetic_study(rows, seed)
        for concept, truth in study_effects().items():
            result = causal_effect(concepts.assign(L=data.y), graph, concept, "L")
            covered.append(result.low <= truth <= result.high)
    assert 0.90 <= np.mean(covered) <= 0.98


def test_labels_missing_strata_and_a_third_value_of_the_cause():
    frame = confounded(0.3)
    expected = causal_effect(frame, CONFOUNDED, "A", "L").effect
    words = pd.DataFrame(
        {
            "Z": frame["Z"].map({0: "low", 1: None}),
            "A": frame["A"].map({0: "off", 1: "on"}).astype("category"),
            "L": frame["L"].map({0: "no", 1: "yes"}),
        }
    )
    assert causal_effect(words, CONFOUNDED, "A", "L", "on", "off").effect == pytest.approx(expected)
    opposite = causal_effect(words, CONFOUNDED, "A", "L", "on", "off", outcome_value="no")
    assert opposite.effect == pytest.approx(-expected)
    frame.loc[::3, "A"] = 2
    assert causal_effect(frame, CONFOUNDED, "A", "L").effect == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cause": "a1"}, "no node 'a1'"),
        ({"cause": "L"}, "must differ"),
        ({"treated": 7}, "no 'A' value 7"),
        ({"outcome_value": "yes"}, "no 'L' value 'yes'"),
        ({"graph": nx.DiGraph(["AL", "LA"])}, "no cycle"),
        ({"hidden": ("A", "L")}, "list of pairs"),
        ({"frame": confounded(0, 200).drop(columns="Z")}, "no column 'Z'"),
        ({"frame": confounded(0, 200).assign(L=np.nan)}, "missing or infinite"),
        ({"frame": confounded(0, 200).assign(Z=range(200))}, "Bin it first"),
        ({"frame": confounded(0, 200).assign(L=list("abcd") * 50)}, "outcome_value"),
    ],
)
def test_mistakes_are_named(change, message):
    usual = {"frame": confounded(0, 200), "graph": CONFOUNDED, "cause": "A", "outcome": "L"}
    with pytest.raises(InputError, match=message):
        causal_effect(**{**usual, **change})


def enumerate_world(graph, hidden, seed, do=None):
    """The exact joint table of a random binary world, axes in the order of `graph`'s nodes."""
    full = nx.DiGraph(graph)
    full.add_edges_from((pair, node) for pair in hidden for node in pair)
    rng, nodes = np.random.default_rng(seed), list(full)
    cases = dict(zip(nodes, np.array(list(product([0, 1], repeat=len(nodes)))).T, strict=True))
    chance = np.ones(2 ** len(nodes))
    for node in nodes:
        parents = [cases[parent] for parent in full.predecessors(node)]
        one = rng.uniform(0.05, 0.95, [2] * len(parents))[tuple(parents)]
        one = (do or {}).get(node, one)
        chance *= np.where(cases[node], one, 1 - one)
    return chance.reshape(*[2] * len(graph), -1).sum(axis=-1)


def true_effect(graph, hidden, seed, cause):
    """On the last node."""
    off, on = (enumerate_world(graph, hidden, seed, {cause: v})[..., 1].sum() for v in (0, 1))
    return on - off


@pytest.mark.parametrize(
    ("edges", "hidden", "seed", "method"),
    [
        (["XM", "MY"], [("X", "Y")], 3, "ID algorithm"),
        (["WZ", "ZX", "XY"], [("W", "X"), ("W", "Y")], 5, "ID algorithm"),
        (["ZX", "XY"], [("Z", "Y")], 1, "back door"),
    ],
    ids=["front door", "napkin", "back door"],
)
def test_hidden_confounders_against_enumeration(edges, hidden, seed, method):
    graph = nx.DiGraph(edges)
    joint = enumerate_world(graph, hidden, seed)
    cases = np.repeat(np.argwhere(joint >= 0), (joint.ravel() * 1e5).round().astype(int), axis=0)
    frame = pd.DataFrame(cases, columns=list(graph))
    truth, naive = true_effect(graph, hidden, seed, "X"), frame.groupby("X")["Y"].mean().diff()[1]
    result = causal_effect(frame, graph, "X", "Y", hidden=hidden)
    assert result.method == method and abs(naive - truth) > 0.005
    assert result.effect == pytest.approx(truth, abs=0.001) and result.low < truth < result.high
    scaled = causal_effect(frame.assign(Y=10 * frame["Y"] + 3), graph, "X", "Y", hidden=hidden)
    assert scaled.effect == pytest.approx(10 * result.effect)


def test_an_effect_that_cannot_be_identified_says_so():
    result = causal_effect(confounded(0.3), CONFOUNDED, "A", "L", hidden=[("A", "L")])
    assert not result.identified and np.isnan(result.effect)
    assert str(result).startswith("Not identified")


PAIRS = list(combinations("ABCDE", 2))


@given(
    st.lists(st.sampled_from(PAIRS), max_size=6, unique=True),
    st.lists(st.sampled_from(PAIRS), min_size=1, max_size=4, unique=True),
    st.sampled_from("ABCD"),
)
def test_id_algorithm_agrees_with_y0_on_whether_and_with_enumeration_on_what(edges, hidden, cause):
    from y0.algorithm.identify import identify_outcomes
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    graph = nx.empty_graph("ABCDE", nx.DiGraph)
    graph.add_edges_from([*edges, *nx.utils.pairwise(dict.fromkeys([cause, "D", "E"]))])
    mixed = NxMixedGraph.from_str_edges(list(graph), list(graph.edges), hidden)
    if identify_outcomes(mixed, Variable(cause), Variable("E")) is None:
        with pytest.raises(NotIdentified):
            IdFormula(graph, cause, "E", hidden)
        return
    formula = IdFormula(graph, cause, "E", hidden)
    joint = np.einsum(f"ABCDE->{''.join(formula.nodes)}", enumerate_world(graph, hidden, 0))
    assert np.diff(formula(joint)[:, 1])[0] == pytest.approx(true_effect(graph, hidden, 0, cause))

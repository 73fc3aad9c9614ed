"""Do-queries and the graph search on published Bayesian networks, with pgmpy as the oracle."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from cpm_book.bench import structure as bench
from cpm_core.cmic import causal_effect, learn_structure

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=list(bench.NETWORKS))
def network(request, shared_file):
    from pgmpy.readwrite import BIFReader

    return BIFReader(str(shared_file(f"data/networks/{request.param}.bif"))).get_model()


def exact_chance(network, cause, value, outcome):
    """P(outcome = its first state | do(cause = value)): the product of the other tables, summed."""
    nodes = sorted(nx.ancestors(network, outcome) | {outcome})
    operands = [np.eye(network.get_cardinality(cause))[value], [nodes.index(cause)]]
    for table in (network.get_cpds(node) for node in nodes if node != cause):
        operands += [table.values, [nodes.index(v) for v in table.variables]]
    return np.einsum(*operands, [nodes.index(outcome)], optimize="greedy")[0]


def test_every_do_query_agrees_with_exact_enumeration(network):
    frame, graph = bench.sample_network(network, 50_000, seed=0), nx.DiGraph(network.edges)
    errors, covered = [], []
    for cause in graph:
        for outcome in sorted(nx.descendants(graph, cause)):
            exact = np.diff([exact_chance(network, cause, value, outcome) for value in (0, 1)])[0]
            result = causal_effect(frame, graph, cause, outcome, outcome_value=0)
            errors.append(abs(result.effect - exact))
            covered.append(result.low - 1e-3 <= exact <= result.high + 1e-3)
            # Unsupported rows are left out, and the effect on them could be anything.
            assert errors[-1] <= 1.5 * (result.high - result.low) + 2 * result.thin + 1e-3
    print(
        f"{len(errors)} queries: mean error {np.mean(errors):.4f}, {np.mean(covered):.0%} covered"
    )
    assert np.mean(errors) < 0.01 and np.mean(covered) > 0.85


def test_the_search_scores_at_least_as_well_as_pgmpy(network):
    from pgmpy.structure_score import BIC

    frame = bench.sample_network(network, 5000, seed=200)
    result = bench.compare(frame)
    print(result)
    assert result["score"] >= result["pgmpy_score"] - 1e-6
    assert learn_structure(frame, score="bic").graph["score"] == pytest.approx(result["score"])
    assert result["score"] >= BIC(frame).score(network) - 1e-6  # The graph that made the rows.


def test_the_benchmark_names_its_stand_in_network(monkeypatch):
    monkeypatch.setattr(bench.fetch, "find", lambda file: None)
    # Two copies of a fair coin: 100 tosses to describe, and three parameters.
    frame = pd.DataFrame({"a": [0, 1] * 50, "b": [0, 1] * 50})
    monkeypatch.setattr(bench, "sample_network", lambda network, rows, seed: frame)
    with pytest.warns(UserWarning, match="repeat one another"):
        ratios = bench.structure_ratios()
    assert list(ratios) == ["generated"]
    assert ratios["generated"]["score"] == pytest.approx(100 * np.log(0.5) - 3 * np.log(100) / 2)

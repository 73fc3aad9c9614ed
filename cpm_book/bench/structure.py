"""`learn_structure` beside pgmpy's hill climbing: the same rows, the same BIC, one process."""

import time
from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from cpm_book.datasets import fetch
from cpm_book.datasets.fetch import DataFile
from cpm_core.cmic import learn_structure

ROWS = 5000

# From Marco Scutari's Bayesian Network Repository (CC BY-SA 3.0), unpacked by hand.
NETWORKS = {
    name: DataFile(
        f"networks/{name}.bif", f"https://www.bnlearn.com/bnrepository/{name}/{name}.bif.gz", digest
    )
    for name, digest in {
        "asia": "9f770c96940dc4d860b581602120790ac538983b30b28d38631b8184dc7b5f89",
        "sachs": "b7bd3931192f9e529f0f88bba15fca6cc61ba3c805d5c8ae57eba57ed3b332ec",
        "child": "432c22e661cd0e8235c8d95599ac22ccc261002459f5c4e6e7235b057908fe6e",
        "alarm": "701e6c561f71b55669070c29614f0724b761289aa2c4a35bcc97b638ee881fa2",
    }.items()
}


def structure_ratios() -> dict[str, dict[str, float]]:
    """For each network: both BIC scores as pgmpy computes them, both CPU times, and their ratio.

    Where none of the networks is in `CPM_DATA_DIR`, a random one stands in, named "generated".
    """
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.readwrite import BIFReader

    paths = {name: path for name, file in NETWORKS.items() if (path := fetch.find(file))}
    networks = {name: BIFReader(str(path)).get_model() for name, path in paths.items()}
    if not networks:
        random = DiscreteBayesianNetwork.get_random(n_nodes=15, edge_prob=0.2, n_states=3, seed=0)
        networks = {"generated": random}
    return {name: compare(sample_network(network, ROWS, 0)) for name, network in networks.items()}


def sample_network(network: Any, rows: int, seed: int) -> pd.DataFrame:
    """Rows from a pgmpy network, as state numbers. Its own sampler varies with the process."""
    rng = np.random.default_rng(seed)
    columns: dict[str, np.ndarray] = {}
    for node in nx.lexicographical_topological_sort(network):
        table = network.get_cpds(node)
        parents = tuple(columns[parent] for parent in table.variables[1:])
        chances = np.moveaxis(table.values, 0, -1)[parents]
        columns[node] = (rng.random((rows, 1)) > chances.cumsum(axis=-1)[..., :-1]).sum(axis=1)
    return pd.DataFrame(columns)[sorted(columns)]


def compare(frame: pd.DataFrame) -> dict[str, float]:
    from pgmpy.base import DAG
    from pgmpy.causal_discovery import HillClimbSearch
    from pgmpy.structure_score import BIC

    def timed(search: Callable[[], nx.DiGraph]) -> tuple[float, float]:
        start = time.process_time()
        graph = search()
        seconds = max(time.process_time() - start, 1e-3)  # The clock is coarse on Windows.
        dag = DAG(list(graph.edges))
        dag.add_nodes_from(frame.columns)
        return float(BIC(frame).score(dag)), seconds

    peer = HillClimbSearch(scoring_method="bic-d", return_type="dag", show_progress=False)
    their_score, their_seconds = timed(lambda: peer.fit(frame).causal_graph_)
    score, seconds = timed(lambda: learn_structure(frame, score="bic"))
    return {
        "score": score,
        "pgmpy_score": their_score,
        "seconds": seconds,
        "pgmpy_seconds": their_seconds,
        "speedup": their_seconds / seconds,
    }

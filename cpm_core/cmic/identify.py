"""From a graph to a formula: back-door sets, and the ID algorithm for hidden confounders."""

from collections.abc import Hashable, Sequence

import networkx as nx
import numpy as np

from cpm_core.cmic.structure import Edge


class NotIdentified(Exception):
    """No formula in the observed variables equals the effect."""


def back_door_sets(
    graph: nx.DiGraph, cause: Hashable, outcome: Hashable, hidden: Sequence[Edge]
) -> list[tuple[Hashable, ...]]:
    """Sets of observed nodes that close every back door: the parents, then two minimal ones."""
    doors = nx.DiGraph(graph)
    doors.remove_edges_from(list(graph.out_edges(cause)))
    for pair in hidden:
        doors.add_edges_from((("hidden", *pair), node) for node in pair)
    downstream = nx.descendants(graph, cause) | {cause, outcome}
    on_paths = downstream & (nx.ancestors(graph, outcome) | {outcome}) - {cause}
    near_outcome = {parent for node in on_paths for parent in graph.predecessors(node)}
    sets = [set(graph.predecessors(cause))]
    for pool in (set(graph) - downstream, near_outcome - downstream):
        sets.append(nx.find_minimal_d_separator(doors, cause, outcome, restricted=pool))
    valid = [s for s in sets if s is not None and nx.is_d_separator(doors, cause, outcome, s)]
    return list(dict.fromkeys(tuple(node for node in graph if node in s) for s in valid))


class IdFormula:
    """P(outcome | do(cause)) by the ID algorithm (Tian and Pearl, 2002; Shpitser and Pearl, 2006).

    It works on the joint table of the outcome's ancestors, one axis for each of `nodes`. A factor
    Q[S] is the distribution of the nodes S when all others are set by intervention. Raises
    `NotIdentified` at once if there is no formula.
    """

    def __init__(
        self, graph: nx.DiGraph, cause: Hashable, outcome: Hashable, hidden: Sequence[Edge]
    ) -> None:
        relevant = nx.ancestors(graph, outcome) | {outcome}
        self.nodes = [node for node in nx.topological_sort(graph) if node in relevant]
        axis = {node: i for i, node in enumerate(self.nodes)}
        self.cause = axis[cause]
        self.outcome = axis[outcome]
        self.arrows = nx.relabel_nodes(graph.subgraph(relevant), axis)
        self.confounded = nx.empty_graph(len(axis))
        self.confounded.add_edges_from((axis[a], axis[b]) for a, b in hidden if {a, b} <= relevant)
        self(np.ones([1] * len(axis)))  # A dry run, which raises if there is no formula.

    def __call__(self, joint: np.ndarray) -> np.ndarray:
        """(cause values, outcome values). A row falls short of 1 by its unsupported share."""
        everything = set(range(joint.ndim))
        kept = self._ancestors({self.outcome}, everything - {self.cause})
        product = np.ones([1] * joint.ndim)
        for district in nx.connected_components(self.confounded.subgraph(kept)):
            product = product * self._identify(district, everything, joint)
        # In the population the result does not vary with the other nodes; average them away.
        others = _sum(joint, kept | {self.cause})
        weighted = _sum(product, kept - {self.outcome}) * others
        return _sum(weighted, everything - kept - {self.cause}).reshape(-1, joint.shape[-1])

    def _identify(self, wanted: set[int], nodes: set[int], factor: np.ndarray) -> np.ndarray:
        """Q[wanted] from `factor`, which is Q[nodes]."""
        district = nx.node_connected_component(self.confounded.subgraph(nodes), min(wanted))
        smaller = np.ones([1] * factor.ndim)
        for node in sorted(district):  # The chain rule, keeping the district's own terms.
            upto = _sum(factor, {later for later in nodes if later > node})
            before = _sum(upto, {node})
            smaller = smaller * upto / np.where(before > 0, before, 1)
        ancestors = self._ancestors(wanted, district)
        if ancestors == wanted:
            return _sum(smaller, district - wanted)
        if ancestors == district:
            raise NotIdentified
        return self._identify(wanted, ancestors, _sum(smaller, district - ancestors))

    def _ancestors(self, of: set[int], within: set[int]) -> set[int]:
        arrows = self.arrows.subgraph(within)
        return of.union(*(nx.ancestors(arrows, node) for node in of))


def _sum(table: np.ndarray, axes: set[int]) -> np.ndarray:
    return table.sum(axis=tuple(sorted(axes)), keepdims=True)

"""Causal structure learning (section 4.2): a search over directed acyclic graphs."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from cpm_core.cmic.scores import SCORES, LocalScores
from cpm_core.cmic.table import as_frame, require_names
from cpm_core.errors import InputError
from cpm_core.names import choose

MAX_NODES = 200
MAX_LEVELS = 100
_PATIENCE = 30  # Moves allowed without a new best graph.
_TINY = 1e-6

Edge = tuple[Hashable, Hashable]


def learn_structure(
    frame: pd.DataFrame,
    sink: Hashable | None = None,
    *,
    score: str = "logistic",
    forbidden: Iterable[Edge] = (),
) -> nx.DiGraph:
    """Learn a directed acyclic graph over discrete columns.

    Parameters
    ----------
    frame
        One node for each column. A missing value counts as a value of its own.
    sink
        A column that causes nothing, such as a model's prediction.
    score
        ``"bic"`` gives each node a full probability table. ``"logistic"`` also lets the sink add
        up its parents, which finds weak causes from fewer rows. ``"self"`` is the paper's.
    forbidden
        Edges ``(cause, effect)`` that the graph may not hold.

    Returns
    -------
    networkx.DiGraph
        With its score, in nats, as ``graph.graph["score"]``. Nothing in the search is random.
        Data alone often cannot tell an arrow from its reverse. Constant columns, and columns
        that repeat another, are named in a warning.

    Examples
    --------
    >>> frame = pd.DataFrame({"rain": [0, 1, 1, 1] * 25, "wet": [0, 1, 1, 0] * 25})
    >>> list(learn_structure(frame, sink="wet").edges)
    [('rain', 'wet')]
    """
    frame = as_frame(frame, "frame")
    score = choose(score, SCORES, "score")
    require_names([] if sink is None else [sink], frame.columns, "column")
    if len(frame) < 2 or not 0 < frame.shape[1] <= MAX_NODES:
        raise InputError(
            f"A graph needs at least 2 rows and 1 to {MAX_NODES} columns, "
            f"and the frame has shape {frame.shape}. Select the columns that matter."
        )
    columns = {name: discrete_codes(frame[name]) for name in frame.columns.tolist()}
    twins: dict[bytes, list[Hashable]] = {}
    for name, codes in columns.items():
        twins.setdefault(pd.factorize(codes)[0].tobytes(), []).append(name)
    for names in twins.values():
        if not columns[names[0]].any():
            warnings.warn(f"Columns {names} are constant, so they get no edges.", stacklevel=2)
        elif len(names) > 1:
            message = f"Columns {names} repeat one another, so which gets an edge is arbitrary."
            warnings.warn(message, stacklevel=2)
    barred = as_edges(forbidden, columns, "forbidden")
    return search_graph(columns, sink, score, barred, thorough=True)


def discrete_codes(series: pd.Series) -> np.ndarray:
    """Codes from zero in the order of the values, with missing last."""
    try:
        codes, values = pd.factorize(series, sort=True, use_na_sentinel=False)
    except TypeError as error:
        raise InputError(
            f"Column {series.name!r} is not discrete ({error}). Give it one plain value a cell."
        ) from error
    if len(values) > MAX_LEVELS:
        raise InputError(
            f"Column {series.name!r} has {len(values)} different values, and the limit is "
            f"{MAX_LEVELS}. Bin it first, for example with pandas.qcut."
        )
    return codes.astype(np.uint8)


def as_edges(pairs: Any, nodes: Iterable[Hashable], what: str) -> list[Edge]:
    edges = list(pairs or ())
    if not all(isinstance(edge, tuple | list) and len(edge) == 2 for edge in edges):
        raise InputError(f"{what} must be a list of pairs, such as [('a', 'b')], not {pairs!r}.")
    require_names([node for edge in edges for node in edge], nodes, "node")
    return [(first, second) for first, second in edges]


def search_graph(
    columns: dict[Hashable, np.ndarray],
    sink: Hashable | None,
    score: str,
    forbidden: Sequence[Edge],
    thorough: bool = False,
) -> nx.DiGraph:
    """`thorough` works harder at the arrows' directions. Among concepts they mean too little."""
    names = list(columns)
    allowed = ~np.eye(len(names), dtype=bool)  # [cause, effect]
    for cause, effect in forbidden:
        allowed[names.index(cause), names.index(effect)] = False
    sink_index = None if sink is None else names.index(sink)
    if sink_index is not None:
        allowed[sink_index] = False
    scores = LocalScores(list(columns.values()), score, sink_index)
    search = _Search(scores, allowed)
    if thorough:
        search.plant_tree()
        search.climb()
        search.turn_each_edge()
    else:
        search.climb(_PATIENCE)
    edges = search.edges
    graph = nx.DiGraph(score=sum(search.node_scores.tolist()))
    graph.add_nodes_from(names)
    graph.add_edges_from((names[i], names[j]) for i, j in np.argwhere(edges))
    return graph


def _parents(edges: np.ndarray, node: int) -> frozenset[int]:
    return frozenset(np.flatnonzero(edges[:, node]).tolist())


class _Search:
    """Hill climbing, with a good start and two ways off a local summit.

    A move adds, deletes or reverses one edge. It changes the parents of two nodes at most, so
    only their columns of `gains` are scored again.
    """

    def __init__(self, scores: LocalScores, allowed: np.ndarray) -> None:
        self.scores, self.allowed = scores, allowed
        self.edges = np.zeros_like(allowed)
        self.gains = np.full(allowed.shape, -np.inf)  # Of adding or deleting [cause, effect].
        self.node_scores = np.zeros(len(allowed))
        self.known: dict[tuple[int, bytes], tuple[float, np.ndarray]] = {}
        for node in range(len(allowed)):
            self._rescore(node)

    def climb(self, patience: int = 0, held: np.ndarray | None = None) -> None:
        """Take the best move until none helps, then `patience` more that undo no recent move."""
        best, ahead, idle = self.edges.copy(), 0.0, 0
        recent: deque[tuple[int, int]] = deque(maxlen=min(patience // 2, len(best) - 1))
        while idle < max(patience, 1):
            moves = self._legal_gains()
            if held is not None:
                moves[:, held] = -np.inf
            for pair in recent:  # Taboo, unless it leads to a new best.
                for i, j in (pair, pair[::-1]):
                    moves[moves[:, i, j] + ahead <= _TINY, i, j] = -np.inf
            # Rounded, so that the order of the columns and not the last bit settles a tie.
            reverse, i, j = map(int, np.unravel_index(moves.round(6).argmax(), moves.shape))
            if moves[reverse, i, j] <= (-np.inf if patience else _TINY):
                break
            for cause, effect in [(i, j), (j, i)][: 1 + reverse]:
                self.edges[cause, effect] ^= True
                self._rescore(effect)
            ahead, idle = ahead + moves[reverse, i, j], idle + 1
            recent.append((i, j))
            if ahead > _TINY:
                best, ahead, idle = self.edges.copy(), 0.0, 0
        self._go_to(best)

    def plant_tree(self) -> None:
        """Start from the best forest, its arrows leading away from each tree's busiest node.

        A climb from nothing points its first arrows either way, and may keep false colliders.
        """
        pairs = np.minimum(self.gains, self.gains.T).clip(0).round(6)
        forest = nx.maximum_spanning_tree(nx.from_numpy_array(pairs))
        edges = np.zeros_like(self.edges)
        for tree in nx.connected_components(forest):
            for cause, effect in nx.bfs_edges(forest, max(sorted(tree), key=forest.degree)):
                edges[cause, effect] = True
        self._go_to(edges)

    def turn_each_edge(self) -> None:
        """Reverse an edge by force, let both its ends choose their parents afresh, and climb.

        The result is kept if it is no worse. Sweeps go on until one brings nothing.
        """
        before = -np.inf
        while self.node_scores.sum() > before + _TINY:
            before = self.node_scores.sum()
            for cause, effect in np.argwhere(self.edges & self.allowed.T).tolist():
                best, score = self.edges.copy(), self.node_scores.sum()
                turned, held = best.copy(), np.zeros_like(best)
                turned[:, [cause, effect]] = False
                turned[effect, cause] = held[effect, cause] = held[cause, effect] = True
                self._go_to(turned)
                self.climb(held=held)
                self.climb()
                if self.node_scores.sum() < score - _TINY:
                    self._go_to(best)

    def _go_to(self, edges: np.ndarray) -> None:
        changed = np.flatnonzero((edges != self.edges).any(axis=0))
        self.edges = edges.copy()
        for node in changed.tolist():
            self._rescore(node)

    def _rescore(self, node: int) -> None:
        key = node, self.edges[:, node].tobytes()
        if key not in self.known:
            parents, gains = _parents(self.edges, node), np.full(len(self.edges), -np.inf)
            now = self.scores(node, parents)
            for other in np.flatnonzero(self.allowed[:, node]).tolist():
                gains[other] = self.scores(node, parents ^ {other}) - now
            self.known[key] = now, gains
        self.node_scores[node], self.gains[:, node] = self.known[key]

    def _legal_gains(self) -> np.ndarray:
        """(2, cause, effect): the gain of toggling and of reversing each edge; -inf for a cycle."""
        step = self.edges.astype(np.float32)
        reach = step
        while not np.array_equal(further := np.minimum(reach + reach @ reach, 1), reach):
            reach = further
        toggle = np.where(reach.T > 0, -np.inf, self.gains)
        reversible = self.edges & (step @ reach == 0)
        return np.stack([toggle, np.where(reversible, self.gains + self.gains.T, -np.inf)])

"""The checks of the CMIC assignment. `checking` says how they reach an answer."""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations, count, product
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import wasserstein_distance
from sklearn.svm import LinearSVC

from cpm_book.assignments.checking import Answer, by_name, task_check
from cpm_book.assignments.cmic.data import PARTS, SENSORS, Planted, plant
from cpm_book.exercises.checker import expect, expect_choice, require, returned
from cpm_core.cmic import effects, scores

_NODES = ["a", "b", "c", "d"]
Edges = frozenset[tuple[str, str]]
Scores = dict[tuple[str, frozenset[str]], float]


def _weights(refine: Callable, *arguments: Any) -> np.ndarray:
    svm = returned(refine(*arguments))
    return np.append(svm.coef_, svm.intercept_)


@task_check(hint="Choose the new members by the SVM's decision_function on the discovery rows.")
def refine_cluster(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    tried = 0
    while tried < 2:
        size = int(rng.integers(20, 35))
        discovery, natural = rng.normal(size=(2, 120, 3)) + 3 * (rng.random((2, 120, 1)) < 0.25)
        clusters = [np.sort(rng.choice(120, size, replace=False))]
        for _ in range(9):
            svm = LinearSVC(C=0.1, class_weight="balanced")
            svm.fit(np.vstack([discovery[clusters[-1]], natural]), np.arange(size + 120) < size)
            clusters.append(np.sort(np.argsort(-svm.decision_function(discovery))[:size]))
            if is_settled := np.array_equal(clusters[-2], clusters[-1]):
                break
        # It must take several rounds, and end before the way of counting to ten can matter.
        if is_settled and len(clusters) > 4:
            tried += 1
            given = answer.probe(_weights, discovery, natural, clusters[0])
            expect(given, np.append(svm.coef_, svm.intercept_), "Your SVM's weights", 0.005)


def _margins(find: Callable, sensors: pd.DataFrame, seed: int) -> Any:
    """The margins cannot show a split, so this also notes the rows that each SVM is fitted to."""
    fit = LinearSVC.fit
    fitted = []

    def noting_fit(svm: LinearSVC, X: Any, *others: Any, **options: Any) -> LinearSVC:
        fitted.append(np.array(X))
        return fit(svm, X, *others, **options)

    LinearSVC.fit = noting_fit
    try:
        margins = returned(find(sensors, np.random.default_rng(seed)))
    finally:
        LinearSVC.fit = fit
    require(fitted, "Your function fits no SVM. Refine the cluster that k-means gives.")
    rows = fitted[-1]
    is_split = len(np.unique(rows, axis=0)) == len(rows) < len(sensors)
    require(is_split, "Your SVM must see one cluster of one half, and all of the other half.")
    return margins


@task_check(hint="The columns have very different units. Did you keep the smaller cluster?")
def find_concept(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for size in rng.integers(250, 350, 4):
        members = np.arange(1000) < size  # They come first, so the split must be random.
        values = rng.normal(size=(1000, 3)) + np.outer(members, [*rng.choice([-7, 7], 2), 0])
        sensors = pd.DataFrame(values * [1, 0.1, 300], columns=["p", "q", "r"])
        margins = np.squeeze(answer.probe(_margins, sensors, rng.integers(2**31)))
        expect(margins.shape, members.shape, "The shape of your margins")
        require(len(np.unique(margins)) > 2, "Return the SVM's margins, and not its classes.")
        right = ((margins > 0) == members).mean()
        require(right > 0.95, f"Your concept agrees with the planted one on {right:.0%} of rows.")
        # The natural rows include members, which pull the members' margin down from 1.
        wanted = (1000 - size) / (1000 + size)
        expect(margins[members].mean(), wanted, "The mean margin of your members", tolerance=0.2)


def _meaning(describe: Callable, *arguments: Any) -> dict[str, Any]:
    return by_name(describe(*arguments))


@task_check(hint="Select the columns by their z-scores, but give the ranges in the table's units.")
def describe(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for size in (81, 161):  # Their quartiles fall on rows, however they are computed.
        margins = rng.permutation(size - 0.5 - np.arange(600))
        members = margins > 0
        closest = ~members & (margins > -size)
        # Either group may be narrow or wide. In half of the columns the two have one mean.
        values = rng.normal(size=(600, 40))
        values[members] *= rng.uniform(0.1, 1.2, 40)
        values[closest] *= rng.uniform(0.1, 1.5, 40)
        values[members, :20] += rng.uniform(-1.5, 1.5, 20)
        z = (values - values.mean(0)) / values.std(0)
        distances = np.array([wasserstein_distance(one[members], one[closest]) for one in z.T])
        excess = distances - z[members].var(0) - 0.1
        table = pd.DataFrame(values * 10 ** rng.uniform(-2, 2, 40)).add_prefix("x")
        selected = set(table.columns[excess > 0.02])
        # Close to the limit, it would matter whether a variance divides by n or by n - 1.
        meaning = answer.probe(_meaning, table.loc[:, abs(excess) > 0.02], margins)
        expect_choice(meaning, selected, "Your set of columns")
        for column in sorted(selected):
            low, high = np.quantile(table[column].to_numpy()[members], [0.25, 0.75])
            expect(meaning[column], [low, high], f"Your range for {column}", (high - low) / 20)


def _binary_frame(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """a and b cause c, all three cause y, and c causes d. c is always 1 where a and b both are."""
    a, b = rng.random((2, rows)) < rng.uniform(0.3, 0.6, (2, 1))
    c = (rng.random(rows) < 0.2 + 0.4 * a + 0.2 * b) | (a & b)
    d = rng.random(rows) < 0.2 + 0.6 * c
    y = rng.random(rows) < 0.1 + 0.3 * a + 0.1 * b + 0.45 * c * ~a
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "y": y}).astype(int)


@task_check(hint="A count of zero adds nothing. The penalty also counts settings that never occur.")
def node_score(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for child, parents in [("a", ""), ("d", "c"), ("c", "ab"), ("y", "cab")]:
        frame = _binary_frame(rng, int(rng.integers(200, 400)))
        counted = scores.NodeData(list(frame.to_numpy().T), sink=None)
        numbers = frozenset(frame.columns.get_indexer(list(parents)).tolist())
        wanted = scores.bic_score(counted, frame.columns.get_loc(child), numbers)
        what = f"Your score for {child} with the parents {list(parents)}"
        expect(answer(frame, child, list(parents)), wanted, what, tolerance=0.01)


@cache
def _legal_graphs(sink: str) -> list[Edges]:
    """Every graph on the four nodes that has no cycle, and no edge out of the sink."""
    choices = [[[], [(one, other)], [(other, one)]] for one, other in combinations(_NODES, 2)]
    graphs = [sum(chosen, []) for chosen in product(*choices)]
    return [
        frozenset(edges)
        for edges in graphs
        if sink not in dict(edges) and nx.is_directed_acyclic_graph(nx.DiGraph(edges))
    ]


@cache
def _one_move_from(edges: Edges, sink: str) -> set[Edges]:
    """The legal graphs that differ from this one between exactly one pair of nodes."""
    return {one for one in _legal_graphs(sink) if len(set(map(frozenset, edges ^ one))) == 1}


def _edges(graph: Any) -> list[tuple[str, str]]:
    require(set(returned(graph)) == set(_NODES), "A graph of yours has lost a node.")
    return sorted(graph.edges)


def _neighbours(neighbours: Callable, edges: Edges, sink: str) -> list:
    graph = nx.empty_graph(_NODES, create_using=nx.DiGraph)
    graph.add_edges_from(sorted(edges))
    found = [_edges(one) for one in returned(neighbours(graph, sink))]
    require(set(graph.edges) == edges, "Your function changed the graph that it was given.")
    return found


@task_check(hint="Reversing an edge can also make a cycle, or an edge out of the sink.")
def neighbours(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    for sink in _NODES * 5:
        edges = _legal_graphs(sink)[rng.integers(len(_legal_graphs(sink)))]
        wanted = {tuple(sorted(one)) for one in _one_move_from(edges, sink)}
        what = f"Your list for the edges {sorted(edges)} and the sink {sink}"
        expect_choice(answer.probe(_neighbours, edges, sink), wanted, what)


def _climbed(climb: Callable, sink: str, table: Scores) -> list[tuple[str, str]]:
    return _edges(climb(_NODES[:], sink, lambda child, parents: table[child, frozenset(parents)]))


def _peak(table: Scores, sink: str, barred: int | None = None) -> Edges:
    """Where the climb ends, if no move may change the number of edges by `barred`."""

    def total(edges: Edges) -> float:
        return sum(table[node, frozenset(a for a, b in edges if b == node)] for node in _NODES)

    path: list[Edges] = [frozenset()]
    while len(path) < 2 or path[-1] != path[-2]:
        here = path[-1]
        moves = [one for one in _one_move_from(here, sink) if len(one) - len(here) != barred]
        path.append(max([here, *moves], key=total))
    return path[-1]


@task_check(hint="In each round, score every neighbour. Take the best, not the first that helps.")
def hill_climb(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    sets = [frozenset(some) for size in range(4) for some in combinations(_NODES, size)]
    tables = (
        {pair: rng.normal(len(pair[1]) / 2) for pair in product(_NODES, sets)} for _ in count()
    )
    # The scores are random. Some of the climbs must delete an edge, and some must reverse one.
    for sink, needed in zip(_NODES, [-1, 0, -1, 0], strict=True):
        table = next(one for one in tables if _peak(one, sink) != _peak(one, sink, needed))
        for one in (table, next(tables)):
            edges = answer.probe(_climbed, sink, one)
            expect_choice(edges, set(_peak(one, sink)), "Your set of edges")


@task_check(hint="Weigh each stratum by its number of rows, among the strata that you can use.")
def graph_effect(answer: Answer, seed: int) -> None:
    drawn = _binary_frame(np.random.default_rng(seed), 1000)
    graph = nx.DiGraph(map(tuple, ["ac", "bc", "cd", "ay", "cy"]))
    expect(answer(drawn, graph, "d", "y"), 0, "Your effect with no path to the outcome")
    # In one stratum every row has c. In the opposite table, none has.
    for frame, concept, outcome in [
        *[(drawn, concept, "y") for concept in "abc"],
        (drawn.assign(c=1 - drawn["c"]), "c", "d"),
    ]:
        cells = frame[concept] + (4 * frame["a"] + 2 * frame["b"]) * (concept == "c")
        counts = np.bincount(cells, minlength=8).reshape(4, 2)
        totals = np.bincount(cells, frame[outcome], minlength=8).reshape(4, 2)
        what = f"Your effect on {outcome} of {concept}, with the parents {[*graph.pred[concept]]},"
        expect(
            answer(frame, graph, concept, outcome), effects.back_door_effect(counts, totals), what
        )


def _model(share: float, rows: pd.DataFrame) -> np.ndarray:
    """It reads p + q, which keeps its meaning only if both come from one donor."""
    return np.where(rows["s"] < share, rows["p"] + rows["q"] > 1, rows["r"] > 0).astype(int)


def _asked(ask: Callable, model: Callable, table: pd.DataFrame, *others: Any) -> Any:
    given = table.copy()
    effect = ask(model, given, *others)
    require(given.equals(table), "Your function changed the table that it was given.")
    return effect


@task_check(hint="Assign the donors' values with .to_numpy(), or pandas lines them up by index.")
def ask_model(answer: Answer, seed: int) -> None:
    rng = np.random.default_rng(seed)
    members = rng.random(20_000) < 0.3
    noise = rng.normal(size=len(members))
    table = pd.DataFrame({"p": members + noise, "q": members - noise, "s": rng.random(20_000)})
    table["r"] = 1.0 * (rng.random(20_000) < 0.2 + 0.6 * members)  # so that donors differ
    share = rng.uniform(0.3, 0.7)
    for columns, wanted in [(["p", "q"], share), (["r"], 0.6 * (1 - share)), (["s"], 0)]:
        effect = answer.probe(_asked, partial(_model, share), table, columns, members, rng)
        expect(effect, wanted, f"Your effect of the columns {columns}", tolerance=0.03)


def _meanings(answer: Any) -> dict[str, Any]:
    return {part: by_name(meaning) for part, meaning in by_name(answer).items()}


@task_check()
def meanings(answer: Answer, seed: int) -> None:
    given = answer.probe(_meanings)
    planted = plant(seed)
    for part, shift in planted.shifts.items():
        moved = shift[shift != 0]
        expect_choice(given[part], set(moved.index), f"The meaning of {part}")
        for column, size in moved.abs().items():
            quartiles = planted.data.table[column][planted.states[part]].quantile([0.25, 0.75])
            expect(given[part][column], quartiles, f"The range of {column}", size / 20)


@task_check()
def model_effects(answer: Answer, seed: int) -> None:
    given = answer.probe(by_name)
    planted = plant(seed)
    for part in PARTS:
        wanted = _share_serviced(planted, part, 1) - _share_serviced(planted, part, 0)
        expect(given[part], wanted, f"The effect of {part}", tolerance=0.04)


def _share_serviced(planted: Planted, part: str, state: int) -> float:
    """The black box's mean answer, had every machine's part been in this state."""
    table = planted.data.table.copy()
    table[SENSORS[part]] += np.outer(state - planted.states[part], planted.shifts[part])
    return planted.data.black_box(table).mean()


@task_check()
def findings(answer: Answer, seed: int) -> None:
    given = answer.probe(by_name)
    planted = plant(seed)
    expect_choice(given["parents"], {*planted.read, planted.stand_in}, "The set of parents")
    expect_choice(given["falsely_blamed"], planted.stand_in, "The part that is falsely blamed")
    expect_choice(given["read_instead"], planted.room_column, "The column that is read instead")

"""The search for the least edits that alter one row's answer: fewest cells, then smallest move.

An edit is an array with the number of a new value for each lever, or KEEP. A search is a generator.
It yields edits and is sent whether each worked, so that many rows can share a call to the model.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

KEEP = -1
_SIZES = 6  # Larger edits are copied from real rows.
_THOROUGH_SIZES = 3
_VALUES_ALONE = 100
_VALUES_COMBINED = 8
_SETTINGS_COMBINED = 200
_STEPS_BACK = np.unique(np.geomspace(1, 1000, 16).astype(int)) - 1

Search = Generator[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Choices:
    """What one row may be changed to. `costs` and `promise` are (levers, values), with KEEP last.

    A value costs 1 for each cell that it changes, and a tiny fraction for how far it moves. If it
    is not allowed, it costs infinity. Its promise is a guess at how much it helps, which only
    orders the search. `donors` are edits that copy real rows with another answer.
    """

    costs: np.ndarray
    promise: np.ndarray
    donors: np.ndarray

    def cost(self, edits: np.ndarray) -> np.ndarray:
        return self.costs[np.arange(len(self.costs)), edits].sum(axis=-1)


def least_edits(choices: Choices, effort: int) -> Search:
    """Least first, each on other levers. A step of the search tries about `effort` at most."""
    waiting = choices.donors[:0]
    for cells, new in _ever_larger(choices, effort):
        edits = np.vstack([waiting, new])
        is_due = choices.cost(edits) < cells + 1  # A lever may bring other cells along.
        edits, waiting = edits[is_due], edits[~is_due]
        if len(edits) and (worked := (yield edits)).any():
            starts = _least_of_each_kind(edits[worked], choices)[: 3 + effort // 4000]
            return _least_of_each_kind((yield from _shrunk(starts, choices)), choices)
    return waiting[:0]


def _least_of_each_kind(edits: np.ndarray, choices: Choices) -> np.ndarray:
    """Of the edits with the fewest cells, the least for each set of levers."""
    edits = edits[np.argsort(choices.cost(edits), kind="stable")]
    cells = choices.cost(edits).astype(int)
    edits = edits[cells == cells[0]]
    return edits[np.sort(np.unique(edits == KEEP, axis=0, return_index=True)[1])]


def _ever_larger(choices: Choices, effort: int) -> Iterator[tuple[float, np.ndarray]]:
    """Each size gets a quick try, and a small size a thorough one, before the next size."""
    count = len(choices.costs)
    for tries in (effort // 10, effort):
        each = int(np.clip(tries // count, 2, _VALUES_ALONE))
        yield 1, _as_edits(_settings(choices, each)[:, None], count)
    settings = _settings(choices, _VALUES_COMBINED)
    promise = choices.promise[*settings.T] / choices.costs[*settings.T].astype(int)
    order = np.argsort(-promise, kind="stable")[:_SETTINGS_COMBINED]
    for size in range(2, _SIZES + 1):
        for tries in (effort // 10, effort)[: 1 + (size <= _THOROUGH_SIZES)]:
            sets = _promising_sets(settings[order, 0], promise[order], size, tries)
            yield size, _as_edits(settings[order][sets], count)
    yield np.inf, _copied(choices, effort)


def _settings(choices: Choices, each: int) -> np.ndarray:
    """(settings, 2) of lever and value: `each` evenly spread values, and the most promising."""
    settings = []
    for lever, (costs, promise) in enumerate(zip(choices.costs, choices.promise, strict=True)):
        if len(allowed := np.flatnonzero(np.isfinite(costs[:KEEP]))):
            count = len(allowed) if len(allowed) <= 2 * each else each
            spread = np.linspace(0, len(allowed) - 1, count).round().astype(int)
            values = allowed[np.union1d(spread, promise[allowed].argmax())]
            settings += [(lever, value) for value in values]
    return np.array(settings, dtype=int).reshape(-1, 2)


def _promising_sets(levers: np.ndarray, promise: np.ndarray, size: int, most: int) -> np.ndarray:
    """(sets, size): the sets of settings of different `levers` with most promise, or all sets."""
    sets = np.arange(len(levers))[:, None]
    for _ in range(size - 1):
        fits = (sets[:, -1:] < np.arange(len(levers))) & (levers[sets, None] != levers).all(axis=1)
        shorter, added = np.nonzero(fits)
        best = np.argsort(-promise[sets].sum(axis=1)[shorter] - promise[added], kind="stable")
        sets = np.column_stack([sets[shorter[best[:most]]], added[best[:most]]])
    return sets


def _as_edits(settings: np.ndarray, levers: int) -> np.ndarray:
    """From (edits, size, 2) of lever and value."""
    edits = np.full((len(settings), levers), KEEP)
    np.put_along_axis(edits, settings[:, :, 0], settings[:, :, 1], axis=1)
    return edits


def _copied(choices: Choices, most: int) -> np.ndarray:
    """More and more of each donor's values, starting with the most promising."""
    promise = np.where(np.isfinite(choices.costs), choices.promise, -np.inf)[:, :KEEP]
    count = len(promise)
    donors = np.vstack([promise.argmax(axis=1), choices.donors])[: max(most // count, 2)]
    gains = promise[np.arange(count), donors]
    turns = np.where(np.isfinite(gains), (-gains).argsort().argsort(), count)
    edits = np.vstack([np.where(turns <= turn, donors, KEEP) for turn in range(count)])
    return edits[(edits != KEEP).any(axis=1)]


def _shrunk(edits: np.ndarray, choices: Choices) -> Search:
    """Undo cells, or move them back towards the row, for as long as the edit still works."""
    edits = edits.copy()
    shrinking = list(range(len(edits)))
    while shrinking:
        rivals = [_smaller(edits[i], choices) for i in shrinking]
        owners = np.repeat(shrinking, list(map(len, rivals)))
        tried = np.vstack(rivals)
        worked = yield tried
        shrinking = np.unique(owners[worked]).tolist()
        for i in shrinking:
            better = tried[worked & (owners == i)]
            edits[i] = better[choices.cost(better).argmin()]
    return edits


def _smaller(edit: np.ndarray, choices: Choices) -> np.ndarray:
    """The edit with one cell nearer, or undone, or undone while the others go as far as they can.

    The steps back are finest next to a cell's present value.
    """
    levers = np.flatnonzero(edit != KEEP)
    farthest = edit.copy()
    rivals = []
    for lever in levers:
        costs = choices.costs[lever, :KEEP]
        nearer = np.flatnonzero(costs < costs[edit[lever]])
        nearer = nearer[np.argsort(np.abs(nearer - edit[lever]), kind="stable")]
        values = np.r_[KEEP, nearer[_STEPS_BACK[len(nearer) > _STEPS_BACK]]]
        rivals.append(np.where(np.arange(len(edit)) == lever, values[:, None], edit))
        alike = np.flatnonzero(np.floor(costs) == np.floor(costs[edit[lever]]))
        if len(nearer):
            farthest[lever] = alike[-1 if edit[lever] > nearer[0] else 0]
    return np.vstack([*rivals, np.where(np.arange(len(edit)) == levers[:, None], KEEP, farthest)])

"""What drives a model: how far each column moves its answer, and what columns add together."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from cpm_core.cmic.beyond.intervals import change, interval
from cpm_core.cmic.beyond.together import Group
from cpm_core.cmic.columns import column_kinds, read_table
from cpm_core.cmic.conditions import Rule
from cpm_core.cmic.predictions import OutputType
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.summary import Driver

_FEWEST_EDITS = 400
_MOST_EDITS = 2000
_CELLS_EDITED = 5_000_000
_MINOR = 0.2  # A driver that is clearly below this share of the largest gets only the fewest edits.


@dataclass(frozen=True)
class Moves:
    """Each of `rows` took a group's cells from its donor, and the answer moved by one of `sizes`.

    For a label, a size is 1 if the label changed.
    """

    rows: np.ndarray
    donors: np.ndarray
    sizes: np.ndarray


def dealt(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of `rows` in a random order, each as often as any other."""
    return rng.permutation(np.resize(rng.choice(rows, min(count, len(rows)), replace=False), count))


def edits_for(inputs: TableInputs) -> int:
    return int(np.clip(_CELLS_EDITED // inputs.X.shape[1] ** 2, _FEWEST_EDITS, _MOST_EDITS))


def moves(inputs: TableInputs, groups: list[Group], seed: int, edits: int) -> Iterator[Moves]:
    """The rows and donors depend only on the seed, so two models can be compared edit by edit."""
    assert inputs.model is not None
    X = inputs.X
    rng = np.random.default_rng(seed)
    rows = dealt(np.arange(len(X)), _MOST_EDITS, rng)[:edits]
    draws = rng.random(edits)

    def donors_for(group: Group) -> np.ndarray:
        """Any other row of the same stratum."""
        strata = inputs.together.strata(X, group.columns)
        donors = rows.copy()
        for stratum in np.unique(strata[rows]):
            pool = np.flatnonzero(strata == stratum)
            inside = strata[rows] == stratum
            steps = 1 + (draws[inside] * (len(pool) - 1)).astype(int)
            donors[inside] = pool.take(np.searchsorted(pool, rows[inside]) + steps, mode="wrap")
        return donors

    donors = {group.columns[0]: donors_for(group) for group in groups}
    edited = (inputs.together.donated(X, rows, {name: some}) for name, some in donors.items())
    before = inputs.predictions.iloc[rows].to_numpy()
    for some, answers in zip(donors.values(), inputs.model.predict_each(edited), strict=True):
        after = answers.to_numpy()
        moved = (
            change(after.astype(float), before.astype(float)) if inputs.numeric else after != before
        )
        yield Moves(rows, some, np.abs(moved, dtype=float))


def drivers(inputs: TableInputs, seed: int, unread: Collection[Hashable] = ()) -> list[Driver]:
    """Largest first. The model is not asked again about columns that are known to be `unread`."""
    if inputs.model is None:
        return []
    found: dict[Group, Driver] = {
        group: {
            "name": group.name,
            "columns": list(map(str, group.columns)),
            "size": 0,
            "low": 0,
            "high": 0,
        }
        for group in inputs.together.things
    }
    groups = [group for group in found if not set(group.columns) <= set(unread)]
    for edits in (_FEWEST_EDITS, edits_for(inputs)):
        for group, moved in zip(groups, moves(inputs, groups, seed, edits), strict=True):
            bounds = None if inputs.numeric else (0, 1)
            if inputs.numeric and not moved.sizes.any():  # It is read, but seldom matters.
                bounds = (0, np.ptp(inputs.predictions.to_numpy(float)))
            low, high = interval(moved.sizes, [moved.rows, moved.donors], bounds)
            found[group] |= {"size": float(moved.sizes.mean()), "low": max(low, 0), "high": high}
        minor = _MINOR * max(driver["size"] for driver in found.values())
        groups = [group for group in groups if found[group]["high"] >= minor]
    return sorted(found.values(), key=lambda driver: (-driver["size"], -driver["high"]))


def own_shares(
    inputs: TableInputs, rule: Rule, output: OutputType, seed: int
) -> dict[Hashable, list[float]]:
    """For each outcome, what the conditions add together to what they do apart, and its interval.

    The same rows are asked with every combination of the conditions on and off.
    """
    assert inputs.model is not None
    X = inputs.X
    rng = np.random.default_rng(seed)
    table = read_table(X, column_kinds(X[list(rule.columns)]))
    rows = dealt(np.arange(len(X)), _FEWEST_EDITS, rng)
    corners = np.array(list(product([0, 1], repeat=len(rule.conditions))))
    cells = {}
    sources = [rows]
    for condition, is_on in zip(rule.conditions, corners.T, strict=True):
        holds = condition.holds(table[condition.column])
        sides = [np.flatnonzero(side if side.any() else holds) for side in (~holds, holds)]
        donors = np.array([dealt(side, len(rows), rng) for side in sides])
        cells[condition.column] = donors[is_on].ravel()
        sources += list(donors)
    edited = inputs.together.donated(X, np.tile(rows, len(corners)), cells)
    answers = output.targets(inputs.model.predict(edited)).astype(float)
    signs = (-1) ** (1 - corners).sum(axis=1)
    shares = np.tensordot(signs, answers.reshape(len(corners), len(rows), -1), 1).T
    return {
        outcome: [share.mean(), *interval(share, sources)]
        for outcome, share in zip(output.names, shares, strict=True)
    }

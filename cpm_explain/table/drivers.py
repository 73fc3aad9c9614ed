"""What drives a model: how far each column, or group of columns, moves its answer."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np

from cpm_core.cmic.beyond.intervals import change, interval
from cpm_core.cmic.beyond.together import Group
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.summary import Driver

_EDITS = (300, 2000)  # For each group: at least, and at most.
_CELLS_EDITED = 5_000_000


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
    return rng.permutation(np.resize(rng.permutation(rows), count))


def edits_for(inputs: TableInputs) -> int:
    return int(np.clip(_CELLS_EDITED // inputs.X.shape[1] ** 2, *_EDITS))


def moves(inputs: TableInputs, group: Group, seed: int, edits: int) -> Moves:
    """The rows and donors depend only on the seed, so two models can be compared edit by edit."""
    assert inputs.model is not None
    rng = np.random.default_rng(seed)
    rows = dealt(np.arange(len(inputs.X)), edits, rng)
    donors = rows.copy()
    strata = inputs.together.strata(inputs.X, group.columns)
    for stratum in np.unique(strata[rows]):
        pool = np.flatnonzero(strata == stratum)
        inside = strata[rows] == stratum
        others = rng.integers(1, max(len(pool), 2), inside.sum())  # No row is its own donor.
        donors[inside] = pool.take(np.searchsorted(pool, rows[inside]) + others, mode="wrap")
    edited = inputs.together.donated(inputs.X, rows, dict.fromkeys(group.columns, donors))
    before = inputs.predictions.iloc[rows].to_numpy()
    after = inputs.model.predict(edited).to_numpy()
    if inputs.numeric:
        return Moves(rows, donors, np.abs(change(after.astype(float), before.astype(float))))
    return Moves(rows, donors, (after != before).astype(float))


def drivers(inputs: TableInputs, seed: int, unread: Collection[Hashable] = ()) -> list[Driver]:
    """Largest first. The model is not asked again about columns that are known to be `unread`."""
    found: list[Driver] = []
    edits = edits_for(inputs)
    for group in inputs.together.things if inputs.model is not None else ():
        size = low = high = 0.0
        if not all(name in unread for name in group.columns):
            moved = moves(inputs, group, seed, edits)
            size = float(moved.sizes.mean())
            bounds = None if inputs.numeric else (0, 1)
            low, high = interval(moved.sizes, [moved.rows, moved.donors], bounds)
        columns = list(map(str, group.columns))
        found.append(
            {"name": group.name, "columns": columns, "size": size, "low": max(low, 0), "high": high}
        )
    return sorted(found, key=lambda driver: (-driver["size"], -driver["high"]))

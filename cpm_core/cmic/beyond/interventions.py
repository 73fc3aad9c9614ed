"""Asking the model itself: edit rows so that a concept changes, and see what it answers.

`Experiment.flip` is the paper's test. The rest is this book's.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cpm_core.cmic.beyond.together import with_donated
from cpm_core.cmic.columns import Table, kind_of, read_column
from cpm_core.cmic.conditions import Rule
from cpm_core.cmic.predictions import OutputType, TableModel

ROWS_EDITED = 2000
_FIRST_PROBE = 64
_RARE_PROBES = 200
_CELLS_PER_CALL = 500_000


@dataclass(frozen=True)
class Intervention:
    """The mean of `changes`, which holds one for each edit, and its 95% interval."""

    changes: np.ndarray
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan


def measure(changes: np.ndarray, edits: pd.DataFrame) -> Intervention:
    """The donors are a sample too, and one may serve many edits, so errors are summed by row."""
    mean = float(changes.mean())
    if not changes.any():
        return Intervention(changes, 0.0, 0.0, 0.0)
    within_side = changes - pd.Series(changes).groupby(edits["has"]).transform("mean")
    rows = pd.factorize(np.r_[edits["row"], edits["donor"]])[0]
    errors = np.bincount(rows, np.r_[changes - mean, within_side]) / len(changes)
    donors = edits.groupby("has")["donor"].nunique().min()
    margin = stats.t.ppf(0.975, max(donors - 1, 1)) * math.sqrt(errors @ errors)
    margin += 1e-9 * abs(mean)  # When every edit does the same, only rounding is left.
    return Intervention(changes, mean, mean - margin, mean + margin)


@dataclass
class Experiment:
    """A sample of rows and the model's answers for them, to compare edited rows with."""

    model: TableModel
    output: OutputType
    frame: pd.DataFrame
    rng: np.random.Generator
    searched: np.ndarray | None = None  # Neither edited rows nor their donors come from these.

    def __post_init__(self) -> None:
        self.unused = np.ones(len(self.frame), dtype=bool)
        self.unused[[] if self.searched is None else self.searched] = False
        pool = np.flatnonzero(self.unused)
        self.rows = pool[sample_rows(len(pool), ROWS_EDITED, self.rng)]
        # Asked in a batch of the same shape as the edits, so that "no change" is exactly zero.
        self.answers = self.model.predict(with_donated(self.frame, self.rows, {}))
        self.before = self.output.targets(self.answers).astype(float)

    def intervene(
        self, members: np.ndarray, columns: Iterable[Hashable]
    ) -> tuple[pd.DataFrame, list[Intervention]]:
        """The edits, and for each outcome the answer with the concept minus the answer without.

        A row takes all of `columns` from one real row on the other side of the concept.
        """
        has = members[self.rows]
        donors = self._draw_donors(members, members)
        edited = with_donated(self.frame, self.rows, dict.fromkeys(columns, donors))
        answers = self.model.predict(edited)
        edits = pd.DataFrame({"row": self.rows, "donor": donors, "has": has})
        edits = edits.assign(before=self.answers, after=answers)
        after = self.output.targets(answers).astype(float)
        changes = np.where(has[:, None], self.before - after, after - self.before)
        return edits, [measure(change, edits) for change in changes.T]

    def flip(self, members: np.ndarray, meaning: Rule, table: Table) -> tuple[pd.DataFrame, float]:
        """The paper's test (table 6): the edited rows, and the share of answers that change.

        Column by column, members are moved out of the meaning's range and other rows into it.
        """
        donors = {}
        if meaning.alternatives:  # No column has one range, so all come from one row.
            donors = dict.fromkeys(meaning.columns, self._draw_donors(members, members))
        for name in () if meaning.alternatives else meaning.columns:
            inside = Rule(tuple(c for c in meaning.conditions if c.column == name)).holds(table)
            if inside.any() and not inside.all():
                moved = self._draw_donors(members, inside)
                donors[name] = np.where(inside[self.rows] == members[self.rows], moved, self.rows)
        edited = with_donated(self.frame, self.rows, donors)
        after = self.output.targets(self.model.predict(edited))
        return edited, float((after != self.before).any(axis=1).mean())

    def _draw_donors(self, members: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """A random row that is not `inside` for each member, and one that is for each other row."""
        # A side so rare that it lies wholly in the searched rows must lend from there.
        sides = [s & self.unused if (s & self.unused).any() else s for s in (~inside, inside)]
        draws = [self.rng.choice(np.flatnonzero(side), len(self.rows)) for side in sides]
        return np.where(members[self.rows], *draws)


def unread_columns(
    model: TableModel, frame: pd.DataFrame, predictions: pd.Series, rng: np.random.Generator
) -> list[Hashable]:
    """The columns that never moved the model's output when replaced from other rows.

    Rare answers are probed as often as common ones. Every second probe row is a blend of two
    rows, which lands near the decision boundary, where even a redundant column can tip it.
    """
    answers = pd.factorize(predictions)[0]
    chance = 1 / np.bincount(answers)[answers]
    rows, mates, donors = rng.choice(len(frame), (3, ROWS_EDITED), p=chance / chance.sum())
    names = frame.columns.tolist()
    blended = (rng.random((len(names), ROWS_EDITED)) < 0.5) & (np.arange(ROWS_EDITED) % 2 == 1)
    sources = dict(zip(names, np.where(blended, mates, rows), strict=True))
    probe = with_donated(frame, rows, sources)
    # Most columns that are read show it at once. Labels are asked too: a rule may override scores.
    for ask in [model.scores, model.predict] if model.scorer else [model.predict]:
        for size in (_FIRST_PROBE, ROWS_EDITED):
            names = _unmoved(ask, probe.iloc[:size], frame.iloc[donors[:size]], names)
        if len(frame) > ROWS_EDITED:  # The donors may have missed a value that few rows hold.
            rare = {name: np.resize(_rare_rows(frame[name]), _RARE_PROBES) for name in names}
            spare = with_donated(frame, donors[:_RARE_PROBES], rare)
            names = _unmoved(ask, probe.iloc[:_RARE_PROBES], spare, names)
    return names


def _rare_rows(series: pd.Series) -> np.ndarray:
    """A row for each category, rarest first, or for a number's two ends and a missing value."""
    column = read_column(series, kind_of(series))
    if column.kind == "category":
        _, rows, counts = np.unique(column.values, return_index=True, return_counts=True)
        return rows[np.argsort(counts, kind="stable")]
    ends = [np.where(column.missing, np.inf, sign * column.values).argmin() for sign in (1, -1)]
    return np.array([*ends, column.missing.argmax()])


def _unmoved(
    ask: Callable[[pd.DataFrame], Any],
    base: pd.DataFrame,
    spare: pd.DataFrame,
    names: list[Hashable],
) -> list[Hashable]:
    """Those of `names` that change no answer for `base` when taken from `spare`."""
    if not names:
        return names
    # Each call holds several copies of `base`, with another column replaced in each.
    copies = min(len(names), max(1, _CELLS_PER_CALL // base.size))
    copy, rows = np.divmod(np.arange(copies * len(base)), len(base))
    both = pd.concat([base, spare], ignore_index=True).astype(base.dtypes.to_dict())
    before = np.asarray(ask(with_donated(both, rows, {})))
    unmoved = []
    for start in range(0, len(names), copies):
        batch = list(enumerate(names[start : start + copies]))
        donors = {name: np.where(copy == i, rows + len(base), rows) for i, name in batch}
        after = np.asarray(ask(with_donated(both, rows, donors)))
        if before.dtype.kind == after.dtype.kind == "f":  # Threads may add up in another order.
            same = np.isclose(before, after, rtol=1e-12, atol=0)
        else:
            same = before == after
        unmoved += [name for i, name in batch if same[copy == i].all()]
    return unmoved


def sample_rows(rows: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(rows) if rows <= most else np.sort(rng.choice(rows, most, replace=False))

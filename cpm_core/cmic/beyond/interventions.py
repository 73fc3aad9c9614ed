"""Asking the model itself: edit rows so that a concept changes, and see what it answers.

`Experiment.flip` is the paper's test. The rest is this book's.
"""

import math
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.intervals import change, interval
from cpm_core.cmic.beyond.together import Group, Together, with_donated
from cpm_core.cmic.columns import Table, kind_of, read_column
from cpm_core.cmic.conditions import Rule
from cpm_core.cmic.predictions import CELLS_PER_CALL, OutputType, TableModel
from cpm_core.cmic.resampling import mean_of

ROWS_EDITED = 2000
_FIRST_PROBE = 64
_RARE_PROBES = 200
_SETS = 20


@dataclass(frozen=True)
class Intervention:
    """The mean of `changes`, which holds one for each edit, and its 95% interval."""

    changes: np.ndarray
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan


def measure(changes: np.ndarray, edits: pd.DataFrame, is_label: bool) -> Intervention:
    """The donors are a sample too, and one may serve many edits, so errors are summed by row."""
    mean = float(changes.mean())
    has = edits["has"].to_numpy(int)
    within_side = changes - mean_of(np.bincount(has, changes), np.bincount(has))[has]
    rows = [edits["row"].to_numpy(), edits["donor"].to_numpy()]
    errors = [changes - mean, within_side]
    # A label that no edit changed may yet change in a row that was not edited.
    bounds = (-1, 1) if is_label and not changes.any() else None
    low, high = interval(changes, rows, bounds, errors)
    return Intervention(changes, mean, *((max(low, -1), min(high, 1)) if is_label else (low, high)))


@dataclass
class Experiment:
    """A sample of rows and the model's answers for them, to compare edited rows with."""

    model: TableModel
    output: OutputType
    frame: pd.DataFrame
    together: Together
    rng: np.random.Generator
    searched: np.ndarray | None = None  # Neither edited rows nor their donors come from these.

    def __post_init__(self) -> None:
        self.unused = np.ones(len(self.frame), dtype=bool)
        self.unused[[] if self.searched is None else self.searched] = False
        pool = np.flatnonzero(self.unused)
        self.rows = pool[sample_rows(len(pool), ROWS_EDITED, self.rng)]
        self.answers = self.model.predict(with_donated(self.frame, self.rows, {}))
        self.before = self.output.targets(self.answers).astype(float)

    def intervene(
        self, members: np.ndarray, columns: Collection[Hashable]
    ) -> tuple[pd.DataFrame, list[Intervention]]:
        """The edits, and for each outcome the answer with the concept minus the answer without.

        A row takes all of `columns` from one real row on the other side of the concept. A
        row to which those columns do not apply is its own donor.
        """
        has = members[self.rows]
        donors = self._draw_donors(members, members, self.together.strata(self.frame, columns))
        edited = self.together.donated(self.frame, self.rows, dict.fromkeys(columns, donors))
        answers = self.model.predict(edited)
        edits = pd.DataFrame({"row": self.rows, "donor": donors, "has": has})
        edits = edits.assign(before=self.answers, after=answers)
        after = self.output.targets(answers).astype(float)
        changes = np.where(has[:, None], -1, 1) * change(after, self.before) + 0.0
        return edits, [measure(one, edits, bool(self.output.classes)) for one in changes.T]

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
        edited = self.together.donated(self.frame, self.rows, donors)
        after = self.output.targets(self.model.predict(edited))
        return edited, float(change(after, self.before).any(axis=1).mean())

    def _draw_donors(
        self, members: np.ndarray, inside: np.ndarray, strata: np.ndarray | int = 0
    ) -> np.ndarray:
        """A random row that is not `inside` for each member, and one that is for each other row.

        It comes from the row's own stratum, unless no stratum has both kinds of row.
        """
        strata = np.broadcast_to(strata, inside.shape)
        mixed = np.intersect1d(strata[inside], strata[~inside])
        donors = self.rows
        for pool in [strata == one for one in mixed] or [np.ones_like(inside)]:
            # A side so rare that it lies wholly in the searched rows must lend from there.
            sides = [side & pool for side in (~inside, inside)]
            sides = [s & self.unused if (s & self.unused).any() else s for s in sides]
            draws = [self.rng.choice(np.flatnonzero(side), len(self.rows)) for side in sides]
            donors = np.where(pool[self.rows], np.where(members[self.rows], *draws), donors)
        return donors


def unread_columns(
    model: TableModel,
    frame: pd.DataFrame,
    together: Together,
    predictions: pd.Series,
    rng: np.random.Generator,
) -> list[Hashable]:
    """The columns that never moved the model's output when replaced from other rows.

    Rare answers are probed as often as common ones. Every second probe row is a blend of two
    rows, which lands near the decision boundary, where even a redundant column can tip it.
    """
    answers = pd.factorize(predictions)[0]
    chance = 1 / np.bincount(answers)[answers]
    rows, mates, donors = rng.choice(len(frame), (3, ROWS_EDITED), p=chance / chance.sum())
    groups = together.things
    blended = (rng.random((len(groups), ROWS_EDITED)) < 0.5) & (np.arange(ROWS_EDITED) % 2 == 1)
    sources = {g.columns[0]: np.where(b, mates, rows) for g, b in zip(groups, blended, strict=True)}
    probe = together.donated(frame, rows, sources)
    # Most columns that are read show it at once. Labels are asked too: a rule may override scores.
    for ask in [model.scores, model.predict] if model.scorer else [model.predict]:
        for size in (_FIRST_PROBE, ROWS_EDITED):
            groups = _unmoved(ask, probe.iloc[:size], frame.iloc[donors[:size]], groups, together)
        if len(frame) > ROWS_EDITED and groups:  # The donors may have missed a rare value.
            rare = {
                g.columns[0]: np.hstack([_rare_rows(frame[c]) for c in g.columns]) for g in groups
            }
            rare = {name: np.resize(some, _RARE_PROBES) for name, some in rare.items()}
            spare = together.donated(frame, donors[:_RARE_PROBES], rare)
            groups = _unmoved(ask, probe.iloc[:_RARE_PROBES], spare, groups, together)
    return [name for name, group in together.groups.items() if group in groups]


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
    groups: list[Group],
    together: Together,
) -> list[Group]:
    """Those of `groups` that change no answer for `base` when taken from `spare`.

    They are replaced all at once, and in smaller sets only if that moves the model.
    """
    if not groups:
        return groups
    both = pd.concat([base, spare], ignore_index=True).astype(base.dtypes.to_dict())
    before = np.asarray(ask(both.iloc[: len(base)]))
    unmoved = []
    sets = [groups]
    while sets:
        # Each call holds several copies of `base`, with another set replaced in each.
        copies = max(1, CELLS_PER_CALL // base.size)
        batch, sets = sets[:copies], sets[copies:]
        copy, rows = np.divmod(np.arange(len(batch) * len(base)), len(base))
        donors = {}
        for i, group in ((i, group) for i, some in enumerate(batch) for group in some):
            strata = together.strata(both, group.columns)
            can_swap = (copy == i) & (strata[rows] == strata[rows + len(base)])
            donors[group.columns[0]] = np.where(can_swap, rows + len(base), rows)
        after = np.asarray(ask(together.donated(both, rows, donors)))
        is_number = before.dtype.kind == after.dtype.kind == "f"
        moved = change(after, before[rows]) if is_number else after != before[rows]
        for i, some in enumerate(batch):
            if not moved[copy == i].any():
                unmoved += some
            elif some[1:]:
                sets += filter(None, (some[start::_SETS] for start in range(_SETS)))
    return [group for group in groups if group in unmoved]


def sample_rows(rows: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(rows) if rows <= most else np.sort(rng.choice(rows, most, replace=False))

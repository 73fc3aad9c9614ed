"""Why a row gets its answer, and the least changes that would get it another."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.intervals import change, interval
from cpm_core.cmic.beyond.together import Group
from cpm_core.cmic.conditions import roundest
from cpm_core.errors import InputError
from cpm_explain.table.drivers import dealt
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.least import least_edits
from cpm_explain.table.levers import Levers
from cpm_explain.table.masking import Mask
from cpm_explain.table.summary import Change, Driver

_REAL_ROWS = 10_000
_EDITS_SHARED = 200_000  # By all the rows that were asked for, at each step of their searches.
_EFFORT = (2000, 20_000)  # For each of them: at least, and at most.
_CELLS_AT_ONCE = 4_000_000
_MOST_CHANGES = 3
_MOST_REASONS = 5
_GROUPS_TOLD_APART = 24


class RowExplainer:
    """For the `rows` that are shown, which get the `answers`. `inputs` has the real rows."""

    def __init__(
        self, inputs: TableInputs, rows: pd.DataFrame, answers: pd.Series, mask: Mask, seed: int
    ) -> None:
        assert inputs.model is not None
        self.inputs = inputs
        self.ask = inputs.model.predict
        self.mask = mask
        self.count = len(rows)
        self.rng = np.random.default_rng(seed)
        self.cut = _cut(inputs)
        # One row for each answer is always among them, however rare that answer is.
        firsts = np.flatnonzero(~pd.Index(self._side(inputs.predictions)).duplicated())
        real = self.rng.permutation(len(inputs.X))[:_REAL_ROWS]
        real = pd.unique(np.r_[real, firsts])
        self.pool = pd.concat([rows, inputs.X.iloc[real]], ignore_index=True)
        self.answers = pd.concat([answers, inputs.predictions.iloc[real]]).to_numpy()
        self.sides = self._side(self.answers)

    def _side(self, answers: Any) -> np.ndarray:
        return np.asarray(answers) if self.cut is None else np.asarray(answers) > self.cut

    def explain(self, fixed: list[str], drivers: list[Driver], is_asked: bool) -> list[dict]:
        """The keys `reasons`, `changes` and `searched` of each row's example."""
        effort = int(np.clip(_EDITS_SHARED // self.count * is_asked, *_EFFORT))
        effort = min(effort, _CELLS_AT_ONCE // 2 // self.pool.shape[1])
        at_once = max(_CELLS_AT_ONCE // (effort * self.pool.shape[1]), 1)
        batches = np.array_split(np.arange(self.count), -(-self.count // at_once))
        for may_round in (True, False):
            together = self.inputs.together
            levers = Levers(self.pool, self.count, together, fixed, self.mask.fewest, may_round)
            try:
                found = [one for rows in batches for one in self._search(levers, rows, effort)]
                break
            except InputError:  # The numbers may be codes, so that the model fails on any other.
                if not may_round:
                    raise
        # In a wide table, the groups that seem to matter least share one reason.
        ranks = {driver["name"]: rank for rank, driver in enumerate(drivers)}
        changed = {name for one in found for edit in one["changes"] for name in edit["cells"]}
        groups = sorted(
            self.inputs.together.things,
            key=lambda group: (changed.isdisjoint(group.columns), ranks.get(group.name, np.inf)),
        )
        paths = effort // 60 * (1 if is_asked else 2)
        reasons = [one for rows in batches for one in self._reasons(groups, rows, paths)]
        return [{"reasons": why, **one} for why, one in zip(reasons, found, strict=True)]

    def _search(self, levers: Levers, rows: np.ndarray, effort: int) -> list[dict[str, Any]]:
        searches = {
            row: least_edits(levers.choices(row, self.sides != self.sides[row]), effort)
            for row in (rows if levers.levers else ())
        }
        replies: dict[int, Any] = dict.fromkeys(searches)
        least: dict[int, np.ndarray] = {}
        tried = np.zeros(self.count, int)
        while replies:
            asked = {}
            for row, worked in replies.items():
                try:
                    asked[row] = searches[row].send(worked)
                except StopIteration as end:
                    least[row] = end.value[:_MOST_CHANGES]
            owners, edited = self._asked(levers, asked)
            worked = np.zeros(len(owners), bool)
            if len(edited):
                before = self.sides[owners[edited.index]]
                worked[edited.index] = self._side(self.ask(edited)) != before
            tried += np.bincount(owners[edited.index], minlength=self.count)
            replies = {row: worked[owners == row] for row in asked}
        changes = self._described(levers, *self._asked(levers, least))
        about = {"cut": self.cut, "fixed": list(levers.fixed)}
        return [
            {"changes": changes.get(row, []), "searched": {"edits": tried[row], **about}}
            for row in rows
        ]

    def _asked(self, levers: Levers, edits: dict[int, Any]) -> tuple[np.ndarray, pd.DataFrame]:
        """Whose each edit is, and the edited rows."""
        owners = np.repeat(list(edits), list(map(len, edits.values()))).astype(int)
        if not len(owners):
            return owners, self.pool.iloc[:0]
        return owners, levers.edited(owners, np.vstack(list(edits.values())))

    def _described(
        self, levers: Levers, owners: np.ndarray, edited: pd.DataFrame
    ) -> dict[int, list[Change]]:
        changed = levers.changed(edited, owners, edited.columns)
        made = {one.columns[0] for one in levers.levers if one.numbers is not None}
        made |= {name for name in levers.formulas if edited[name].dtype.kind in "iuf"}
        changes: dict[int, list[Change]] = {}
        for i, after in enumerate(self.ask(edited) if len(edited) else ()):
            cells = {
                name: _stored(edited[name].iloc[[i]], None if name in made else self.mask)
                for name in edited.columns[changed[:, i]]
            }
            one: Change = {"cells": cells, "after": self.mask.answer(after)}
            changes.setdefault(owners[i], []).append(one)
        return changes

    def _reasons(self, groups: list[Group], rows: np.ndarray, paths: int) -> Iterator[list[Driver]]:
        """Each group's Shapley value: another row is turned into this one, a group at a time."""
        shared = tuple(name for group in groups[_GROUPS_TOLD_APART:] for name in group.columns)
        if len(groups) > _GROUPS_TOLD_APART + 1:
            others = Group(f"{len(shared)} other columns", shared, ())
            groups = [*groups[:_GROUPS_TOLD_APART], others]
        numeric = self.inputs.numeric
        real = np.arange(self.count, len(self.pool))
        unlike = [real if numeric else real[self.sides[real] != self.sides[row]] for row in rows]
        donors = np.array([dealt(some, paths, self.rng) for some in unlike])[:, :, None]
        turns = self.rng.random((len(rows), paths, len(groups))).argsort(axis=2)
        steps = np.arange(len(groups) + 1)
        own = np.broadcast_to(rows[:, None, None], (len(rows), paths, len(steps)))
        lenders = {
            group.columns[0]: np.where(turns[:, :, [i]] < steps, own, donors).ravel()
            for i, group in enumerate(groups)
        }
        lenders |= dict.fromkeys(shared, lenders[groups[-1].columns[0]])
        edited = self.inputs.together.donated(self.pool, own.ravel(), lenders)
        answers = self.ask(edited).to_numpy().reshape(own.shape)
        answers = (answers if numeric else answers == self.answers[own]).astype(float)
        parts = np.take_along_axis(change(answers[:, :, 1:], answers[:, :, :-1]), turns, axis=2)
        for some, lent in zip(parts, donors[:, :, 0], strict=True):
            sizes = some.mean(axis=0)
            weights = np.abs(sizes) if numeric else sizes
            reasons: list[Driver] = []
            for i in np.argsort(-weights, kind="stable")[: min(_MOST_REASONS, sum(weights > 0))]:
                low, high = interval(some[:, i], [lent], None if numeric else (-1, 1))
                name = groups[i].name
                columns = list(map(str, groups[i].columns))
                reasons.append(
                    Driver(name=name, columns=columns, size=sizes[i], low=low, high=high)
                )
            yield reasons


def _cut(inputs: TableInputs) -> float | None:
    """Where a number counts as another answer: at the model's own decision, or at the mean."""
    if not inputs.numeric:
        return None
    answers = inputs.predictions
    even = {"probability": 0.5, "log-odds": 0.0}.get(inputs.output.kind, np.nan)
    if inputs.labels is not None:
        given = inputs.labels == inputs.output.of_class
        low, high = answers[~given].max(), answers[given].min()
        if low < high and not low <= even < high:
            return roundest(low, high)
    return even if answers.min() <= even < answers.max() else answers.mean()


def _stored(cells: pd.Series, mask: Mask | None) -> Any:
    """One cell as the model got it. With a `mask`, a rare one is written roughly."""
    value = cells.iloc[0]
    if mask is not None and mask.is_rare(cells).any():
        return mask.cell(cells.name, mask.blurred(cells).iloc[0])
    if pd.isna(value):
        return None
    return float(str(value)) if isinstance(value, np.floating) else value

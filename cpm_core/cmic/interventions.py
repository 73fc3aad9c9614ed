"""Asking the model itself: edit rows so that a concept changes, and see what it answers.

`Experiment.flip` is the paper's test. The rest is this book's.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.columns import Table
from cpm_core.cmic.predictions import OutputType, TableModel
from cpm_core.cmic.rules.conditions import Rule

ROWS_EDITED = 2000
_FIRST_PROBE = 64
_CELLS_PER_CALL = 500_000


def with_donated(
    frame: pd.DataFrame, rows: np.ndarray, donors: dict[Hashable, np.ndarray]
) -> pd.DataFrame:
    """`rows` of `frame`, with some columns copied from other rows. Every dtype is kept."""
    edited = frame.iloc[rows].reset_index(drop=True)
    for column, donor in donors.items():
        edited[column] = frame[column].iloc[donor].reset_index(drop=True)
    return edited


class Experiment:
    """A sample of rows and the model's answers for them, to compare edited rows with."""

    def __init__(
        self, model: TableModel, output: OutputType, frame: pd.DataFrame, rng: np.random.Generator
    ) -> None:
        self.model = model
        self.output = output
        self.frame = frame
        self.rng = rng
        self.rows = sample_rows(len(frame), ROWS_EDITED, rng)
        # Asked in a batch of the same shape as the edits, so that "no change" is exactly zero.
        self.before = self._ask(with_donated(frame, self.rows, {}))

    def intervene(self, members: np.ndarray, columns: Iterable[Hashable]) -> np.ndarray:
        """(rows, outcomes): each row's answer with the concept, minus its answer without.

        A row takes all of `columns` from one real row on the other side of the concept.
        """
        donors = dict.fromkeys(columns, self._draw_donors(members, members))
        after = self._ask(with_donated(self.frame, self.rows, donors))
        return np.where(members[self.rows, None], self.before - after, after - self.before)

    def flip(self, members: np.ndarray, meaning: Rule, table: Table) -> tuple[pd.DataFrame, float]:
        """The paper's test (table 6): the edited rows, and the share of answers that change.

        Column by column, members are moved out of the meaning's range and other rows into it.
        """
        donors = {}
        for name in meaning.columns:
            inside = meaning.holds_for(name, table)
            if inside.any() and not inside.all():
                moved = self._draw_donors(members, inside)
                donors[name] = np.where(inside[self.rows] == members[self.rows], moved, self.rows)
        edited = with_donated(self.frame, self.rows, donors)
        return edited, float((self._ask(edited) != self.before).any(axis=1).mean())

    def _draw_donors(self, members: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """A random row that is not `inside` for each member, and one that is for each other row."""
        draws = [self.rng.choice(np.flatnonzero(s), len(self.rows)) for s in (~inside, inside)]
        return np.where(members[self.rows], *draws)

    def _ask(self, frame: pd.DataFrame) -> np.ndarray:
        return self.output.targets(self.model.predict(frame)).astype(float)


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
    return names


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

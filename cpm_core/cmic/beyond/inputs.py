"""What `CMIC.fit` is given, checked and read once for all three steps."""

import warnings
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.interventions import ROWS_EDITED, unread_columns
from cpm_core.cmic.beyond.together import Together, without_copies
from cpm_core.cmic.columns import as_frame, column_kinds, constant_and_twin_columns, read_table
from cpm_core.cmic.predictions import OutputType, TableModel, as_predictions
from cpm_core.errors import InputError
from cpm_core.names import first_few

MIN_ROWS = 20
MAX_ROWS = 10_000_000
MAX_COLUMNS = 500


def checked_frame(X: Any) -> pd.DataFrame:
    frame = as_frame(X)
    if not (MIN_ROWS <= len(frame) <= MAX_ROWS and 0 < frame.shape[1] <= MAX_COLUMNS):
        raise InputError(
            f"X has {len(frame):,} rows and {frame.shape[1]:,} columns. CMIC takes {MIN_ROWS} to "
            f"{MAX_ROWS:,} rows and 1 to {MAX_COLUMNS} columns: add rows, sample, or drop columns."
        )
    return frame


def together_in(frame: pd.DataFrame, setting: Any) -> Together:
    """For a value of the setting `together`."""
    if isinstance(setting, Together):
        return setting
    if setting is False:
        return Together.apart(frame.columns.tolist())
    return Together.of(frame, () if setting is None else setting)


class FitInputs:
    """The predictions for all of `frame`, and the `rows` from which concepts and graph come.

    `together` is the setting of `CMIC`.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        model: TableModel | None,
        y: Any,
        output: str,
        together: Any,
        rows: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        if model is None and y is None:
            raise InputError("Give a model, CMIC(model).fit(X), or its predictions, fit(X, y).")
        predictions = as_predictions(y, len(frame)) if model is None else model.predict(frame)
        if model is not None:
            model.require_one_answer(frame, predictions)
            output = model.kind_of(predictions) if output == "auto" else output
        self.frame = frame
        self.model = model
        self.output = OutputType.of(predictions, output)
        self.targets = self.output.targets(predictions)  # (all rows, outcomes)
        self.together = together_in(frame, together)
        self.rows = rows
        self.sample = read_table(frame.iloc[rows], column_kinds(frame))
        # A copy of a searched row would pass for a held-out one.
        if together is not False and len(kept := without_copies(self.sample)) >= MIN_ROWS:
            self.rows = rows[kept]
            self.sample = {name: column.take(kept) for name, column in self.sample.items()}

        constant, twins = constant_and_twin_columns(self.sample)
        if len(constant) == len(self.sample):
            raise InputError(f"Every column is constant: {constant}. Use rows that differ.")
        self.varying = {name: c for name, c in self.sample.items() if name not in constant}
        self.unread = []
        if model is not None:
            self.unread = unread_columns(model, frame, self.together, predictions, rng)

        self.notes = [f"These columns repeat one another: {first_few(group)}." for group in twins]
        if constant:
            self.notes.insert(0, f"Constant or empty, so in no concept: {first_few(constant)}.")
        for note in self.notes:
            warnings.warn(note, stacklevel=3)
        self.notes += self._other_notes(len(rows), has_model=model is not None, has_y=y is not None)

    def ask(self, frame: pd.DataFrame) -> np.ndarray:
        """The model's answers for other rows, as (rows, outcomes)."""
        assert self.model is not None
        return self.output.targets(self.model.predict(frame)).astype(float)

    def sweep(self, rows: np.ndarray, column: Hashable, donors: np.ndarray) -> np.ndarray:
        """(donors, outcomes): the mean answer for the same `rows`, with each donor's `column`."""
        cells = {column: np.repeat(donors, len(rows))}
        answers = self.ask(self.together.donated(self.frame, np.tile(rows, len(donors)), cells))
        return answers.reshape(len(donors), len(rows), -1).mean(axis=1)

    def _other_notes(self, sampled: int, has_model: bool, has_y: bool) -> Iterator[str]:
        if gaps := [name for name, column in self.varying.items() if column.missing.any()]:
            yield (
                f"Missing values in {first_few(gaps)}. No row is dropped: a missing value "
                "meets a condition only if it says so."
            )
        if sampled < len(self.targets):
            yield (
                f"Concepts, graph and completeness come from a random sample of {sampled:,} "
                f"rows; effects use all {len(self.targets):,}."
            )
        if copies := sampled - len(self.rows):
            yield f"{copies:,} row(s) are copies of others, and were left out of the search."
        if has_model:
            yield from self.together.notes()
        if has_model and len(self.targets) > ROWS_EDITED:
            yield f"Interventions edit a sample of at most {ROWS_EDITED:,} rows."
        if self.unread:
            yield f"Never seen to move the model: {first_few(self.unread)}."
        if not has_model:
            yield "With no model to ask, effects may reflect columns that it never reads."
        elif has_y:
            yield "y was ignored: the model's own predictions are explained."

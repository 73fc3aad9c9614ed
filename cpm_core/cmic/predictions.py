"""The model to explain, and its predictions as the numbers that effects are measured on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cpm_core.cmic.columns import kind_of
from cpm_core.errors import InputError

MAX_CLASSES = 50
_MOST_WHOLE_NUMBER_CLASSES = 20
_ROWS_PER_CALL = 100_000


@dataclass(frozen=True)
class TableModel:
    """The user's model of a table. It gets its own columns and dtypes, or arrays if X was one."""

    model: Any
    wants_array: bool = False

    def __post_init__(self) -> None:
        if not callable(getattr(self.model, "predict", self.model)):
            raise InputError(
                f"The model must have predict() or be a function, and a {type(self.model).__name__}"
                " is neither. To explain stored predictions, call CMIC().fit(X, predictions)."
            )

    def predict(self, frame: pd.DataFrame) -> pd.Series:
        predict = getattr(self.model, "predict", self.model)
        parts = [frame.iloc[i : i + _ROWS_PER_CALL] for i in range(0, len(frame), _ROWS_PER_CALL)]
        answers = [as_predictions(self._call(predict, part), len(part)) for part in parts]
        return pd.concat(answers, ignore_index=True)

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """A classifier's margins or probabilities, which can move when its labels do not."""
        return np.asarray(self._call(self.scorer, frame)).reshape(len(frame), -1)

    @property
    def scorer(self) -> Any:
        return getattr(self.model, "decision_function", getattr(self.model, "predict_proba", None))

    def _call(self, method: Callable[[Any], Any], frame: pd.DataFrame) -> Any:
        # A copy, so that a model which edits its input leaves the caller's frame alone.
        return method(frame.to_numpy(copy=True) if self.wants_array else frame.copy())


def as_predictions(output: Any, rows: int) -> pd.Series:
    """One prediction for each row, matched by position."""
    if not isinstance(output, pd.Series | pd.Categorical):
        output = np.asarray(output, dtype=object if isinstance(output, list) else None)
        output = output[:, 0] if output.ndim == 2 and output.shape[1] == 1 else output
    if output.shape != (rows,):
        raise InputError(
            f"Expected one prediction for each of {rows} rows, and got shape {output.shape}. "
            "For probabilities, give one class's column: predict_proba(X)[:, 1]."
        )
    predictions = pd.Series(output).reset_index(drop=True).infer_objects()
    if unusable := int((predictions.isna() | predictions.isin([np.inf, -np.inf])).sum()):
        raise InputError(
            f"{unusable} of {rows} predictions are missing or infinite. "
            "Drop those rows, or make the model answer for them."
        )
    return predictions


@dataclass(frozen=True)
class OutputType:
    """What effects are measured on: a number, the later of two classes, or each of many."""

    classes: tuple[Any, ...] = ()

    @classmethod
    def of(cls, predictions: pd.Series, output: str = "auto") -> Self:
        """With "auto", text, two values, or up to 20 whole numbers are classes."""
        distinct = predictions.drop_duplicates()
        if len(distinct) < 2:
            raise InputError(
                f"Every prediction is {distinct.tolist()[0]!r}, so there is nothing to explain. "
                "Use rows on which the model's answers differ, or explain its probability."
            )
        numeric = kind_of(distinct) == "number"
        if output == "number" and not numeric:
            raise InputError("The predictions are not numbers. Set output='classes'.")
        if output == "auto" and numeric and len(distinct) > 2:
            few = len(distinct) <= _MOST_WHOLE_NUMBER_CLASSES
            output = "classes" if few and (distinct % 1 == 0).all() else "number"
        if output == "number":
            return cls()
        if len(distinct) > MAX_CLASSES:
            raise InputError(
                f"The predictions have {len(distinct)} classes, and the limit is {MAX_CLASSES}. "
                "Merge the rare ones, or set output='number' if they are amounts."
            )
        return cls(tuple(sorted(distinct.tolist(), key=None if numeric else str)))

    @property
    def names(self) -> tuple[Any, ...]:
        """What each column of `targets` measures."""
        if not self.classes:
            return ("value",)
        return self.classes[1:] if len(self.classes) == 2 else self.classes

    def targets(self, predictions: pd.Series) -> np.ndarray:
        """(rows, outcomes): the number itself, or a 0/1 indicator for each class in `names`."""
        if not self.classes:
            return predictions.to_numpy(dtype=float)[:, None]
        return np.column_stack([predictions == name for name in self.names]).astype(np.uint8)

    def as_node(self, targets: np.ndarray) -> np.ndarray:
        """`targets` as one column for the graph: class codes, or floats for a number."""
        if len(self.classes) > 2:
            return targets.argmax(axis=1)
        return targets[:, 0].astype(int if self.classes else float)

"""The model to explain, and its predictions as the numbers that effects are measured on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from cpm_core.cmic.columns import is_polars, kind_of, without_arrow
from cpm_core.errors import InputError
from cpm_core.names import require_names
from cpm_core.repeatable import require_repeatable

MAX_CLASSES = 50
_MOST_WHOLE_NUMBER_CLASSES = 20
_ROWS_PER_CALL = 100_000


class TableModel:
    """The user's model, asked with a pandas frame and given what its owner gives it.

    It gets the container of `like`, which is the owner's table, and the columns that it names.
    `answer` returns its own output. `scorer` returns a classifier's margins or probabilities.
    """

    answer: Callable[[pd.DataFrame], Any]
    scorer: Callable[[pd.DataFrame], Any] | None

    def __init__(self, model: Any, like: Any = None) -> None:
        if isinstance(model, TableModel):  # What it takes is settled already.
            vars(self).update(vars(model))
            return
        answer = self.asking(model, "predict") or self.asking(model, "__call__")
        if answer is None:
            raise InputError(
                f"The model must have predict() or be a function, and a {type(model).__name__} "
                "is neither. To explain stored predictions, call CMIC().fit(X, predictions)."
            )
        self.answer = answer
        self.scorer = self.asking(model, "decision_function") or self.asking(model, "predict_proba")
        self.like = like
        unnamed = isinstance(like, np.ndarray) or sparse.issparse(like)
        self.names = None if unnamed else _stored_names(model)
        # scikit-learn says itself which columns it lacks, and can do without those that it drops.
        self.checks_columns = type(model).__module__.startswith("sklearn.")

    def asking(self, model: Any, method: str) -> Callable[[pd.DataFrame], Any] | None:
        """One of the model's methods as a function of a pandas frame, if it has that method."""
        call = getattr(model, method, None)
        return (lambda frame: call(self.given(frame))) if callable(call) else None

    def given(self, frame: pd.DataFrame) -> Any:
        """A copy of the rows, so that a model which edits its input leaves `frame` alone."""
        if self.names is not None:
            # LightGBM stores a name with underscores for its spaces.
            columns = {str(column).replace(" ", "_"): column for column in frame}
            columns |= {str(column): column for column in frame}
            if not self.checks_columns:
                require_names(self.names, columns, "column for the model's input")
            frame = frame[[columns[name] for name in self.names if name in columns]]
        if is_polars(self.like):
            rows = type(self.like)(frame)
            return rows.cast({name: t for name, t in self.like.schema.items() if name in rows})
        if sparse.issparse(self.like):
            return type(self.like)(frame.to_numpy())
        return frame.to_numpy(copy=True) if isinstance(self.like, np.ndarray) else frame.copy()

    def predict(self, frame: pd.DataFrame) -> pd.Series:
        parts = [frame.iloc[i : i + _ROWS_PER_CALL] for i in range(0, len(frame), _ROWS_PER_CALL)]
        answers = [as_predictions(self.answer(part), len(part)) for part in parts]
        return pd.concat(answers, ignore_index=True)

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, scores). A classifier's scores can move when its labels do not."""
        return np.asarray((self.scorer or self.answer)(frame)).reshape(len(frame), -1)

    def require_one_answer(self, frame: pd.DataFrame, predictions: pd.Series) -> None:
        def ask(rows: np.ndarray) -> pd.Series:
            return self.predict(frame.iloc[rows].reset_index(drop=True))

        tolerance = 1e-3 * predictions.std() if predictions.dtype.kind == "f" else 0
        require_repeatable(ask, predictions, "row", tolerance)


def _stored_names(model: Any) -> list[str] | None:
    """The columns that the model was fitted on. For an array, LightGBM makes up names."""
    names = list(map(str, getattr(model, "feature_names_in_", ())))
    return None if names == [f"Column_{i}" for i in range(len(names))] else names


def as_predictions(output: Any, rows: int) -> pd.Series:
    """One prediction for each row, matched by position."""
    if not isinstance(output, pd.Series | pd.Categorical):
        output = np.asarray(output, dtype=object if isinstance(output, list) else None)
        output = output[:, 0] if output.ndim == 2 and output.shape[1] == 1 else output
    if output.ndim == 2 and len(output) == rows:
        raise InputError(
            f"There are {output.shape[1]} outputs for each row, and one is explained at a time. "
            "Give one output, or one class's column of the probabilities. For a model, pass a "
            "function such as lambda rows: np.asarray(model.predict(rows))[:, 0]."
        )
    if output.shape != (rows,):
        raise InputError(
            f"Expected one prediction for each of {rows} rows, and got shape {output.shape}. "
            "Give one label or number for each row, in the order of the rows."
        )
    predictions = without_arrow(pd.Series(output)).reset_index(drop=True).infer_objects()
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

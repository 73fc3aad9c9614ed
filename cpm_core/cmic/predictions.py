"""The model to explain, and its predictions as the numbers that effects are measured on."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy import sparse
from sklearn.base import BaseEstimator, is_regressor

from cpm_core.cmic.columns import is_polars, kind_of, without_arrow
from cpm_core.cmic.memory import Memory, row_keys
from cpm_core.errors import InputError
from cpm_core.names import require_names
from cpm_core.repeatable import require_repeatable

MAX_CLASSES = 50
CELLS_PER_CALL = 500_000
_MOST_WHOLE_NUMBER_CLASSES = 20
_ROWS_PER_CALL = 100_000
# Where scikit-learn, LightGBM, CatBoost and XGBoost keep the names of a model's columns.
_NAMES = ("feature_names_in_", "feature_name_", "feature_name", "feature_names_", "feature_names")


class ModelError(InputError):
    """The model raised an error of its own, which `failure` describes."""

    failure = ""


class TableModel:
    """The user's model, asked with a pandas frame and given what its owner gives it.

    It gets the container of `like`, which is the owner's table, and the columns that it `names`.
    `answer` returns its own output. `scorer` returns a classifier's margins or probabilities.
    Both remember their answers, so only `require_one_answer` asks about a row twice.
    """

    answer: Callable[[pd.DataFrame], Any]
    scorer: Callable[[pd.DataFrame], Any] | None

    def __init__(self, model: Any, like: Any = None) -> None:
        if isinstance(model, TableModel):  # What it takes is settled already.
            vars(self).update(vars(model))
            return
        self.memories: dict[Hashable, Memory] = defaultdict(Memory)
        answer = self.asking(model, "predict") or self.asking(model, "__call__")
        if answer is None:
            raise InputError(
                f"The model must have predict() or be a function, and a {type(model).__name__} "
                "is neither. To explain stored predictions, call CMIC().fit(X, predictions)."
            )
        self.answer = answer
        self.scorer = self.asking(model, "decision_function") or self.asking(model, "predict_proba")
        self.model = model
        self.like = like
        columns = list(map(str, getattr(like, "columns", ())))
        self.names = _stored_names(model, columns) if columns else []
        self.classes = pd.Series(getattr(model, "classes_", None), dtype=object).tolist()

    def asking(self, model: Any, method: str) -> Callable[[pd.DataFrame], Any] | None:
        """One of the model's methods as a function of a pandas frame, if it has that method."""
        call: Any = getattr(model, method, None)

        def recall(frame: pd.DataFrame) -> Any:
            frame = self.own_columns(frame)
            form: Any = method, type(self.like), tuple(frame.columns), tuple(frame.dtypes)
            return self.memories[form].recall(frame, ask)

        def ask(frame: pd.DataFrame) -> Any:
            rows = self._in_container(frame)
            try:
                return call(rows)
            except Exception as error:  # It is the user's own code.
                why = str(error).partition("\nStack trace")[0].strip()[:300]
                refusal = ModelError(
                    f"The model failed ({type(error).__name__}: {why}). It must answer for the "
                    "table's rows, and for edited rows, which take some cells from other rows. "
                    "Make it do so, or explain a stored column of its predictions."
                )
                refusal.failure = f"{type(error).__name__}: {why}"
                raise refusal from error

        return recall if callable(call) else None

    def own_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns that the model gets, in its order."""
        if not self.names or frame.columns.tolist() == self.names:
            return frame
        # LightGBM stores a name with underscores for its spaces.
        by_name = {str(column).replace(" ", "_"): column for column in frame}
        by_name |= {str(column): column for column in frame}
        # scikit-learn says itself which columns it lacks, and can do without those that it drops.
        if _library(self.model) != "sklearn":
            require_names(self.names, by_name, "column for the model's input")
        return frame[[by_name[name] for name in self.names if name in by_name]]

    def _in_container(self, frame: pd.DataFrame) -> Any:
        """A copy of the rows, so that a model which edits its input leaves `frame` alone."""
        if self.names and "const" in (regressors := _regressors(self.model)):
            frame = frame.copy()
            frame.insert(regressors.index("const"), "const", 1.0)  # As add_constant does.
        if is_polars(self.like):
            schema = {name: dtype for name, dtype in self.like.schema.items() if name in frame}
            return type(self.like)(frame).cast(schema)
        if sparse.issparse(self.like):
            cells = frame.to_numpy()
            places = np.nonzero((cells != 0) | np.signbit(cells))  # See `as_frame`.
            matrix = sparse.coo_matrix((cells[places], places), cells.shape, self.like.dtype)
            return type(self.like)(matrix)
        return frame.to_numpy(copy=True) if isinstance(self.like, np.ndarray) else frame.copy()

    def kind_of(self, predictions: pd.Series) -> str:
        """What the model says that it predicts: "classes", "number", or else "auto"."""
        if self.classes and predictions.isin(self.classes).all():
            return "classes"
        if isinstance(self.model, BaseEstimator):
            return "number" if is_regressor(self.model) else "auto"
        return "number" if getattr(self.model, "_estimator_type", "") == "regressor" else "auto"

    def predict(self, frame: pd.DataFrame) -> pd.Series:
        parts = [frame.iloc[i : i + _ROWS_PER_CALL] for i in range(0, len(frame), _ROWS_PER_CALL)]
        answers = [as_predictions(self.answer(part), len(part)) for part in parts]
        return pd.concat(answers, ignore_index=True)

    def predict_each(self, frames: Iterable[pd.DataFrame]) -> Iterator[pd.Series]:
        """In few calls, since a call to a pipeline costs as much as a thousand more rows."""
        frames = iter(frames)
        for first in frames:
            batch = [first, *islice(frames, CELLS_PER_CALL // first.size)]
            answers = self.predict(pd.concat(batch, ignore_index=True))
            for start, stop in pairwise([0, *accumulate(map(len, batch))]):
                yield answers.iloc[start:stop].reset_index(drop=True)

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows, scores). A classifier's scores can move when its labels do not."""
        return np.asarray((self.scorer or self.answer)(frame)).reshape(len(frame), -1)

    def require_one_answer(self, frame: pd.DataFrame, predictions: pd.Series) -> None:
        distinct = np.flatnonzero(~pd.Index(row_keys(frame.head(_ROWS_PER_CALL))).duplicated())

        def ask(rows: np.ndarray) -> pd.Series:
            self.memories.clear()
            return self.predict(frame.iloc[distinct[rows]].reset_index(drop=True))

        remembered = dict(self.memories)
        tolerance = 1e-3 * predictions.std() if predictions.dtype.kind == "f" else 0
        require_repeatable(ask, predictions.iloc[distinct], "row", tolerance)
        self.memories |= remembered


def _library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def _regressors(model: Any) -> list[str]:
    """The columns of statsmodels' results. With a formula, it finds them itself."""
    fitted: Any = getattr(model, "model", None) if _library(model) == "statsmodels" else None
    if fitted is None or hasattr(fitted, "formula"):
        return []
    return list(map(str, getattr(fitted.data.orig_exog, "columns", fitted.exog_names or ())))


def _stored_names(model: Any, columns: list[str]) -> list[str]:
    """The columns that the model was fitted on, in order. Empty if it does not say."""
    model = getattr(model, "best_estimator_", model)
    attribute = ""
    names = [name for name in _regressors(model) if name != "const"]
    for candidate in _NAMES:
        stored: Any = getattr(model, candidate, None)
        stored = stored() if callable(stored) else stored
        if is_list_like(stored):
            attribute = candidate
            names = list(map(str, stored))
            break
    if not names:
        return _in_order_of_steps(model, columns)
    absent = [name for name in names if name not in columns]
    pattern = r"(Column_)?\d+" if attribute else r"x\d+"
    are_made_up = all(re.fullmatch(pattern, name) for name in names)  # As for an array.
    # A wrapper may list the features that it makes itself, such as job_nurse from job.
    are_derived = attribute.rstrip("_") == "feature_names" and _library(model) != "catboost"
    are_derived &= all(any(f"_{one}_" in f"_{name}_" for one in columns) for name in absent)
    return [] if absent and (are_made_up or are_derived) else names


def _in_order_of_steps(pipeline: Any, columns: list[str]) -> list[str]:
    """A first step of the owner's own stores no names, but a later step may have their order."""
    spelled = {name.replace(" ", "_"): name for name in columns} | {name: name for name in columns}
    for _, step in getattr(pipeline, "steps", ()):
        if shared := [spelled[name] for name in _stored_names(step, []) if name in spelled]:
            in_order = iter(shared)
            ordered = [next(in_order) if name in shared else name for name in columns]
            return [] if ordered == columns else ordered
    return []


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

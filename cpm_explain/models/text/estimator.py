"""A model with scikit-learn's methods."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.names import cell_text
from cpm_explain.models.text.answers import CLASSES, SCORE
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.outputs import DECISION, as_rows


def open_estimator(estimator: Any, name: str) -> TextModel:
    if hasattr(estimator, "predict_proba"):
        return TextModel(name, partial(_probabilities, estimator))
    if hasattr(estimator, "__sklearn_tags__") and _is_regressor(estimator):
        return TextModel(name, estimator.predict, output=SCORE)
    has_classes = any(map(np.isscalar, getattr(estimator, "classes_", ())))
    return TextModel(name, estimator.predict, output=CLASSES if has_classes else None)


def _is_regressor(estimator: Any) -> bool:
    from sklearn.base import is_regressor  # `cpm whatif` should not wait for it otherwise.

    return is_regressor(estimator)


def _probabilities(estimator: Any, texts: list[str]) -> pd.DataFrame:
    chances = estimator.predict_proba(texts)
    classes = list(getattr(estimator, "classes_", ()))
    if isinstance(chances, list) and np.ndim(chances[0]) == 2:
        return _of_several_outputs(chances, classes)
    table = pd.DataFrame(as_rows(chances, len(texts)))
    if list(table.columns) == [0] and len(classes) == 2:
        table = pd.DataFrame({0: 1 - table[0], 1: table[0]})
    if list(table.columns) == list(range(len(classes))) and np.ndim(classes[0]) == 0:
        table.columns = [cell_text(name) for name in classes]
    predicted: Any = estimator.predict(texts) if hasattr(estimator, "predict") else None
    if np.shape(predicted) in [(len(texts),), (len(texts), 1)]:
        table[DECISION] = np.ravel(predicted)
    return table


def _of_several_outputs(chances: list[np.ndarray], classes: list[np.ndarray]) -> pd.DataFrame:
    """A column for each output that is 0 or 1, and for each class of any other output."""
    columns: dict[int | str, np.ndarray] = {}
    for number, (table, names) in enumerate(zip(chances, classes, strict=True)):
        if set(names) <= {0, 1}:
            columns[number] = table @ np.asarray(names, float)
        else:
            columns |= {f"{number}: {name}": table[:, at] for at, name in enumerate(names)}
    return pd.DataFrame(columns)

"""What the encoders and imputers inside a model have learned of each column."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline


@dataclass
class Learned:
    """What a model stores of one column: an encoder's categories, and its mark for "missing"."""

    categories: list[Any] | None = None
    missing: Any = np.nan


def parts(step: Any) -> Iterator[Any]:
    """The estimators directly inside a pipeline, a search, an ensemble or a calibrated model."""
    if isinstance(step, BaseEstimator):
        inside = [*vars(step).values(), *getattr(step, "named_estimators_", {}).values()]
        inside += [part for _, part in getattr(step, "steps", ())]
        inside += [one.estimator for one in getattr(step, "calibrated_classifiers_", ())]
        yield from (part for part in inside if isinstance(part, BaseEstimator))


def learned_values(model: Any, names: Sequence[Any]) -> dict[Any, Learned]:
    """By the model's own name for each column."""
    learned: dict[Any, Learned] = defaultdict(Learned)
    for step, columns in _steps_and_columns(model, names):
        if len(categories := getattr(step, "categories_", ())) == len(columns):
            for name, found in zip(columns, categories, strict=True):
                learned[name].categories = [one for one in found if not pd.isna(one)]
                if any(one is None for one in found):  # To an encoder, None is not NaN.
                    learned[name].missing = None
        elif hasattr(step, "missing_values"):  # An imputer.
            for name in columns:
                learned[name].missing = step.missing_values
    return dict(learned)


def dropped_columns(model: Any, names: Sequence[Any]) -> set[Any]:
    """Those that a pipeline was fitted with, and that its first step passes to no other."""
    first = getattr(model, "best_estimator_", model)
    while isinstance(first, Pipeline):
        first = first[0]
    if not isinstance(first, ColumnTransformer):
        return set()
    _, *inner = _steps_and_columns(first, names)
    return set(names) - {name for step, columns in inner if step != "drop" for name in columns}


def _steps_and_columns(step: Any, names: Sequence[Any]) -> Iterator[tuple[Any, list[Any]]]:
    names = list(getattr(step, "feature_names_in_", names))
    yield step, names
    if isinstance(step, ColumnTransformer):
        by_name = pd.Series(names, names)
        for _, part, chosen in getattr(step, "transformers_", ()):  # A search keeps unfitted ones.
            if isinstance(chosen, slice):
                named = isinstance(chosen.start, str) or isinstance(chosen.stop, str)
            else:
                chosen = np.ravel(chosen)
                named = all(isinstance(one, str) for one in chosen.tolist())
            picked = (by_name.loc if named else by_name.iloc)[chosen]
            yield from _steps_and_columns(part, picked.tolist())
    else:
        for part in parts(step):
            yield from _steps_and_columns(part, names)

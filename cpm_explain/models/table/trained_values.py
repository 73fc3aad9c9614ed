"""A file's cells as a model had them in training: their spelling, type and missing values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer

from cpm_core.errors import InputError
from cpm_core.names import cell_text
from cpm_explain.models import boosters
from cpm_explain.reading.spellings import MISSING
from cpm_explain.reading.user_files import UserFile, label_key

_MISSING_TO_PANDAS = {"", "NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "<NA>"}
_MISSING_TO_PANDAS |= {"#N/A", "#NA", "#N/A N/A", "-NaN", "-nan"}
_MISSING_TO_PANDAS |= {"1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
_INFINITE = {"inf": np.inf, "-inf": -np.inf}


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


def as_trained(
    file: UserFile, values: pd.Series, name: str, learned: Learned
) -> tuple[pd.Series, list[str], list[str]]:
    """The column, the texts that the model has not seen, and those that it gets as missing.

    `values` are the column as it was read, and so tidied. An encoder would take "Private" for a
    new category if it learned " Private", and many then go on in silence.
    """
    known = learned.categories
    if values.dtype.kind != "O" and not any(isinstance(one, str) for one in known or ()):
        return values, [], []
    if known is None:
        return _as_pandas_reads(file, values, name, learned.missing)

    known = [*known, learned.missing] if isinstance(learned.missing, str) else known
    spelled = {label_key(one): one for one in known} | {str(one).strip(): one for one in known}
    texts = file.text(name)
    found = {}
    unseen = []
    dropped = []
    for text in texts.unique().tolist():
        keys = [text]
        if text not in _MISSING_TO_PANDAS:
            keys += [label_key(text), text.lstrip("0")]
        if matches := [spelled[key] for key in keys if key in spelled]:
            found[text] = matches[0]
        elif text in _MISSING_TO_PANDAS or label_key(text) in MISSING:
            found[text] = learned.missing
            dropped.append(text)
        else:
            found[text] = text
            unseen.append(text)
    column = pd.Series([found[text] for text in texts.tolist()], texts.index, dtype=object)
    typed = column if learned.missing is None else column.infer_objects()
    return typed, unseen, list(filter(None, dropped))


def _as_pandas_reads(
    file: UserFile, values: pd.Series, name: str, missing: Any
) -> tuple[pd.Series, list[str], list[str]]:
    """For text that no encoder describes: the model's own code may test for any spelling."""
    filled = values.dropna()
    if filled.str.fullmatch(r"\d+").all():  # Codes, which the model must have as numbers.
        return pd.to_numeric(values), [], []
    if set(filled.str.lower()) <= {"true", "false"}:
        return values.str.lower().map({"true": True, "false": False}), [], []
    texts = file.text(name)
    absent = texts.isin(_MISSING_TO_PANDAS - {missing})
    cells = file.cells[name].astype(object).map(cell_text, na_action="ignore").astype(object)
    cells[absent] = missing
    typed = cells if missing is None else cells.infer_objects()
    return typed, [], list(filter(None, texts[absent].unique()))


def as_numbers(values: pd.Series, texts: pd.Series, booster: Any) -> pd.Series:
    """A booster takes every column that is not a category as numbers."""
    if values.dtype.kind in "iufb":
        infinite = texts.map(_INFINITE)  # To LightGBM these are large numbers, and not missing.
        keep = boosters.library_of(booster) == "lightgbm" and infinite.notna().any()
        return values.fillna(infinite) if keep else values
    if pd.api.types.infer_dtype(values) == "boolean":
        return values.astype(float)
    line = texts.map(label_key).isin(MISSING).idxmin()
    raise InputError(
        f"The model reads {values.name!r} as numbers, and line {line} has {texts[line][:40]!r}. If "
        "the column was encoded before training, give the encoded table, or save that step and "
        "the model as one pipeline."
    )

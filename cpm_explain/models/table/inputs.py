"""Giving a model the input that its owner's code gives it: its names, spellings and dtypes."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_explain.models import boosters
from cpm_explain.models.table.opening import OpenedModel
from cpm_explain.models.table.trained_values import Learned, as_numbers, as_trained, learned_values
from cpm_explain.reading.source import Source, limit_categories
from cpm_explain.reading.user_columns import ReadColumn

Columns = dict[str, ReadColumn]


@dataclass(frozen=True)
class ModelInputs:
    """`X` has the columns that the model is given. `warnings` say where its input is in doubt."""

    X: pd.DataFrame
    answers: pd.Series
    columns: Columns
    notes: list[str]
    warnings: list[str]


def connect(
    model: OpenedModel, source: Source, read: Callable[[Iterable[str]], Columns], ignored: set[str]
) -> ModelInputs:
    """Settle what `model` is given, and ask it about every row. `read` reads some columns."""
    notes = list(model.notes)
    if model.names is not None:
        names = {_column_for(source, name): name for name in model.names}
        if len(names) < len(model.names):
            raise InputError("Two of the model's columns match one of the file's. Add the other.")
        columns = read(names)
    else:
        columns = _by_position(read(c for c in source.file.cells if c not in ignored), model.width)
        names = {name: name for name in columns}
        if source.is_file:
            notes.append("The model does not name its columns, so it got them in the file's order.")

    learned = learned_values(model.model, list(names.values()))
    native = _native_categories(model, names, columns)
    X = pd.DataFrame(index=source.file.cells.index)
    warnings = []
    for name, own_name in names.items():
        X[name] = columns[name].values
        stored = learned.get(own_name, Learned())
        is_native = name in native and stored.categories is None
        known = native[name] if is_native else None
        if known is not None:
            stored = replace(stored, categories=known.tolist())
        unseen: list[Any] = []
        if source.is_file:
            X[name], unseen, dropped = as_trained(source.file, columns[name].values, name, stored)
            limit_categories(name, X[name])
            if dropped:
                notes.append(f"The model was given {dropped[0]!r} in {name} as a missing value.")
        if is_native and not isinstance(X[name].dtype, pd.CategoricalDtype):
            if known is None:
                warnings.append(
                    f"The model does not store the categories of “{name}”, so they were taken in "
                    "sorted order from these rows. If it was trained on others, its answers here "
                    "are wrong: pass the training dtypes to explain_table in Python."
                )
                known = X[name].astype("category").cat.categories
            unseen = X[name][~X[name].isin(known)].dropna().tolist()
            X[name] = pd.Categorical(X[name].where(X[name].isin(known)), known)
        elif source.is_file and model.is_booster and not is_native:
            X[name] = as_numbers(X[name], source.file.text(name), model.trees[0])
        if unseen:
            counts = " To the model that is a missing value." if is_native else ""
            notes.append(f"The model has not seen {unseen[0]!r} in {name}.{counts}")

    # LightGBM itself put the underscores there. Other steps know the name with its spaces.
    space = "_" if "lightgbm" in map(boosters.library_of, model.trees) else " "
    model.headings = {
        name: (source.headings or {}).get(name, name)
        if own in (name, name.replace(" ", space))
        else own
        for name, own in names.items()
    }
    return ModelInputs(X, _first_answers(model, X), columns, notes, warnings)


def _first_answers(model: OpenedModel, X: pd.DataFrame) -> pd.Series:
    """In the owner's container or, if the model fails on that, a pandas frame or an array."""
    failures = []
    for like in [model.like, None] if model.names else [model.like, None, np.empty(0)]:
        model.like = like
        try:
            if (shape := np.shape(model.answer(X.head(2))))[1:] > (1,):
                raise InputError(
                    f"The model gives {shape[1]} outputs for each row, and a report explains one. "
                    "Add that one to the table as a column, and use --prediction COL. Or choose it "
                    "in Python, with the model's own columns in X: "
                    "explain_table(X, lambda rows: numpy.asarray(model.predict(rows))[:, 0])."
                )
            return model.predict(X).set_axis(X.index)
        except InputError:
            raise
        except Exception as error:  # The model is the user's own code.
            failures.append(error)
    why = str(failures[0]).partition("\nStack trace")[0][:300]
    raise InputError(
        f"The model failed on the table's columns ({type(failures[0]).__name__}: {why}). "
        "Save it as one pipeline that starts from these columns, or use --prediction on a "
        "column of its outputs."
    ) from failures[0]


def _column_for(source: Source, name: str) -> str:
    cells = source.file.cells
    if name == "Unnamed: 0" and name not in cells:  # As pandas calls a column with no heading.
        name = "column_1"
    try:
        return source.column(name)
    except InputError as error:
        # LightGBM turns spaces into underscores, and both boosters make users strip punctuation.
        alike = [column for column in cells if _bare(column) == _bare(name)]
        if len(alike) == 1:
            return alike[0]
        raise InputError(
            f"The model reads a column that the file lacks. {error} If the column was made "
            "from these, as by get_dummies, save that step and the model as one pipeline."
        ) from error


def _bare(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name)).casefold()


def _by_position(columns: Columns, wanted: int | None) -> Columns:
    if len(columns) != wanted:
        columns = {name: column for name, column in columns.items() if not column.aside}
    if wanted not in (None, len(columns)):
        raise InputError(
            f"The model takes {wanted} columns and does not name them, and the file offers "
            f"{len(columns)}. Leave out the others with --ignore COL, or fit it on a DataFrame."
        )
    return columns


def _native_categories(
    model: OpenedModel, names: dict[str, Any], columns: Columns
) -> boosters.Categories:
    """The table's columns that reach a booster as pandas categories."""
    spelled = {own.replace(" ", "_"): name for name, own in names.items()}
    if model.names is None:
        spelled |= {f"Column_{i}": name for i, name in enumerate(names)}

    def column(feature: str) -> str | None:
        feature = feature.replace(" ", "_")
        # A ColumnTransformer puts its step's name in front: remainder__job.
        return spelled.get(feature, spelled.get(feature.partition("__")[2]))

    def values_of(feature: str) -> list[Any]:
        name = column(feature)
        return [] if name is None else columns[name].values.dropna().unique()[:1000].tolist()

    return {
        name: known
        for booster in model.trees
        for feature, known in boosters.categories(booster, values_of).items()
        if (name := column(feature)) is not None
    }

"""Giving a model the input that its owner's code gives it: its names, spellings and dtypes."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_explain.models import boosters
from cpm_explain.models.table.trained_values import (
    Learned,
    as_numbers,
    as_trained,
    learned_values,
    parts,
)
from cpm_explain.reading.source import Source, limit_categories
from cpm_explain.reading.user_columns import ReadColumn
from cpm_explain.table.options import TableSettings


class Renamed:
    """A model that takes the table's column names. `names` maps them to the model's own."""

    def __init__(self, model: Any, names: dict[str, Any], wants_array: bool) -> None:
        self.names = names
        self.wants_array = wants_array
        self.predict = partial(self._call, getattr(model, "predict", model))
        for name in ("predict_proba", "decision_function"):
            if hasattr(model, name):
                setattr(self, name, partial(self._call, getattr(model, name)))
        if hasattr(model, "classes_"):
            self.classes_ = model.classes_

    def _call(self, method: Any, frame: pd.DataFrame) -> Any:
        own = frame[list(self.names)].rename(columns=self.names)
        return method(own.to_numpy(copy=True) if self.wants_array else own)


@dataclass(frozen=True)
class ModelInputs:
    """`X` has the columns that `model` is given. `warnings` say where its input is in doubt."""

    model: Renamed
    X: pd.DataFrame
    columns: dict[str, ReadColumn]
    notes: list[str]
    warnings: list[str]


def model_inputs(source: Source, model: Any, settings: TableSettings) -> ModelInputs:
    trees = _boosters_in(model)
    notes = list(getattr(model, "notes", ())) if isinstance(model, boosters.BoosterModel) else []
    own_names = _own_names(model, trees)
    if own_names is not None:
        names = {_column_for(source, name): name for name in own_names}
        if len(names) < len(own_names):
            raise InputError("Two of the model's columns match one of the file's. Add the other.")
        columns = source.read(names, settings) if source.is_file else source.as_they_are(names)
    else:
        columns = _by_position(source, settings, getattr(model, "n_features_in_", None))
        names = {name: (source.headings or {}).get(name, name) for name in columns}
        if source.is_file:
            notes.append("The model does not name its columns, so it got them in the file's order.")

    learned = learned_values(model, list(names.values()))
    native = _native_categories(trees, names, columns, by_position=own_names is None)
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
        elif source.is_file and _is_booster(model) and not is_native:
            X[name] = as_numbers(X[name], source.file.text(name), trees[0])
        if unseen:
            counts = " To the model that is a missing value." if is_native else ""
            notes.append(f"The model has not seen {unseen[0]!r} in {name}.{counts}")

    if any(boosters.library_of(one) == "lightgbm" for one in trees):
        # LightGBM itself put the underscores there. Other steps know the name with its spaces.
        names = {
            name: name if name.replace(" ", "_") == own else own for name, own in names.items()
        }
    fitted_on_array = own_names is None and hasattr(model, "n_features_in_") and not native
    renamed = Renamed(model, names, fitted_on_array or isinstance(source.data, np.ndarray))
    return ModelInputs(renamed, X, columns, notes, warnings)


def _is_booster(model: Any) -> bool:
    return isinstance(model, boosters.BoosterModel) or boosters.booster_of(model) is not None


def _own_names(model: Any, trees: list[Any]) -> list[Any] | None:
    names = getattr(model, "feature_names_in_", None)
    # Some releases of LightGBM report the names that they made up for an array.
    if names is None or (trees and all(re.fullmatch(r"Column_\d+", name) for name in names)):
        return None
    return np.asarray(names).tolist()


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


def _by_position(
    source: Source, settings: TableSettings, wanted: int | None
) -> dict[str, ReadColumn]:
    ignored = source.columns(settings.ignore)
    names = [name for name in source.file.cells if name not in ignored]
    columns = source.read(names, settings) if source.is_file else source.as_they_are(names)
    if len(columns) != wanted:
        columns = {name: column for name, column in columns.items() if not column.aside}
    if wanted not in (None, len(columns)):
        raise InputError(
            f"The model takes {wanted} columns and does not name them, and the file offers "
            f"{len(columns)}. Leave out the others with --ignore COL, or fit it on a DataFrame."
        )
    return columns


def _boosters_in(model: Any) -> list[Any]:
    if isinstance(model, boosters.BoosterModel):
        return [model.booster]
    inside = [booster for part in parts(model) for booster in _boosters_in(part)]
    # A frozen estimator passes on its booster, but is not itself from either library.
    return inside if (own := boosters.booster_of(model)) is None else [own]


def _native_categories(
    trees: list[Any], names: dict[str, Any], columns: dict[str, ReadColumn], by_position: bool
) -> boosters.Categories:
    """The table's columns that reach a booster as pandas categories."""
    spelled = {str(own).replace(" ", "_"): name for name, own in names.items()}
    if by_position:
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
        for booster in trees
        for feature, known in boosters.categories(booster, values_of).items()
        if (name := column(feature)) is not None
    }

"""Giving a model the input that its owner's code gives it: its names, spellings and dtypes."""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from cpm_core.cmic.predictions import ModelError
from cpm_core.errors import InputError
from cpm_core.names import choose
from cpm_explain.models import boosters
from cpm_explain.models.table.forms import DTYPE_KINDS, Forms, forms_of
from cpm_explain.models.table.opening import OpenedModel
from cpm_explain.models.table.trained_values import Learned, dropped_columns, learned_values
from cpm_explain.models.table.trials import Trials, same
from cpm_explain.reading.source import ColumnSettings, Source, limit_categories
from cpm_explain.reading.user_columns import ReadColumn

Columns = dict[str, ReadColumn]


class InputSettings(ColumnSettings, Protocol):
    """The options that say what a model is given."""

    ignore: list[str] | None
    missing: list[str] | None
    model_input: list[str] | None


@dataclass(frozen=True)
class ModelInputs:
    """`X` has the columns that the model is asked with, and `answers` are its predictions."""

    X: pd.DataFrame
    answers: pd.Series
    columns: Columns
    notes: list[str]


def connect(given: Any, source: Source, settings: InputSettings) -> tuple[OpenedModel, ModelInputs]:
    """Open the `given` model, settle what it takes, and ask it about every row."""
    offered = source.file.cells.drop(columns=list(source.columns(settings.ignore)))
    is_array = isinstance(source.data, np.ndarray) or sparse.issparse(source.data)
    model = OpenedModel(given, source.data if is_array else offered)
    dropped = dropped_columns(given, model.names)
    model.names = [name for name in model.names if name not in dropped or name in offered]
    names = {_column_for(source, name): name for name in model.names}
    if len(names) < len(model.names):
        raise InputError("Two of the model's columns match one of the file's. Add the other.")
    names = names or {name: name for name in offered}
    columns = source.read(names, settings) if source.is_file else source.as_they_are(names)

    def ask_with(used: Iterable[str]) -> ModelInputs:
        return _connect(model, source, settings, {name: names[name] for name in used}, columns)

    if model.names:
        inputs = ask_with(names)
    elif model.width:
        inputs = ask_with(_by_position(columns, model.width, bool(settings.ignore)))
    else:
        inputs = _with_or_without_ids(ask_with, columns)
    for name in inputs.X if source.is_file else ():
        limit_categories(name, inputs.X[name])
    return model, inputs


def _with_or_without_ids(
    ask_with: Callable[[Iterable[str]], ModelInputs], columns: Columns
) -> ModelInputs:
    """Nothing says whether a function reads the columns that are set aside, so it is asked."""
    aside = [name for name in columns if columns[name].aside]
    try:
        with_them = ask_with(columns) if aside else None
    except InputError:
        with_them = None
    try:
        without = ask_with(name for name in columns if name not in aside)
    except InputError:
        if not aside:
            raise
        return ask_with(columns)
    if with_them and not same(with_them.answers.to_numpy(), without.answers.to_numpy()):
        listed = ",".join(aside)
        raise InputError(
            f"The model does not name its columns, and answers differently without {listed}. "
            f"Say whether it was trained on them, with --keep {listed} or --ignore {listed}."
        )
    return without


def _connect(
    model: OpenedModel,
    source: Source,
    settings: InputSettings,
    names: dict[str, str],
    read: Columns,
) -> ModelInputs:
    """`names` maps each column that the model gets to the model's own name for it."""
    columns = {name: read[name] for name in names}
    learned = learned_values(model.model, list(names.values()))
    stored = {name: learned.get(own, Learned()) for name, own in names.items()}
    native = _native_categories(model, names, columns)
    told = _forms_told(source, settings)
    forms = {}
    notes = list(model.notes)
    for name, column in columns.items():
        is_native = name in native and stored[name].categories is None
        if is_native and (known := native[name]) is not None:
            stored[name] = replace(stored[name], categories=known.tolist())
        found = Forms({"values": column.values})
        if source.is_file:
            found = forms_of(source.file, name, column, stored[name], bool(settings.missing))
        values = next(iter(found.likely.values()))
        if source.is_file or is_native:
            notes += _unseen(name, values, stored[name], source.file.guessed_encoding)
        if is_native:
            found = _as_native(values, native[name])
        elif source.is_file and model.is_booster and column.kind == "category":
            found = Forms({"values": _as_numbers(name, values, column.values)})
        forms[name] = _as_told(name, found, told.get(name))

    # LightGBM itself put the underscores there. Other steps know the name with its spaces.
    space = "_" if "lightgbm" in map(boosters.library_of, model.trees) else " "
    model.headings = {
        name: (source.headings or {}).get(name, name)
        if own in (name, name.replace(" ", space))
        else own
        for name, own in names.items()
    }
    X = _settled(model, source, forms, columns, stored)
    if isinstance(model.model, boosters.BoosterModel) and not sparse.issparse(source.data):
        model.model.settle_missing(X, settings.missing)
        if settings.missing:  # That changes its answers.
            model.memories.clear()
    if source.is_file and not model.names:
        notes.append("The model does not name its columns, so it got them in the file's order.")
    for name in X:
        if X[name].dtype.kind == "O":
            columns[name] = ReadColumn(X[name], "category")
    return ModelInputs(X, _first_answers(model, X, forms), columns, notes)


def _forms_told(source: Source, settings: InputSettings) -> dict[str, str]:
    told = {}
    for given in settings.model_input or ():
        name, _, form = given.rpartition("=")
        if not name:
            raise InputError(f"Write --model-input COL=FORM, such as pay=text, and not {given!r}.")
        told[source.column(name)] = form
    return told


def _as_told(name: str, forms: Forms, told: str | None) -> Forms:
    every = forms.likely | forms.on_request
    if told is not None:
        form = choose(told, every, f"form of {name}")
        return Forms({form: every[form]})
    if not forms.likely:
        raise InputError(
            f"The model does not store the categories of {name!r}, and knows them only by number. "
            f"If these rows have all that it was trained on, add --model-input '{name}=sorted'. Or "
            "give a DataFrame or a Parquet file with the training dtypes."
        )
    return forms


def _settled(
    model: OpenedModel,
    source: Source,
    forms: dict[str, Forms],
    columns: Columns,
    stored: dict[str, Learned],
) -> pd.DataFrame:
    """The table for the rules. Sets the model's container, and the text that it parses itself."""
    model.spellings = {}
    trials = Trials(model, forms, source.file.cells.index)
    containers = [source.data, None] if not source.is_file else [None]
    containers += [np.empty(0)] if model.width and not model.names else []
    containers += [polars.DataFrame()] if (polars := sys.modules.get("polars")) else []
    headings = [model.headings]
    if source.is_file and not model.names:  # A function may know " age" with its space.
        headings.append({name: source.file.headings.get(name) or name for name in forms})
    for container, named in product(containers, headings):
        model.like = container
        model.headings = named
        if trials.find_working_forms():
            for name in trials.doubtful:
                trials.settle(name)
            break
    else:  # So that the failure which is reported is the first.
        model.like = source.data
        model.headings = headings[0]

    X = pd.DataFrame({name: forms[name].likely[form] for name, form in trials.chosen.items()})
    spellings = {}
    for name, form in trials.chosen.items():
        column = columns[name]
        if not source.is_file or column.kind == "category" or stored[name].categories is not None:
            continue
        needs_spelling = form == "fractions" or X[name].dtype.kind not in DTYPE_KINDS[column.kind]
        if needs_spelling and (spelled := trials.spellings(name, column.values)) is not None:
            spellings[name] = spelled
            X[name] = column.values
    model.spellings = spellings
    return X


def _first_answers(model: OpenedModel, X: pd.DataFrame, forms: dict[str, Forms]) -> pd.Series:
    try:
        if (shape := np.shape(model.answer(X.head(20))))[1:] > (1,):
            raise InputError(
                f"The model gives {shape[1]} outputs for each row, and a report explains one. "
                "Add that one to the table as a column, and use --prediction COL. Or choose it "
                "in Python, with the model's own columns in X: "
                "explain_table(X, lambda rows: numpy.asarray(model.predict(rows))[:, 0])."
            )
        return model.predict(X).set_axis(X.index)
    except ModelError as error:
        others = [
            f" If it was trained on {name} as {cells.dropna().iloc[0]} for line "
            f"{cells.first_valid_index()}, add --model-input '{name}={form}'."
            for name in forms
            for form, cells in forms[name].on_request.items()
        ]
        raise InputError(
            f"The model failed on the table's columns ({error.failure}). Save it as one pipeline "
            "that starts from these columns, or use --prediction on a column of its outputs."
            + "".join(others)
        ) from error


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


def _by_position(columns: Columns, width: int, some_are_ignored: bool) -> list[str]:
    """Leaving out a column that the model reads would let another, such as the label, slide in."""
    names = list(columns)
    if len(names) > width:
        for name, column in columns.items():
            is_id = column.aside and column.values.nunique() > 1
            if is_id and (some_are_ignored or column.kind != "number" or name == "column_1"):
                names.remove(name)
    if len(names) != width:
        raise InputError(
            f"The model takes {width} columns and does not name them, and the file offers "
            f"{len(columns)}. Leave out the others with --ignore COL, or fit it on a DataFrame."
        )
    return names


def _unseen(
    name: str, values: pd.Series, learned: Learned, guessed_encoding: str | None
) -> list[str]:
    """A note that counts them. It goes into the report, so it quotes none."""
    if learned.categories is None:
        return []
    unseen = values[values.notna() & ~values.isin([*learned.categories, learned.missing])]
    if guessed_encoding and (odd := [one for one in unseen.unique() if not str(one).isascii()]):
        raise InputError(
            f"The model has not seen {odd[0]!r} in {name}, and the file's encoding was guessed to "
            f"be {guessed_encoding}. Name the right one with --encoding."
        )
    note = f"{len(unseen):,} row(s) have a category of {name} that the model has not seen."
    return [note] if len(unseen) else []


def _as_native(values: pd.Series, known: pd.Index | None) -> Forms:
    """As a pandas category, where one that the model has not seen is a missing value."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return Forms({"values": values})
    if known is None:
        return Forms({}, {"sorted": values.astype("category")})
    return Forms({"values": values.where(values.isin(known)).astype(pd.CategoricalDtype(known))})


def _as_numbers(name: str, values: pd.Series, labels: pd.Series) -> pd.Series:
    """A booster takes every column that is not a category as numbers."""
    if values.dtype.kind != "O":
        return values
    if pd.api.types.infer_dtype(values) == "boolean":
        return values.astype(float)
    line = (labels.notna() & pd.to_numeric(labels, errors="coerce").isna()).idxmax()
    raise InputError(
        f"The model reads {name!r} as numbers, and line {line} has {str(values[line])[:40]!r}. If "
        "the column was encoded before training, give the encoded table, or save that step and "
        "the model as one pipeline."
    )


def _native_categories(
    model: OpenedModel, names: dict[str, Any], columns: Columns
) -> boosters.Categories:
    """The table's columns that reach a booster as pandas categories."""
    spelled = {own.replace(" ", "_"): name for name, own in names.items()}
    if not model.names:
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

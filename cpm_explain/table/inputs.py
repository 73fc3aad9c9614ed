"""From a user's table and settings to what CMIC needs: features, and a model or its answers."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.inputs import MIN_ROWS
from cpm_core.cmic.beyond.together import Together
from cpm_core.cmic.predictions import TableModel
from cpm_core.errors import InputError
from cpm_explain.models.table.inputs import connect
from cpm_explain.models.table.opening import OpenedModel
from cpm_explain.models.table.outputs import (
    Output,
    answering_with,
    are_amounts,
    choose_output,
    require_agreement,
)
from cpm_explain.reading.source import Source
from cpm_explain.table.fitted import fit_model
from cpm_explain.table.options import TableSettings


class Given(NamedTuple):
    """A model, and its file's name if it has one. A second model may be the name of a column."""

    model: Any
    name: str | None = None


@dataclass(frozen=True)
class TableInputs:
    """What is explained. `X` and `predictions` are indexed by line, or by a DataFrame's labels.

    `predictions` and `model` give `output`, and `labels` are a classifier's own. `about` describes
    the model, and `columns` says what became of each column. `may_be_codes` marks a few whole
    numbers that were taken for classes, though they could be amounts. `held_out` has the places of
    the rows that a model fitted here has not seen, and `declared` the lists of --together.
    """

    X: pd.DataFrame
    predictions: pd.Series
    model: TableModel | None
    about: Any  # as `summary.Model`
    columns: list[dict[str, Any]]
    notes: list[str]
    output: Output
    may_be_codes: bool = False
    labels: pd.Series | None = None
    held_out: np.ndarray | None = None
    declared: Collection[list[str]] = ()

    @cached_property
    def together(self) -> Together:
        return Together.of(self.X, self.declared)

    @property
    def numeric(self) -> bool:
        return self.output.kind != "label"


def inputs_without_outcomes(
    source: Source, first: Given, second: Given, settings: TableSettings, also: Collection[str]
) -> tuple[TableInputs, TableSettings]:
    """The model to explain, and settings that keep the truth and any answers from every model."""
    uses = {} if settings.truth is None else {source.column(settings.truth): "the truth"}
    if isinstance(second.model, str):
        uses[source.column(second.model)] = "the other model"
    ignored = [*(settings.ignore or ()), *uses]
    inputs = table_inputs(source, first.model, replace(settings, ignore=ignored), also)
    require_unread(uses, inputs.X)
    columns = [one | {"use": uses.get(one["name"], one["use"])} for one in inputs.columns]
    ignored += filter(None, [settings.prediction, settings.target])
    inputs = replace(inputs, about={"name": first.name} | inputs.about, columns=columns)
    return inputs, replace(settings, ignore=ignored)


def require_unread(outcomes: Collection[str], X: pd.DataFrame) -> None:
    if read := [name for name in outcomes if name in X]:
        raise InputError(
            f"{read[0]!r} is an outcome, so it must be no input, but a model or one of your "
            "concepts reads it. Name another column, or do without it there."
        )


def table_inputs(
    source: Source, model: Any, settings: TableSettings, also: Collection[str] = ()
) -> TableInputs:
    """`also` names the columns of the user's concepts, which the model need not read."""
    _require_rows(len(source.file.cells), "rows")
    if model is None:
        inputs = _column_inputs(source, settings)
    else:
        inputs = _given_model_inputs(source, model, settings)
    extra = source.read(set(also) - set(inputs.X), settings)
    X = inputs.X.join(pd.DataFrame({name: column.values for name, column in extra.items()}))
    inputs = replace(inputs, X=X) if extra else inputs
    declared = [[name for name in inputs.X if name in some] for some in _together(source, settings)]
    inputs = replace(inputs, declared=[some for some in declared if some[1:]])
    return inputs if inputs.output.of_class is None else _of_one_class(inputs)


def _together(source: Source, settings: TableSettings) -> list[set[str]]:
    given = ([some] if isinstance(some, str) else some for some in settings.together or ())
    lists = [source.columns(some if isinstance(some, Collection) else [some]) for some in given]
    if any(len(some) < 2 for some in lists):
        raise InputError(
            "--together takes two or more columns that are one thing, as in --together "
            "amount,log_amount or together=[['amount', 'log_amount']]."
        )
    return lists


def _of_one_class(inputs: TableInputs) -> TableInputs:
    """With one class's label, probability or log-odds in place of the predictions."""
    output = inputs.output
    if isinstance(inputs.model, OpenedModel):
        model = answering_with(output, inputs.model)
        answers = model.predict(inputs.X).set_axis(inputs.X.index)
        labels = inputs.predictions if inputs.model.classes else None
        if inputs.model.has_probabilities:
            require_agreement(output, inputs.predictions, answers)
        inputs = replace(inputs, model=model, labels=labels)
    else:
        answers = pd.Series(output.of(inputs.predictions), inputs.X.index)
    if answers.nunique() < 2:
        cure = "Try --output probability." if output.kind == "label" else "Use rows that differ."
        raise InputError(
            f"Every row gets the answer {output.spell(answers.tolist()[0])!r}, so there is nothing "
            f"to explain. {cure}"
        )
    notes = [*inputs.notes, *output.notes(answers)]
    return replace(inputs, predictions=answers, notes=notes, may_be_codes=False)


def _column_inputs(source: Source, settings: TableSettings) -> TableInputs:
    """For a column of predictions, or a target to fit a model to."""
    cells = source.file.cells
    name = source.column(settings.target if settings.prediction is None else settings.prediction)
    columns = source.read(set(cells) - source.columns(settings.ignore) | {name}, settings)
    answers = columns[name].values.dropna()
    _require_rows(len(answers), f"rows with a value in {name!r}")
    numeric = are_amounts(answers, f"column {name!r}", settings.as_, columns[name].note)
    could_be_amounts = answers.dtype.kind in "iuf" and answers.nunique() > 2
    may_be_codes = could_be_amounts and not numeric and settings.as_ == "auto"
    given = answers
    if not numeric:
        answers = _as_classes(answers)
    features = [other for other, column in columns.items() if other != name and not column.aside]
    if not features:
        reasons = [f"{other!r} {columns[other].aside}" for other in columns if other != name]
        why = "; ".join(reasons[:5]) if reasons else "none is there"
        raise InputError(
            f"No column is left to explain {name!r} by: {why}. Add the columns that the model "
            "reads, or use one all the same with --keep COL."
        )
    X = pd.DataFrame({feature: columns[feature].values for feature in features}).loc[answers.index]
    notes = []
    if blank := len(cells) - len(X):
        notes.append(f"{blank:,} row(s) with no value in {name} were left out.")
    model = held_out = None
    about = {"source": "prediction", "name": name}
    if settings.target is not None:
        # Equal class weights help a rare label to appear, but they distort the probabilities.
        may_balance = settings.output == "label" and settings.threshold is None
        fitted, scores = fit_model(X, answers, numeric, settings.seed, may_balance)
        held_out = scores.pop("held_out")
        about = {"source": "target", "name": name, **scores}
        model = OpenedModel(fitted)
        answers = model.predict(X).set_axis(X.index)
    elif settings.output in ("probability", "log-odds") or settings.threshold is not None:
        answers = given  # Two probabilities are not two classes.
    output = choose_output(model, answers, numeric, settings)
    if answers.nunique() < 2 and not output.uses_probability:
        raise InputError(
            f"The model fitted to {name!r} gives every row the same answer, so there is nothing"
            " to explain. Add rows, or columns that bear on it."
        )
    uses = {name: f"the {about['source']}"} | dict.fromkeys(features, "used")
    described = source.described(columns, uses)
    return TableInputs(
        X, answers, model, about, described, notes, output, may_be_codes, held_out=held_out
    )


def _given_model_inputs(source: Source, given_model: Any, settings: TableSettings) -> TableInputs:
    model, given = connect(given_model, source, settings)
    answers = given.answers
    kind = model.kind_of(answers) if settings.as_ == "auto" else settings.as_
    what = "the model's predictions"
    # A classifier may give every row one label, and still have probabilities that differ.
    numeric = answers.nunique() > 1 and are_amounts(answers, what, kind)
    output = choose_output(model, answers, numeric, settings)
    if not output.uses_probability:
        are_amounts(answers, what, kind)
    uses = dict.fromkeys(source.file.cells, "not given to the model")
    described = source.described(given.columns, uses | dict.fromkeys(given.X, "used"))
    about = {"source": "model", "type": model.name}
    return TableInputs(given.X, answers, model, about, described, given.notes, output)


def _require_rows(count: int, what: str) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"The file has too few {what}: {count}. An explanation needs at least {MIN_ROWS}, and "
            "a few hundred to be steady. Add rows."
        )


def _as_classes(answers: pd.Series) -> pd.Series:
    if answers.dtype.kind == "f":
        return answers.map("{:.15g}".format) if (answers % 1).any() else answers.astype(int)
    if answers.dtype == "str" and max(answers.unique(), key=str.lower) != answers.max():
        lower = answers.str.lower()  # Effects are on the later class, and "YES" < "no".
        return lower if lower.nunique() == answers.nunique() else answers
    return answers

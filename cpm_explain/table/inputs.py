"""From a user's table and settings to what CMIC needs: features, and a model or its answers."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from cpm_core.cmic.beyond.inputs import MIN_ROWS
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


@dataclass(frozen=True)
class TableInputs:
    """What is explained. `X` and `predictions` are indexed by line, or by a DataFrame's labels.

    `predictions` and `model` give `output`, and `labels` are a classifier's own. `about` describes
    the model, and `columns` says what became of each column. `may_be_codes` marks a few whole
    numbers that were taken for classes, though they could be amounts.
    """

    X: pd.DataFrame
    predictions: pd.Series
    model: TableModel | None
    about: dict[str, Any]
    columns: list[dict[str, Any]]
    notes: list[str]
    output: Output
    may_be_codes: bool = False
    labels: pd.Series | None = None

    @property
    def numeric(self) -> bool:
        return self.output.kind != "label"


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
    return inputs if inputs.output.of_class is None else _of_one_class(inputs)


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
    model = None
    about = {"source": "prediction", "name": name}
    if settings.target is not None:
        # Equal class weights help a rare label to appear, but they distort the probabilities.
        may_balance = settings.output == "label" and settings.threshold is None
        fitted, scores = fit_model(X, answers, numeric, settings.seed, may_balance)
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
    return TableInputs(X, answers, model, about, described, notes, output, may_be_codes)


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

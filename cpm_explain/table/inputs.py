"""From a user's table and settings to what CMIC needs: features, and a model or its answers."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from cpm_core.cmic.beyond.inputs import MIN_ROWS
from cpm_core.cmic.predictions import MAX_CLASSES, OutputType, TableModel
from cpm_core.errors import InputError
from cpm_explain.models import boosters
from cpm_explain.models.table.inputs import model_inputs
from cpm_explain.models.table.outputs import Output, answering_with, choose_output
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
    model: Any
    about: dict[str, Any]
    columns: list[dict[str, Any]]
    notes: list[str]
    output: Output
    warnings: list[str] = field(default_factory=list)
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
    if inputs.output.of_class is None:
        return inputs

    output = inputs.output
    labels = None
    if inputs.model is None:
        model = None
        answers = pd.Series(output.of(inputs.predictions), inputs.X.index)
    else:
        model = answering_with(output, inputs.model)
        answers = _predict(model, inputs.X)
        labels = inputs.predictions if hasattr(inputs.model, "classes_") else None
    if answers.nunique() < 2:
        cure = "Try --output probability." if output.kind == "label" else "Use rows that differ."
        raise InputError(
            f"Every row gets the answer {output.spell(answers.tolist()[0])!r}, so there is nothing "
            f"to explain. {cure}"
        )
    notes = [*inputs.notes, *output.notes(answers)]
    changes = {"predictions": answers, "model": model, "labels": labels, "notes": notes}
    return replace(inputs, may_be_codes=False, **changes)


def _column_inputs(source: Source, settings: TableSettings) -> TableInputs:
    """For a column of predictions, or a target to fit a model to."""
    cells = source.file.cells
    name = source.column(settings.target if settings.prediction is None else settings.prediction)
    columns = source.read(set(cells) - source.columns(settings.ignore) | {name}, settings)
    answers = columns[name].values.dropna()
    _require_rows(len(answers), f"rows with a value in {name!r}")
    numeric = _is_numeric(answers, f"column {name!r}", settings.as_, columns[name].note)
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
        model, scores = fit_model(X, answers, numeric, settings.seed, may_balance)
        about = {"source": "target", "name": name, **scores}
        answers = _predict(model, X)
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
    return TableInputs(X, answers, model, about, described, notes, output, [], may_be_codes)


def _given_model_inputs(source: Source, model: Any, settings: TableSettings) -> TableInputs:
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    about = {"source": "model", "type": getattr(last, "__name__", type(last).__name__)}
    if boosters.booster_of(model) is model:
        model = boosters.BoosterModel(model)
        about["type"] = boosters.LIBRARIES[model.library]
    TableModel(model)  # Refuses what cannot be asked.
    given = model_inputs(source, model, settings)
    try:
        _require_one_output(given.model.predict(given.X.head(MIN_ROWS).copy()))
        answers = _predict(given.model, given.X)
    except InputError:
        raise
    except Exception as error:  # The model is the user's own code.
        why = str(error).partition("\nStack trace")[0][:300]
        raise InputError(
            f"The model failed on the table's columns ({type(error).__name__}: {why}). "
            "Save it as one pipeline that starts from these columns, or use --prediction on a "
            "column of its outputs."
        ) from error
    kind = _kind_of_model(model) if settings.as_ == "auto" else settings.as_
    what = "the model's predictions"
    # A classifier may give every row one label, and still have probabilities that differ.
    numeric = answers.nunique() > 1 and _is_numeric(answers, what, kind)
    output = choose_output(given.model, answers, numeric, settings)
    if not output.uses_probability:
        _is_numeric(answers, what, kind)
    uses = dict.fromkeys(source.file.cells, "not given to the model")
    uses |= dict.fromkeys(given.X, "used")
    described = source.described(given.columns, uses)
    return TableInputs(
        given.X, answers, given.model, about, described, given.notes, output, given.warnings
    )


def _require_one_output(answers: Any) -> None:
    shape = np.shape(answers)
    if len(shape) == 2 and shape[0] == MIN_ROWS and shape[1] > 1:
        raise InputError(
            f"The model gives {shape[1]} outputs for each row, and a report explains one. Add that "
            "one to the table as a column, and use --prediction COL. Or choose it in Python, with "
            "the model's own columns in X: "
            "explain_table(X, lambda rows: numpy.asarray(model.predict(rows))[:, 0])."
        )


def _kind_of_model(model: Any) -> str:
    """A scikit-learn model says what it predicts, even if its answers are a few whole numbers."""
    if isinstance(model, boosters.BoosterModel):
        return "classes" if hasattr(model, "classes_") else "number"
    if not isinstance(model, BaseEstimator):
        return "auto"
    if is_regressor(model):
        return "number"
    return "classes" if is_classifier(model) else "auto"


def _require_rows(count: int, what: str) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"The file has too few {what}: {count}. An explanation needs at least {MIN_ROWS}, and "
            "a few hundred to be steady. Add rows."
        )


def _is_numeric(answers: pd.Series, what: str, output: str, note: str = "") -> bool:
    """Whether the answers are a number or classes, by CMIC's rule. The errors name the flags."""
    distinct = answers.nunique()
    are_numbers = answers.dtype.kind in "iuf"
    if distinct < 2:
        raise InputError(
            f"Every value in {what} is {answers.tolist()[0]!r}. A constant leaves nothing to "
            "explain: use rows on which it differs, or explain the model's probability."
        )
    if answers.dtype.kind == "M":
        raise InputError(f"There are dates in {what}. Turn them into a number, such as of days.")
    if output == "number" and not are_numbers:
        raise InputError(f"Not all of {what} is numbers. Correct it, or use --as classes.")
    numeric = are_numbers and output != "classes" and not OutputType.of(answers, output).classes
    if not numeric and distinct > min(MAX_CLASSES, len(answers) / 2):
        cure = "use --as number" if are_numbers else "write each as a plain number"
        raise InputError(
            f"There are {distinct:,} classes in {what}, such as {str(answers.iloc[0])[:40]!r}. The "
            f"limit is {MAX_CLASSES}, and one for every two rows. Merge the rare ones or, if they "
            f"are amounts, {cure}. {note}".strip()
        )
    return numeric


def _as_classes(answers: pd.Series) -> pd.Series:
    if answers.dtype.kind == "f":
        return answers.map("{:.15g}".format) if (answers % 1).any() else answers.astype(int)
    if answers.dtype == "str" and max(answers.unique(), key=str.lower) != answers.max():
        return answers.str.lower()  # Effects are on the later class, and "YES" < "no".
    return answers


def _predict(model: Any, X: pd.DataFrame) -> pd.Series:
    return TableModel(model).predict(X).set_axis(X.index)

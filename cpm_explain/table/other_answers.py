"""The truth, and a second model's answers, in the terms of the model that is explained."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from cpm_core.cmic.beyond.inputs import MIN_ROWS
from cpm_core.cmic.predictions import as_predictions
from cpm_core.errors import InputError
from cpm_core.names import cell_text
from cpm_explain.models.table.inputs import connect
from cpm_explain.models.table.outputs import Output, answering_with
from cpm_explain.reading.categories import label_key
from cpm_explain.reading.source import Source
from cpm_explain.reports.privacy import FEWEST_ROWS
from cpm_explain.table.inputs import Given, TableInputs, require_unread
from cpm_explain.table.options import TableSettings

_DIGITS = dict.fromkeys(["yes", "y", "true"], "1") | dict.fromkeys(["no", "n", "false"], "0")
_BY_CHANCE = 1e-3  # Agreement that is likelier than this by chance does not match two classes.


def decisions(inputs: TableInputs) -> pd.Series:
    """The model's classes or numbers. A bare probability gives the class that is likelier."""
    output = inputs.output
    if output.of_class is None:
        return inputs.predictions
    if output.kind == "label":
        chosen = inputs.predictions
    elif inputs.labels is not None:
        chosen = inputs.labels == output.of_class
    else:
        chosen = inputs.predictions > (0.5 if output.kind == "probability" else 0)
    return chosen.map({True: output.of_class, False: output.rest})


def read_truth(
    source: Source, first: TableInputs, settings: TableSettings
) -> tuple[pd.Series, list[str]]:
    """For the rows that have one and that the model is not known to have seen, and any notes."""
    name = source.column(settings.truth)
    truth = _column(source, name, first, settings)
    notes = []
    if blank := len(first.X) - len(truth):
        notes.append(f"{blank:,} row(s) with no value in “{name}” are left out.")
    if first.held_out is not None:
        truth = truth[truth.index.isin(first.X.index[first.held_out])]
        notes.append("Only the rows that the model was not fitted on are counted.")
    if first.output.kind == "number":
        if truth.dtype.kind not in "iuf" and first.predictions.between(0, 1).all():
            truth = pd.to_numeric(truth.astype(str).map(label_key).map(_DIGITS))  # A chance of yes.
        return _numbers(truth, f"“{name}”"), notes
    names, doubts = _class_names(truth, [], first, f"“{name}”")
    return truth.map(names), notes + doubts


def second_model(
    source: Source, given: Given, first: TableInputs, settings: TableSettings
) -> TableInputs:
    """It gives the first one's output if it can, and else its label."""
    model = None
    if isinstance(given.model, str):
        name = source.column(given.model)
        answers = _column(source, name, first, settings)
        X = first.X.loc[answers.index]
        about = {"name": f"the column “{name}”"}
    else:
        model, connected = connect(given.model, source, settings)
        require_unread([source.column(settings.truth)] if settings.truth else [], connected.X)
        X, answers = connected.X.loc[first.X.index], connected.answers.loc[first.X.index]
        about = {"name": given.name or model.name}
    second = TableInputs(X, answers, model, about, [], [], first.output, declared=first.declared)
    output = first.output
    is_classifier = model is not None and model.kind_of(answers) == "classes"
    if output.kind == "number":
        if is_classifier and settings.as_ != "number":
            raise InputError(
                "The first model gives numbers, and the second classes. If the numbers are "
                "probabilities, add --output probability. If both are amounts, add --as number."
            )
        return replace(second, predictions=_numbers(answers, "the second model's output"))
    are_chances = answers.dtype.kind == "f" and answers.between(0, 1).all() and (answers % 1).any()
    if are_chances and not is_classifier:
        if not output.uses_probability:
            raise InputError(
                "The first model gives classes, and the second probabilities. Add --output "
                "probability to compare probabilities, or make the second give classes."
            )
    else:
        stored = model.classes if model is not None and is_classifier else []
        names, notes = _class_names(answers, stored, first, "the second model's output")
        answers = answers.astype(object).map(names)
        if model is not None:
            own_answer = model.answer
            model.answer = lambda rows: as_predictions(own_answer(rows), len(rows)).map(
                lambda one: names.get(one, one)
            )
            model.classes = [names[one] for one in stored]
        if not (model and model.has_probabilities and output.of_class in model.classes):
            output = Output("label", output.of_class, output.rest)
        second = replace(second, notes=notes, labels=answers, output=output)
    if model is None:
        return replace(second, predictions=pd.Series(output.of(answers), X.index))
    answering = answering_with(output, model)
    return replace(second, model=answering, predictions=answering.predict(X).set_axis(X.index))


def _column(source: Source, name: str, first: TableInputs, settings: TableSettings) -> pd.Series:
    cells = source.read([name], settings)[name].values.loc[first.X.index].dropna()
    if len(cells) < MIN_ROWS:
        raise InputError(
            f"Only {len(cells)} rows have a value in {name!r}, and at least {MIN_ROWS} must. "
            "Fill in more of them."
        )
    return cells


def _numbers(answers: pd.Series, what: str) -> pd.Series:
    if answers.dtype.kind not in "iuf" or not np.isfinite(answers).all():
        raise InputError(
            f"The model gives numbers, and not all of {what} is finite numbers. Correct it or, if "
            "the model gives a class's probability, add --output probability --class NAME."
        )
    return answers.astype(float)


def _class_names(
    given: pd.Series, stored: list[Any], first: TableInputs, what: str
) -> tuple[dict[Any, Any], list[str]]:
    """The `first` model's name for each class that is `given` or `stored`, and any notes."""
    output = first.output
    said = decisions(first) if first.labels is None else first.labels
    own = [*getattr(first.model, "classes", ()), *said.unique().tolist()]
    if is_merged := output.of_class is not None and first.labels is None:
        own = [output.of_class, output.rest]
    counts = given.value_counts()
    classes = list(dict.fromkeys([*stored, *counts.index.tolist()]))
    names = _by_spelling(classes, list(dict.fromkeys(own)))
    notes: list[str] = []
    if is_merged and names and output.rest == f"not {output.of_class}":
        return {one: names.get(one, output.rest) for one in classes}, notes
    if len(names) < min(len(classes), len(set(own))):
        # Words that match mean the same, but 1 and 2 need not be the 1 and 2 of 0, 1 and 2.
        matching_words = sum(not cell_text(name).isdigit() for name in names)
        if by_agreement := _by_agreement(given, said):
            names = by_agreement
            pairs = [f"“{one}” as “{names[one]}”" for one in names if counts[one] >= FEWEST_ROWS]
            notes.append(f"By how it agrees with the model, {what} is read: {', '.join(pairs)}.")
        elif matching_words < 2:
            names = {}
    unknown = counts[~counts.index.isin(list(names))].sum()
    if unknown > len(given) / 2:
        raise InputError(
            f"The classes of {what} ({_some(given)}) cannot be matched with the model's "
            f"({_some(said)}). Spell them as the model does or, for amounts, add --as number."
        )
    if unknown and output.of_class is None:
        notes.append(f"In {unknown:,} row(s), {what} is a class that the model never gives.")
    names = {one: names.get(one, one) for one in classes}
    if output.of_class is not None:
        names = {
            one: name if name == output.of_class else output.rest for one, name in names.items()
        }
    return names, notes


def _by_spelling(given: list[Any], own: list[Any]) -> dict[Any, Any]:
    """Letter case and type do not count. Of two classes, yes, true and 1 are the same."""

    def key(name: Any) -> str:
        text = label_key(cell_text(name))
        return _DIGITS.get(text, text) if len(own) <= 2 else text

    exact = {cell_text(name): name for name in own}
    alike = {key(name): name for name in own}
    return {one: exact.get(cell_text(one), alike[key(one)]) for one in given if key(one) in alike}


def _by_agreement(given: pd.Series, said: pd.Series) -> dict[Any, Any]:
    """Such as "good" and "bad" for 0 and 1, if each class clearly goes with one of the model's."""
    if given.nunique() != said.loc[given.index].nunique():
        return {}
    counts = pd.crosstab(given, said)
    cells = counts.to_numpy()
    chance = stats.hypergeom.sf(cells - 1, cells.sum(), cells.sum(1)[:, None], cells.sum(0))
    rows, columns = optimize.linear_sum_assignment(np.log(chance + 1e-300))
    if (chance[rows, columns] > _BY_CHANCE).any():
        return {}
    return dict(zip(counts.index[rows].tolist(), counts.columns[columns].tolist(), strict=True))


def _some(classes: pd.Series) -> str:
    return ", ".join(map(cell_text, classes.value_counts().index[:6]))

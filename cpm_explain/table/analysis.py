"""Run CMIC on a user's table, and gather all that the report shows as plain data."""

import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic import CMIC
from cpm_core.cmic.columns import kind_of
from cpm_core.cmic.fitting.storage import graph_to_json
from cpm_core.cmic.predictions import OutputType
from cpm_core.errors import InputError
from cpm_core.names import choose, fold
from cpm_explain.options import Say
from cpm_explain.reading.source import Source
from cpm_explain.reports.summary import FORMAT_VERSION, as_stored
from cpm_explain.table import rows, sentences
from cpm_explain.table.findings import findings
from cpm_explain.table.inputs import TableInputs, table_inputs
from cpm_explain.table.options import MAX_CONCEPTS, TableSettings
from cpm_explain.table.own_concepts import OwnConcepts
from cpm_explain.table.protected import check_groups, group_gaps
from cpm_explain.table.summary import Curve, Effect, Measure, TableSummary

_USUAL_CONCEPTS = 12
_CELLS_SEARCHED = 500_000
_ROWS_SEARCHED = (3000, 20_000)  # at least, and at most
_ROWS_CHECKED_FOR_LEAKS = 5000


def analyse(
    source: Source,
    model: Any,
    model_name: str | None,
    own: OwnConcepts,
    settings: TableSettings,
    say: Say,
) -> tuple[TableSummary, pd.DataFrame, pd.DataFrame]:
    """The summary, the table of effects, and the edits that the effects were measured on."""
    with warnings.catch_warnings(action="ignore"):  # The notes say what CMIC warns of.
        inputs = table_inputs(source, model, settings, also=own.columns())
        lines = _lines_asked_for(inputs, settings, source)
        rules = own.rules(inputs.X)
        protected, small_groups = _protected(source, inputs, own, settings)
        say(f"Finding concepts in {len(inputs.X):,} rows and {inputs.X.shape[1]} columns.")
        cmic = _fit_cmic(inputs, rules, own.roots, settings)
        members = cmic.transform(inputs.X).astype(bool)
        lines = lines or rows.example_lines(inputs, members, settings.examples)
        examples = [rows.example(cmic, inputs, members, line) for line in lines]
        leaking_columns = _leaking_columns(inputs)

    # A user's concept keeps the user's words.
    texts = own.texts
    effects = cmic.effects_.copy()
    effects["meaning"] = [texts.get(row.concept, row.meaning) for row in effects.itertuples()]
    for switch in (switch for example in examples for switch in example["switches"]):
        switch["meaning"] = texts.get(switch["concept"], switch["meaning"])
    edits = rows.edits_table(cmic, inputs)
    described = [
        _described(row, inputs, members, edits, show_row=settings.examples > 0)
        for row in effects.to_dict("records")
    ]
    effects["outcome"] = [row["outcome"] for row in described]
    summary: TableSummary = {
        "title": "",
        "findings": [],
        "run": "",
        "format_version": FORMAT_VERSION,
        "command": "explain table",
        "version": version("cpm-core"),
        "file": source.about,
        "rows": len(source.file.cells),
        "rows_explained": len(inputs.X),
        "row_name": "line" if source.is_file else "row",
        "seed": settings.seed,
        "model": as_stored({"name": model_name} | inputs.about),
        "by_experiment": inputs.model is not None,
        "output": "number" if inputs.numeric else "classes",
        "measure": _measure(inputs),
        "classes": list(map(inputs.output.spell, cmic.classes_)),
        "predictions": _distribution(inputs),
        "completeness": cmic.completeness_,
        "completeness_measure": "R²" if inputs.numeric else "AUC",
        "search": str(cmic.search_),
        "effects": described,
        "curves": _curves(cmic, inputs),
        "own_concepts": texts,
        "roots": own.roots,
        "protected": protected,
        "graph": graph_to_json(cmic.graph_),
        "examples": examples,
        "columns": inputs.columns,
        "may_be_codes": inputs.may_be_codes,
        "leaking_columns": leaking_columns,
        "input_warnings": inputs.warnings,
        "notes": [*inputs.notes, *small_groups, *cmic.notes_],
    }
    summary = as_stored(summary)
    summary |= {"title": sentences.title(summary), "findings": findings(summary)}
    return summary, effects, edits


def _lines_asked_for(inputs: TableInputs, settings: TableSettings, source: Source) -> list[Any]:
    index = inputs.X.index
    lines = list(dict.fromkeys(settings.row or ()))
    if absent := [line for line in lines if line not in index]:
        if not source.is_file:
            raise InputError(f"No row is labelled {absent[0]!r}. Give labels from the index.")
        raise InputError(
            f"No row on line {absent[0]} is explained. Give --row a line number of the file, "
            f"from {index[0]} to {index[-1]}."
        )
    return lines


def _fit_cmic(
    inputs: TableInputs, rules: dict[str, Any], roots: list[str], settings: TableSettings
) -> CMIC:
    classes = 0 if inputs.numeric else inputs.predictions.nunique()
    usual_concepts = int(np.clip(2 * classes, _USUAL_CONCEPTS, MAX_CONCEPTS))
    return CMIC(
        inputs.model,
        output="number" if inputs.numeric else "classes",
        max_concepts=usual_concepts if settings.max_concepts is None else settings.max_concepts,
        extra_concepts=rules or None,
        roots=roots,
        max_rows=int(np.clip(_CELLS_SEARCHED // inputs.X.shape[1], *_ROWS_SEARCHED)),
        random_state=settings.seed,
    ).fit(inputs.X, inputs.predictions if inputs.model is None else None)


def _protected(
    source: Source, inputs: TableInputs, own: OwnConcepts, settings: TableSettings
) -> tuple[dict[str, Any], list[str]]:
    """The gaps between the groups of a column, or of one of the user's concepts, and any note."""
    if settings.protected is None:
        return {}, []
    X = inputs.X
    if fold(settings.protected) in set(map(fold, own.texts)) - set(map(fold, source.file.cells)):
        name = choose(settings.protected, own.texts, "concept")
        columns = own.columns(name)
        groups = pd.Series(np.where(own.members(name, X), "yes", "no"))
    else:
        name = source.column(settings.protected)
        columns = [name] if name in X else []
        groups = source.file.labels(name).loc[X.index].fillna("missing")
    notes = check_groups(name, groups)
    classes = () if inputs.numeric else OutputType.of(inputs.predictions, "classes").classes
    if len(classes) > 2:
        raise InputError(
            f"The model predicts {len(classes)} classes. Say which one --protected compares, with "
            "--class NAME."
        )

    def as_numbers(answers: pd.Series) -> np.ndarray:
        return OutputType(classes).targets(answers)[:, 0].astype(float)

    model = inputs.model
    ask = None if model is None else lambda frame: as_numbers(model.predict(frame))
    rng = np.random.default_rng(settings.seed)
    return group_gaps(name, groups, columns, X, as_numbers(inputs.predictions), ask, rng), notes


def _measure(inputs: TableInputs) -> Measure:
    output = inputs.output
    labels = inputs.labels
    return {
        "output": output.kind,
        "class": output.of_class,
        "threshold": output.threshold,
        "because_rare": output.because_rare,
        "label_share": None if labels is None else (labels == output.of_class).mean(),
    }


def _distribution(inputs: TableInputs) -> dict[str, float]:
    """Each class's share of the predictions, or a number's mean and usual range."""
    values = inputs.predictions
    if inputs.numeric:
        return {"mean": values.mean(), "low": values.quantile(0.05), "high": values.quantile(0.95)}
    shares = values.value_counts(normalize=True)
    return {str(inputs.output.spell(name)): share for name, share in shares.items() if share}


def _described(
    effect: dict, inputs: TableInputs, members: pd.DataFrame, edits: pd.DataFrame, show_row: bool
) -> Effect:
    """Add the mean prediction on each side of the concept, unadjusted, and one of its edits."""
    values = inputs.predictions if inputs.numeric else inputs.predictions == effect["outcome"]
    has = members[effect["concept"]]
    example = None if pd.isna(effect["example"]) else effect["example"]
    edit = None
    if show_row and example is not None:
        edit = rows.shown_edit(edits.loc[example], effect["columns"], inputs.X)
    added = {
        "outcome": inputs.output.spell(effect["outcome"]),
        "mean_with": values[has].mean(),
        "mean_without": values[~has].mean(),
        "edits": (edits["concept"] == effect["concept"]).sum(),
        "example": example,
        "edit": edit,
    }
    return as_stored(effect | added)


def _curves(cmic: CMIC, inputs: TableInputs) -> list[Curve]:
    return [
        {
            "concept": str(concept),
            "outcome": inputs.output.spell(outcome),
            "column": str(column),
            "kind": kind_of(inputs.X[column]),
            "values": list(map(rows.cell, points["value"])),
            "means": points["mean"].tolist(),
        }
        for (concept, outcome, column), points in cmic.curves_.groupby(
            ["concept", "outcome", "column"], sort=False
        )
    ]


def _leaking_columns(inputs: TableInputs) -> list[str]:
    """Columns that alone all but repeat the predictions, as a score or the true answer would."""
    predictions = inputs.predictions.head(_ROWS_CHECKED_FOR_LEAKS)
    columns = inputs.X.head(_ROWS_CHECKED_FOR_LEAKS).items()
    return [str(name) for name, cells in columns if _repeats(cells, predictions, inputs.numeric)]


def _repeats(column: pd.Series, predictions: pd.Series, numeric: bool) -> bool:
    has_numbers = column.dtype.kind in "iuf"
    if numeric:
        return has_numbers and abs(column.corr(predictions, "spearman")) > 0.98
    rows = len(column)
    if has_numbers and column.nunique() > 50:
        column = column.rank() * min(100, rows // 10) // rows  # Bins of equally many rows.
    counts = pd.crosstab(column, predictions)
    errors = rows - counts.max(axis=1).sum()
    errors_without_it = rows - predictions.value_counts().max()
    return len(counts) <= rows / 5 and errors <= 0.05 * errors_without_it

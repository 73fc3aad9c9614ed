"""`cpm explain table`: run CMIC on a user's file, and write the report."""

import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning

from cpm_core.cmic import CMIC
from cpm_core.cmic.storage import graph_to_json, plain
from cpm_core.errors import InputError
from cpm_core.files import sha256
from cpm_explain.reading.user_files import UserFile
from cpm_explain.reports import folder
from cpm_explain.reports.folder import Summary
from cpm_explain.table import sentences
from cpm_explain.table.inputs import TableInputs, table_inputs
from cpm_explain.table.options import MAX_CONCEPTS, TableOptions

_USUAL_CONCEPTS = 12
_CELLS_SEARCHED = 500_000
_ROWS_SEARCHED = (3000, 20_000)  # at least, and at most
_GIVEAWAY_ROWS = 5000


def explain_table(file: UserFile, options: TableOptions, say: Callable[[str], None]) -> Summary:
    """Write the report on `file` into `options.out`, and return its summary."""
    run = options.run_digest()
    folder.check_out(options.out, run)
    summary, effects = analyse(file, options, say)
    from cpm_explain.reports.render import render  # Slow to import, so a mistake is found first.

    say("Writing the report.")
    with folder.report_folder(options.out, run) as scratch:
        folder.write_summary(scratch, run, summary)
        folder.write_effects(scratch, effects)
        render(Path(__file__).with_name("notebook.md"), scratch, summary["title"])
    return summary


def analyse(
    file: UserFile, options: TableOptions, say: Callable[[str], None]
) -> tuple[Summary, pd.DataFrame]:
    """All that the report shows, as plain data, and the table of effects."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        inputs = table_inputs(file, options)
        lines = list(dict.fromkeys(options.row or ()))
        if absent := [line for line in lines if line not in inputs.X.index]:
            raise InputError(
                f"No row on line {absent[0]} is explained. Give --row a line number of the file, "
                f"from {inputs.X.index[0]} to {inputs.X.index[-1]}."
            )
        say(f"Finding concepts in {len(inputs.X):,} rows and {inputs.X.shape[1]} columns.")
        cmic = _fit_cmic(inputs, options)
        members = cmic.transform(inputs.X).astype(bool)
        lines = lines or _example_lines(inputs, members, options.examples)
        examples = [_example(cmic, inputs, members, line) for line in lines]
    outdated = [str(one.message) for one in caught if one.category is InconsistentVersionWarning]
    summary = {
        "command": "explain table",
        "version": version("cpm-core"),
        "file": {"name": options.file.name, "sha256": sha256(options.file), "notes": file.notes},
        "rows": len(file.cells),
        "rows_explained": len(inputs.X),
        "seed": options.seed,
        "model": inputs.about,
        "output": "number" if inputs.numeric else "classes",
        "classes": cmic.classes_,
        "predictions": _distribution(inputs),
        "completeness": cmic.completeness_,
        "completeness_measure": "R²" if inputs.numeric else "AUC",
        "effects": [_with_means(row, inputs, members) for row in cmic.effects_.to_dict("records")],
        "graph": graph_to_json(cmic.graph_),
        "examples": examples,
        "columns": inputs.columns,
        "may_be_codes": inputs.may_be_codes,
        "giveaways": _giveaways(inputs),
        "notes": [*inputs.notes, *outdated[:1], *cmic.notes_],
    }
    summary = plain(summary)
    words = {"title": sentences.title(summary), "findings": sentences.findings(summary)}
    return words | summary, cmic.effects_


def _fit_cmic(inputs: TableInputs, options: TableOptions) -> CMIC:
    classes = 0 if inputs.numeric else inputs.predictions.nunique()
    usual_concepts = int(np.clip(2 * classes, _USUAL_CONCEPTS, MAX_CONCEPTS))
    return CMIC(
        inputs.model,
        output="number" if inputs.numeric else "classes",
        max_concepts=options.max_concepts or usual_concepts,
        max_rows=int(np.clip(_CELLS_SEARCHED // inputs.X.shape[1], *_ROWS_SEARCHED)),
        random_state=options.seed,
    ).fit(inputs.X, inputs.predictions if inputs.model is None else None)


def _distribution(inputs: TableInputs) -> dict[str, float]:
    """Each class's share of the predictions, or a number's mean and usual range."""
    values = inputs.predictions
    if inputs.numeric:
        return {"mean": values.mean(), "low": values.quantile(0.05), "high": values.quantile(0.95)}
    return {str(name): share for name, share in values.value_counts(normalize=True).items()}


def _with_means(effect: dict, inputs: TableInputs, members: pd.DataFrame) -> dict[str, Any]:
    """Add the mean prediction among the rows with a concept, and among the rest, unadjusted."""
    values = inputs.predictions if inputs.numeric else inputs.predictions == effect["outcome"]
    has = members[effect["concept"]]
    return effect | {"mean_with": values[has].mean(), "mean_without": values[~has].mean()}


def _giveaways(inputs: TableInputs) -> list[str]:
    """Columns that alone all but repeat the predictions, as a score or the true answer would."""
    predictions = inputs.predictions.head(_GIVEAWAY_ROWS)
    columns = inputs.X.head(_GIVEAWAY_ROWS).items()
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


def _example_lines(inputs: TableInputs, members: pd.DataFrame, count: int) -> list[int]:
    """Ordinary rows with unlike predictions: for each class, the commonest sets of concepts."""
    if inputs.numeric:
        lines = inputs.predictions.sort_values(kind="stable").index
        places = np.linspace(0.9, 0.1, count) * len(lines)
        return list(dict.fromkeys(lines[places.astype(int)]))
    # The extra column is there to be hashed when no concept was found.
    concepts = pd.util.hash_pandas_object(members.assign(_=0), index=False)
    rows = pd.DataFrame({"class": inputs.predictions, "concepts": concepts})
    rows["size"] = rows.groupby(["class", "concepts"]).transform("size")
    rows = rows.drop_duplicates().sort_values("size", ascending=False, kind="stable")
    rows["turn"] = rows.groupby("class").cumcount()
    return rows.sort_values(["turn", "size"], kind="stable").index[:count].tolist()


def _example(cmic: CMIC, inputs: TableInputs, members: pd.DataFrame, line: int) -> dict[str, Any]:
    named = dict.fromkeys(column for columns in cmic.effects_["columns"] for column in columns)
    switches = [] if inputs.model is None else cmic.explain_row(inputs.X, line).to_dict("records")
    for switch in switches:
        switch["cells"] = [[name, *map(_cell, pair)] for name, pair in switch["cells"].items()]
    return {
        "line": line,
        "prediction": inputs.predictions[line],
        "cells": {name: _cell(inputs.X.at[line, name]) for name in named},
        "concepts": members.columns[members.loc[line]].tolist(),
        "switches": switches,
    }


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.10g}" if isinstance(value, float) else str(value).strip()

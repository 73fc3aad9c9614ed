"""`cpm explain table`: run CMIC on a user's file, and write the report."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic import CMIC
from cpm_core.cmic.storage import graph_to_json, plain
from cpm_core.errors import InputError
from cpm_core.files import sha256
from cpm_explain.reading.user_files import UserFile
from cpm_explain.reports.folder import check_out, report_folder, write_effects, write_summary
from cpm_explain.table import sentences
from cpm_explain.table.inputs import TableInputs, subject_of
from cpm_explain.table.options import Request

_USUAL_CONCEPTS, _MOST_CONCEPTS = 12, 40
_CELLS_SEARCHED, _ROWS_SEARCHED = 500_000, (3000, 20_000)


def explain_table(
    file: UserFile, request: Request, out: Path, say: Callable[[str], None]
) -> dict[str, Any]:
    """Write the report on `file` into `out`, and return its summary."""
    check_out(out, run := request.fingerprint())
    summary, effects = analyse(file, request, say)
    from cpm_explain.reports.render import render

    say("Writing the report.")
    with report_folder(out, run) as folder:
        write_summary(folder, run, summary)
        write_effects(folder, effects)
        render(Path(__file__).with_name("report.ipynb"), folder, summary["title"])
    return summary


def analyse(
    file: UserFile, request: Request, say: Callable[[str], None]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """All that the report shows, as plain data, and the table of effects."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        subject = subject_of(file, request)
        if absent := [line for line in request.row if line not in subject.X.index]:
            first, last = subject.X.index[[0, -1]]
            raise InputError(
                f"No row on line {absent[0]} is explained. Give --row a line number of the file, "
                f"from {first} to {last}."
            )
        say(f"Finding concepts in {len(subject.X):,} rows and {subject.X.shape[1]} columns.")
        classes = 0 if subject.numeric else subject.predictions.nunique()
        cmic = CMIC(
            subject.model,
            output="number" if subject.numeric else "classes",
            max_concepts=request.max_concepts
            or int(np.clip(2 * classes, _USUAL_CONCEPTS, _MOST_CONCEPTS)),
            max_rows=int(np.clip(_CELLS_SEARCHED // subject.X.shape[1], *_ROWS_SEARCHED)),
            random_state=request.seed,
        ).fit(subject.X, subject.predictions if subject.model is None else None)
        members = cmic.transform(subject.X).astype(bool)
        lines = list(dict.fromkeys(request.row)) or _example_lines(
            subject, members, request.examples
        )
        examples = [_example(cmic, subject, members, line) for line in lines]
    old = [str(w.message) for w in caught if w.category.__name__ == "InconsistentVersionWarning"]
    summary = {
        "command": "explain table",
        "version": version("cpm-core"),
        "file": {"name": request.file.name, "sha256": sha256(request.file), "notes": file.notes},
        "rows": len(file.cells),
        "rows_explained": len(subject.X),
        "seed": request.seed,
        "model": subject.about,
        "output": "number" if subject.numeric else "classes",
        "classes": cmic.classes_,
        "predictions": _spread(subject),
        "completeness": cmic.completeness_,
        "completeness_measure": "R²" if subject.numeric else "AUC",
        "effects": [
            row | _sides(subject, members, row) for row in cmic.effects_.to_dict("records")
        ],
        "graph": graph_to_json(cmic.graph_),
        "examples": examples,
        "columns": subject.columns,
        "may_be_codes": subject.may_be_codes,
        "giveaways": _giveaways(subject),
        "notes": [*subject.notes, *old[:1], *cmic.notes_],
    }
    summary = plain(summary)
    words = {"title": sentences.title(summary), "findings": sentences.findings(summary)}
    return words | summary, cmic.effects_


def _spread(subject: TableInputs) -> dict[str, float]:
    """Each class's share of the predictions, or a number's mean and usual range."""
    said = subject.predictions
    if subject.numeric:
        return {"mean": said.mean(), "low": said.quantile(0.05), "high": said.quantile(0.95)}
    return {str(name): share for name, share in said.value_counts(normalize=True).items()}


def _sides(subject: TableInputs, members: pd.DataFrame, effect: dict[Any, Any]) -> dict[str, float]:
    """The mean prediction among the rows with a concept, and among the rest, unadjusted."""
    said = subject.predictions if subject.numeric else subject.predictions == effect["outcome"]
    has = members[effect["concept"]]
    return {"mean_with": said[has].mean(), "mean_without": said[~has].mean()}


def _giveaways(subject: TableInputs) -> list[str]:
    """Columns that alone all but repeat the predictions, as a score or the true answer would."""
    said, found = subject.predictions.iloc[:5000], []
    for name, column in subject.X.iloc[:5000].items():
        if subject.numeric:
            same = column.dtype.kind in "iuf" and abs(column.corr(said, "spearman")) > 0.98
        else:
            if column.dtype.kind in "iuf" and column.nunique() > 50:
                column = column.rank() * min(100, len(column) // 10) // len(column)
            counts = pd.crosstab(column, said)
            errors = len(said) - counts.max(axis=1).sum()
            few = len(counts) <= len(said) / 5
            same = few and errors <= 0.05 * (len(said) - said.value_counts().max())
        found += [str(name)] * bool(same)
    return found


def _example_lines(subject: TableInputs, members: pd.DataFrame, count: int) -> list[int]:
    """Ordinary rows with unlike predictions: for each class, the commonest sets of concepts."""
    said = subject.predictions
    if subject.numeric:
        places = np.linspace(0.9, 0.1, count) * len(said)
        return list(dict.fromkeys(said.sort_values(kind="stable").index[places.astype(int)]))
    rows = pd.DataFrame(
        {"said": said, "kind": pd.util.hash_pandas_object(members.assign(_=0), index=False)}
    )
    rows["size"] = rows.groupby(["said", "kind"])["kind"].transform("size")
    rows = rows.drop_duplicates(["said", "kind"]).sort_values(
        "size", ascending=False, kind="stable"
    )
    rows["turn"] = rows.groupby("said").cumcount()
    return rows.sort_values(["turn", "size"], kind="stable").index[:count].tolist()


def _example(cmic: CMIC, subject: TableInputs, members: pd.DataFrame, line: int) -> dict[str, Any]:
    named = dict.fromkeys(column for columns in cmic.effects_["columns"] for column in columns)
    cells = {name: subject.X.at[line, name] for name in named}
    switches = [] if subject.model is None else cmic.explain_row(subject.X, line).to_dict("records")
    for switch in switches:
        switch["cells"] = [[name, *map(_cell, pair)] for name, pair in switch["cells"].items()]
    return {
        "line": line,
        "prediction": subject.predictions[line],
        "cells": {name: _cell(value) for name, value in cells.items()},
        "concepts": members.columns[members.loc[line]].tolist(),
        "switches": switches,
    }


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.10g}" if isinstance(value, float) else str(value).strip()

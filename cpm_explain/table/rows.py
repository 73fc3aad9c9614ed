"""The real rows that a report shows: examples, and the edit behind each finding."""

from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic import CMIC
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.summary import Example


def example_lines(inputs: TableInputs, members: pd.DataFrame, count: int) -> list[Any]:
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


def example(cmic: CMIC, inputs: TableInputs, members: pd.DataFrame, line: Any) -> Example:
    spell = inputs.output.spell
    named = dict.fromkeys(column for columns in cmic.effects_["columns"] for column in columns)
    switches: list[Any] = (
        [] if inputs.model is None else cmic.explain_row(inputs.X, line).to_dict("records")
    )
    for switch in switches:
        switch["cells"] = [[name, *map(cell, pair)] for name, pair in switch["cells"].items()]
        switch |= {key: spell(switch[key]) for key in ("before", "after")}
    return {
        "line": line,
        "prediction": spell(inputs.predictions.loc[line]),
        "cells": {name: cell(inputs.X.at[line, name]) for name in named},
        "concepts": members.columns[members.loc[line]].tolist(),
        "switches": switches,
    }


def edits_table(cmic: CMIC, inputs: TableInputs) -> pd.DataFrame:
    """Every edit that was made, with rows named as the user knows them."""
    edits = cmic.edits_
    return pd.DataFrame(
        {
            "edit": edits.index,
            "concept": edits["concept"],
            "line": inputs.X.index[edits["row"].to_numpy(int)],
            "donor_line": inputs.X.index[edits["donor"].to_numpy(int)],
            "has": edits["has"],
            "before": edits["before"].map(inputs.output.spell),
            "after": edits["after"].map(inputs.output.spell),
        }
    )


def shown_edit(edit: pd.Series, columns: tuple[str, ...], X: pd.DataFrame) -> dict[str, Any]:
    """A row of `edits_table`, with the cells that it changes."""
    lines = [edit["line"], edit["donor_line"]]
    cells = [[name, *(cell(X.at[line, name]) for line in lines)] for name in columns]
    shown = edit[["line", "donor_line", "has", "before", "after"]].to_dict()
    return shown | {"cells": [[name, old, new] for name, old, new in cells if old != new]}


def cell(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        digits = 6 if abs(float(value)) < 10_000 else 10
        return f"{value:.{digits}g}"
    return str(value).strip()

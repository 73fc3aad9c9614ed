"""One row's explanation: switch each of its concepts in turn, and ask the model."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.interventions import sample_rows
from cpm_core.cmic.beyond.together import Together
from cpm_core.cmic.columns import Table, column_kinds, read_table
from cpm_core.cmic.concepts import Concepts
from cpm_core.cmic.predictions import TableModel

DONORS = 200
ROW_COLUMNS = ["concept", "meaning", "has", "before", "after", "changed", "cells", "also"]


def explain_row(
    model: TableModel,
    concepts: Concepts,
    together: Together,
    frame: pd.DataFrame,
    row: int,
    numeric: bool,
    rng: np.random.Generator,
) -> pd.DataFrame:
    kinds = column_kinds(frame)
    table = read_table(frame, kinds)
    members = concepts.members(table)
    answers = []
    for name, rule in concepts.meanings.items():
        has = bool(members[name][row])
        others = np.flatnonzero(members[name] != has)
        # The row itself goes first, so that an edit which does nothing gives exactly its answer.
        donors = np.r_[row, others[sample_rows(len(others), DONORS, rng)]]
        sources: dict[Hashable, np.ndarray] = {}
        for column in rule.columns:
            # Copy a cell only if it switches its condition, unless the rule only sums up a cluster.
            meets = [c.holds(table[column]) for c in rule.all_conditions if c.column == column]
            copied = np.any([met[donors] != met[row] for met in meets], axis=0)
            copied |= name in concepts.detectors
            sources[column] = np.where(copied, donors, row)
        edited = together.donated(frame, np.full(len(donors), row), sources)
        predictions = model.predict(edited)
        edited_table = read_table(edited, kinds)
        now = concepts.members(edited_table)
        answer = {"concept": name, "meaning": str(rule), "has": has, "before": predictions[0]}
        answer |= {"changed": np.nan, "cells": {}, "also": ()}
        if len(switched := np.flatnonzero(now[name] != has)):
            typical = _typical(predictions[switched], numeric)
            differs = {c: _differs(edited_table[c].values) for c in kinds}
            shown = _smallest_edit(typical, differs, edited_table, table)
            edited_columns = [column for column in kinds if differs[column][shown]]
            answer |= {
                "after": predictions[shown],
                "changed": float((predictions[switched] != predictions[0]).mean()),
                "cells": {c: tuple(edited[c].iloc[[0, shown]].tolist()) for c in edited_columns},
                "also": tuple(n for n in now if n != name and now[n][shown] != now[n][0]),
            }
        answers.append(answer)

    def size(answer: dict[str, Any]) -> float:
        if numeric:
            return abs(answer.get("after", answer["before"]) - answer["before"])
        return np.nan_to_num(answer["changed"])

    return pd.DataFrame(sorted(answers, key=size, reverse=True), columns=ROW_COLUMNS)


def _typical(answers: pd.Series, numeric: bool) -> np.ndarray:
    """The edits that get the median number, or the commonest class."""
    typical = answers.sort_values().iloc[(len(answers) - 1) // 2] if numeric else answers.mode()[0]
    return answers.index[answers == typical].to_numpy()


def _differs(values: np.ndarray) -> np.ndarray:
    """From the first value, which is the row's own."""
    return (values != values[0]) & ~(np.isnan(values) & np.isnan(values[0]))


def _smallest_edit(
    edits: np.ndarray, differs: dict[Hashable, np.ndarray], edited: Table, table: Table
) -> int:
    """The one that changes the fewest cells, and of those, moves its numbers past fewest rows."""
    distance = np.zeros(len(edits))
    for column, changed in differs.items():
        distance += changed[edits]
        if table[column].kind != "category":
            ranks = np.searchsorted(np.sort(table[column].values), edited[column].values)
            distance += np.abs(ranks[edits] - ranks[0]) / len(table[column].values) / len(differs)
    return int(edits[distance.argmin()])

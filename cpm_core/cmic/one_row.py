"""One row's explanation: switch each of its concepts in turn, and ask the model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.concepts import Concepts
from cpm_core.cmic.interventions import sample_rows, with_donated
from cpm_core.cmic.outcome import BlackBox
from cpm_core.cmic.rules import Rule
from cpm_core.cmic.table import Kind, Table, read_table

DONORS = 200
ROW_COLUMNS = ["concept", "meaning", "has", "before", "after", "changed", "cells", "also"]


def explain_row(
    box: BlackBox,
    concepts: Concepts,
    kinds: Mapping[Hashable, Kind],
    frame: pd.DataFrame,
    row: int,
    numeric: bool,
    rng: np.random.Generator,
) -> pd.DataFrame:
    table = read_table(frame, kinds)
    members = concepts.members(table)
    answers = []
    for name, rule in concepts.meanings.items():
        has = bool(members[name][row])
        others = np.flatnonzero(members[name] != has)
        # The row itself goes first, so that an edit which does nothing gives exactly its answer.
        donors = np.r_[row, others[sample_rows(len(others), DONORS, rng)]]
        sources = _sources(rule, table, row, donors, whole=name in concepts.detectors)
        edited = with_donated(frame, np.full(len(donors), row), sources)
        said = box.predict(edited)
        edited_table = read_table(edited, kinds)
        now = concepts.members(edited_table)
        answer = {"concept": name, "meaning": str(rule), "has": has, "before": said[0]}
        answer |= {"changed": np.nan, "cells": {}, "also": ()}
        if len(switched := np.flatnonzero(now[name] != has)):
            typical = _typical(said[switched], numeric)
            differs = {c: _differs(edited_table[c].values) for c in rule.columns}
            shown = _smallest_edit(typical, differs, edited_table, table)
            answer |= {
                "after": said[shown],
                "changed": float((said[switched] != said[0]).mean()),
                "cells": {
                    column: tuple(edited[column].iloc[[0, shown]].tolist())
                    for column in rule.columns
                    if differs[column][shown]
                },
                "also": tuple(n for n in now if n != name and now[n][shown] != now[n][0]),
            }
        answers.append(answer)

    def size(answer: dict[str, Any]) -> float:
        if numeric:
            return abs(answer.get("after", answer["before"]) - answer["before"])
        return np.nan_to_num(answer["changed"])

    return pd.DataFrame(sorted(answers, key=size, reverse=True), columns=ROW_COLUMNS)


def _sources(
    rule: Rule, table: Table, row: int, donors: np.ndarray, whole: bool
) -> dict[Hashable, np.ndarray]:
    """For each column, the row that each edit takes it from.

    A cell is copied only where row and donor disagree about its condition. A cluster's meaning is
    only a summary of it, so there the `whole` of the meaning's columns is copied.
    """
    sources: dict[Hashable, np.ndarray] = {}
    for column in rule.columns:
        meets = Rule(tuple(c for c in rule.conditions if c.column == column)).holds(table)
        sources[column] = np.where(whole | (meets[donors] != meets[row]), donors, row)
    return sources


def _typical(said: pd.Series, numeric: bool) -> np.ndarray:
    """The edits that get the median number, or the commonest class."""
    answer = said.sort_values().iloc[(len(said) - 1) // 2] if numeric else said.mode()[0]
    return said.index[said == answer].to_numpy()


def _differs(values: np.ndarray) -> np.ndarray:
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

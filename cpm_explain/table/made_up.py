"""Rows that are nobody's, to illustrate a report. Every answer for them is the model's own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cpm_core.cmic.columns import column_kinds, group_rows, read_table
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.masking import Mask

ORDINARY_ROWS = 200  # The first made-up rows, which are spread over the whole table.
_ROWS_A_SIDE = 20  # The rest are for each side of each concept, however rare.


def made_up_rows(inputs: TableInputs, members: pd.DataFrame, mask: Mask) -> TableInputs:
    """Each has the medians of five real rows with like concepts and predictions, rounded."""
    assert inputs.model is not None
    has = members.to_numpy().T
    order = np.lexsort([pd.factorize(inputs.predictions, sort=True)[0], *has])
    parts = [_neighbours(order, ORDINARY_ROWS, mask.fewest)]
    for side in (*has, *~has):
        parts.append(_neighbours(order[side[order]], _ROWS_A_SIDE, mask.fewest))
    groups = np.vstack(parts)
    used = inputs.X.iloc[groups.ravel()]
    table = read_table(used, column_kinds(used))
    medians = {}
    for thing in inputs.together.things:
        codes = (np.unique(table[name].values, return_inverse=True)[1] for name in thing.lead)
        # Of categories in any order, the middle one is the majority's if there is a majority.
        ranks = group_rows(codes, len(used)).reshape(groups.shape)
        middle = ranks.argsort(kind="stable")[:, mask.fewest // 2]
        medians[thing.columns[0]] = groups[np.arange(len(groups)), middle]
    X = inputs.together.donated(inputs.X, groups[:, 0], medians)
    for name in mask.names:
        X[name] = mask.rounded(X[name])
    return replace(inputs, X=X, predictions=inputs.model.predict(X))


def _neighbours(rows: np.ndarray, count: int, size: int) -> np.ndarray:
    """(count, size): runs of `rows`, evenly spread. Too few rows are repeated."""
    starts = np.linspace(0, max(len(rows) - size, 0), count).astype(int)
    return rows.take(starts[:, None] + np.arange(size), mode="wrap")

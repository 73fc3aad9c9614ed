"""A driver's curve: the model's mean answer for the same rows, at several of its values."""

from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.intervals import interval
from cpm_core.cmic.beyond.links import stem
from cpm_core.cmic.columns import kind_of, read_column
from cpm_core.cmic.fitting.tables import curve_points
from cpm_core.cmic.predictions import OutputType
from cpm_explain.table.drivers import dealt
from cpm_explain.table.masking import HIDDEN, Mask
from cpm_explain.table.summary import Curve

_ROWS = 200
_NEIGHBOURS = 10
_LEAST_RUN = 0.03  # A smaller rise or fall, as a share of the curve's range, is not described.
_FLAT_STEP = 0.01


def curve_of(mask: Mask, name: str, output: OutputType, outcome: Any, seed: int) -> Curve | None:
    """Along the column `name`, or the category that it is a dummy of.

    With no `outcome`, it is for the class that the column moves most.
    """
    inputs = mask.inputs
    assert inputs.model is not None
    X = inputs.X
    together = inputs.together
    rng = np.random.default_rng(seed)
    lead = together.groups[name].lead
    cells = _category(X[list(lead)]) if name in lead and lead[1:] else X[name]
    column = read_column(cells, kind_of(cells))
    strata = together.strata(X, [name])  # A nested column varies in one of them.
    pool = np.flatnonzero(strata == pd.Series(column.values).groupby(strata).nunique().idxmax())
    points = pool[curve_points(column.take(pool))]
    if column.kind == "category":
        values = cells.iloc[points]
        is_shown = [(column.values == code).sum() >= mask.fewest for code in column.values[points]]
        texts = [mask.cell(name, value) for value in values]
    else:
        values = mask.rounded(cells.iloc[points])
        texts = [mask.cell(name, value).removeprefix("about ") for value in values]
        is_shown = [text != HIDDEN and text not in texts[:i] for i, text in enumerate(texts)]
    if sum(is_shown) < 2:
        return None

    # Rows that are spread evenly over the answers stand for the table better than random ones.
    rows = pool[
        np.argsort(pd.factorize(inputs.predictions.iloc[pool], sort=True)[0], kind="stable")
    ]
    rows = (
        rows[((np.arange(_ROWS) + 0.5) * len(rows) / _ROWS).astype(int)]
        if len(rows) > _ROWS
        else rows
    )
    is_exact = together.is_free(name) or column.kind == "category"
    donors = []
    for point in points[is_shown]:
        distance = np.nan_to_num(np.abs(column.values[pool] - column.values[point]), nan=np.inf)
        reach = 0 if is_exact else np.sort(distance)[:_NEIGHBOURS][-1]
        donors.append(dealt(pool[distance <= reach], len(rows), rng))
    asked = together.donated(X, np.tile(rows, len(donors)), {name: np.concatenate(donors)})
    if together.is_free(name):
        asked[name] = values[is_shown].repeat(len(rows)).reset_index(drop=True)
    answers = output.targets(inputs.model.predict(asked)).astype(float)
    answers = answers.reshape(len(donors), len(rows), -1)
    which = int(np.ptp(answers.mean(axis=1), axis=0).argmax())
    which = which if outcome is None else output.names.index(outcome)
    answers = answers[:, :, which]
    bounds = (answers.min(), answers.max()) if inputs.numeric else (0, 1)
    ends = [
        interval(at_point, [rows] if together.is_free(name) else [rows, lenders], bounds)
        for at_point, lenders in zip(answers, donors, strict=True)
    ]
    return {
        "concept": "",
        "outcome": mask.answer(output.names[which]),
        "column": str(cells.name),
        "kind": column.kind,
        "values": [text for text, shown in zip(texts, is_shown, strict=True) if shown],
        "is_exact": is_exact,
        "rows": len(pool),
        "means": answers.mean(axis=1).tolist(),
        "low": [low for low, _ in ends],
        "high": [high for _, high in ends],
        "runs": [] if column.kind == "category" else runs(answers),
    }


def _category(dummies: pd.DataFrame) -> pd.Series:
    """The one column that they were made from."""
    name = stem(list(dummies))
    levels = np.full(len(dummies), "any other", object)
    for dummy, cells in dummies.items():
        values = read_column(cells, kind_of(cells)).values
        levels[values == np.nanmax(values)] = str(dummy).removeprefix(name).lstrip("_ =:.-")
    return pd.Series(levels, name=name or ", ".join(map(str, dummies)))


def runs(answers: np.ndarray) -> list[list[int]]:
    """The first and last point of each clear rise or fall. `answers` is (points, rows)."""
    means = answers.mean(axis=1)
    least = _LEAST_RUN * np.ptp(means)

    def is_clear(first: int, last: int) -> bool:
        changes = answers[last] - answers[first]
        return abs(changes.mean()) > max(least, 2 * changes.std() / len(changes) ** 0.5)

    def turns(first: int, last: int) -> list[int]:
        """Those after `first`: each ends the largest move against the way from there to `last`."""
        along = means[first : last + 1] * (1 if means[last] >= means[first] else -1)
        foot = int(np.argmax(np.maximum.accumulate(along) - along))
        peak, foot = first + int(along[: foot + 1].argmax()), first + foot
        if not is_clear(peak, foot):
            return [last]
        return [*turns(first, peak), *turns(peak, foot), *turns(foot, last)]

    is_flat = np.abs(np.diff(means)) < _FLAT_STEP * np.ptp(means)
    found = []
    for first, last in pairwise([0, *turns(0, len(means) - 1)]):
        # One flat step between two others does not end a run.
        level = [
            is_flat[i] and (i in (first, last - 1) or is_flat[i - 1] or is_flat[i + 1])
            for i in range(first, last)
        ]
        for flat, steps in groupby(range(first, last), key=lambda i: level[i - first]):
            start, *rest = steps
            if not flat and is_clear(start, end := start + len(rest) + 1):
                found.append([start, end])
    return found

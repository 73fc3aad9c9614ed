"""How to compute a column again, so that a change to `debt` can bring its ratio to income along.

A formula is taken only if it gives every row's cell. A group with any column that no formula
accounts for is left out, and is edited by copying all of it from a real row.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.together import Group

_MOST_COLUMNS = 8
_MOST_DECIMALS = 8
_FUNCTIONS: dict[int, list[Callable]] = {
    1: [np.positive, np.log, np.log1p, np.sqrt, np.square, np.reciprocal, lambda a: a**3],
    2: [np.divide, np.multiply, np.add, np.subtract, lambda a, b: a / b**2],
}


class Formula(NamedTuple):
    """`compute` gives a missing value where the result is not known."""

    inputs: tuple[Hashable, ...]
    compute: Callable[[pd.DataFrame], pd.Series]


def formulas(rows: pd.DataFrame, group: Group) -> dict[Hashable, Formula]:
    """For each computed column of `group`, in an order in which they can be computed."""
    numbers = [name for name in group.columns if rows[name].dtype.kind in "iuf"]
    numbers = [name for name in numbers if rows[name].nunique() > 2][:_MOST_COLUMNS]
    found: dict[Hashable, Formula] = {}
    for kind in (_bands, _arithmetic):
        for name in reversed(group.columns):  # Tables put what is computed after its inputs.
            inputs = [one for one in numbers if one != name and one not in found]
            if name not in found and (formula := next(kind(rows, name, inputs), None)):
                found[name] = formula
    accounted = {*found, *(name for formula in found.values() for name in formula.inputs)}
    return dict(reversed(found.items())) if accounted == set(group.columns) else {}


def _bands(rows: pd.DataFrame, name: Hashable, inputs: list[Hashable]) -> Iterator[Formula]:
    for source in inputs:
        steps = rows[[source, name]].dropna(subset=[source]).drop_duplicates().sort_values(source)
        codes = pd.factorize(steps[name])[0]
        bands = len(np.unique(codes))
        if steps[source].is_unique and np.count_nonzero(np.diff(codes)) <= bands < len(steps) / 2:
            yield Formula((source,), partial(_band_of, steps, codes))


def _band_of(steps: pd.DataFrame, codes: np.ndarray, frame: pd.DataFrame) -> pd.Series:
    """Between two rows in different bands, the table does not say where the cut is."""
    source, name = steps.columns
    known, wanted = _floats(steps[source]), _floats(frame[source])
    below = (np.searchsorted(known, wanted, side="right") - 1).clip(0)
    above = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return steps[name].iloc[below].where(codes[below] == codes[above])


def _arithmetic(rows: pd.DataFrame, name: Hashable, inputs: list[Hashable]) -> Iterator[Formula]:
    """A usual function of one or two columns, perhaps scaled, shifted and rounded."""
    if rows[name].dtype.kind not in "iuf":
        return
    cells = _floats(rows[name])
    precision = 1e-6 if rows[name].dtype.itemsize == 4 else 1e-12

    def are_cells(values: np.ndarray) -> bool:
        return np.allclose(values, cells, precision, precision * np.nanstd(cells), equal_nan=True)

    decimals = next((n for n in range(_MOST_DECIMALS) if are_cells(cells.round(n))), None)
    for count, functions in _FUNCTIONS.items():
        for sources, function in product(permutations(inputs, count), functions):
            plain = _floats(_formula(sources, function, 1, 0, None).compute(rows))
            known = np.isfinite(plain + cells)
            if len(np.unique(plain[known])) < 3:
                continue
            scale, shift = np.polyfit(plain[known], cells[known], 1)
            for slope, offset in ((float(f"{scale:.2g}"), 0), (scale, shift)):
                formula = _formula(sources, function, slope, offset, decimals)
                if are_cells(_floats(formula.compute(rows))):
                    yield formula


def _formula(
    inputs: tuple, function: Callable, scale: float, shift: float, decimals: int | None
) -> Formula:
    def compute(frame: pd.DataFrame) -> pd.Series:
        with np.errstate(all="ignore"):
            values = scale * function(*(_floats(frame[name]) for name in inputs)) + shift
        values = values if decimals is None else values.round(decimals)
        return pd.Series(values).where(np.isfinite(values))

    return Formula(inputs, compute)


def _floats(cells: pd.Series) -> np.ndarray:
    return cells.to_numpy(float, na_value=np.nan)

"""What can be changed in a row, and to what. Every edit makes a row that could exist."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.together import Nest, Together
from cpm_core.cmic.columns import Column, column_kinds, group_rows, read_table
from cpm_explain.table.formulas import Formula, formulas
from cpm_explain.table.least import KEEP, Choices

_MOST_VALUES = 1000
_FEW_VALUES = 20
_DONORS = 50
_COST_OF_MOVING = 1e-3  # Past every row. All the moves in an edit must cost less than one cell.


@dataclass(frozen=True)
class Lever:
    """Columns that change as one, and their values in order.

    Each value is that of one of the `donors`, or else one of the round `numbers` near it. `places`
    is (values, columns), and `nearest` has the value that is nearest to each row's own.
    """

    columns: tuple[Hashable, ...]
    places: np.ndarray
    nearest: np.ndarray
    donors: np.ndarray
    numbers: pd.Series | None = None


class Levers:
    """For the first `count` rows of `pool`. New values come from its other rows, which are real.

    A new category is one that `fewest` of those share. With `may_round`, numbers are round.
    """

    def __init__(
        self,
        pool: pd.DataFrame,
        count: int,
        together: Together,
        fixed: Collection[Hashable],
        fewest: int,
        may_round: bool,
    ) -> None:
        self.pool = pool
        self.is_real = np.arange(len(pool)) >= count
        self.together = together
        self.fixed = fixed
        self.fewest = fewest
        self.table = read_table(pool, column_kinds(pool))
        self.places = {name: _places(column) for name, column in self.table.items()}
        self.formulas: dict[Hashable, Formula] = {}
        self.nests = [(nest, nest.kinds(pool, np.arange(len(pool)))) for nest in together.nests]
        levers = []
        for group in together.things:
            has_formulas = may_round and group.columns[1:] and not self._nests_of(group.columns[0])
            computed = formulas(pool, group) if has_formulas else {}
            self.formulas |= computed
            sources = [name for name in group.columns if name not in computed]
            if may_round and (computed or not sources[1:]) and pool[sources[0]].dtype.kind in "iuf":
                levers += [self._rounded(name) for name in sources if name not in fixed]
            elif not set(group.columns) <= set(fixed):
                levers.append(self._copied(tuple(dict.fromkeys(group.lead + group.columns))))
        self.levers = [lever for lever in levers if lever is not None]
        self._promise: dict[bytes, list[np.ndarray]] = {}

    def _nests_of(self, name: Hashable) -> list[tuple[Nest, np.ndarray]]:
        return [(nest, kinds) for nest, kinds in self.nests if name in nest.columns]

    def _rounded(self, name: Hashable) -> Lever | None:
        values = self.table[name].values
        known = np.flatnonzero(np.isfinite(values))
        distinct, firsts = np.unique(values[known], return_index=True)
        numbers = _round_numbers(values[known[self.is_real[known]]], self.fewest)
        above = known[firsts[np.searchsorted(distinct, numbers)]]
        below = known[firsts[np.searchsorted(distinct, numbers, side="right") - 1]]
        usable = np.ones(len(numbers), bool)
        for _, kinds in self._nests_of(name):  # Nothing lies between "does not apply" and a value.
            usable &= kinds[above] == kinds[below]
        if not len(numbers := numbers[usable]):
            return None
        places = np.interp(numbers, distinct, self.places[name][known[firsts]])
        cells = pd.Series(numbers).astype(self.pool[name].dtype)
        return Lever((name,), places[:, None], _nearest(numbers, values), above[usable], cells)

    def _copied(self, columns: tuple[Hashable, ...]) -> Lever | None:
        places = np.column_stack([self.places[name] for name in columns])
        codes = [np.unique(column, return_inverse=True)[1] for column in places.T]
        keys = group_rows(codes, len(places))  # In the order of the first column.
        usable = self.is_real & ~np.isnan(places).all(axis=1)
        for name, code in zip(columns, codes, strict=True):
            if self.table[name].kind == "category":
                usable &= np.bincount(code, self.is_real)[code] >= self.fewest
        donors = np.flatnonzero(usable)[np.unique(keys[usable], return_index=True)[1]]
        if not len(donors):
            return None
        donors = donors[:: -(-len(donors) // _MOST_VALUES)]
        return Lever(columns, places[donors], _nearest(keys[donors], keys), donors)

    def choices(self, row: int, wanted: np.ndarray) -> Choices:
        """`wanted` says which rows of the pool get an answer that would do."""
        key = wanted.tobytes()
        if key not in self._promise:
            self._promise[key] = [self._goes_with(lever, wanted) for lever in self.levers]
        shape = len(self.levers), max(len(lever.places) for lever in self.levers) + 1
        costs = np.full(shape, np.inf)
        costs[:, KEEP] = 0
        promise = np.zeros(shape)
        for i, (lever, helps) in enumerate(zip(self.levers, self._promise[key], strict=True)):
            costs[i, : len(helps)] = self._costs(lever, row)
            promise[i, : len(helps)] = helps - helps[lever.nearest[row]]
        donors = np.flatnonzero(wanted)[:_DONORS]
        return Choices(costs, promise, np.array([one.nearest[donors] for one in self.levers]).T)

    def _costs(self, lever: Lever, row: int) -> np.ndarray:
        own = np.array([self.places[name][row] for name in lever.columns])
        is_category = [self.table[name].kind == "category" for name in lever.columns]
        gaps = np.abs(lever.places - own)
        gaps = np.where(np.isnan(gaps), np.isnan(lever.places) != np.isnan(own), gaps)
        moves = np.where(is_category, gaps > 0, gaps).sum(axis=1)
        costs = np.where(moves > 0, 1 + _COST_OF_MOVING * moves, np.inf)
        for nest, kinds in self._nests_of(lever.columns[0]):
            others = len({self.together.groups[name] for name in nest.columns}) - 1
            costs += others * (kinds[lever.donors] != kinds[row])
        return costs

    def _goes_with(self, lever: Lever, wanted: np.ndarray) -> np.ndarray:
        """For each value, about how much oftener than usual rows with it get a wanted answer."""
        excess = wanted - wanted.mean()
        values = len(lever.places)
        if values <= _FEW_VALUES or self.table[lever.columns[0]].kind == "category":
            counts = np.bincount(lever.nearest, minlength=values)
            return np.bincount(lever.nearest, excess, values) / (counts + 5)
        places = np.nan_to_num(lever.places[:, 0])
        return np.polyval(np.polyfit(places[lever.nearest], excess, 3), places)

    def edited(self, rows: np.ndarray, edits: np.ndarray) -> pd.DataFrame:
        """The edited rows, indexed by edit, without any that is unknown or alters what is fixed."""
        donors = {}
        for lever, values in zip(self.levers, edits.T, strict=True):
            name = lever.columns[0]
            if (values != KEEP).any() and (lever.numbers is None or self._nests_of(name)):
                donors[name] = np.where(values == KEEP, rows, lever.donors[values])
        frame = self.together.donated(self.pool, rows, donors)
        for lever, values in zip(self.levers, edits.T, strict=True):
            if lever.numbers is not None:
                name = lever.columns[0]
                if self._nests_of(name):
                    values = self._as_lent(lever, values, frame, rows)
                if (is_new := values != KEEP).any():
                    frame.loc[is_new, name] = lever.numbers.array[values[is_new]]
        usable = np.ones(len(frame), bool)
        for name, formula in self.formulas.items():
            stale = self.changed(frame, rows, formula.inputs).any(axis=0)
            cells = formula.compute(frame).reset_index(drop=True)
            usable &= ~(stale & cells.isna().to_numpy())
            known = stale & usable
            frame.loc[known, name] = cells[known].astype(frame[name].dtype)
        return frame[usable & ~self.changed(frame, rows, self.fixed).any(axis=0)]

    def _as_lent(
        self, lever: Lever, values: np.ndarray, frame: pd.DataFrame, rows: np.ndarray
    ) -> np.ndarray:
        """Another lever of its nest may have brought in a real number, which is rounded too."""
        [name] = lever.columns
        lent = frame[name].to_numpy(float, na_value=np.nan)
        is_brought = self.changed(frame, rows, [name])[0] & ~np.isnan(lent)
        brought = np.where(is_brought, _nearest(np.asarray(lever.numbers, float), lent), KEEP)
        is_own = (values != KEEP) & (lent == self.table[name].values[lever.donors[values]])
        return np.where(is_own, values, brought)

    def changed(self, frame: pd.DataFrame, rows: np.ndarray, names: Collection) -> np.ndarray:
        """(names, rows): where `frame` differs from those `rows` of the pool."""
        changed = np.zeros((len(names), len(rows)), bool)
        for i, name in enumerate(names):
            codes = pd.factorize(pd.concat([frame[name], self.pool[name].iloc[rows]]))[0]
            changed[i] = codes[: len(rows)] != codes[len(rows) :]
        return changed


def _places(column: Column) -> np.ndarray:
    """A category's code, or the share of rows below a number. Missing is NaN."""
    if column.kind == "category":
        return np.where(column.missing, np.nan, column.values)
    return pd.Series(column.values).rank(pct=True).to_numpy()


def _nearest(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values)


def _round_numbers(values: np.ndarray, fewest: int) -> np.ndarray:
    """The common values, and round numbers in place of those that would be someone's own."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return distinct[:0]
    exact = distinct.astype(str).astype(float)  # So that a float32's 0.1 is 0.1.
    low, high = exact[[0, -1]]
    written = next((n for n in range(15) if np.array_equal(exact.round(n), exact)), 15)

    def rounded(numbers: np.ndarray, span: float) -> np.ndarray:
        """To between 100 and 1,000 steps in `span`, and no more finely than the column is."""
        return numbers.round(min(written, int(np.floor(np.log10(_MOST_VALUES / span)))))

    numbers = [exact[counts >= fewest], rounded(exact[counts < fewest], high - low)]
    # Where new rows would seldom bring new values, those between may not exist.
    if len(exact) > min(_FEW_VALUES, len(values) / 2) and (counts == 1).sum() > 0.02 * len(values):
        for start, stop in ((low, high), np.quantile(values.astype(float), [0.1, 0.9])):
            if stop > start:
                numbers.append(rounded(np.linspace(start, stop, _MOST_VALUES), stop - start))
    inside = np.concatenate(numbers) + 0.0  # Adding zero turns -0.0 into 0.0.
    return np.unique(inside[(inside >= low) & (inside <= high)].astype(values.dtype))

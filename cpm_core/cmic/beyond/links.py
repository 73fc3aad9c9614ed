"""Noticing, from the rows alone, which columns cannot change without one another.

Each test asks for more agreement than chance would give any pair of this many columns. Evidence is
counted in nats: minus the log of the probability of that agreement among independent columns.
"""

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from cpm_core.cmic.columns import Column, Table, row_count

_MANY_VALUES = 20
_MOST_CODES = 50  # A number with more values than this is an amount, and not a code.
_RARE_LEVEL = 10
_ROWS_SCREENED = 200
_PAIRS = (2048, 100_000)  # Pairs of rows: to screen an idea, and to confirm it.
_SPARE_ROWS = 15  # Beyond one for each column, or any column would be a sum of the others.


@dataclass(frozen=True, eq=False)
class Variable:
    """One column, or the dummy columns of one category."""

    columns: tuple[Hashable, ...]
    values: np.ndarray  # Floats with NaN for missing. A category's are codes.
    is_amount: bool

    @cached_property
    def codes(self) -> np.ndarray:
        """The rank of each value, with missing last."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes)


def _least_evidence(columns: int) -> float:
    return 2 * math.log(max(columns, 2)) + 6


def variables_of(table: Table) -> list[Variable]:
    """In the table's order, without the constant columns."""
    dummies = {column: found for found in _one_hot(table) for column in found.columns}
    variables = [dummies.get(name) or _variable(name, column) for name, column in table.items()]
    return [one for one in dict.fromkeys(variables) if len(one.counts) > 1]


def _variable(name: Hashable, column: Column) -> Variable:
    values = np.where(column.missing, np.nan, column.values.astype(float))
    return Variable((name,), values, column.kind != "category")


def _one_hot(table: Table) -> Iterator[Variable]:
    """Yes/no columns of which no two are ever "yes" together. One level may have been dropped."""
    flags = {}
    for name, column in table.items():
        values = _variable(name, column).values
        if len(np.unique(values[~column.missing])) == 2:
            flags[name] = values == np.nanmax(values)
    # A rare level may miss another category's rows by chance, so alike names are tried first.
    for by_name in (True, False):
        for first in list(flags):
            if first not in flags:
                continue
            members = [first]
            taken = flags[first]
            evidence = 0.0
            for name in _alike(first, flags) if by_name else flags:
                if not (taken & flags[name]).any():
                    members.append(name)
                    evidence -= flags[name].sum() * math.log1p(-taken.mean())
                    taken = taken | flags[name]
            members.sort(key=list(table).index)
            are_adjacent = np.ptp(list(map(list(table).index, members))) < len(members)
            least = 4 + math.log(len(table)) * (1 if are_adjacent else len(members))
            if evidence > (2 if by_name else least):
                codes = sum(code * flags.pop(name) for code, name in enumerate(members, 1))
                yield Variable(tuple(members), np.array(codes, float), is_amount=False)


def _alike(first: Hashable, flags: dict[Hashable, np.ndarray]) -> Iterator[Hashable]:
    """The flags whose names start as `first` does, the most alike and the commonest first."""
    shared = {name: len(stem([first, name])) for name in flags}
    for name in sorted(flags, key=lambda name: (-shared[name], -flags[name].sum())):
        # The rows cannot say where a very rare level belongs, so its name must.
        rivals = flags if flags[name].sum() < _RARE_LEVEL and shared[name] else ()
        kin = (one for one in rivals if len(stem([one, name])) > shared[name] and one != name)
        if shared[name] and not any((flags[one] & flags[first]).any() for one in kin):
            yield name


def stem(names: list[Hashable]) -> str:
    """The whole words that all the names start with: "region" for region_north and region_west."""
    return re.sub(r"[\W_]*[^\W_]*$", "", commonprefix(list(map(str, names))), count=1)


def date_parts(table: Table) -> Iterator[Variable]:
    """A weekday or a month comes round again, so it is no band of its date."""
    for name, column in table.items():
        if column.kind == "date":
            times = pd.Series(np.floor(column.values).astype("datetime64[s]")).dt
            for part in (times.month, times.day, times.day_of_week, times.hour):
                yield Variable((name,), part.to_numpy(float), is_amount=False)


def functions(variables: list[Variable]) -> Iterator[tuple[Variable, Variable]]:
    """Pairs whose second follows from the first: a twin, a wider category, bands or a curve."""
    codes = np.column_stack([one.codes for one in variables])
    sizes = np.array([len(one.counts) for one in variables])
    for i, source in enumerate(variables):
        is_graded = source.is_amount and sizes[i] > _MOST_CODES
        others = np.flatnonzero(np.arange(len(variables)) != i)
        for rows in (slice(_ROWS_SCREENED), slice(None)):
            order = np.argsort(source.codes[rows], kind="stable")
            tied = np.diff(source.codes[order]) == 0
            steps = np.abs(np.diff(codes[rows, others][order], axis=0))
            # In the source's order, bands come once each, and a curve turns once at most.
            banded = (steps > 0).sum(axis=0) <= np.minimum(sizes[others], _MOST_CODES)
            smooth = steps.sum(axis=0) <= 2.5 * sizes[others]
            follows = ~steps[tied].any(axis=0) & (banded | smooth | (not is_graded))
            others, steps = others[follows], steps[:, follows]
        for j, step in zip(others, steps.T, strict=True):
            one = variables[j]
            in_runs = source.is_amount and np.count_nonzero(step) <= sizes[j]
            agrees = step == 0 if in_runs else tied
            if sizes[i] > 2:  # Agreeing at one common value, such as 0, makes no function.
                agrees = agrees & (source.codes[order[1:]] != source.counts.argmax())
            evidence = -np.log(one.counts[one.codes[order[1:][agrees]]] / len(order)).sum()
            is_curve = source.is_amount and _MANY_VALUES <= sizes[j] >= step.sum() / 2.5
            if is_curve or evidence > _least_evidence(len(variables)):
                yield source, one


def formulas(variables: list[Variable]) -> Iterator[list[Variable]]:
    """Numbers of which one is computed from the others."""
    ordered = [one for one in variables if one.is_amount or len(one.counts) == 2]
    if len(ordered) > 1:
        yield from _monotone(ordered)
        yield from _linear(ordered, in_logs=False)
        yield from _linear([one for one in ordered if len(one.counts) > 10], in_logs=True)


def _monotone(variables: list[Variable]) -> Iterator[list[Variable]]:
    """A column that rises only where one of two or three others moves its way, as a ratio does."""
    values = np.array([one.values for one in variables])
    first, second = np.random.default_rng(0).integers(values.shape[1], size=(2, _PAIRS[1]))

    def may_rise(signed: int, pairs: int) -> np.ndarray:
        """Number 2i is column i, and 2i + 1 its opposite. A missing value may be either."""
        column = (-1) ** signed * values[signed // 2]
        return ~(column[first[:pairs]] <= column[second[:pairs]])

    screen = np.packbits([may_rise(i, _PAIRS[0]) for i in range(2 * len(values))], axis=1)
    screen = screen.view(np.uint64)
    for i, target in enumerate(variables):
        is_graded = len(target.counts) >= _MANY_VALUES
        is_flag = len(target.counts) == 2 and target.counts.min() >= 2 * _MANY_VALUES
        if not (is_graded or is_flag):
            continue
        most = min(2 + is_graded, values.shape[1] // _SPARE_ROWS)  # Few rows fit any formula.
        for start in range(3):  # The column that agrees most may be no input.
            left = screen[2 * i] & ~screen[2 * i + 1]
            inputs: list[int] = []
            while left.any() and len(inputs) < most:
                missed = np.bitwise_count(left & ~screen).sum(axis=1)
                used = np.isin(np.arange(len(screen)) // 2, [i, *(one // 2 for one in inputs)])
                best = np.lexsort([missed, used])[0 if inputs else start]
                inputs.append(int(best))
                left = left & ~screen[best]
            if left.any() or not inputs or i in [one // 2 for one in inputs]:
                continue
            rises = values[i, first] > values[i, second]
            reasons = np.array([may_rise(one, _PAIRS[1]) for one in inputs])
            needed = (reasons & rises & (reasons.sum(axis=0) == 1)).sum(axis=1) / rises.sum()
            # Two columns that always move apart would account for any pair at all.
            is_telling = (~reasons.any(axis=0)).mean() > 0.03 and needed.min() > 0.01
            if is_telling and reasons[:, rises].any(axis=0).all() and (inputs[1:] or is_graded):
                yield [target, *(variables[one // 2] for one in inputs)]
                break


def _linear(variables: list[Variable], in_logs: bool) -> Iterator[list[Variable]]:
    """A weighted sum that is exact but for rounding. In logs, it is a product or a ratio."""
    columns = []
    for one in variables:
        grain = np.diff(np.unique(one.values[np.isfinite(one.values)])).min(initial=np.inf)
        usable = np.isfinite(one.values) & ((one.values != 0) | (not in_logs))
        values = np.where(usable, one.values, np.nan)
        rounding = grain / np.abs(values) if in_logs else grain
        columns.append((one, np.log(np.abs(values)) if in_logs else values, rounding))
    columns.sort(key=lambda column: np.isnan(column[1]).sum())
    complete = np.logical_and.accumulate([~np.isnan(values) for _, values, _ in columns])
    width = sum(rows.sum() > i + _SPARE_ROWS for i, rows in enumerate(complete))
    if width < 2:
        return
    rows = np.flatnonzero(complete[width - 1])[: 1_000_000 // width]
    columns = [column for column in columns[:width] if np.ptp(column[1][rows]) > 0]
    scaled = np.empty((len(rows), len(columns)))
    for i, (_, values, rounding) in enumerate(columns):
        spread = values[rows].std()
        noise = np.sqrt(np.mean(np.broadcast_to(rounding, values.shape)[rows] ** 2) / 12) / spread
        # A column of few values is a count, which is exact.
        noise = max(noise, 1e-5) if noise < 0.03 else 1e-5
        scaled[:, i] = (values[rows] - values[rows].mean()) / (spread * noise)
    # Row i of `weights` makes what is left of column i after a ridge regression on those before.
    stacked = np.vstack([scaled / math.sqrt(len(rows)), np.eye(len(columns))])
    weights = solve_triangular(np.linalg.qr(stacked, mode="r"), np.eye(len(columns))).T
    for i in np.flatnonzero((weights**2).sum(axis=1) > 0.3).tolist():
        errors = np.sqrt((weights[:i, :i] ** 2).sum(axis=0) / (len(rows) - i))
        inputs = np.flatnonzero(np.abs(weights[i, :i]) > 4.5 * errors)
        yield [columns[j][0] for j in (i, *inputs)]


def shared_levels(variables: list[Variable], table: Table) -> Iterator[tuple[list[Variable], int]]:
    """Variables that each have one value in just the same rows, and one of those rows.

    Such as every add-on at "No internet service". The first is the one that the others depend on.
    """
    rows = row_count(table)
    levels = [
        (one, code)
        for one in variables
        for code in np.argsort(-one.counts, kind="stable")[: 2 if one.is_amount else _MANY_VALUES]
        if _log_choices(rows, one.counts[code]) > _least_evidence(len(variables))
    ]
    has = np.array([np.packbits(one.codes == code) for one, code in levels])
    counts = np.array([one.counts[code] for one, code in levels])
    allowed = np.minimum(counts, rows - counts) // 200  # Real tables have a few slips.
    is_free = np.ones(len(levels), bool)
    for i in range(len(levels)):
        near = np.flatnonzero(is_free & (np.abs(counts - counts[i]) <= allowed[i]))
        same = near[np.bitwise_count(has[near] ^ has[i]).sum(axis=1) <= allowed[i]]
        is_free[same] = False
        if len(same) > 1:
            members = [levels[j][0] for j in same]
            row = int(np.argmax(np.all([levels[j][0].codes == levels[j][1] for j in same], axis=0)))
            yield _parent_first(members, row, table), row


def _log_choices(rows: int, chosen: int) -> float:
    return math.lgamma(rows + 1) - math.lgamma(chosen + 1) - math.lgamma(rows - chosen + 1)


def _parent_first(members: list[Variable], row: int, table: Table) -> list[Variable]:
    """The parent says "No" once. Its dependants say "No internet service", or have no value."""

    def word(one: Variable) -> str:
        if one.columns[1:]:
            name = str(("", *one.columns)[int(one.values[row])])
            return name.removeprefix(stem(list(one.columns)))
        column = table[one.columns[0]]
        return column.levels[column.values[row]] if column.kind == "category" else ""

    words = list(map(word, members))
    return sorted(
        members,
        key=lambda one: (np.isnan(one.values[row]), len(one.counts), words.count(word(one))),
    )

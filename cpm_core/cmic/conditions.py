"""Rules: conditions on single columns, joined by "and", which can be read, applied and stored."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from cpm_core.cmic.columns import Column, Table, kind_of, read_column, row_count
from cpm_core.errors import InputError
from cpm_core.names import cell_text, require_names


@dataclass(frozen=True)
class Interval:
    """`low <= column <= high`. With `low > high` no number passes, only a missing value can."""

    column: Hashable
    low: float = -math.inf
    high: float = math.inf
    or_missing: bool = False
    is_date: bool = False

    @classmethod
    def only_missing(cls, column: Hashable) -> Self:
        return cls(column, 1.0, 0.0, or_missing=True)

    def holds(self, column: Column) -> np.ndarray:
        inside = (column.values >= self.low) & (column.values <= self.high)
        return inside | column.missing if self.or_missing else inside

    def __str__(self) -> str:
        name = self.column
        low, high = map(self._show, (self.low, self.high))
        if self.low > self.high:
            return f"{name} is missing"
        if self.low == self.high:
            text = f"{name} = {low}"
        elif self.low == -math.inf:
            text = f"{name} is not missing" if self.high == math.inf else f"{name} ≤ {high}"
        else:
            text = f"{name} ≥ {low}" if self.high == math.inf else f"{low} ≤ {name} ≤ {high}"
        return f"({text} or missing)" if self.or_missing else text

    def _show(self, bound: float) -> str:
        if self.is_date and math.isfinite(bound):
            return str(pd.Timestamp(round(bound), unit="s")).removesuffix(" 00:00:00")
        return f"{bound + 0.0:.12g}"  # Adding zero turns -0.0 into 0.0.


@dataclass(frozen=True)
class Levels:
    """A category is one of `levels` or, when `negated`, any other."""

    column: Hashable
    levels: tuple[str, ...]
    negated: bool = False
    or_missing: bool = False

    def holds(self, column: Column) -> np.ndarray:
        passes = [(level in self.levels) != self.negated for level in column.levels]
        return np.array([*passes, self.or_missing])[column.values]

    def __str__(self) -> str:
        if not self.levels:
            return f"{self.column} is {'not ' if self.negated else ''}missing"
        if len(self.levels) == 1:
            text = f"{self.column} {'≠' if self.negated else '='} {self.levels[0]}"
        else:
            text = f"{self.column} {'not ' if self.negated else ''}in {{{', '.join(self.levels)}}}"
        return f"({text} or missing)" if self.or_missing else text


Condition = Interval | Levels


@dataclass(frozen=True)
class Rule:
    """A concept's meaning: all of `conditions` hold, or else one of the `alternatives` does."""

    conditions: tuple[Condition, ...]
    alternatives: tuple["Rule", ...] = ()  # Only a user's own concept has any.

    @property
    def all_conditions(self) -> list[Condition]:
        return [c for rule in (self, *self.alternatives) for c in rule.conditions]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys(condition.column for condition in self.all_conditions))

    def holds(self, table: Table) -> np.ndarray:
        passed = np.ones(row_count(table), dtype=bool)
        for condition in self.conditions:
            passed &= condition.holds(table[condition.column])
        for rule in self.alternatives:
            passed |= rule.holds(table)
        return passed

    def repeats(self, other: Self, table: Table) -> bool:
        """Whether both rules pick the same rows by the same columns."""
        same_columns = set(self.columns) == set(other.columns)
        return same_columns and np.array_equal(self.holds(table), other.holds(table))

    def __str__(self) -> str:
        if not self.conditions:
            return "(no column stands out)"
        parts = [rule.conditions for rule in (self, *self.alternatives)]
        texts = [" and ".join(map(str, part)) for part in parts]
        if not self.alternatives:
            return texts[0]
        return " or ".join(f"({t})" if p[1:] else t for t, p in zip(texts, parts, strict=True))


def parse_rule(name: str, spec: Any, frame: pd.DataFrame) -> Rule:
    """A user's concept, such as ``{"age": (60, None), "job": ["retired"]}``. A list means "or"."""
    specs = spec if isinstance(spec, list | tuple) and spec else [spec]
    if not all(isinstance(one, Mapping) and one for one in specs):
        raise InputError(
            f"Concept {name!r} must map columns to conditions, such as "
            "{'age': (60, None), 'job': ['retired']}, or be a list of those, which means 'or'."
        )
    require_names([column for one in specs for column in one], frame.columns.tolist(), "column")
    first, *others = (tuple(_parse_condition(frame[c], one[c]) for c in one) for one in specs)
    rule = Rule(first, tuple(map(Rule, others)))
    members = rule.holds({c: read_column(frame[c], kind_of(frame[c])) for c in rule.columns})
    if members.all() or not members.any():
        raise InputError(
            f"Concept {name!r} ({rule}) holds for {members.mean():.0%} of the rows, "
            "so there is nothing to compare. Change its conditions."
        )
    return rule


def _parse_condition(series: pd.Series, wanted: Any) -> Condition:
    name = series.name
    kind = kind_of(series)
    several = isinstance(wanted, list | tuple | set | frozenset)
    if kind == "category":
        values = wanted if several else [wanted]
        levels = tuple(sorted({cell_text(value) for value in values if value is not None}))
        require_names(levels, read_column(series, kind).levels, f"{name!r} category")
        return Levels(name, levels, or_missing=any(value is None for value in values))
    if wanted is None:
        return Interval.only_missing(name)
    if several and not (isinstance(wanted, tuple) and len(wanted) == 2):
        raise InputError(
            f"Column {name!r} holds {kind}s, so its condition is one value or a tuple "
            f"(low, high) with None for an open end, not {wanted!r}."
        )
    ends = pd.Series(list(wanted) if several else [wanted, wanted], name=name)
    low, high = read_column(ends, kind).values.tolist()
    if low > high:
        raise InputError(f"The range {wanted!r} for column {name!r} is empty. Swap its ends.")
    low = -math.inf if math.isnan(low) else low
    high = math.inf if math.isnan(high) else high
    return Interval(name, low, high, is_date=kind == "date")


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits in [low, high), so that a threshold reads well."""
    if low <= 0 < high:
        return 0.0
    if math.isinf(low) or math.isinf(high):
        return low if math.isfinite(low) else math.nextafter(high, low)
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(coarsest, coarsest + 16):
        candidate = round(low, digits)
        if candidate < low:
            candidate = round(candidate + 10.0**-digits, digits)
        if low <= candidate < high:
            return candidate
    return low


def interval_of_run(
    name: Hashable, is_date: bool, distinct: np.ndarray, first: int, last: int, or_missing: bool
) -> Interval:
    """The interval that holds `distinct[first:last + 1]` and none of the other sorted values."""

    def bound(inside: int, outside: int) -> float:
        # Through text, so that a float32's 0.1 is 0.1 and not 0.10000000149.
        edge, beyond = (float(str(distinct[i])) for i in (inside, outside))
        if is_date or (edge.is_integer() and beyond.is_integer()):
            return edge  # Dates and counts read best as values that occur.
        return roundest(edge, beyond) if edge < beyond else -roundest(-edge, -beyond)

    low = bound(first, first - 1) if first > 0 else -math.inf
    high = bound(last, last + 1) if last + 1 < len(distinct) else math.inf
    return Interval(name, low, high, or_missing, is_date)

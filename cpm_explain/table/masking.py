"""Writing a table's cells and rules so that none gives a person away.

A value is rare if fewer than five rows share it. A rare category is hidden, and a rare number or
date is rounded until it could be any of five rows'.
"""

import math
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.columns import Column, kind_of, read_column
from cpm_core.cmic.conditions import Condition, Interval, Levels, Rule, roundest
from cpm_core.names import cell_text
from cpm_explain.table.inputs import TableInputs

HIDDEN = "(a rare value)"
_OWN_VALUE = r"""(?i)([=≠{{,] *)["']?{}["']?(?= *(?:[,}})]|and\b|or\b|$))"""


def cell(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        digits = 6 if abs(float(value)) < 10_000 else 10
        return f"{value:.{digits}g}"
    return str(value).strip()


@dataclass(frozen=True)
class _RoughDates(Interval):
    """An interval of dates, with a text for each bound that may not be shown exactly."""

    texts: Mapping[float, str] = field(default_factory=dict)

    def _show(self, bound: float) -> str:
        return self.texts.get(bound) or super()._show(bound)


class _ReadWhenNeeded(dict[Hashable, Column]):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    def __missing__(self, name: Hashable) -> Column:
        return self.setdefault(name, read_column(self.frame[name], kind_of(self.frame[name])))


class Mask:
    """`names` are the columns to show. A value needs `fewest` rows, so with 1 nothing is masked."""

    def __init__(
        self, inputs: TableInputs, names: list[Hashable], fewest: int, classes: dict[Any, str]
    ) -> None:
        self.inputs = inputs
        self.names = names
        self.fewest = fewest
        self.classes = classes  # pseudonyms
        self._table = _ReadWhenNeeded(inputs.X)
        self._texts: dict[tuple[Hashable, str], str] = {}

    def answer(self, prediction: Any) -> Any:
        spelled = self.inputs.output.spell(prediction)
        return spelled if self.inputs.numeric else self.classes.get(spelled, spelled)

    def cell(self, name: Hashable, value: Any) -> str:
        """A value that `rounded` returned, as the report writes it."""
        return self._texts.get((name, cell(value)), cell(value))

    def is_rare(self, cells: pd.Series) -> pd.Series:
        return cells.map(self.inputs.X[cells.name].value_counts()).astype(float) < self.fewest

    def rounded(self, cells: pd.Series) -> pd.Series:
        """Some `cells` of a column, in its own dtype, with each rare number or date rounded.

        One that other columns depend on keeps its value, and is only written roughly.
        """
        X = self.inputs.X
        name = cells.name
        if not self.inputs.together.is_free(name):  # Another value would be impossible.
            return self.blurred(cells)
        is_rare = self.is_rare(cells)
        rare = cells[is_rare]
        if len(rare) and self._table[name].kind != "category" and self.inputs.model is not None:
            # The numbers may be codes, so that the user's model fails on any other.
            with suppress(Exception):
                rounded = cells.mask(is_rare, self._round(rare).astype(cells.dtype))
                rounded = rounded.astype(cells.dtype)
                tried = rounded[is_rare].reset_index(drop=True)
                rows = X.iloc[np.zeros(len(tried), int)].reset_index(drop=True)
                self.inputs.model.predict(rows.assign(**{str(name): tried}))
                return rounded
        self._texts |= {(name, cell(value)): HIDDEN for value in rare}
        return cells

    def blurred(self, cells: pd.Series) -> pd.Series:
        """The same `cells`. From now on, each rare one is written roughly, or hidden."""
        name = cells.name
        rare = cells[self.is_rare(cells)].reset_index(drop=True)
        texts = [HIDDEN] * len(rare)
        if len(rare) and self._table[name].kind != "category":
            rough = (self.cell(name, value).removeprefix("about ") for value in self._round(rare))
            texts = [f"about {text}" for text in rough]
        self._texts |= {(name, cell(value)): text for value, text in zip(rare, texts, strict=True)}
        return cells

    def _round(self, cells: pd.Series) -> pd.Series:
        column = self._table[cells.name]
        values = read_column(cells, column.kind).values
        if column.kind == "date":
            texts = pd.Series(self._periods(cells.name, values), cells.index)
            zone = getattr(cells.iloc[0], "tzinfo", None)
            starts = pd.to_datetime(texts, format="mixed", utc=True).dt.tz_convert(zone)
            self._texts |= {(cells.name, cell(starts[i])): text for i, text in texts.items()}
            return starts
        # The roundest number among its neighbours. No extreme is one of them, as it stands out.
        ordered = np.sort(column.values[np.isfinite(column.values)])
        reach = max(self.fewest // 2 + 1, len(ordered) // 200)
        places = np.searchsorted(ordered, values).clip(reach + 2, len(ordered) - reach - 3)
        ends = [(_exact(ordered[at - reach]), _exact(ordered[at + reach])) for at in places]
        numbers = pd.Series([roundest(*pair) for pair in ends], cells.index)
        return pd.to_timedelta(numbers, unit="s") if cells.dtype.kind == "m" else numbers

    def _periods(self, name: Hashable, seconds: np.ndarray) -> list[str]:
        """For each time, the shortest of its minute, day, month and year that has enough rows."""
        column = self._table[name]
        times = column.values[~column.missing].astype("datetime64[s]")
        asked = seconds.astype("datetime64[s]")
        texts = np.datetime_as_string(asked, "Y")
        for unit in "MDm":
            periods, counts = np.unique(times.astype(f"datetime64[{unit}]"), return_counts=True)
            own = asked.astype(periods.dtype)
            texts = np.where(np.isin(own, periods[counts >= self.fewest]), own.astype(str), texts)
        return [text.replace("T", " ") for text in texts]

    def rule(self, rule: Rule) -> str:
        """A rule that was found, in words."""
        return str(Rule(tuple(map(self._condition, rule.conditions))))

    def own_rule(self, text: str, rule: Rule) -> str:
        """A user's rule keeps the user's words, but for any rare category."""
        for name in rule.columns:
            for level in sorted(self._rare_levels(name), key=len, reverse=True):
                whole_value = _OWN_VALUE.format(re.escape(level.strip()))
                text = re.sub(whole_value, rf"\1{HIDDEN}", text)
        return text

    def _rare_levels(self, name: Hashable) -> set[str]:
        counts = self.inputs.X[name].value_counts() if self._table[name].levels else pd.Series()
        return set(map(cell_text, counts.index[counts.between(1, self.fewest - 1)]))

    def _condition(self, condition: Condition) -> Condition:
        name = condition.column
        if isinstance(condition, Levels):
            rare = self._rare_levels(name).intersection(condition.levels)
            hidden = [HIDDEN if len(rare) == 1 else f"({len(rare)} rare values)"] if rare else []
            common = [level for level in condition.levels if level not in rare]
            return replace(condition, levels=(*common, *hidden))
        values = self._table[name].values
        bounds = condition.low, condition.high
        rare_bounds = [one for one in bounds if 0 < (values == one).sum() < self.fewest]
        if condition.low > condition.high or not rare_bounds:
            return condition
        if condition.is_date:
            periods = self._periods(name, np.array(rare_bounds))
            texts = {one: f"about {text}" for one, text in zip(rare_bounds, periods, strict=True)}
            return _RoughDates(**vars(condition), texts=texts)
        low, high = bounds
        return replace(
            condition,
            low=_into_gap(low, values[values < low]) if low in rare_bounds else low,
            high=-_into_gap(-high, -values[values > high]) if high in rare_bounds else high,
        )


def _into_gap(bound: float, below: np.ndarray) -> float:
    """A lower bound that picks the same rows and is no one's value. Two digits give no one away."""
    if float(f"{bound:.2g}") == bound:
        return bound
    nearest = _exact(below.max(initial=-math.inf))
    if math.isinf(nearest):
        return nearest
    options = (nearest + bound) / 2, roundest(math.nextafter(nearest, bound), bound)
    return min(options, key=lambda number: len(f"{number:.12g}".rstrip("0")))


def _exact(number: Any) -> float:
    """Through text, so that a float32's 0.1 is 0.1 and not 0.10000000149."""
    return float(str(number))

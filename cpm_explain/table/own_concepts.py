"""A user's own concepts: from the lines of a file to the rules that `CMIC` takes."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.columns import Column, kind_of, read_column
from cpm_core.cmic.structure import SINK
from cpm_core.errors import InputError
from cpm_core.names import choose, fold
from cpm_explain.reading.categories import label_key
from cpm_explain.reading.delimited import decode
from cpm_explain.reading.source import Source
from cpm_explain.table.concept_syntax import MIRRORED, Node, Test, parse_names, parse_rule, tests_in

MAX_OWN_CONCEPTS = 50
_MAX_ALTERNATIVES = 50
_MAX_BYTES = 1_000_000

_COMPARE = {"<": np.less, "≤": np.less_equal, ">": np.greater, "≥": np.greater_equal}
# Alternatives, of which one must hold. Each gives, for each of its columns, the rows that pass.
_Alternatives = list[dict[str, np.ndarray]]


@dataclass(frozen=True)
class _Definition:
    place: str
    rule: Node
    text: str


@dataclass
class OwnConcepts:
    """Rules by name, as the user wrote them. `roots` names those that nothing causes."""

    source: Source
    definitions: dict[str, _Definition] = field(default_factory=dict)
    roots: list[str] = field(default_factory=list)

    @property
    def texts(self) -> dict[str, str]:
        return {name: one.text for name, one in self.definitions.items()}

    def columns(self, name: str | None = None) -> list[str]:
        """Those of one concept, or of all."""
        found = []
        for one in [self.definitions[name]] if name else self.definitions.values():
            with _located(one.place):
                found += [self._column_first(test).column for test in tests_in(one.rule)]
        return list(dict.fromkeys(found))

    def members(self, name: str, X: pd.DataFrame) -> np.ndarray:
        return _matches(self._alternatives(self.definitions[name].rule, self._table(X)), len(X))

    def rules(self, X: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
        """As `extra_concepts`, with bounds and categories that occur in `X`."""
        table = self._table(X)
        rules = {}
        for name, one in self.definitions.items():
            with _located(one.place):
                alternatives = self._alternatives(one.rule, table)
                met = _matches(alternatives, len(X))
                if met.all() or not met.any():
                    raise InputError(
                        f"{name!r} holds for {'every' if met.any() else 'no'} row, so there is "
                        "nothing to compare. Change its rule."
                    )
            rules[name] = [
                {column: _condition(table[column], rows) for column, rows in parts.items()}
                for parts in alternatives
            ]
        return rules

    def _table(self, X: pd.DataFrame) -> dict[str, Column]:
        return {name: read_column(X[name], kind_of(X[name])) for name in self.columns()}

    def _column_first(self, test: Test) -> Test:
        """With the table's spelling of the column, which `60 <= age` has on the right."""
        known = {fold(name) for name in self.source.file.cells}
        on_the_right = test.sign in MIRRORED and fold(test.values[0]) in known
        if on_the_right and fold(test.column) not in known:
            test = Test(test.values[0], MIRRORED[test.sign], (test.column,))
        return Test(self.source.column(test.column), test.sign, test.values)

    def _alternatives(self, node: Node, table: dict[str, Column]) -> _Alternatives:
        if isinstance(node, Test):
            test = self._column_first(node)
            return [{test.column: rows} for rows in _passing_rows(test, table[test.column])]
        parts = [self._alternatives(part, table) for part in node.parts]
        count = math.prod(map(len, parts)) if node.word == "and" else sum(map(len, parts))
        if count > _MAX_ALTERNATIVES:
            raise InputError(
                f"Written out, the rule has more than {_MAX_ALTERNATIVES} alternatives. Split it."
            )
        if node.word == "or":
            found = [one for part in parts for one in part]
        else:
            found = [_all_of(choice) for choice in product(*parts)]
        return [one for one in found if np.all(list(one.values()), axis=0).any()]


def read_concepts(given: Path | Mapping[str, Any] | None, source: Source) -> OwnConcepts:
    """From a file, or from a mapping with the same names and rules."""
    own = OwnConcepts(source)
    if given is None:
        return own
    roots = []
    for place, name, text in _lines(given) if isinstance(given, Path) else _items(given):
        with _located(place):
            if fold(name) == "roots":
                roots += [(place, root) for root in parse_names(text)]
            elif fold(name) in (SINK, *map(fold, own.definitions)):
                raise InputError(f"The name {name!r} is already taken. Choose another.")
            elif len(own.definitions) == MAX_OWN_CONCEPTS:
                raise InputError(f"The limit is {MAX_OWN_CONCEPTS} concepts. Leave some out.")
            else:
                own.definitions[name] = _Definition(place, *parse_rule(text))
    if not own.definitions:
        raise InputError("No concept is defined. Write one to a line, as in 'older: age >= 60'.")
    for place, root in roots:
        with _located(place):
            own.roots.append(choose(root, own.definitions, "concept"))
    return own


def _lines(path: Path) -> Iterator[tuple[str, str, str]]:
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path.name} is too large for a file of concepts. Is it the table?")
    with _located(path.name):
        text, _ = decode(path.read_bytes(), None)
    for number, line in enumerate(re.split(r"\r*\n|\r", text), start=1):
        line = line.replace("\ufeff", "").replace("\u200b", "").strip()
        if line and not line.startswith(("#", "---", "```")):
            place = f"Line {number} of {path.name}"
            name, colon, rule = line.partition(":")
            if not colon or not name.strip():
                raise InputError(
                    f"{place}: Expected a name, a colon and a rule, as in 'older: age >= 60'. "
                    "Start any other line with #."
                )
            yield place, " ".join(name.split()), rule


def _items(given: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    for name, rule in given.items():
        if name == "roots" and isinstance(rule, list | tuple):
            rule = ", ".join(f"`{one}`" for one in rule)
        if not isinstance(rule, str):
            raise InputError(
                f"Write concept {name!r} as text, such as 'age >= 60 and job = clerk'."
            )
        yield f"concepts[{name!r}]", str(name), rule


@contextmanager
def _located(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _matches(alternatives: _Alternatives, rows: int) -> np.ndarray:
    met = np.zeros(rows, dtype=bool)
    for parts in alternatives:
        met |= np.all(list(parts.values()), axis=0)
    return met


def _all_of(choice: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    merged: dict[str, np.ndarray] = {}
    for parts in choice:
        for column, rows in parts.items():
            merged[column] = merged.get(column, True) & rows
    return merged


def _passing_rows(test: Test, column: Column) -> list[np.ndarray]:
    """The rows that pass. For numbers, in pieces that are each one range. Missing values fail."""
    if not test.values:
        return [column.missing if test.sign == "=" else ~column.missing]
    if column.kind == "category":
        if test.sign in _COMPARE:
            raise InputError(
                f"Column {test.column!r} holds categories, which have no order. Use = or in {{…}}."
            )
        codes = [code for value in test.values for code in _codes(value, test.column, column)]
        return [(np.isin(column.values, codes) == (test.sign == "=")) & ~column.missing]
    numbers = sorted(_number(value, test.column, column) for value in test.values)
    if test.sign in _COMPARE:
        return [_COMPARE[test.sign](column.values, numbers[0])]
    if test.sign == "=":
        return [column.values == number for number in numbers]
    inside = [(column.values > low) & (column.values < high) for low, high in pairwise(numbers)]
    return [column.values < numbers[0], *inside, column.values > numbers[-1]]


def _codes(value: str, name: str, column: Column) -> list[int]:
    if value in column.levels:
        return [column.levels.index(value)]
    keys = list(map(label_key, column.levels))
    if label_key(value) not in keys:
        choose(value, column.levels[:50], f"category of {name!r}:")
    return [code for code, key in enumerate(keys) if key == label_key(value)]


def _number(value: str, name: str, column: Column) -> float:
    value = value.replace("−", "-")
    try:
        if column.kind == "date":
            if re.match(r"\d{4}-\d\d-\d\d", value):  # Other forms can be read in two ways.
                return float(read_column(pd.Series([value]), "date").values[0])
        elif math.isfinite(float(value)):
            return float(value)
    except ValueError:
        pass
    example = "2024-12-31" if column.kind == "date" else "1250.5"
    raise InputError(
        f"Column {name!r} holds {column.kind}s, and {value[:30]!r} is not one. Write it as "
        f"{example} is written."
    )


def _condition(column: Column, rows: np.ndarray) -> Any:
    """The condition that picks `rows`, in the form that `CMIC` takes."""
    values = column.values[rows & ~column.missing]
    if not len(values):
        return None
    if column.kind == "category":
        return [column.levels[code] for code in np.unique(values)]
    ends = [
        None if values.min() == np.nanmin(column.values) else float(values.min()),
        None if values.max() == np.nanmax(column.values) else float(values.max()),
    ]
    if column.kind == "date":
        return tuple(None if end is None else pd.Timestamp(end, unit="s") for end in ends)
    return tuple(ends)

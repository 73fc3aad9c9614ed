"""JSON: one object on each line, or one document that holds a table in any usual layout."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pandas as pd

from cpm_core.errors import InputError
from cpm_explain.reading import limits
from cpm_explain.reading.containers import as_cell
from cpm_explain.reading.headers import build_table

STARTS_AS_JSON = re.compile(
    r'\s*((```|//|#).*\n)?((\[\s*)?\{\s*("[^"\n]*"\s*:|\})|\[\s*\[\s*[-"\d])'
)
_SPACE = re.compile(r"\s*")
_MAX_NESTED = 5  # objects and lists for each row of the longest table


def json_table(text: str) -> tuple[pd.DataFrame, list[str]]:
    """The cells and notes. Nested objects become columns such as `a.b`."""
    # Parsed, a text takes up to thirty times its size, so its marks are counted first.
    nested = text.count("{") + text.count("[")
    if nested > _MAX_NESTED * limits.MAX_ROWS or text.count(",") > limits.MAX_CELLS:
        raise limits.too_many_rows()
    values = _values(text)
    first = next(values)
    if second := next(values, None):
        return _frame(one for part in ([first, second], values) for one in part), []
    rows, where = _rows_in(first[1]) or ([first[1]], [])
    notes = [f"The rows are those under {'.'.join(where)!r}."] if where else []
    limits.check_shape(len(rows) - 1, 1)
    if _all_are(rows, list):
        cells = (["" if cell is None else as_cell(cell) for cell in row] for row in rows)
        frame, more = build_table(enumerate(cells, 1), text_only=False)
        return frame, notes + more
    return _frame(enumerate(rows, 1)), notes


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each of the JSON values that follow one another in `text`, with its first line."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line = 1
    start = end = 0
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, following)
        start = following
        try:
            value, end = decoder.raw_decode(text, start)
        except InputError as error:
            raise InputError(f"In the JSON that starts on line {line}, {error}") from None
        except (ValueError, RecursionError) as error:
            # The parser notices that a line was cut short only on a later one.
            where = line if text.startswith('{"', start) else getattr(error, "lineno", line)
            raise InputError(
                f"Line {where} is not valid JSON ({getattr(error, 'msg', 'too large or deep')}). "
                "Write one object on each line, or one list of objects."
            ) from error
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"an object has the name {name[:40]!r} twice. Rename or remove one.")
    return found


def _all_are(values: Iterable[Any], kind: type) -> bool:
    return {type(value) for value in values} == {kind}


def _rows_in(document: Any, depth: int = 3) -> tuple[list[Any], list[str]] | None:
    """The rows of the longest table in a document, and the names that lead to it."""
    if isinstance(document, list):
        return (document, []) if document and isinstance(document[0], dict | list) else None
    if not isinstance(document, dict) or depth == 0:
        return None
    if rows := _laid_out_by_pandas(document):
        return rows, []
    tables = [
        (found[0], [name, *found[1]])
        for name, part in document.items()
        if (found := _rows_in(part, depth - 1))
    ]
    return max(tables, key=lambda table: len(table[0]), default=None)


def _laid_out_by_pandas(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The rows of a table that was saved by column, by row label, or split from its names."""
    parts = list(document.values())
    names, data = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(data, list) and _all_are(data, list):
        if {len(row) for row in data} != {len(set(map(str, names)))}:
            raise InputError('A row of "data" does not have one cell for each name in "columns".')
        return _as_rows(list(map(str, names)), data)
    if _all_are(parts, list) and len(set(map(len, parts))) == 1:
        if not any(isinstance(cell, dict) for part in parts for cell in part[:1]):
            return _as_rows(list(document), zip(*parts, strict=True))
    elif _all_are(parts, dict) and len(parts) > 1 and parts[0]:
        if all(map(str.isdigit, document)) and not all(map(str.isdigit, parts[0])):
            return parts
        if all(part.keys() == parts[0].keys() for part in parts):
            if len(parts) > len(parts[0]) and not all(map(str.isdigit, parts[0])):
                return parts  # With neither side numbered, the longer one is the rows.
            return _as_rows(list(document), ([part[key] for part in parts] for key in parts[0]))
    return None


def _as_rows(names: list[str], rows: Iterable[Iterable[Any]]) -> list[dict[str, Any]]:
    limits.check_shape(0, len(names))
    return [dict(zip(names, row, strict=True)) for row in islice(rows, limits.MAX_ROWS + 1)]


def _frame(values: Iterable[tuple[int, Any]]) -> pd.DataFrame:
    lines: list[int] = []
    rows = []
    places: dict[tuple[str, ...], int] = {}  # By path, as "a.b" is not the "b" inside "a".
    for line, record in values:
        if not isinstance(record, dict):
            raise InputError(f'Record {line} is not an object. Write each row as {{"name": 1}}.')
        if line in lines[-1:]:
            raise InputError(f"Line {line} holds two objects. Give each a line of its own.")
        lines.append(line)
        rows.append({places.setdefault(path, len(places)): cell for path, cell in _cells(record)})
        limits.check_shape(len(rows), len(places))
    frame = pd.DataFrame(rows, lines, range(len(places)), dtype=object)
    return frame.set_axis([as_cell(".".join(path)) for path in places], axis=1)


def _cells(
    record: dict[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, (*path, name))
        else:
            yield (*path, name), as_cell(value)

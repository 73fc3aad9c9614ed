"""Text files of rows, whatever their encoding and whatever stands between the cells."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from charset_normalizer import from_bytes

from cpm_core.errors import InputError
from cpm_explain.reading.limits import cell_too_long

Row = tuple[int, list[Any]]  # The line on which it starts, and its cells.

# In order of preference: a comma may also be a decimal mark, and a space may be anything.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 1_000_000
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CODE_PAGES = [*(f"cp{page}" for page in range(1250, 1259)), "cp932", "gb18030", "cp949", "big5"]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    try:
        name = encoding or _encoding_of(data)
        text = data.decode(name).lstrip("\ufeff").rstrip("\x1a\x00")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"The file cannot be decoded ({error}). Save it as UTF-8, or give its encoding, such "
            "as --encoding cp1252."
        ) from error
    start = text[:10_000]
    if len(_CONTROL.findall(start)) > 0.01 * len(start):
        raise InputError(
            "The file is binary, not a table. Save it as CSV, Excel (.xlsx), Parquet or JSON lines."
        )
    if (place := text.find("\x00")) >= 0:
        line = text.count("\n", 0, place) + 1
        raise InputError(f"Line {line} holds a NUL character, as binary files do. Remove it.")
    return text, name


def _encoding_of(data: bytes) -> str:
    wide = (
        data.startswith((b"\xff\xfe", b"\xfe\xff")) or data[:1000].count(0) > len(data[:1000]) / 10
    )
    if not wide:
        with suppress(UnicodeError):
            data.decode()
            return "utf-8"
        # Only these lines tell one code page from another.
        data = b"".join(islice((line for line in io.BytesIO(data) if not line.isascii()), 1000))
        # A few lone accents fit any code page, so a detector picks at random among them.
        runs = list(map(len, re.findall(rb"[\x80-\xff]+", data[:200_000])))
        if sum(runs) < 2 * len(runs) and "\ufffd" not in data.decode("cp1252", "replace"):
            return "cp1252"
    best = from_bytes(data[:200_000], cp_isolation=_WIDE if wide else _CODE_PAGES).best()
    return best.encoding if best else "latin-1"  # It decodes anything, and binary then shows.


def find_separator(text: str) -> str | None:
    """The mark that splits the most lines into equally many cells; None for a single column."""
    if declared := re.match(r'"?sep=(.)"?\s*?[\r\n]', text):
        return declared[1]
    scores: dict[str, float] = {}
    heads: dict[str, bool] = {}
    for mark in SEPARATORS:
        widths: list[int] = []
        with suppress(csv.Error):
            lines = _reader(text[:_SAMPLE_CHARACTERS], mark)
            widths.extend(len(cells) for cells in islice(filter(any, lines), _SAMPLE_ROWS))
        for width, count in Counter(w for w in widths if w > 1).most_common(1):
            regular = count >= max(0.8 * (len(widths) - widths.index(width)), len(widths) / 3)
            headed = widths[0] > 1 and (mark != " " or regular and widths[0] >= width - 1)
            if (regular and count > 1) or headed:
                scores[mark] = count + 0.5 * (widths[0] == width)
                heads[mark] = widths[0] == width
    if any(fits for mark, fits in heads.items() if mark != " ") or not heads.get(" "):
        scores[" "] = scores.get(" ", 0) / _SAMPLE_ROWS  # Only as a last resort.
    return max(scores, key=scores.__getitem__) if heads else None


def split_rows(text: str, separator: str | None) -> Iterator[Row]:
    if separator is None:  # One column, in which a comma is only a comma.
        separator = "\x1f"
    lines, start = _reader(text, separator, strict=True), 1
    try:
        for cells in lines:
            yield start, cells
            start = lines.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise cell_too_long(start) from error
        raise BadQuotes(
            f"Line {start} has a quotation mark that is not closed where its cell ends. "
            'Put the whole cell in quotation marks, and write each one inside it as "".'
        ) from error


class BadQuotes(InputError):
    """The text is not valid CSV."""


def mend_quotes(text: str, separator: str | None) -> str:
    """Valid CSV for two common departures from it."""
    if separator in ("\t", None):  # Such files are often written with no quoting at all.
        return re.sub(r'(?<![^\t\r\n]) *"[^\t\r\n]*', _quoted, text)
    return re.sub(rf'"[ \t]+(?=[{re.escape(separator or "")}\r\n]|\Z)', '"', text)


def _quoted(cell: re.Match[str]) -> str:
    if re.fullmatch(r' *"([^"]|"")*" *', cell[0]):
        return cell[0].strip()
    return '"' + cell[0].replace('"', '""') + '"'


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    lines: Iterator[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

"""Text files of rows, whatever their encoding and whatever stands between the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import chardet

from cpm_core.errors import InputError
from cpm_explain.reading import limits

Row = tuple[int, list[Any]]  # The line on which it starts, and its cells.

# In order of preference: a comma may also be a decimal mark, and a space may be anything.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
SEPARATOR_LINE = re.compile(r'(?m)^"?sep=(.)"?[ \t]*(?=[\r\n])')  # Excel's way to declare it.
_QUOTING = 'Put the whole cell in quotation marks, and write each one inside it as "".'
_MIN_JOINED_ROWS = 4
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1_000_000
_CLEAR_LEAD = 0.03  # In chardet's confidence, which is low for any table.


def decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the name of its encoding, which chardet detects unless it is given."""
    encoding = encoding or _likeliest_encoding(data)
    try:
        return data.decode(encoding), encoding.lower()
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"The file cannot be decoded ({error}). Save it as UTF-8, or give its encoding, such "
            "as --encoding cp1250."
        ) from error


def _likeliest_encoding(data: bytes) -> str:
    """chardet's answer. Of those that fit about equally well, cp1252 is by far the commonest."""
    ranking = chardet.detect_all(
        data,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=limits.MAX_BYTES,
        compat_names=False,
    )
    confidence = {one["encoding"]: one["confidence"] for one in ranking}
    if (best := ranking[0]["encoding"]) is None:
        raise InputError("The file is binary. Save a table as CSV, and other text as UTF-8.")
    return "cp1252" if confidence.get("cp1252", -1) > confidence[best] - _CLEAR_LEAD else best


def without_padding(text: str) -> str:
    """A spreadsheet that opens a file by the wrong separator pads each line with its own."""
    lines = [line for line in text[:_SAMPLE_CHARACTERS].splitlines()[:_SAMPLE_ROWS] if line][:-1]
    for padding, separator in (",;", ",\t", ",|", ";,", ";\t"):
        rows = [line for line in lines if separator in line]
        even = len({(row.count(padding), row.count(separator)) for row in rows}) == 1
        if even and len(rows) > 0.8 * len(lines) and rows[0].endswith(padding):
            return re.sub(rf"(?<!{padding}){padding}+(?=[\r\n]|\Z)", "", text)
    return text


def find_separator(text: str) -> str | None:
    """The mark that splits the most lines into equally many cells; None for a single column."""
    if declared := SEPARATOR_LINE.match(text):
        return declared[1]
    sample = re.sub(r"\A(# [^,;|\t\r\n]*[\r\n]+)+", "", text[:_SAMPLE_CHARACTERS])  # Comments.
    scores: dict[str, float] = {}
    fits_header: dict[str, bool] = {}
    for mark in SEPARATORS:
        widths: list[int] = []
        with suppress(csv.Error):
            lines = _reader(sample, mark)
            widths.extend(len(cells) for cells in islice(filter(any, lines), _SAMPLE_ROWS))
        for width, count in Counter(w for w in widths if w > 1).most_common(1):
            regular = count >= max(0.8 * (len(widths) - widths.index(width)), len(widths) / 3)
            splits_header = widths[0] > 1
            if mark == " ":  # Any sentence has spaces, so more evidence is needed.
                splits_header = splits_header and regular and widths[0] >= width - 1
            if (regular and count > 1) or splits_header:
                fits_header[mark] = widths[0] == width
                scores[mark] = count + 0.5 if fits_header[mark] else count
    if any(fits for mark, fits in fits_header.items() if mark != " ") or not fits_header.get(" "):
        scores[" "] = scores.get(" ", 0) / _SAMPLE_ROWS  # Only as a last resort.
    return max(scores, key=scores.__getitem__) if fits_header else None


def split_rows(text: str, separator: str | None) -> Iterator[Row]:
    separator = separator or "\x1f"  # In one column, a comma is only a comma.
    lines = _reader(text, separator, strict=True)
    start = 1
    try:
        for cells in lines:
            if len(cells) > limits.SHEET_COLUMNS:
                raise limits.too_many_columns()
            if lines.line_num > start and _holds_rows(cells, separator):
                raise BadQuotes(
                    f"Line {start} has a quotation mark that is closed only on line "
                    f"{lines.line_num}, which would join those rows into one. {_QUOTING}"
                )
            yield start, cells
            start = lines.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.cell_too_long(start) from error
        raise BadQuotes(
            f"Line {start} has a quotation mark that is not closed where its cell ends. {_QUOTING}"
        ) from error


def _holds_rows(cells: list[str], separator: str) -> bool:
    """Whether each line of a row would be a whole row, were its quotation marks mere letters."""
    lines = separator.join(cells).splitlines()
    if len(cells) == 1 or any(line.count(separator) != len(cells) - 1 for line in lines if line):
        return False
    # Prose has commas too, but not so regularly, and seldom without a space after them.
    tight = sum(f"{separator} " not in line for line in lines if line)
    return separator == "\t" or tight >= _MIN_JOINED_ROWS


class BadQuotes(InputError):
    """The text is not valid CSV."""


def repair_quotes(text: str, separator: str | None) -> str:
    """Valid CSV for two common departures from it."""
    if separator is None or separator == "\t":  # Such files often have no quoting at all.
        return re.sub(r'(?<![^\t\r\n]) *"[^\t\r\n]*', _quoted, text)
    return re.sub(rf'"[ \t]+(?=[{re.escape(separator)}\r\n]|\Z)', '"', text)


def _quoted(cell: re.Match[str]) -> str:
    if re.fullmatch(r' *"([^"]|"")*" *', cell[0]):
        return cell[0].strip()
    return '"' + cell[0].replace('"', '""') + '"'


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    lines: Iterator[str] = io.StringIO(text, newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # A model may have learned the space after a separator, so it stays unless a quote follows.
    skip = not strict or separator == " " or ' "' in text
    return csv.reader(lines, delimiter=separator, skipinitialspace=skip, strict=strict)

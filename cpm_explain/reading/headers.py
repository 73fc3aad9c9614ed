"""From rows to a table: find the header, and leave out what stands above and below the data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import fold
from cpm_explain.reading import limits
from cpm_explain.reading.delimited import Row
from cpm_explain.reading.spellings import BLANKS, MISSING, MISSING_IF_NUMERIC, UNCALCULATED
from cpm_explain.reading.units import ACCOUNTING_ZERO, split_amount

_SAMPLE_ROWS = 200
_BATCH_ROWS = 20_000
_MAX_FOOTNOTES = 10
_MAX_EXTRA_HEADERS = 3
_MAX_STRAYS = 10
_BLANK = BLANKS + ",;"
_NUMBER = re.compile(r"[-+−$€£(]*[.,]*\d[\d.,]*([eE][-+]?\d+)?[%)]?")
_DIGIT = re.compile(r"\d")
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|average|mean")
_DIGIT_FIRST = re.compile(r"\W*\d")
# What Qualtrics, SurveyMonkey and Canvas write in the last row of their headers.
_EXPORT_MARK = re.compile(r'\{"importid"|open-ended response$|points possible$')
_NO_VALUE = fold(UNCALCULATED)
_FILLED_DOWN = MISSING | {"0", "0.0", "false", _NO_VALUE}


def build_table(rows: Iterator[Row], text_only: bool) -> tuple[pd.DataFrame, list[str]]:
    """The cells under their names, indexed by line, and notes on what was left out."""
    filled = (row for row in rows if any(cell != "" and str(cell).strip(_BLANK) for cell in row[1]))
    first = list(islice(filled, _SAMPLE_ROWS))
    if not first:
        raise InputError("The file is empty. Give one with a header and a row for each case.")
    header, start, notes = _find_header(first, text_only)
    width = len(header)
    named_width = _last_filled(header) or width
    limits.check_shape(0, width)
    words = _header_names(header)
    body = chain(first[start:], filled)
    parts: list[pd.DataFrame] = []
    skipped = []
    short = []
    while batch := list(islice(body, _BATCH_ROWS)):
        kept = {}
        for line, cells in batch:
            if _repeats_header(line, cells, words) or _is_comment(cells, width):
                skipped.append(line)
            elif len(cells) == width:
                kept[line] = cells
            elif _last_filled(cells) > width:
                raise InputError(
                    f"Line {line} has {_last_filled(cells)} cells, and the header has {width}. "
                    "Name every column, and put quotation marks round a cell that holds the "
                    "separator."
                )
            else:
                kept[line] = _to_width(cells, width)
                if text_only and len(cells) < named_width:
                    short.append(line)
        limits.check_shape(sum(map(len, parts)) + len(kept), width)
        kind = "str" if text_only else object
        parts.append(pd.DataFrame(list(kept.values()), list(kept), range(width), dtype=kind))
    if all(part.empty for part in parts):
        raise InputError("The file has a header and no rows. Add a row for each case.")
    frame = pd.concat(parts).set_axis(header, axis=1)
    if strays := _clear_margin(frame):
        notes.append(f"{strays:,} stray cell(s) beside the table were skipped.")
    if footer := _footer_length(frame):
        notes.append(f"The totals or notes from line {frame.index[-footer]} on were skipped.")
        frame = frame.iloc[:-footer]
        short = [line for line in short if line <= frame.index[-1]]
    for lines, what in [
        (skipped, "repeat the header or are comments, and were skipped"),
        (short, "end early; their last cells are missing"),
    ]:
        if lines:
            notes.append(f"{len(lines):,} line(s), from line {lines[0]}, {what}.")
    return frame, notes


def _find_header(first: list[Row], text_only: bool) -> tuple[list[Any], int, list[str]]:
    """The names (blank if there are none), the place in `first` of the data, and notes."""
    rows = [cells for _, cells in first]
    top = _header_place(rows)
    header, *below = rows[top:]
    notes = []
    if top > 0:
        notes.append(f"The table starts on line {first[top][0]}; what is above it was skipped.")
    if _is_data(header, below):
        notes.append("There is no header, so the columns are named column_1, column_2 and so on.")
        start = top
        header = [""] * len(header)
    else:
        start = top + 1
        if sum(map(_is_number, header)) > len(header) / 2:
            notes.append(f"Line {first[top][0]} holds numbers, but was taken to be the header.")
        row_names = {cells[0] for cells in below if len(cells) == len(header) + 1 and cells[-1]}
        if text_only and len(row_names) == len(below) > 0:
            header = ["", *header]  # R gives its column of row names no heading.
        if extra := _extra_header_rows(header, below):
            notes.append(f"{extra} line(s) under the names hold questions or units, and no data.")
            header = _joined_names(header, below[0])
            start += extra
    if not text_only:  # A sheet's row stops at its last filled cell, and cannot be misaligned.
        header = _to_width(header, max(map(_last_filled, rows[top:])))
    return header, start, notes


def _header_names(header: list[Any]) -> dict[int, str]:
    """The header's names by place, if they can be told from a row of data."""
    names = {place: fold(tidy_name(name)) for place, name in enumerate(header)}
    names = {place: name for place, name in names.items() if name and "unnamed: " not in name}
    return names if len(header) > 1 and not all(map(_is_number, names.values())) else {}


def _repeats_header(line: int, cells: list[Any], names: dict[int, str]) -> bool:
    """As where files were joined, even if the result was saved again with an index."""
    last = next(reversed(names), len(cells))
    if last >= len(cells) or fold(tidy_name(cells[last])) not in names.values():
        return False
    found = [fold(tidy_name(cells[place])) for place in names]
    if found != list(names.values()) and sorted(found) == sorted(names.values()):
        raise InputError(
            f"Line {line} repeats the header in another order, so the columns change places "
            "there. Join the files by column name, as pandas.concat does."
        )
    return found == list(names.values())


def tidy_name(name: object) -> str:
    return " ".join(str(name).removeprefix("ï»¿").strip(BLANKS).split())


def distinct_names(header: Sequence[Any]) -> list[str]:
    """Trimmed names. A blank one is `column_3`, and a repeated one `age_2`."""
    given = [tidy_name(name) or f"column_{i}" for i, name in enumerate(header, 1)]
    names: list[str] = []
    for name in given:
        numbered = (f"{name}_{number}" for number in range(2, 2 * len(given) + 2))
        free = (other for other in numbered if other not in names and other not in given)
        names.append(next(free) if name in names else name)
    return names


def _filled(cells: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def _filled_places(cells: Sequence[Any]) -> set[int]:
    return {place for place, cell in enumerate(cells) if str(cell).strip()}


def _last_filled(cells: Sequence[Any]) -> int:
    return next((i for i in range(len(cells), 0, -1) if str(cells[i - 1]).strip()), 0)


def _to_width(cells: list[Any], width: int) -> list[Any]:
    return cells[:width] + [""] * (width - len(cells))


def _is_number(cell: Any) -> bool:
    text = str(cell).strip()
    return bool(_NUMBER.fullmatch(text) or ACCOUNTING_ZERO.fullmatch(text))


def holds_numbers(cells: Sequence[Any]) -> bool:
    return sum(map(_is_number, cells)) > 0.9 * len(cells)


def _is_comment(cells: Sequence[Any], width: int) -> bool:
    return len(cells) < width and str(cells[0]).startswith("#")


def _header_place(rows: list[list[Any]]) -> int:
    """The first row that is about as full as the data. A title, a date or a source is not."""
    width = Counter(map(_filled, rows[len(rows) // 2 :])).most_common(1)[0][0]
    columns = _filled_places(max(rows[len(rows) // 2 :], key=_filled))
    for place, cells in enumerate(rows[:-1]):
        filled = _filled(cells)
        following = rows[place + 1]
        if filled == 1 and str(cells[0]).startswith("# "):
            continue
        if filled >= width and not str(cells[0]).startswith("# "):
            return place
        if _are_halves(cells, following, columns) and not any(map(_is_number, cells)):
            return place
        if filled == width - 1 and not str(cells[0]).strip() and _last_filled(cells) == width:
            return place  # pandas gives its index no heading.
        names_follow = _filled(following) > filled and not any(map(_is_number, following))
        if filled > width / 2 and not names_follow and _filled(following) > width / 2:
            return place
    return 0


def _is_data(first: list[Any], rows: list[list[Any]]) -> bool:
    """Whether the first row is like those under it, so that the file has no header."""
    if _counts_columns(first, rows):
        return False
    votes = 0
    met_again = stands_alone = False
    for place, head in enumerate(map(fold, first)):
        column = _column(rows, place)
        if not column or head in MISSING:
            continue
        counts = Counter(column)
        if holds_numbers(column):
            if not _is_number(head):
                return False
            if not re.fullmatch(r"(19|20)\d\d", head):  # A year can be a heading.
                votes += 1
        elif len(counts) < len(column) / 5:  # Categories
            if counts[head] > len(column) / 20:
                votes += 1
                met_again = True
            elif head not in counts:
                votes -= 1
                # Where every other value recurs, one that does not is a name.
                stands_alone |= min(counts.values()) > 1 and not _is_number(head)
    return votes > 0 and (met_again or not stands_alone)


def _counts_columns(first: list[Any], rows: list[list[Any]]) -> bool:
    """Whether a row numbers the columns, as 0, 1, 2 does when pandas saves an array."""
    numbers = {place: fold(cell) for place, cell in enumerate(first) if _is_number(cell)}
    start = int("0" not in numbers.values())
    if len(numbers) < 2 or list(numbers.values()) != [str(start + i) for i in range(len(numbers))]:
        return False
    # A few such numbers could be data, unless the cells under one are written in another way.
    unlike = any(not any(map(_DIGIT.fullmatch, _column(rows, place))) for place in numbers)
    return unlike or len(numbers) > 2 + start


def _column(rows: list[list[Any]], place: int) -> list[str]:
    cells = (fold(row[place]) for row in rows if place < len(row))
    return [cell for cell in cells if cell not in MISSING]


def _are_halves(upper: list[Any], lower: list[Any], columns: set[int]) -> bool:
    """Whether two rows name the columns between them, as questions over their choices do."""
    unnamed = columns - _filled_places(lower)
    # A title stands over the first column, to which pandas gives no name.
    is_title = unnamed == {0} and "Response" not in lower
    return bool(unnamed) and unnamed <= _filled_places(upper) and not is_title


def _extra_header_rows(header: list[Any], below: list[list[Any]]) -> int:
    """How many rows under the names hold a survey's questions and choices, or units."""
    candidates, body = below[:_MAX_EXTRA_HEADERS], below[_MAX_EXTRA_HEADERS:]
    extra = 0
    for count, cells in enumerate(candidates, 1):
        marked = any(_EXPORT_MARK.match(fold(cell)) for cell in cells)
        if marked or (extra == count - 1 and len(body) > 2 and _is_subheader(cells, header, body)):
            extra = count
    return extra


def _is_subheader(cells: list[Any], header: list[Any], body: list[list[Any]]) -> bool:
    """Whether no cell of a row is like its column, and the row has two signs of a heading.

    A blank or a rare category is a weak sign: rows of data have them too.
    """
    strong = weak = 0
    has_free_text = False
    for place, cell in enumerate(_to_width(cells, len(header))):
        head, name = fold(cell), fold(header[place])
        column = _column(body, place)
        counts = Counter(column)
        numeric = sum(bool(_DIGIT_FIRST.match(one)) for one in column) > 0.9 * len(column)
        if head in MISSING | MISSING_IF_NUMERIC:
            weak += not head.strip("-") and len(column) == len(body)
        elif list(counts) == [head] and len(column) < len(body):
            strong += not name  # A ticked box repeats the name of its choice.
        elif head in counts or (numeric and _is_like_numbers(str(cell), column)):
            return False
        elif head.replace(" ", "") == name.replace(" ", ""):
            strong += 2
        elif not numeric and len(counts) >= len(column) / 5:
            has_free_text = True
        elif head.endswith("?") or head == "response":
            strong += 2
        elif numeric or not name:
            strong += 1
        else:
            weak += 1
    dashes = not "".join(map(str, cells)).strip("-: ")
    return dashes or strong > 1 or (strong == 1 and weak > 0 and not has_free_text)


def _is_like_numbers(cell: str, column: list[str]) -> bool:
    """As an amount is among numbers, or anything that starts with a digit among dates."""
    return bool(
        split_amount(cell).digits or (_DIGIT_FIRST.match(cell) and not holds_numbers(column))
    )


def _joined_names(upper: list[Any], lower: list[Any]) -> list[Any]:
    """A heading that spans columns is joined to each one's own, as in "Rate us - Food"."""
    pairs = list(zip_longest(map(tidy_name, upper), map(tidy_name, lower), fillvalue=""))
    spans = pd.Series([above or None for above, _ in pairs], dtype="str").ffill().fillna("")
    widths = Counter(span for span, (_, below) in zip(spans, pairs, strict=True) if below)
    names = _to_width(upper, len(pairs))
    for place, (span, (_, below)) in enumerate(zip(spans, pairs, strict=True)):
        if below and (widths[span] > 1 or not span):
            names[place] = f"{span} - {below}" if span else below
    return names


def _clear_margin(frame: pd.DataFrame) -> int:
    """Empty the columns of remarks and sums to the right of the data, and count their cells."""
    names = list(frame.columns)
    named = past_gap = False
    cleared = 0
    for place, name in enumerate(map(tidy_name, names)):
        if named and (past_gap or not name):
            count = (frame.iloc[:, place].astype("str").str.strip(_BLANK) != "").sum()
            past_gap |= count == 0
            if count <= max(min(_MAX_STRAYS, len(frame) / 4), 0 if name else len(frame) / 20):
                if count or not name:
                    frame.iloc[:, place] = names[place] = ""
                cleared += count
        named |= bool(name)
    frame.columns = names
    return cleared


def _footer_length(frame: pd.DataFrame) -> int:
    """How many of the last rows are remarks, totals, or formulas filled down past the data."""
    last = frame.iloc[-1].tolist()
    if _filled(last) <= len(last) / 2 and set(map(fold, last)) <= _FILLED_DOWN:
        same = (frame.to_numpy() == frame.iloc[-1].to_numpy()).all(axis=1)
        if (run := int(same[::-1].argmin())) > 1:
            return run
    length = 0
    for cells in reversed(frame.tail(_MAX_FOOTNOTES).to_numpy().tolist()):
        above = frame.iloc[: -length - 1]
        if above.empty or not _is_footer(cells, above):
            break
        length += 1
    return length


def _is_footer(cells: list[Any], above: pd.DataFrame) -> bool:
    filled = {place: fold(cell) for place, cell in enumerate(cells) if fold(cell)}
    if not filled:
        return True
    usual = above.head(_SAMPLE_ROWS).to_numpy().tolist()
    width = median(map(_filled, usual))
    place, head = next(iter(filled.items()))
    sums = {place: cell for place, cell in filled.items() if _is_number(cell) or cell == _NO_VALUE}
    if len(sums) == len(filled):  # Totals with no label.
        return len(filled) < width and all(_sums_up(sums[at], above.iloc[:, at]) for at in sums)
    if head in MISSING or head in (column := _column(usual, place)):
        return False
    if len(filled) == 1:
        return width > 2 or (width == 2 and holds_numbers(column))
    return bool(_TOTAL.fullmatch(head) and sums)


def _sums_up(cell: str, column: pd.Series) -> bool:
    if cell == _NO_VALUE:
        return True
    numbers = pd.to_numeric(column, errors="coerce")
    total = pd.to_numeric(cell, errors="coerce")
    return numbers.nunique() > 2 and any(np.isclose([numbers.sum(), numbers.mean()], total))

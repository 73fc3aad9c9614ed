"""Excel workbooks."""

import io
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any
from xml.parsers import expat

import openpyxl
import pandas as pd
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape

from cpm_core.names import choose
from cpm_explain.reading import limits
from cpm_explain.reading.containers import parser_errors
from cpm_explain.reading.delimited import Row
from cpm_explain.reading.headers import build_table
from cpm_explain.reading.spellings import UNCALCULATED

Merged = tuple[int, int, int, int]  # Left, top, right and bottom, counted from 1.
Formulas = dict[tuple[int, int], str]  # Each one's saved value, by line and column.
_ROWS_COMPARED = 1024


def workbook_table(data: bytes, sheet: str | None) -> tuple[pd.DataFrame, str, list[str]]:
    """The named sheet, or the longest visible one; which sheet that was; and notes."""
    with parser_errors("an Excel workbook"), warnings.catch_warnings(action="ignore"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        names = (name for name in archive.namelist() if "worksheets/" in name)
        scans = {name: _scan_sheet(archive, name) for name in names if name.endswith(".xml")}
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for one in book.worksheets:
            one.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
        if sheet is not None:
            chosen = book[choose(sheet, [one.title for one in book.worksheets], "sheet")]
        else:
            visible = [one for one in book.worksheets if one.sheet_state == "visible"]
            chosen = max(visible, key=_length) if len(visible) > 1 else visible[0]
        merged, formulas = scans.get(chosen._worksheet_path, ([], {}))
        # openpyxl saves no value for a formula. XlsxWriter saves 0, and asks to be recalculated.
        zeros = set(formulas.values()) == {"0"}
        zeros &= b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    uncalculated = defaultdict(list)
    for (line, column), value in formulas.items():
        if zeros or not value:
            uncalculated[line].append(column - 1)
    cells, notes = build_table(_rows(chosen, uncalculated), text_only=False)
    if in_table := [one for one in merged if one[1] in cells.index]:
        cells = _unmerged(cells, in_table)
        notes.append(f"Merged cells, from line {min(one[1] for one in in_table)}, share one value.")
    form = f"an Excel workbook, sheet {chosen.title!r}"
    if len(book.worksheets) > 1:
        form += f" of {len(book.worksheets)} (--sheet picks another)"
    return cells, form, notes


def _scan_sheet(archive: zipfile.ZipFile, name: str) -> tuple[list[Merged], Formulas]:
    """Check a sheet's size, and list its merged cells and formulas.

    openpyxl holds a whole row in memory before it can be measured. Reading row by row, it hides
    merged cells, and gives a formula with no value as an empty cell.
    """
    merged: list[Any] = []
    formulas: Formulas = {}
    cell: dict[str, str] = {}
    formula = None
    rows = cells = cells_in_row = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal cell, formula, rows, cells, cells_in_row
        tag = tag.rpartition(":")[2]
        if tag == "c":
            cell, formula = attributes, None
            parser.CharacterDataHandler = None
            cells_in_row += 1
            if cells_in_row > limits.SHEET_COLUMNS:
                raise limits.too_many_columns()
        elif tag == "v" and formula:
            # A formula that gives the empty text has been calculated.
            formulas[formula] = "text" if cell.get("t") == "str" else ""
            parser.CharacterDataHandler = partial(keep_value, formula)
        elif tag == "f" and cell:
            formula = coordinate_to_tuple(cell["r"]) if "r" in cell else (rows, cells_in_row)
            formulas[formula] = ""
        elif tag == "row":
            rows += 1
            cells += cells_in_row
            cells_in_row = 0
            if rows > limits.SHEET_ROWS or cells > limits.MAX_CELLS:
                raise limits.too_many_rows()
        elif tag == "mergeCell":
            merged.append(range_boundaries(attributes["ref"]))
        elif tag == "extLst":  # Its rules for formatting have formulas, which are no cell's.
            cell = {}

    def keep_value(place: tuple[int, int], text: str) -> None:
        formulas[place] += text.strip()

    parser = expat.ParserCreate()
    parser.StartElementHandler = count
    with archive.open(name) as xml:
        parser.ParseFile(xml)
    return [one for one in merged if None not in one], formulas


def _length(sheet: Any) -> int:
    return sum(any(row) for row in islice(sheet.values, _ROWS_COMPARED))


def _rows(sheet: Any, uncalculated: dict[int, list[int]]) -> Iterator[Row]:
    size = 0
    with parser_errors("an Excel workbook"), warnings.catch_warnings(action="ignore"):
        for line, row in enumerate(islice(sheet.values, limits.SHEET_ROWS), 1):
            cells = list(map(_as_cell, row[: limits.MAX_COLUMNS + 1]))
            for place in uncalculated.get(line, ()):
                cells[place : place + 1] = [UNCALCULATED]
            # A workbook stores a repeated text once, so its unpacked size says too little.
            size += sum(len(cell) for cell in cells if isinstance(cell, str))
            limits.check_bytes(size)
            yield line, cells


def _as_cell(value: Any) -> Any:
    if isinstance(value, str):  # Excel writes a carriage return as _x000D_.
        return unescape(value) if "_x000" in value else value
    return "" if value is None else value


def _unmerged(cells: pd.DataFrame, merged: list[Merged]) -> pd.DataFrame:
    """Give each merged cell the merged value, unless it is a heading alone in its row.

    This waits until the header is known, which a title spread over the columns would pass for.
    """
    grid = cells.to_numpy(copy=True)
    alone = (grid != "").sum(axis=1) == 1
    size = 0
    for left, top, right, bottom in merged:
        first, last = cells.index.slice_locs(top, bottom)
        block = grid[first:last, left - 1 : right]
        if block.size and not (alone[first] and top == bottom):
            size += len(str(block[0, 0])) * block.size
            limits.check_bytes(size)
            block[:] = block[0, 0]
    return pd.DataFrame(grid, cells.index, cells.columns, dtype=object)

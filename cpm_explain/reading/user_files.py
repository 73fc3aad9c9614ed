"""A user's file as a table of cells. `user_columns` then says what each column holds."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import cell_text, choose
from cpm_explain.reading import containers, delimited, limits
from cpm_explain.reading.categories import label_key, usual_spellings, words_like_the_rest
from cpm_explain.reading.headers import build_table, distinct_names, holds_numbers, tidy_name
from cpm_explain.reading.json_tables import STARTS_AS_JSON, json_table
from cpm_explain.reading.spellings import BLANKS, MISSING, UNCALCULATED

ENCODING_WARNING = (
    "The file is not Unicode, so its encoding had to be guessed. If its letters look wrong, name "
    "the right one, such as --encoding cp1250 (Polish) or cp1251 (Russian)."
)
_USUAL_MISSING = frozenset(MISSING)
_MAX_OTHER_LINES = 1000
_MAX_LINES_PER_ROW = 10


@dataclass(frozen=True)
class UserFile:
    """`cells` are as the file holds them, with no blank row, and are indexed by line number.

    `missing` has the words for no value, as `label_key` gives them. The rest is for giving a model
    what its owner gives it: `headings` are the names as they were written, `stored` is a Parquet
    file as pandas reads it, and `guessed_encoding` names one that was detected and is not Unicode.
    """

    cells: pd.DataFrame
    notes: list[str]
    separator: str | None = None
    missing: frozenset[str] = _USUAL_MISSING
    headings: dict[str, str] = field(default_factory=dict)
    stored: pd.DataFrame | None = None
    guessed_encoding: str | None = None
    uncalculated: dict[str, int] = field(default_factory=dict)  # A column's first such line.

    def with_missing(self, words: Iterable[str] | None) -> "UserFile":
        """With other words for no value. Each may be several, with commas between."""
        if not words:
            return self
        keys = {label_key(word) for listed in words for word in str(listed).split(",")}
        return replace(self, missing=frozenset({"", *keys}))

    def column(self, name: object) -> str:
        """The column that `name` means, in any letter case, or an error with the nearest."""
        name = str(name) if str(name) in self.cells else " ".join(str(name).split())
        return choose(name, self.cells.columns, "column")

    def text(self, column: str) -> pd.Series:
        """The cells as trimmed text, with "" for an empty one. Nothing else is changed."""
        if column in self.uncalculated:
            raise InputError(
                f"On line {self.uncalculated[column]}, column {column!r} has a formula that was "
                "saved with no value. Open the workbook in a spreadsheet program, recalculate it "
                "and save it again."
            )
        cells = self.cells[column]
        if cells.dtype != "str":
            cells = cells.astype(object).map(cell_text, na_action="ignore").astype("str")
        return cells.fillna("").str.strip(BLANKS)

    def labels(self, column: str) -> pd.Series:
        """The cells as categories, each in its commonest spelling, with NaN for missing."""
        texts = self.text(column)
        counts = Counter(texts.tolist())
        kept = words_like_the_rest(counts) if self.missing is _USUAL_MISSING else []
        if "" not in counts:
            kept = [word for word in kept if not self._marks_missing_numbers(word)]
        spellings = usual_spellings(counts, self.missing, kept)
        return texts.map(spellings).astype("str")

    def _marks_missing_numbers(self, word: str) -> bool:
        """As R's NA does, which then means no value in every column."""
        columns = (cells for _, cells in self.cells.items() if cells.dtype.kind == "O")
        marked = (cells[cells != word] for cells in columns if (cells == word).any())
        return any(holds_numbers(cells.dropna().head(100).tolist()) for cells in marked)


def read_file(path: Path, sheet: str | None = None, encoding: str | None = None) -> UserFile:
    """Read CSV, Excel, Parquet or JSON lines, told apart by their content and not their name."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a CSV, Excel, Parquet or JSON file.")
    limits.check_bytes(path.stat().st_size)
    data = containers.unpack(path.read_bytes())
    separator = stored = guessed = None
    notes: list[str] = []
    if data.startswith(b"PK\x03\x04"):
        from cpm_explain.reading.workbooks import workbook_table  # Slow to import.

        cells, form, notes = workbook_table(data, sheet)
    elif sheet is not None:
        raise InputError(f"{path.name} is not an Excel workbook. Leave out --sheet.")
    elif data.startswith(b"PAR1") and b"\x00" in data:
        cells, stored = containers.parquet_frames(data)
        form = "Parquet"
    else:
        text, used = delimited.decode(data, encoding)
        # Joined files keep their byte-order marks, and old programs pad the end of a file.
        text = text.replace("\ufeff", "").rstrip("\x1a\x00")
        if text.startswith("```"):  # Copied from a chat, with its fence.
            text = re.sub(r"(?m)^```\w*(?=\s*$)", "", text)
        if (place := text.find("\x00")) >= 0:
            line = text.count("\n", 0, place) + 1
            raise InputError(f"Line {line} holds a NUL character, as binary files do. Remove it.")
        if STARTS_AS_JSON.match(text):
            cells, notes = json_table(text)
            form = "JSON"
        else:
            text = delimited.without_padding(text)
            separator = delimited.find_separator(text)
            cells, notes = _delimited_table(text, separator)
            between = delimited.SEPARATORS.get(separator or "", repr(separator))
            form = f"text with {between} between cells" if separator else "one column of text"
        if encoding is None and not (used.startswith("utf") or text.isascii()):
            guessed = used
            form += f", in the encoding {used}"
            notes.append(ENCODING_WARNING)
    file = _tidied(cells, [f"The file was read as {form}.", *notes], separator)
    if stored is not None:
        stored.columns = distinct_names(stored.columns)
        stored = stored.loc[file.cells.index, file.cells.columns]
    return replace(file, stored=stored, guessed_encoding=guessed)


def _delimited_table(text: str, separator: str | None) -> tuple[pd.DataFrame, list[str]]:
    text = delimited.SEPARATOR_LINE.sub("", text) if "sep=" in text[:5] else text
    _check_size(text, separator)
    try:
        return build_table(delimited.split_rows(text, separator), text_only=True)
    except delimited.BadQuotes:
        repaired = delimited.repair_quotes(text, separator)
        return build_table(delimited.split_rows(repaired, separator), text_only=True)


def _check_size(text: str, separator: str | None) -> None:
    """Refuse a table that is far past a limit, without the time and memory of splitting it."""
    lines = max(text.count("\n"), text.count("\r"))
    # Spaces may be padding, and any other separator may stand in blank rows or inside cells.
    separators = text.count(separator) if separator and separator != " " else 0
    if lines > _MAX_LINES_PER_ROW * limits.MAX_ROWS or separators > 2 * limits.MAX_CELLS:
        raise limits.too_many_rows()
    if lines > limits.MAX_ROWS and '"' not in text:  # Then a line is a row.
        filled = sum(1 for _ in re.finditer(r"\w[^\r\n]*", text))
        limits.check_shape(filled - _MAX_OTHER_LINES, 1)


def _tidied(cells: pd.DataFrame, notes: list[str], separator: str | None) -> UserFile:
    """With distinct names, and without blank rows or columns that are both blank and unnamed."""
    given = list(map(tidy_name, cells.columns))
    if max(map(len, given), default=0) > limits.MAX_CELL_LENGTH:
        raise limits.cell_too_long(1)
    file = UserFile(cells.set_axis(distinct_names(given), axis=1), notes)
    used = np.zeros(len(cells), dtype=bool)
    columns = []
    uncalculated = {}
    for name, heading in zip(file.cells, given, strict=True):
        if file.cells[name].dtype == object:  # One type of cell is far quicker than a mixture.
            file.cells[name] = file.cells[name].mask(file.cells[name] == "").infer_objects()
        if file.cells[name].dtype.kind == "O":
            texts = file.text(name)
            lengths = texts.str.len()
            if separator is None and (formulas := texts == UNCALCULATED).any():
                uncalculated[name] = int(formulas.idxmax())
        else:
            lengths = file.cells[name].notna().astype(int)
        if (lengths > limits.MAX_CELL_LENGTH).any():
            raise limits.cell_too_long(int(lengths.idxmax()))
        used |= lengths.to_numpy() > 0
        if heading or lengths.any():
            columns.append(name)
        if heading and name != heading:
            notes.append(f"Another column is also named {heading!r}, and is called {name!r} here.")
    if not used.any():
        raise InputError("The file has no rows. Give one with a header and a row for each case.")
    headings = dict(zip(file.cells, map(str, cells.columns), strict=True))
    kept = file.cells.loc[used, columns]
    return UserFile(kept, notes, separator, headings=headings, uncalculated=uncalculated)

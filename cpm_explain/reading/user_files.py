"""A user's file as a table of cells. `user_columns` then says what each column holds."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import cell_text, choose, fold
from cpm_explain.reading import containers, delimited, limits
from cpm_explain.reading.headers import build_table, distinct_names, tidy_name
from cpm_explain.reading.json_tables import STARTS_AS_JSON, json_table
from cpm_explain.reading.spellings import BLANKS, MISSING

ENCODING_WARNING = (
    "The file is not Unicode, so its encoding had to be guessed. If its letters look wrong, name "
    "the right one, such as --encoding cp1250 (Polish) or cp1251 (Russian)."
)
_MAX_OTHER_LINES = 1000
_MAX_LINES_PER_ROW = 10


@dataclass(frozen=True)
class UserFile:
    """`cells` are as the file holds them, with no blank row, and are indexed by line number.

    `missing` has the words for no value, as `label_key` gives them. `stored` has a Parquet
    file's own dtypes, as `pandas.read_parquet` gives them, under the labels of `cells`.
    """

    cells: pd.DataFrame
    notes: list[str]
    separator: str | None = None
    missing: frozenset[str] = frozenset(MISSING)
    stored: pd.DataFrame | None = None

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
        cells = self.cells[column]
        if cells.dtype != "str":
            cells = cells.astype(object).map(cell_text, na_action="ignore").astype("str")
        return cells.fillna("").str.strip(BLANKS)

    def labels(self, column: str) -> pd.Series:
        """The cells as categories, each in its commonest spelling, with NaN for missing."""
        texts = self.text(column)
        counts = Counter(texts.tolist())
        keys = {text: label_key(text) for text in counts}
        usual: dict[str, str] = {}
        for text in sorted(counts, key=lambda text: (-counts[text], text)):
            usual.setdefault(keys[text], " ".join(text.split()))
        spelled = {text: usual[key] for text, key in keys.items() if key not in self.missing}
        return texts.map(spelled).astype("str")


def label_key(label: object) -> str:
    """For comparing categories: case, width, spacing and a final ".0" do not count."""
    text = " ".join(normalize("NFKC", fold(label)).split())
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text


def read_file(path: Path, sheet: str | None = None, encoding: str | None = None) -> UserFile:
    """Read CSV, Excel, Parquet or JSON lines, told apart by their content and not their name."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a CSV, Excel, Parquet or JSON file.")
    limits.check_bytes(path.stat().st_size)
    data = containers.unpack(path.read_bytes())
    separator = stored = None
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
        if (place := text.find("\x00")) >= 0:
            line = text.count("\n", 0, place) + 1
            raise InputError(f"Line {line} holds a NUL character, as binary files do. Remove it.")
        if STARTS_AS_JSON.match(text):
            cells, notes = json_table(text)
            form = "JSON"
        else:
            separator = delimited.find_separator(text)
            cells, notes = _delimited_table(text, separator)
            between = delimited.SEPARATORS.get(separator or "", repr(separator))
            form = f"text with {between} between cells" if separator else "one column of text"
        if encoding is None and not used.startswith(("ascii", "utf")):
            form += f", in the encoding {used}"
            notes.append(ENCODING_WARNING)
    file = _tidied(cells, [f"The file was read as {form}.", *notes], separator)
    if stored is not None:
        stored.columns = distinct_names(stored.columns)
        stored = stored.loc[file.cells.index, file.cells.columns]
    return replace(file, stored=stored)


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
    for name, heading in zip(file.cells, given, strict=True):
        if file.cells[name].dtype == object:  # One type of cell is far quicker than a mixture.
            file.cells[name] = file.cells[name].mask(file.cells[name] == "").infer_objects()
        if file.cells[name].dtype.kind == "O":
            lengths = file.text(name).str.len()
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
    return UserFile(file.cells.loc[used, columns], notes, separator)

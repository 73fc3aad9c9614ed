"""A user's file as a table of cells. `user_columns` then says what each column holds."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import cell_text, choose, fold
from cpm_explain.reading import containers, delimited, limits
from cpm_explain.reading.headers import distinct_names, table_of
from cpm_explain.reading.spellings import MISSING

ENCODING_WARNING = (
    "The file is not Unicode, so it was taken to be in Windows' western encoding. If its letters "
    "look wrong, name the right one, such as --encoding cp1250 (Polish) or cp1251 (Russian)."
)
_MOST_OTHER_LINES = 1000
_JSON = re.compile(r'\s*((```|//|#).*\n)?(\[\s*)?\{\s*("[^"\n]*"\s*:|\})')


@dataclass(frozen=True)
class UserFile:
    """`cells` are as the file holds them, with no blank row, and are indexed by line number."""

    cells: pd.DataFrame
    notes: list[str]
    separator: str | None = None

    def column(self, name: str) -> str:
        """The column that `name` means, in any letter case, or an error with the nearest."""
        name = " ".join(name.split())
        return name if name in self.cells else choose(name, self.cells.columns, "column")

    def text(self, column: str) -> pd.Series:
        """The cells as trimmed text, with "" for an empty one. Nothing else is changed."""
        cells = self.cells[column]
        if cells.dtype != "str":
            cells = cells.astype(object).map(cell_text, na_action="ignore").astype("str")
        return cells.fillna("").str.strip()

    def labels(self, column: str) -> pd.Series:
        """The cells as categories, each in its commonest spelling, with NaN for missing."""
        texts = self.text(column)
        counts = Counter(texts.tolist())
        keys = {text: label_key(text) for text in counts}
        usual: dict[str, str] = {}
        for text in sorted(counts, key=lambda text: (-counts[text], text)):
            usual.setdefault(keys[text], " ".join(text.split()))
        spelled = {text: usual[key] for text, key in keys.items() if key not in MISSING}
        return texts.map(spelled).astype("str")


def label_key(label: object) -> str:
    """The form in which categories are compared: case, spacing and a final ".0" do not count."""
    text = " ".join(normalize("NFC", fold(label)).split())
    return text[:-2] if re.fullmatch(r"-?\d+\.0", text) else text


def read_file(path: Path, sheet: str | None = None, encoding: str | None = None) -> UserFile:
    """Read CSV, Excel, Parquet or JSON lines, told apart by their content and not their name."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a CSV, Excel, Parquet or JSON file.")
    limits.check_bytes(path.stat().st_size)
    data = containers.unpack(path.read_bytes())
    separator = None
    notes: list[str] = []
    if data.startswith(b"PK\x03\x04"):
        rows, form = containers.workbook_rows(data, sheet)
        cells, notes = table_of(rows, text_only=False)
    elif sheet is not None:
        raise InputError(f"{path.name} is not an Excel workbook. Leave out --sheet.")
    elif data.startswith(b"PAR1") and b"\x00" in data:
        cells = containers.parquet_frame(data)
        form = "Parquet"
    else:
        text, used = delimited.decode(data, encoding)
        if _JSON.match(text):
            cells = containers.json_frame(text)
            form = "JSON"
        else:
            separator = delimited.find_separator(text)
            cells, notes = _delimited_table(text, separator)
            between = delimited.SEPARATORS.get(separator or "", repr(separator))
            form = f"text with {between} between cells" if separator else "one column of text"
        if used not in ("ascii", "utf-8", "utf-8-sig"):
            form += f", in the encoding {used} (--encoding sets another)"
        if encoding is None and used == delimited.WESTERN:
            notes.append(ENCODING_WARNING)
    return _tidied(cells, [f"The file was read as {form}.", *notes], separator)


def _delimited_table(text: str, separator: str | None) -> tuple[pd.DataFrame, list[str]]:
    text = re.sub(r'\A"?sep=."?[ \t]*(?=[\r\n])', "", text)
    if text.count("\n") > limits.MAX_ROWS and '"' not in text:  # Then a line is a row.
        filled = sum(1 for _ in re.finditer(r"\w.*", text))
        limits.check_shape(filled - _MOST_OTHER_LINES, 1)
    try:
        return table_of(delimited.split_rows(text, separator), text_only=True)
    except delimited.BadQuotes:
        mended = delimited.mend_quotes(text, separator)
        return table_of(delimited.split_rows(mended, separator), text_only=True)


def _tidied(cells: pd.DataFrame, notes: list[str], separator: str | None) -> UserFile:
    """With distinct names, and without blank rows or columns that are both blank and unnamed."""
    given = [" ".join(str(name).split()) for name in cells.columns]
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

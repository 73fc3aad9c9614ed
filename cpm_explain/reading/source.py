"""The table that is explained: a user's file, or a DataFrame from Python."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from hashlib import sha256 as hash_of
from pathlib import Path
from typing import Any, Protocol, Self

import pandas as pd

from cpm_core.cmic.columns import as_frame, is_polars, kind_of
from cpm_core.errors import InputError
from cpm_core.files import sha256
from cpm_explain.reading.limits import MAX_CATEGORIES
from cpm_explain.reading.user_columns import ReadColumn, read_columns
from cpm_explain.reading.user_files import UserFile


class ColumnSettings(Protocol):
    """The options that say how columns are read."""

    categorical: list[str] | None
    keep: list[str] | None
    decimal: str | None
    dates: str | None


@dataclass(frozen=True)
class Source:
    """`about` goes into the summary.

    `data` is the table that was passed from Python, and `headings` its own. A file has neither.
    """

    file: UserFile
    about: dict[str, Any]
    headings: dict[str, Any] | None = None
    data: Any = None

    @classmethod
    def of_file(cls, file: UserFile, path: Path) -> Self:
        return cls(file, {"name": path.name, "sha256": sha256(path), "notes": file.notes})

    @classmethod
    def of_frame(cls, data: Any) -> Self:
        convert = hasattr(data, "to_pandas") and not is_polars(data)
        frame = as_frame(data.to_pandas() if convert else data, "data")
        cells = as_frame(frame.rename(columns=str), "data")
        notes = []
        if cells.index.has_duplicates or cells.index.nlevels > 1:
            cells = cells.reset_index(drop=True)
            notes.append("The index gives no row a label of its own, so rows are counted from 0.")
        texts = {name: "str" for name in cells if cells[name].dtype == object}
        hashes = pd.util.hash_pandas_object(cells.astype(texts)).to_numpy()
        about = {"name": "the table", "sha256": hash_of(hashes).hexdigest(), "notes": notes}
        headings = dict(zip(cells.columns, frame.columns, strict=True))
        return cls(UserFile(cells, notes), about, headings, data)

    @property
    def is_file(self) -> bool:
        return self.headings is None

    def column(self, name: object) -> str:
        return self.file.column(name)

    def columns(self, given: Iterable[str] | None) -> set[str]:
        """Each of `given` is a column, or several with commas between."""
        texts = map(str, given or ())
        lists = ([text] if text in self.file.cells else text.split(",") for text in texts)
        return {self.column(name) for names in lists for name in names}

    def read(self, names: Iterable[str], settings: ColumnSettings) -> dict[str, ReadColumn]:
        """These columns in the table's order, as numbers, dates or categories."""
        wanted = set(names)
        names = [name for name in self.file.cells if name in wanted]
        categorical = self.columns(settings.categorical)
        if not self.is_file:
            categorical |= set(self.file.cells.select_dtypes("category"))
        columns = read_columns(self.file, names, settings.decimal, settings.dates, categorical)
        for name in self.columns(settings.keep) & set(columns):
            limit_categories(name, columns[name].values)
            columns[name] = replace(columns[name], aside="")
        return columns

    def as_they_are(self, names: Iterable[str]) -> dict[str, ReadColumn]:
        """A DataFrame's columns with their own dtypes, which is how its model must get them."""
        cells = self.file.cells
        return {name: ReadColumn(cells[name], kind_of(cells[name])) for name in names}

    def described(
        self, columns: dict[str, ReadColumn], uses: dict[str, str]
    ) -> list[dict[str, Any]]:
        """What became of each column."""
        described = []
        for name in self.file.cells:
            entry: dict[str, Any] = {"name": name, "use": uses.get(name, "ignored, as asked")}
            if column := columns.get(name):
                entry |= {
                    "use": uses.get(name, f"set aside: it {column.aside}"),
                    "kind": column.kind,
                    "distinct": column.values.nunique(),
                    "missing": int(column.values.isna().sum()),
                    "note": column.note,
                }
            described.append(entry)
        return described


def limit_categories(name: str, values: pd.Series) -> None:
    if values.dtype.kind == "O" and values.nunique() > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {values.nunique():,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. Merge the rare ones, or do without the column."
        )

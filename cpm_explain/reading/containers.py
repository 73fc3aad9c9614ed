"""Files that are not plain rows of text: archives, workbooks, Parquet and JSON."""

import gzip
import io
import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import choose
from cpm_explain.reading import limits
from cpm_explain.reading.delimited import Row

_ROWS_AT_ONCE = 1024
_LAST_SHEET_ROW = 1_048_576


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each parser has many errors of its own for a damaged file.
        raise InputError(
            f"The file looks like {what}, but cannot be read ({str(error)[:200]}). "
            "Save it again, or save it as CSV."
        ) from error


def unpack(data: bytes) -> bytes:
    """What a gzip file, or a zip of one file, holds. Anything else is returned as it is."""
    if data.startswith(b"\x1f\x8b"):
        with _reading("a gzip archive"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_BYTES + 1)
        limits.check_bytes(len(data))
    if data.startswith(b"PK\x03\x04"):
        with _reading("an Excel workbook or a zip archive"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            limits.check_bytes(sum(entry.file_size for entry in archive.infolist()))
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if len(names) == 1 and not (inner := archive.read(names[0])).startswith(b"PK\x03\x04"):
                return inner
            if "xl/workbook.xml" not in names:
                raise InputError(
                    "The file is an archive, but neither an Excel workbook nor one zipped table. "
                    "Unpack it, or save the table as .xlsx or CSV."
                )
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            "The file is an old (.xls) or password-protected workbook. Save it as .xlsx or CSV."
        )
    return data


def workbook_rows(data: bytes, sheet: str | None) -> tuple[Iterator[Row], str]:
    """The rows of the named sheet, or of the longest visible one, and which sheet that was."""
    import openpyxl

    with _reading("an Excel workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for one in book.worksheets:
            one.reset_dimensions()  # Some programs record a wrong size, which would cut rows off.
        if sheet is not None:
            chosen = book[choose(sheet, [one.title for one in book.worksheets], "sheet")]
        else:
            visible = [one for one in book.worksheets if one.sheet_state == "visible"]
            chosen = max(visible, key=_length) if len(visible) > 1 else visible[0]

    def rows() -> Iterator[Row]:
        size = 0
        with _reading("an Excel workbook"), warnings.catch_warnings(action="ignore"):
            for line, row in enumerate(islice(chosen.values, _LAST_SHEET_ROW), 1):
                cells = ["" if cell is None else cell for cell in row[: limits.MAX_COLUMNS + 1]]
                # A workbook stores a repeated text once, so its unpacked size says too little.
                size += sum(len(cell) for cell in cells if isinstance(cell, str))
                limits.check_bytes(size)
                yield line, cells

    form = f"an Excel workbook, sheet {chosen.title!r}"
    if len(book.worksheets) > 1:
        form += f" of {len(book.worksheets)} (--sheet picks another)"
    return rows(), form


def _length(sheet: Any) -> int:
    return sum(any(row) for row in islice(sheet.values, _ROWS_AT_ONCE))


def parquet_frame(data: bytes) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _reading("Parquet"):
        file = pq.ParquetFile(io.BytesIO(data))
        about = file.metadata
        limits.check_shape(about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_bytes(sum(group.total_byte_size for group in groups))
        # A repeated value is stored once, so the true size shows only as the rows are unpacked.
        batches = []
        size = 0
        for batch in file.iter_batches(_ROWS_AT_ONCE):
            size += batch.nbytes
            limits.check_bytes(size)
            batches.append(batch)
        frame = pa.Table.from_batches(batches, file.schema_arrow).to_pandas(date_as_object=False)
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    for place, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype):
            frame.isetitem(place, frame.iloc[:, place].astype(object).map(_as_cell))
    frame.index += 1
    return frame


def json_frame(text: str) -> pd.DataFrame:
    """JSON lines, or one JSON list of objects. Nested objects become columns such as `a.b`."""
    records: dict[int, dict[str, Any]] = {}
    names: set[str] = set()
    for line, record in _json_values(text):
        if not isinstance(record, dict):
            raise InputError(f'Record {line} is not an object. Write each row as {{"name": 1}}.')
        records[line] = dict(_flatten(record))
        names.update(records[line])
        limits.check_shape(len(records), len(names))
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    whole = text.lstrip().startswith("[")
    for line, part in enumerate([text] if whole else io.StringIO(text, newline=None), 1):
        try:
            if whole:
                yield from enumerate(json.loads(part), 1)
            elif part.strip():
                yield line, json.loads(part)
        except (ValueError, RecursionError) as error:
            where = getattr(error, "lineno", 1) if whole else line
            raise InputError(
                f"Line {where} is not valid JSON ({getattr(error, 'msg', 'too large or deep')}). "
                "Write one object on each line, or one list of objects."
            ) from error


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _as_cell(value)


def _as_cell(value: Any) -> Any:
    if isinstance(value, str):  # JSON can spell half a character, which no file can hold.
        return value if value.isascii() else value.encode(errors="replace").decode()
    return value if pd.api.types.is_scalar(value) and not isinstance(value, bytes) else str(value)

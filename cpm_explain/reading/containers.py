"""Archives and Parquet files."""

import gzip
import io
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cpm_core.errors import InputError
from cpm_explain.reading import limits

_BATCH_ROWS = 1024


@contextmanager
def parser_errors(what: str) -> Iterator[None]:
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
        with parser_errors("a gzip archive"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_BYTES + 1)
        limits.check_bytes(len(data))
    if data.startswith(b"PK\x03\x04"):
        with parser_errors("an Excel workbook or a zip archive"):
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


def parquet_frames(data: bytes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cells as plain values, and the table as `pandas.read_parquet` gives it."""
    with parser_errors("Parquet"):
        # Spark's timestamps would wrap round outside the years 1677 to 2262.
        file = pq.ParquetFile(io.BytesIO(data), coerce_int96_timestamp_unit="us")
        _check_parquet_size(data, file.metadata)
        # Texts can also be stored as changes to the one before, and show their size only now.
        batches = list(_within_limit(file.iter_batches(_BATCH_ROWS)))
        table = pa.Table.from_batches(batches, file.schema_arrow)
        cells = _numbered(table.to_pandas(date_as_object=False))
        stored = _numbered(table.to_pandas())
    for place, dtype in enumerate(cells.dtypes):
        if pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype):
            cells.isetitem(place, cells.iloc[:, place].astype(object).map(as_cell))
    return cells, stored


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return frame.set_axis(frame.index + 1)


def _check_parquet_size(data: bytes, about: pq.FileMetaData) -> None:
    """A repeated text is stored once, so its copies are counted without being made."""
    limits.check_shape(about.num_rows, about.num_columns)
    groups = list(map(about.row_group, range(about.num_row_groups)))
    limits.check_bytes(sum(group.total_byte_size for group in groups))
    chunks = [group.column(place) for group in groups for place in range(about.num_columns)]
    if sum(chunk.num_values for chunk in chunks) > limits.MAX_CELLS:  # A cell may hold a list.
        raise limits.too_many_rows()
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    # pyarrow cannot read these as a dictionary.
    texts -= {chunk.path_in_schema for chunk in chunks if "DELTA" in "".join(chunk.encodings)}
    packed = pq.ParquetFile(io.BytesIO(data), read_dictionary=list(texts))
    if texts:
        deque(_within_limit(packed.iter_batches(limits.MAX_ROWS, columns=list(texts))), maxlen=0)


def _within_limit(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    size = 0
    for batch in batches:
        size += sum(map(_unpacked_size, batch.columns))
        limits.check_bytes(size)
        yield batch


def _unpacked_size(cells: pa.Array) -> int:
    if isinstance(cells, pa.StructArray):
        return sum(map(_unpacked_size, cells.flatten()))
    if pa.types.is_nested(cells.type):
        return _unpacked_size(cells.values)
    if isinstance(cells, pa.DictionaryArray) and not pa.types.is_primitive(cells.type.value_type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    return cells.nbytes


def as_cell(value: Any) -> Any:
    if isinstance(value, str):  # JSON can spell half a character, which no file can hold.
        return value if value.isascii() else value.encode(errors="replace").decode()
    return value if pd.api.types.is_scalar(value) and not isinstance(value, bytes) else str(value)

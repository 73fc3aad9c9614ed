import io

import openpyxl
import pytest

from cpm_explain.reading.user_columns import read_columns
from cpm_explain.reading.user_files import read_file


@pytest.fixture(scope="session")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "table.dat"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, **options)

    return read


@pytest.fixture(scope="session")
def column(opened):
    """Read some cells as the first column of a file with tabs."""

    def read(cells, name="x", missing=None, **options):
        lines = [f"{name}\ty", *(f"{cell}\tfiller" for cell in cells)]
        return read_columns(opened("\n".join(lines)).with_missing(missing), [name], **options)[name]

    return read


@pytest.fixture(scope="session")
def as_workbook():
    def save(rows, merged=()):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(buffer := io.BytesIO())
        return buffer.getvalue()

    return save

"""Files that were joined, merged, wrapped or packed by the program that saved them."""

import io
import json
import re
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cpm_core.errors import InputError
from cpm_explain.reading import limits, workbooks
from cpm_explain.reading.user_columns import read_columns

TABLE = pd.DataFrame({"town": ["Bern", "Oslo", "Graz"] * 10, "age": range(70, 10, -2)})


def table_in(file):
    columns = read_columns(file, list(file.cells))
    return {name: column.values.tolist() for name, column in columns.items() if not column.aside}


@pytest.mark.parametrize("closing", ['it was 12"', "never closed"])
def test_a_stray_quotation_mark_joins_no_rows_of_a_file_with_tabs(opened, closing):
    texts = ["Fine", '"Best soup, they said', *(f"Meal {n}" for n in range(9)), closing, "Cold"]
    file = opened("text\tfood\n" + "".join(f"{text}\tgood\n" for text in texts))
    assert file.text("text").tolist() == texts


def test_with_commas_it_is_refused_with_both_lines(opened):
    rows = ["text,food", "Fine,a", '"Best,a', *["Meal,b"] * 5, 'Twelve",a', "Cold,b"]
    with pytest.raises(InputError, match="Line 3 .* only on line 9"):
        opened("\n".join(rows))


def test_a_cell_of_several_lines_is_kept(opened):
    file = opened('text,food\nFine,a\n"Good, yes.\nSlow, though.",b\n')
    assert file.text("text").tolist() == ["Fine", "Good, yes.\nSlow, though."]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("header", ["town,age", '"town","age"', "Town, AGE"])
def test_the_header_of_a_second_file_is_not_a_row(opened, mark, header):
    rows = TABLE.to_csv(index=False, header=False)
    file = opened(f"{mark}town,age\n{rows}{mark}{header}\n{rows}")
    assert table_in(file) == pd.concat([TABLE, TABLE]).to_dict("list")


def test_files_joined_with_their_columns_in_another_order_are_refused(opened):
    with pytest.raises(InputError, match="Line 32 repeats the header in another order"):
        opened(TABLE.to_csv(index=False) + TABLE[["age", "town"]].to_csv(index=False))


@pytest.mark.parametrize("saves", [1, 2, 3])
def test_the_row_numbers_of_each_earlier_save_are_set_aside(opened, saves):
    joined = frame = pd.concat([TABLE.head(18), TABLE.tail(12).reset_index(drop=True)])
    for _ in range(saves):
        content = frame.to_csv()
        frame = pd.read_csv(io.StringIO(content))
    assert table_in(opened(content)) == joined.to_dict("list")


def test_a_second_header_is_skipped_after_the_joined_file_is_saved_again(opened):
    twice = pd.read_csv(io.StringIO(TABLE.to_csv(index=False) * 2))
    assert table_in(opened(twice.to_csv())) == pd.concat([TABLE, TABLE]).to_dict("list")


def test_merged_cells_share_their_value_and_a_merged_title_is_not_the_header(opened, as_workbook):
    rows = [["Clients"], ["town", "from", "to", "n"]]
    rows += [["Bern", "a", None, 1], [None, "b", "c", 2], [None, "d", "e", 3], [None, "f", "g", 4]]
    file = opened(as_workbook(rows, ["A1:D1", "A3:A5", "B3:C3"]))
    assert file.text("town").tolist() == ["Bern", "Bern", "Bern", ""]
    assert file.text("to").tolist() == ["a", "c", "e", "g"]
    assert "Merged cells, from line 3" in file.notes[-1]


LAYOUTS = {
    orient: TABLE.to_json(orient=orient) for orient in ("columns", "index", "split", "records")
}
LAYOUTS |= {
    "table": TABLE.to_json(orient="table"),
    "lists": json.dumps(TABLE.to_dict("list")),
    "rows under a header": json.dumps([list(TABLE), *TABLE.to_numpy().tolist()]),
    "wrapped": json.dumps({"count": 30, "data": TABLE.to_dict("records")}, indent=2),
    "wrapped twice": json.dumps({"links": [{"a": 1}], "hits": {"all": TABLE.to_dict("records")}}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_json_gives_its_rows(opened, layout):
    assert table_in(opened(LAYOUTS[layout])) == TABLE.to_dict("list")


def test_no_json_name_overwrites_another(opened):
    file = opened('{"a.b": 1, "a": {"b": 2}}\n{"a": {"b": 4}, "a.b": 3}\n')
    assert file.cells.to_dict("list") == {"a.b": [1, 3], "a.b_2": [2, 4]}
    with pytest.raises(InputError, match="line 2, an object has the name 'a' twice"):
        opened('{"a": 1}\n{"a": 1, "a": 2}\n')


@pytest.mark.parametrize("names", [[0, 1], [0, 1, 2], [1, 2, 3, "y"]])
def test_a_header_of_numbers_is_a_header(opened, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (40, len(names))), columns=names)
    if "y" in names:  # Whole numbers, among which 1, 2, 3 would pass.
        frame = (frame % 5).astype(int).assign(y=["no", "yes"] * 20)
    file = opened(frame.round(2).to_csv(index=False))
    assert (list(file.cells), len(file.cells)) == (list(map(str, names)), 40)


def test_a_first_row_of_zero_and_one_is_data_among_its_like(opened):
    assert len(opened("0,1\n1,1\n0,0\n1,0\n" * 10).cells) == 40


def repeated_text_in_parquet(wrap):
    texts = pa.DictionaryArray.from_arrays(np.zeros(100_000, "int32"), ["x" * 30_000])
    pq.write_table(pa.table({"a": wrap(texts)}), buffer := io.BytesIO(), store_schema=False)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda texts: texts,
        lambda texts: pa.StructArray.from_arrays([texts], ["b"]),
        lambda texts: pa.ListArray.from_arrays(np.arange(100_001, dtype="int32"), texts),
    ],
    ids=["plain", "in an object", "in a list"],
)
def test_three_gigabytes_of_one_text_are_refused_without_being_unpacked(opened, wrap):
    content = repeated_text_in_parquet(wrap)
    assert len(content) < 100_000
    usual = pa.default_memory_pool()
    # Colab's pyarrow knows only the peak.
    allocated = getattr(usual, "total_bytes_allocated", usual.max_memory)
    before = allocated()
    with pytest.raises(InputError, match="200 MB"):
        opened(content)
    assert allocated() - before < 50_000_000


def with_sheet_data(workbook, xml):
    source = zipfile.ZipFile(io.BytesIO(workbook))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            part = source.read(name).decode()
            archive.writestr(name, re.sub("(?<=<sheetData>).*(?=</sheetData>)", xml, part))
    return buffer.getvalue()


def test_an_endless_row_is_refused_before_the_workbook_is_opened(opened, as_workbook, monkeypatch):
    content = with_sheet_data(as_workbook([[1]]), f"<row>{'<c><v>1</v></c>' * 100_000}</row>")
    monkeypatch.delattr(workbooks, "openpyxl")
    with pytest.raises(InputError, match="limit is 500"):
        opened(content)


def test_a_text_that_a_merged_cell_repeats_counts_towards_the_size(
    opened, as_workbook, monkeypatch
):
    content = as_workbook(
        [["a", "b"], ["x" * 30_000, 0], *([None, n] for n in range(9))], ["A2:A11"]
    )
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacked"):
        opened(content)


def test_json_with_too_many_objects_is_refused_before_it_is_parsed(opened, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    content = "[" + "{}," * 200_000 + "{}]"
    opened('[{"a": 1}]')  # The first detection of an encoding loads its tables.
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 1,000 rows"):
        opened(content)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * len(content)  # Parsed, it takes over 20 times.


def test_parquet_is_also_kept_in_its_own_dtypes(opened):
    table = TABLE.astype({"town": pd.CategoricalDtype(["Oslo", "Graz", "Bern"]), "age": "float32"})
    table["seen"] = pd.date_range("2024-01-01", periods=30, tz="Asia/Tokyo", unit="us")
    table["born"] = table["seen"].dt.date
    file = opened(table.to_parquet())
    pd.testing.assert_frame_equal(file.stored, table.set_axis(file.cells.index))

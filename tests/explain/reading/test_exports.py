"""What survey tools and spreadsheets put round a table."""

import csv
import io
import re
import zipfile

import pytest

from cpm_core.errors import InputError
from cpm_explain.reading.user_columns import read_columns

ANSWERS = [
    [f"2024-03-{n % 28 + 1:02} 10:00:00", n % 5 + 1, ["Bus", "Tram"][n % 2]] for n in range(30)
]
TABLE = [["town", "age", "paid"], *([["Bern", "Oslo"][n % 2], 20 + n, n * n] for n in range(30))]


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


@pytest.fixture(params=["CSV", "Excel"])
def table_of(request, opened, as_workbook):
    def read(rows):
        width = max(map(len, rows))
        rows = [row + [None] * (width - len(row)) for row in rows]
        file = opened(as_csv(rows) if request.param == "CSV" else as_workbook(rows))
        cells = zip(*map(file.text, file.cells), strict=True)
        return [list(file.cells), *map(list, cells)]

    return read


def as_texts(rows):
    return [["" if cell is None else str(cell) for cell in row] for row in rows]


@pytest.mark.parametrize(
    "extra",
    [
        [["Start Date", "1. Rate the trip", "Mode"]],
        [["Start Date", "Rate the trip", "Mode"], ['{"ImportId":"startDate"}'] * 3],
        [[None, "stars", None]],
        [[None, None, "Manual Posting"], ["  Points Possible", 5, "(read only)"]],
    ],
    ids=["Qualtrics in two rows", "Qualtrics", "units", "Canvas"],
)
def test_rows_under_the_names_are_no_data(table_of, extra):
    names = ["StartDate", "Q1", "Q2"]
    assert table_of([names, *extra, *ANSWERS]) == as_texts([names, *ANSWERS])


@pytest.mark.parametrize("first", [["", "<1", ""], ["", "", "Tram"], ["soon", 2, "Ferry"]])
def test_an_unusual_first_row_is_data(table_of, first):
    rows = [["StartDate", "Q1", "Q2"], first, *ANSWERS]
    assert table_of(rows) == as_texts(rows)


@pytest.mark.parametrize("choices", [2, 9])
def test_survey_monkey_s_choices_join_their_question(table_of, choices):
    drinks = [f"Drink {letter}" for letter in "abcdefghi"[:choices]]
    upper = ["Start Date", "Stars?", "Mode?", "You had", *[None] * (choices - 1)]
    rows = [row + [one if n % 3 else None for one in drinks] for n, row in enumerate(ANSWERS)]
    names = [*upper[:3], *(f"You had - {one}" for one in drinks)]
    read = table_of([upper, [None, "Response", "Response", *drinks], *rows])
    assert read == as_texts([names, *rows])


@pytest.mark.parametrize(
    "below",
    [
        [[None, None, sum(row[2] for row in TABLE[1:])]],
        [["Average", 34.5, 285.2], [None, "Checked by Ann"]],
        [[None, None, 0]] * 40,
        [[None, None, "#DIV/0!"]] * 3,
    ],
    ids=["a bare sum", "a mean and a remark", "zeros filled down", "errors filled down"],
)
def test_what_stands_under_a_table_is_left_out(table_of, below):
    assert table_of([[None, *row] for row in TABLE + below]) == as_texts(TABLE)


def test_a_last_row_with_one_value_is_data(table_of):
    rows = [*TABLE, [None, 77, None]]
    assert table_of(rows) == as_texts(rows)


def test_remarks_and_sums_beside_a_table_are_left_out(table_of):
    beside = {0: [None, None, "Summary"], 1: [None, None, 34.5], 9: ["ask Ann"]}
    assert table_of([row + beside.get(n, []) for n, row in enumerate(TABLE)]) == as_texts(TABLE)


@pytest.mark.parametrize(
    ("header", "rows"),
    [("a;b,,", ["1,5;2,5", "3;4,,", "5;6,5,"]), ("a,b;;", ["1.5,2.5;;", "3,4;;", "5,6.5;;"])],
)
def test_padding_in_another_separator_is_dropped(opened, header, rows):
    read = read_columns(opened("\r\n".join([header, *rows * 3])), ["a", "b"])
    assert read["b"].values.tolist() == [2.5, 4, 6.5] * 3


def with_saved_value(workbook, cell):
    """The workbook, with `cell` as the XML of each formula."""
    source = zipfile.ZipFile(io.BytesIO(workbook))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(name, re.sub("><f>.*?</c>", cell, source.read(name).decode()))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("><f>1</f><v/></c>", None),
        ("><f>1</f></c>", None),
        ("><f>1</f><v>0</v></c>", None),
        ("><f>1</f><v>7</v></c>", "7"),
        (' t="str"><f>1</f><v></v></c>', ""),
    ],
    ids=["openpyxl", "no value", "XlsxWriter", "calculated", "empty text"],
)
def test_a_formula_needs_a_saved_value_where_it_is_used(opened, as_workbook, cell, expected):
    rows = [*TABLE[:4], ["Graz", 50, "=B5*2"], *TABLE[4:]]
    file = opened(with_saved_value(as_workbook(rows), cell))
    assert read_columns(file, ["age"])["age"].values[5] == 50
    if expected is None:
        with pytest.raises(InputError, match="line 5, column 'paid' has a formula"):
            read_columns(file, ["paid"])
    else:
        assert file.text("paid")[5] == expected


def test_a_total_needs_no_saved_value(opened, as_workbook):
    file = opened(as_workbook([*TABLE, ["Total", None, "=SUM(C2:C31)"]]))
    assert file.text("paid").tolist() == [str(n * n) for n in range(30)]


def test_the_cells_and_headings_are_kept_as_written(opened):
    file = opened("pay, job\n45k, Clerk \n50k, clerk\n")
    assert file.cells.to_dict("list") == {"pay": ["45k", "50k"], "job": [" Clerk ", " clerk"]}
    assert file.headings["job"] == " job"


@pytest.mark.parametrize("cell", ["£969", "naïve", "Ñandú año", "âge", "Don’t – “x”"])
@pytest.mark.parametrize("rows", [1, 400])
def test_a_western_table_with_few_words_is_read_and_its_encoding_is_named(opened, cell, rows):
    file = opened(("a,b\n" + f"{cell},1\nplain,2\n" * rows).encode("cp1252"))
    assert file.text("a").iloc[0] == cell and file.guessed_encoding == "cp1252"


@pytest.mark.parametrize(("encoding", "cell"), [("cp1250", "Győr"), ("cp850", "Zürich")])
def test_a_rarer_encoding_is_read_when_it_is_named(opened, encoding, cell):
    content = f"a,b\n{cell},1\nplain,2\n".encode(encoding)
    assert opened(content, encoding=encoding).text("a").iloc[0] == cell


@pytest.mark.parametrize(
    "title", [["Clients", None, None, None, "page 1"], ["Clients", None, "May"]]
)
def test_a_title_of_two_cells_names_no_column(table_of, title):
    rows = [[None, *row] for row in TABLE]
    assert table_of([title, *rows]) == as_texts(TABLE)


@pytest.mark.parametrize("rest", ["", ",Ann Lee Smith"])
def test_comments_do_not_make_spaces_the_separator(opened, rest):
    lines = [
        "# Exported: May",
        "# Source: us",
        "Student ID" + ",Name" * bool(rest),
        *(f"s{n}{rest}" for n in range(8)),
    ]
    assert opened("\n".join(lines)).text("Student ID").tolist() == [f"s{n}" for n in range(8)]


@pytest.mark.parametrize(
    "first",
    [["ward", "rare", "odd", 1], ["home", "rare", "odd", None], ["home", None, "odd", "tbc"]],
)
def test_rare_labels_beside_an_id_are_data(table_of, first):
    rows = [
        ["P-0", *first],
        *([f"P-{n}", "ward", "ab"[n % 2], "xy"[n % 2], n] for n in range(1, 40)),
    ]
    read = table_of([[None, "place", "tone", "mood", "n"], *rows])
    assert read == as_texts([["column_1", "place", "tone", "mood", "n"], *rows])

import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cpm_core.errors import InputError
from cpm_explain.reading import limits
from cpm_explain.reading.user_columns import read_columns
from cpm_explain.reading.user_files import ENCODING_WARNING, read_file

CLEAN = pd.DataFrame(
    {
        "age": range(30, 42),
        "income": [1200.5, np.nan, 31000.25] * 4,
        "town": ["Zürich", "São Paulo", "Malmö; Skåne, SE"] * 4,
        "joined": pd.date_range("2024-01-05", periods=12, unit="us"),
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
GERMAN = CLEAN.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(**members):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def workbook(buffer):
    with pd.ExcelWriter(buffer) as book:
        pd.DataFrame({"About": ["Made up"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.astype({"age": str}).to_excel(
            book, sheet_name="Data", startrow=2, startcol=1, index=False
        )
        book.sheets["Data"]["B1"] = "Clients"


FORMS = {
    "BOM and CRLF": lambda: CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda: CSV.replace("\n", "\r"),
    "German Windows": lambda: GERMAN.encode("cp1252"),
    "sep line": lambda: "sep=;\n" + GERMAN,
    "UTF-16 tabs": lambda: CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "spaces": lambda: CLEAN.to_csv(index=False, sep=" ", na_rep="?"),
    "padding": lambda: (
        CLEAN.to_csv(index=False, sep="|")
        .replace("|", " , ")
        .replace("Malmö; Skåne, SE", '"Malmö; Skåne, SE"')
    ),
    "title and blanks": lambda: "Clients,,,\nExported,2024\n\n" + CSV.replace("\n", "\n,,,\n\n"),
    "title, semicolons": lambda: "Kunden, Stand Mai\n\n" + GERMAN,
    "units": lambda: CSV.replace("\n", "\nyears,EUR,,\n", 1),
    "footer": lambda: CSV + "Total,128803,,\nSource: made up\n",
    "header twice": lambda: CSV + CSV.splitlines()[0],
    "US spellings": lambda: CLEAN.to_csv(index=False, date_format="%m/%d/%Y").replace(
        "31000.25", '"$31,000.25"'
    ),
    "Excel": lambda: written(workbook),
    "Parquet": lambda: written(CLEAN.astype({"town": "category"}).to_parquet),
    "JSON lines": lambda: CLEAN.to_json(orient="records", lines=True, date_format="iso"),
    "JSON list": lambda: CLEAN.to_json(orient="records", date_format="iso", indent=1),
    "gzip": lambda: gzip.compress(CSV.encode()),
    "zip": lambda: zipped(table=CSV),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(opened, form):
    file = opened(FORMS[form]())
    columns = read_columns(file, list(file.cells))
    read = pd.DataFrame({name: column.values for name, column in columns.items()})
    pd.testing.assert_frame_equal(read.reset_index(drop=True), CLEAN)


@settings(max_examples=20)
@given(
    st.lists(
        st.text('ab ,;"\n<=$é', min_size=1).map(lambda text: f"a{text}b"), min_size=1, max_size=8
    ),
    st.sampled_from(",;\t"),
)
def test_any_text_comes_back_as_written(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("texts") / "texts.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [("number", "text"), *enumerate(texts)]
        csv.writer(file, delimiter=separator).writerows(rows)
    assert read_file(path).text("text").tolist() == texts


@pytest.mark.parametrize(
    "content",
    [
        'text\nGood, very good\nNA\n"Best" ever, he said\nSlow, cold, dear\n',
        'n\ttext\n1\tGood, very good\n2\tNA\n3\t"Best" ever, he said\n4\tSlow, cold, dear\n',
    ],
)
def test_unquoted_sentences_stay_whole(opened, content):
    expected = ["Good, very good", "NA", '"Best" ever, he said', "Slow, cold, dear"]
    assert opened(content).text("text").tolist() == expected


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("39, Private, no\n50, State, yes\n38, Private, no\n", "column_1 column_2 column_3", 3),
        (",a,a\n0,1,2\n1,3,4\n", "column_1 a a_2", 2),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', "column_1 a b", 2),
        ("town,2019,2020\nBern,1,2\nOslo,3,4\n", "town 2019 2020", 2),
        ("0,1,2\n5,6,7\n8,9,1\n", "0 1 2", 2),
        ("a,b,\n1,2,\n3,4,\n", "a b", 2),
        ('a\tb\tc\n1   2\t"x y"\n3   4\t"z"\n', "a b c", 2),
        ('{"a": {"b": 1}, "c": [1]}\n\n{"d": null}\n{"d": 2}\n', "a.b c d", 2),
    ],
)
def test_headers(opened, content, names, rows):
    file = opened(content)
    assert (list(file.cells), len(file.cells)) == (names.split(), rows)


def test_rows_are_known_by_their_line_and_columns_in_any_case(opened):
    file = opened('Title\n\nText,Score\n"two\nlines",1\n\nlast,2\n')
    assert file.cells.index.tolist() == [4, 7] and "line 3" in file.notes[1]
    assert file.column(" score") == "Score"
    with pytest.raises(InputError, match="Did you mean 'Score'"):
        file.column("scroe")


def test_a_sheet_and_an_encoding_can_be_named(opened):
    assert list(opened(written(workbook), sheet="notes").cells) == ["About"]
    polish = opened("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")
    assert polish.text("a").tolist() == ["Łódź"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("cell", ["£5", "5 €", "Don’t – “x”", "café", "Größe"])
def test_the_common_encodings_are_told_apart(opened, cell, encoding):
    file = opened(f"a,b\n{cell},1\nplain,2\n".encode(encoding))
    assert file.text("a").iloc[0] == cell
    assert (ENCODING_WARNING in file.notes) == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late_in_a_long_file(opened, encoding):
    content = "a,b\n" + f"{'x' * 100},1\n" * 3000 + "café,2\n"
    assert opened(content.encode(encoding)).text("a").iloc[-1] == "café"


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1250", ["Plzeň", "České Budějovice", "Brno"]),
        ("cp1251", ["Москва", "Казань", "Новосибирск"]),
        ("cp1253", ["Αθήνα", "Θεσσαλονίκη", "Πάτρα"]),
        ("cp932", ["東京都", "さいたま市", "つくば市"]),
        ("cp949", ["서울특별시", "부산광역시", "인천"]),
        ("cp1252", ["Jyväskylä", "Hämeenlinna", "Päijät-Häme, Ääää"]),
    ],
)
def test_another_script_is_detected_and_the_guess_is_owned_up_to(opened, encoding, towns):
    file = opened(pd.DataFrame({"town": towns * 20}).to_csv(index_label="n").encode(encoding))
    assert file.text("town").tolist() == towns * 20
    assert ENCODING_WARNING in file.notes


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "1.234", "-"], [1234.5, 1234, np.nan]),
        (["1,234.5", "1,234", "?"], [1234.5, 1234, np.nan]),
        (["0.125", "1.234", "1e3"], [0.125, 1.234, 1000]),
        (["1\u00a0234,5 €", "(12)", "−3", "１２", "€ -"], [1234.5, -12, -3, 12, 0]),
        (["5%", "12.5 %", "0"], [5, 12.5, 0]),
    ],
)
def test_numbers(column, cells, expected):
    np.testing.assert_array_equal(column(cells).values, expected)


@pytest.mark.parametrize("other", ["25/02/2024", "1 Mar 2024 ", "2024-03-01T01:00:00+01:00"])
def test_dates(column, other):
    read = column(["13/02/24", "01/02/2024", other])
    assert read.values.iloc[1] == pd.Timestamp("2024-02-01")
    assert read.values.iloc[2] in (pd.Timestamp("2024-02-25"), pd.Timestamp("2024-03-01"))
    assert read.note.startswith("Read as with --dates day-first.")


@pytest.mark.parametrize(
    ("cells", "option", "choice", "first"),
    [
        (["1.234", "2.500"], "decimal", "comma", 1234),
        (["1,234", "17"], "decimal", "comma", 1.234),
        (["01/02/2024", "03/04/2024"], "dates", "month-first", pd.Timestamp("2024-01-02")),
    ],
)
def test_an_ambiguous_spelling_is_refused_until_an_option_settles_it(
    column, cells, option, choice, first
):
    with pytest.raises(InputError, match=f"line 2, '{cells[0]}'.*--{option} {choice}"):
        column(cells)
    assert column(cells, **{option: choice}).values.iloc[0] == first


def test_another_column_can_settle_a_spelling(opened):
    file = opened("a;b\n1.234;0,5\n2.500;1,25\n")
    assert read_columns(file, ["a", "b"])["a"].values.tolist() == [1234, 2500]


def test_a_stray_word_among_numbers_is_missing_and_named(column):
    read = column([*range(100, 130), "see notes"])
    assert read.kind == "number" and read.values.isna().sum() == 1
    assert "1 cell(s), from line 32" in read.note


def test_categories(column):
    read = column(["Yes", "yes ", "Yes", "None", "-", "N/A"])
    assert read.values.fillna("?").tolist() == ["Yes", "Yes", "Yes", "None", "-", "?"]
    assert column(["0", "1", "3+"] * 9).kind == column(["01234", "90210"]).kind == "category"


@pytest.mark.parametrize(
    ("name", "cells", "aside"),
    [
        ("n", range(1, 41), "is an id"),
        ("CustomerId", range(900, 100, -20), "is an id"),
        ("paid", range(900, 100, -20), ""),
        ("store_id", [1, 2, 3, 4] * 10, ""),
        ("code", [f"AB-{i}" for i in range(40)], "is an id or a name"),
        ("remark", [f"said it {i} times" for i in range(40)], "is free text"),
        ("surname", [f"N{i}" for i in range(1001)] * 3, "has more than 1,000 categories"),
        ("same", ["a"] * 9, "has one value"),
        ("ticked", ["x", ""] * 9, ""),
    ],
)
def test_what_is_set_aside(column, name, cells, aside):
    assert column(list(cells), name).aside == aside


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n,,\r\n", "empty"),
        (b"a,b\n", "header and no rows"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
        (b"\xd0\xcf\x11\xe0....", r"\.xls"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"PAR1\x00 cut short", "cannot be read"),
        (zipped(a="1", b="2"), "Unpack it"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells"),
        (b'a,b\n1,2\n3,"4\n6,7\n', "Line 3 has a quotation mark"),
        (b'{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        (b"a,b\n1," + b"x" * 40_000, "Line 2 has a cell longer"),
        (b"a,b\n1,2\n1," + b"x" * 400_000, "Line 3 has a cell longer"),
        ((b"a," * 501 + b"\n") * 3, "limit is 500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(content)


@pytest.mark.parametrize("form", ["CR", "Excel", "Parquet", "JSON lines"])
def test_too_many_rows_are_refused(opened, monkeypatch, form):
    monkeypatch.setattr(limits, "MAX_ROWS", 11)
    with pytest.raises(InputError, match="limit of 11 rows"):
        opened(FORMS[form]())


@pytest.mark.parametrize("pack", ["gzip", "zip", "parquet"])
def test_a_small_file_that_unpacks_to_a_large_one_is_refused(opened, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    frame = pd.DataFrame({"a": ["x" * 100] * 5000})
    content = {
        "gzip": gzip.compress(frame.to_csv().encode()),
        "zip": zipped(table=frame.to_csv()),
        "parquet": written(frame.to_parquet),
    }[pack]
    assert len(content) < 100_000
    with pytest.raises(InputError, match="unpacked"):
        opened(content)

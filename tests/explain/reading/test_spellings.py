"""A value in any supported spelling reads back equal. Anything else is text, or a clear error."""

import csv
import io
import re
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cpm_core.errors import InputError
from cpm_explain.reading.dates import read_dates
from cpm_explain.reading.spellings import read_numbers

FEW = settings(max_examples=25)
AMOUNTS = st.decimals(-(10**9), 10**9, places=2)
MARKS = [("point", group) for group in ("", ",", " ", "'", "’")]
MARKS += [("comma", group) for group in ("", ".", " ", "\u00a0", "\u202f")]
MINUS = ["-{}", "−{}", "({})", "{}-"]
# The form, and the number that 1 stands for in it.
AROUND = [(form, 1) for form in ("{}", "${}", "{} €", "CHF {}", "{}%", "{} min", "{}kg", "{}+")]
AROUND += [("{}k", 10**3), ("${}M", 10**6), ("{} bn", 10**9), ("{} km/h", 1), ("{}°C", 1)]
DATE_FORMS = [("%Y-%m-%d", None), ("%Y/%m/%d", None), ("%d %b %Y", None), ("%B %d, %Y", None)]
DATE_FORMS += [("%d-%b-%y", None), ("%a, %d %B %Y", None)]
DATE_FORMS += [(form, "day-first") for form in ("%d.%m.%Y", "%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y")]
DATE_FORMS += [(form, "month-first") for form in ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")]
MOMENTS = st.datetimes(datetime(1969, 1, 1), datetime(2068, 12, 31))


def spelled(amount, marks, minus="-{}", around="{}"):
    decimal, group = marks
    table = str.maketrans({",": group, ".": "." if decimal == "point" else ","})
    text = around.format(f"{abs(amount):,}".translate(table))
    return minus.format(text) if amount < 0 else text


def texts(cells):
    return pd.Series(cells, dtype="str")


@given(st.lists(AMOUNTS, min_size=1, max_size=3), st.sampled_from(MARKS))
def test_a_number_reads_back_in_every_spelling(amounts, marks):
    cases = [(one, minus, *around) for one in amounts for minus in MINUS for around in AROUND]
    cells = texts([spelled(one, marks, minus, form) for one, minus, form, _ in cases])
    read = read_numbers(cells).by_convention[marks[0]]
    expected = [float(one * scale) for one, _, _, scale in cases]
    assert dict(zip(cells, read, strict=True)) == dict(zip(cells, expected, strict=True))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_a_number_that_python_wrote_reads_back(numbers):
    assert read_numbers(texts(list(map(repr, numbers)))).values("point").tolist() == numbers


@FEW
@given(
    st.lists(st.integers(1, 10**7), min_size=2, max_size=5),
    st.sampled_from([0, 2, 3]),
    st.sampled_from(MARKS),
)
def test_with_no_option_a_column_of_numbers_is_right_or_refused(column, digits, places, marks):
    amounts = [Decimal(one).scaleb(-places) for one in digits]
    try:
        read = column([spelled(one, marks) for one in amounts])
    except InputError as error:
        assert f"--decimal {marks[0]}" in str(error)
    else:
        assert read.values.tolist() == list(map(float, amounts))


@given(st.lists(st.text("0123456789 .,-+()$%eEkMx/:", max_size=8), min_size=20, max_size=20))
def test_whatever_is_taken_for_a_number_has_the_digits_of_its_text(cells):
    for read in read_numbers(texts(cells)).by_convention.values():
        for place, number in read.dropna().items():
            mantissa = re.split(r"[eE][-+]?\d", cells[place])[0]
            written = re.sub(r"\D", "", mantissa).strip("0")
            found = re.sub(r"\D", "", f"{number:.9e}".split("e")[0]).strip("0")
            assert found == written or "e-" in cells[place].lower()


def test_what_only_looks_like_a_number_is_not_one():
    cells = ["1.2.3", "1,23,4", "12-15", "1/2", "3:45", "5'11", "--5", "(5", "$5€", "A12", "1 2"]
    cells += ["0x1F", "1e999", "2x4", "555-0100", "$", "1h 30m", "192.168.0.1", "1e3k"]
    assert texts(cells)[read_numbers(texts(cells)).readable].tolist() == []


@settings(max_examples=15)
@given(MOMENTS)
def test_a_date_reads_back_in_every_spelling(moment):
    times = {
        "": moment.replace(hour=0, minute=0, second=0, microsecond=0),
        " %H:%M": moment.replace(second=0, microsecond=0),
        " %I:%M:%S %p": moment.replace(microsecond=0),
    }
    cases = [(form + time, way, times[time]) for form, way in DATE_FORMS for time in times]
    read = read_dates(texts([moment.strftime(form) for form, _, _ in cases])).by_convention
    for place, (form, way, expected) in enumerate(cases):
        for convention in [way] if way else read:
            assert read[convention][place] == expected, form


@FEW
@given(st.lists(MOMENTS.map(datetime.date), min_size=2, max_size=4), st.sampled_from(DATE_FORMS))
def test_with_no_option_a_column_of_dates_is_right_or_refused(column, days, spelling):
    form, way = spelling
    try:
        read = column([day.strftime(form) for day in days])
    except InputError as error:
        assert f"--dates {way}" in str(error)
    else:
        assert read.values.dt.date.tolist() == days
        assert ("two digits" in read.note) == ("%y" in form)


@FEW
@given(st.lists(st.tuples(*[st.integers(0, 35)] * 2, st.integers(1900, 2100)), min_size=10))
def test_only_a_day_of_the_calendar_is_a_date(parts):
    def day_or_nothing(day, month, year):
        try:
            return datetime(year, month, day)
        except ValueError:
            return pd.NaT

    expected = [day_or_nothing(*one) for one in parts]
    for form in ("{0}/{1}/{2}", "{2}-{1:02}-{0:02}", "{2}/{1}/{0}"):
        read = read_dates(texts([form.format(*one) for one in parts]))
        assert read.by_convention["day-first"].tolist() == expected, form


NAMES = st.from_regex(r"[A-Za-zéЖ都][a-z_%#(),;\"]{1,6}( [a-z0-9]{1,3})?", fullmatch=True)


@FEW
@given(
    names=st.lists(NAMES, min_size=3, max_size=5, unique_by=str.casefold),
    separator=st.sampled_from(",;\t|"),
    above=st.sampled_from(["", "\ufeff", "Clients\n", "Clients\nMay 2024\n\n", "# made up\n"]),
    below=st.sampled_from(["", "\n\n", "Source: made up\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    has_header=st.booleans(),
)
def test_a_header_is_found_and_no_row_is_lost(
    opened, names, separator, above, below, quoting, has_header
):
    rows = [[str(7 * n % 31), "ab"[n % 2], *[f"{n}.5"] * (len(names) - 2)] for n in range(1, 25)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([names] * has_header + rows)
    file = opened(above + text.getvalue() + below)
    numbered = [f"column_{n + 1}" for n in range(len(names))]
    assert list(file.cells) == (names if has_header else numbered)
    assert file.cells.to_numpy().tolist() == rows


@given(st.text('a1 .,;\t"\r\n{}[]:#-', max_size=40))
def test_any_text_is_a_table_or_a_clear_error(opened, text):
    try:
        file = opened(text)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert len(file.cells) and file.cells.columns.is_unique and file.cells.index.is_unique


@pytest.mark.parametrize(
    ("form", "scale", "note"),
    [
        ("{} min", 1, "unit was dropped"),
        ("{}M", 10**6, "Multipliers"),
        ("{}+", 1, ""),
    ],
)
def test_a_unit_or_a_suffix_is_read_and_noted(column, form, scale, note):
    read = column([form.format(n) for n in range(101, 131)])
    assert read.values.tolist() == [n * scale for n in range(101, 131)]
    assert note in read.note and bool(read.note) == bool(note)


@pytest.mark.parametrize(
    "forms",
    [("${}", "¥{}"), ("{} kg", "{} lb"), ("{}%", "${}"), ("{} min", "{}"), ("{}-99", "{}-90")],
)
def test_amounts_in_two_units_are_categories_and_the_note_says_why(column, forms):
    read = column([form.format(n) for n in range(20, 35) for form in forms])
    assert read.kind == "category" and read.values.nunique() == 30
    assert "taken as categories" in read.note


def test_a_rare_other_currency_is_missing_and_named(column):
    read = column([*(f"${n}" for n in range(30)), "USD 7", "¥100"])
    np.testing.assert_array_equal(read.values.iloc[-2:], [7, np.nan])
    assert "line 33" in read.note


def test_the_accounting_dash_is_zero_and_a_bare_dash_is_missing(column):
    read = column([" $1,200.50 ", " $ -   ", " $(3.00)", "-"])
    np.testing.assert_array_equal(read.values, [1200.5, 0, -3, np.nan])


def test_the_century_of_a_short_year_is_named(column):
    read = column(["13/03/40", "14/03/85"])
    assert read.values.dt.year.tolist() == [2040, 1985] and "from the 1960s on" in read.note


def test_the_words_for_no_value_can_be_listed(column):
    regions = ["NA", "EU", "?", ""]
    assert column(regions, missing=["NA,?"]).values.dropna().tolist() == ["EU"]
    assert column(regions, missing=["?"]).values.dropna().tolist() == ["NA", "EU"]
    assert column(regions, missing=[""]).values.dropna().tolist() == ["NA", "EU", "?"]
    amounts = column(["5", "-999", "-999.0", "NA", "x"], missing=["-999,X"])
    assert amounts.values.dropna().tolist() == [5]

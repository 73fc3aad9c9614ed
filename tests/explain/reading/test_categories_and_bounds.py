"""Cells that look like another, or like no value, and are not."""

import numpy as np
import pytest

from cpm_explain.reading.user_columns import read_columns


@pytest.mark.parametrize(
    "counts",
    [
        {"mW": 30, "MW": 8},
        {"BB": 90, "Bb": 40, "bb": 2},
        {"AaBb": 20, "aabb": 20, "AABB": 20},
        {"a": 10, "A": 10, "b": 10},
        {"xyz": 10, "XYZ": 10},
        {"NA": 5, "DE": 9, "FR": 9},
        {"NA": 9, "EMEA": 9, "LATAM": 9},
        {"Na": 9, "K": 9, "Cl": 9},
        {"null": 20, "wild type": 20, "None": 9},
    ],
    ids=lambda counts: " ".join(counts),
)
def test_codes_stay_as_they_are(column, counts):
    read = column([code for code, count in counts.items() for _ in range(count)])
    assert read.values.value_counts(dropna=False).to_dict() == counts


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"Leeds": 30, "LEEDS": 20, "Bad": 9, "bad": 8}, {"Leeds": 50, "Bad": 17}),
        ({"no": 30, "No": 20, "yes": 9, "yes.": 1}, {"no": 50, "yes": 10}),
        ({"F": 30, "f": 1, "M": 30}, {"F": 31, "M": 30}),
        ({"YES": 9, "NO": 9, "NA": 9}, {"YES": 9, "NO": 9}),
        ({"red": 30, "blue": 30, "null": 3, "NA": 3}, {"red": 30, "blue": 30}),
    ],
)
def test_words_are_merged_and_words_for_no_value_are_missing(column, counts, expected):
    read = column([word for word, count in counts.items() for _ in range(count)])
    assert read.values.value_counts().to_dict() == expected


def test_na_is_missing_where_the_file_writes_it_for_a_missing_number(opened):
    rows = "state,age\n" + "TX,31\nNY,NA\nNA,45\nCA,52\n" * 3
    assert opened(rows).labels("state").isna().sum() == 3
    assert opened(rows + ",60\n").labels("state").isna().sum() == 1


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<0.5", 0.5),
        ("< 10 mg/L", 9),
        ("<LOD", 9),
        ("BDL", 9),
        (">100", 100),
        ("over 39", 40),
        (">ULOQ", 40),
        ("≥39 mg/L", 39),
        ("about 20 mg/L", 20),
    ],
)
def test_a_bounded_reading_keeps_its_place_in_the_order(column, cell, expected):
    read = column([*(f"{n} mg/L" for n in range(10, 40)), *[cell] * 40])
    np.testing.assert_array_equal(read.values, [*range(10, 40), *[expected] * 40])


def test_bounds_among_a_workbook_s_numbers(opened, as_workbook):
    rows = [["lead", "zinc"], ["<0,1", "<5"], *([n / 10, 5 * n] for n in range(1, 20))]
    read = read_columns(opened(as_workbook(rows)), ["lead", "zinc"])
    assert read["lead"].values.tolist() == [n / 10 for n in range(20)]
    assert read["zinc"].values.tolist() == [5 * n for n in range(20)]


def test_a_few_bands_are_categories(column):
    assert column(["<=50K", ">50K"] * 20).values.tolist() == ["<=50K", ">50K"] * 20


def test_no_note_quotes_a_cell_or_a_title(opened):
    lines = ["Dr Quirk's list", "dose;seen;town;band;cost", "about 777;01/02/77;LEEDS;77-79;7.777"]
    lines += [f"{n} ml;{n % 28 + 1}/03/21;Leeds;1-{n % 3};{n},5" for n in range(60)]
    file = opened("\n".join([*lines, "ask Quirk;13/03/21;N/A;1-2;Quirk 77"]))
    notes = " ".join(
        [*file.notes, *(one.note for one in read_columns(file, list(file.cells)).values())]
    )
    assert "count as missing" in notes and "merged" in notes
    assert not [word for word in ("Quirk", "77", "LEEDS", "N/A") if word in notes]

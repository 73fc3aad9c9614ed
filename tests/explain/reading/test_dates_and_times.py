"""Dates, times and durations, in each form that a format stores them."""

import io
from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cpm_explain.reading.dates import read_dates
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_columns import read_columns

MOMENTS = {
    "2023-07-04 16:00:00": [
        "2023/07/04 9:00:00 AM GMT-7",
        "2023/07/04 9:30:00 p.m. GMT+5:30",
        "2023-07-04 18:00 UTC+02:00",
        "2023-07-04 16:00:00 UTC",
        "2023-07-04 18:00:00+02",
        "2023-07-04T18:00:00+02:00[Europe/Paris]",
        "Tue Jul 04 2023 12:00:00 GMT-0400 (Eastern Daylight Time)",
        "Tue Jul 04 16:00:00 +0000 2023",
        "Tue Jul  4 09:00:00 PDT 2023",
        "Tue, 04 Jul 2023 16:00:00 GMT",
        "July 4, 2023 at 12:00\u202fPM EDT",
        "2023/07/04 10:00:00 AM CST",
        "04/Jul/2023:18:00:00 +0200",
        "04JUL2023:16:00:00",
        "/Date(1688486400000)/",
    ],
    "2023-07-01 00:00:00": [
        "Jul-23",
        "Jul '23",
        "07/2023",
        "2023-Jul",
        "2023M07",
        "2023Q3",
        "Q3 23",
    ],
    "2023-07-03 00:00:00": ["2023-W27", "2023年7月3日", "03Jul23", "Jul-03-2023", "3. Jul 2023"],
}


def saved(frame, form):
    buffer = io.BytesIO()
    getattr(frame, f"to_{form}")(buffer, index=False)
    return buffer.getvalue()


def test_every_spelling_gives_its_moment_in_utc():
    expected = {text: moment for moment, texts in MOMENTS.items() for text in texts}
    read = read_dates(pd.Series(list(expected), dtype="str")).values(None)
    assert dict(zip(expected, map(str, read), strict=True)) == expected


def test_a_zone_with_several_meanings_keeps_its_clock(column):
    read = column(["2023-07-04 09:00 IST", "2023-07-05 23:00 IST"])
    assert read.values.dt.hour.tolist() == [9, 23]


@pytest.mark.parametrize("years", [range(1938, 2004), range(1990, 2025), range(2024, 2055)])
@pytest.mark.parametrize("form", ["%d/%m/%y", "%b-%y"])
def test_years_of_two_digits_stay_together(column, years, form):
    read = column([datetime(year, 5, 21).strftime(form) for year in years])
    assert read.values.dt.year.tolist() == list(years)


def test_days_are_not_taken_for_years(column):
    days = pd.date_range("2023-11-01", periods=90)
    assert column(days.strftime("%y-%m-%d")).values.tolist() == days.tolist()
    assert column([f"03/25/{n:02}" for n in range(1, 31)]).values.max().year == 2030
    read = column(days.strftime("%b-%d"))
    assert read.kind == "category" and "taken as categories" in read.note


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("created_at", [1688428800, 1688515200]),
        ("born", [1688428800000, 1688515200000]),
        ("eventTime", [1688428800000000, 1688515200000000]),
        ("Order Date", [45111, 45112]),
        ("date", [20230704, 20230705]),
    ],
)
def test_dates_that_were_saved_as_numbers(column, name, cells):
    assert column(cells, name).values.tolist() == [datetime(2023, 7, 4), datetime(2023, 7, 5)]


@pytest.mark.parametrize("name", ["salary", "paid_to_date", "response_time", "candidates"])
def test_other_numbers_stay_numbers(column, name):
    assert column([45111, 45112], name).values.tolist() == [45111, 45112]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["09:30", "17:45", "00:00"], [9.5, 17.75, 0]),
        (["12:15 AM", "9:30 am", "12:00 PM", "1:30:00 p.m."], [0.25, 9.5, 12, 13.5]),
        (["26:30:00", "0:45:00", "-1:30:00"], [26.5, 0.75, -1.5]),
        (["45:00", "1:30:00", "7:30"], [0.75, 1.5, 0.125]),
        (["2:00:00", "1 day, 2:00:00", "-1 day, 23:55:00"], [7200, 93_600, -300]),
        (["0 days 00:05:00", "1.02:00:00"], [300, 93_600]),
        (["PT1H30M", "P1DT0.5S", "PT45M"], [5400, 86_400.5, 2700]),
        ([f"{n}h 30m" for n in range(12)], [3600 * n + 1800 for n in range(12)]),
        ([*(f"{n} min" for n in range(30)), "2 hrs"], [*range(0, 1800, 60), 7200]),
    ],
)
def test_times_and_durations_are_ordered_amounts(column, cells, expected):
    read = column(cells)
    assert read.kind == "number"
    np.testing.assert_allclose(read.values, expected)


@pytest.mark.parametrize("forms", [("{}D", "{}W"), ("{}m", "{}w"), ("P{}M", "P{}D")])
def test_sizes_and_months_are_no_durations(column, forms):
    assert column([form.format(n) for n in range(20) for form in forms]).kind == "category"


def test_stored_times_and_durations_read_alike(opened):
    frame = pd.DataFrame(
        {"opens": [time(7, 30), time(22), None], "took": [timedelta(1, 60), None, timedelta(0, 5)]}
    )
    for file in opened(saved(frame, "parquet")), opened(saved(frame, "csv")):
        read = read_columns(file, list(frame))
        np.testing.assert_array_equal(read["opens"].values, [7.5, 22, np.nan])
        np.testing.assert_array_equal(read["took"].values, [86_460, np.nan, 5])
    took = read_columns(Source.of_frame(frame).file, ["took"])["took"]
    np.testing.assert_array_equal(took.values, [86_460, np.nan, 5])


def test_a_workbook_s_hours_past_midnight_come_after_the_rest(opened, as_workbook):
    rows = [["shift", "n"], [time(8, 30), 1], [datetime(1900, 1, 1, 2), 2], [time(23), 3]]
    read = read_columns(opened(as_workbook(rows)), ["shift"])["shift"]
    assert read.values.tolist() == [8.5 * 3600, 26 * 3600, 23 * 3600]


def test_spark_s_far_dates_do_not_wrap_round(opened):
    ends = [datetime(2020, 1, 1), datetime(9999, 12, 31)]
    pq.write_table(pa.table({"ends": ends}), buffer := io.BytesIO(), flavor="spark")
    assert read_columns(opened(buffer.getvalue()), ["ends"])["ends"].values.tolist() == ends


def test_json_s_milliseconds_are_dates_under_any_name(opened):
    file = opened('[{"seen": 1688486400000}, {"seen": 1688486461000}]')
    expected = [datetime(2023, 7, 4, 16), datetime(2023, 7, 4, 16, 1, 1)]
    assert read_columns(file, ["seen"])["seen"].values.tolist() == expected

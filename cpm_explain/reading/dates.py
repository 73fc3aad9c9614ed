"""Dates, as they are written in different places and stored by different programs."""

import re
import warnings
from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
import pandas as pd

from cpm_explain.reading.spellings import Readings

_TIME = r"(?:,?[ T]+\d{1,2}:\d\d.*)?"
_ISO = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.]*(Z|[-+]\d\d:?\d\d)?)?"
_YEAR_FIRST = rf"\d{{4}}([-/.]\d\d?[-/.]\d\d?{_TIME}|-(0[1-9]|1[0-2])|\d{{4}}T\d{{6}}Z?)"
_IN_FIGURES = r"\d\d?[-/.]\d\d?[-/.]"
_YEAR_LAST = rf"{_IN_FIGURES}\d{{4}}{_TIME}"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_IN_WORDS = rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}\.?[-/ ]{MONTH}|{MONTH}[- ]{_DAY}),?[-/ ]"
_NAMED = rf"(?:{_IN_WORDS}|{MONTH}[-/ ])\d{{4}}{_TIME}"
_SHORT_YEAR = rf"^({_IN_FIGURES}|{_IN_WORDS}|{MONTH}[-/]|q[1-4][- ])(\d\d)({_TIME})$"
_FIRST_SHORT_YEAR = 1969  # As POSIX reads a year of two digits.
_MANY_YEARS = 10

# Hours east of UTC. IST, BST and CST each name several zones, and so are not here.
_ZONES = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4, "UTC": 0}
_ZONES |= {"GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
_ZONES_BY_COMPANY = {"CST": -6, "BST": 1}  # What they mean beside one of those.
_ZONE = r"(?<=[\dMm]) (?![AP]M)([A-Z]{3,4})$"

_DATE_NAME = r"(?i)(?<!to[ _])(?<![a-z])(date|dob)(?![a-z])|_on$|(?-i:[a-z]Date)$"
_DATE_NAME += r"|^(joined|born|hired|opened|closed|created|updated|day)$"
_MOMENT_NAME = rf"{_DATE_NAME}|time|created|updated|modified|_at$|(?-i:[a-z]At)$|(?<![a-z])ts$"
_MILLISECONDS_IN_A_DAY = 86_400_000


def _offset(found: re.Match[str]) -> str:
    return f" {found[1]}{int(found[2]):02}:{found[3] or '00'}"


def _quarter(found: re.Match[str]) -> str:
    return f"{found[2]}-{3 * int(found[1]) - 2}-1"


def _week(found: re.Match[str]) -> str:
    return str(date.fromisocalendar(int(found[1]), 1, 1) + timedelta(weeks=int(found[2]) - 1))


# Other spellings, each with its rewriting as one that pandas reads rightly.
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?<=\d) ?(\([a-z ]+\)|\[[\w/]+\])$", ""),  # +0900 (Japan Standard Time)
    (r" ?(?:GMT|UTC) ?([-+])(\d\d?)(?::?(\d\d))?$", _offset),  # pandas reverses their sign.
    (r" at ", " "),
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
    (rf"^(\d\d?)/?({MONTH})/?(\d{{4}}|\d\d)(?:$|[: ](.+))", r"\1 \2 \3 \4"),  # 13FEB2024:09:30
    (rf"^(?:[a-z]{{3}} )?({MONTH}) +(\d\d?) (\d\d:.*) (\d{{4}})$", r"\1 \2 \4 \3"),  # Year last.
    (rf"^({MONTH}) ?['’](\d\d)$", r"\1-\2"),
    (rf"^(\d{{4}})[- ]({MONTH})$", r"\2 \1"),
    (r"^(0?[1-9]|1[0-2])[-/](\d{4})$", r"\2-\1-01"),
    (r"^(\d{4})[/m](0?[1-9]|1[0-2])$", r"\1-\2-01"),
    (r"^(\d{4})[- ]?(q[1-4])$", r"\2 \1"),
    (r"^([12]\d{3})-?w([0-5]\d)$", _week),
    (r"^/Date\((-?\d{1,13})([-+]\d{4})?\)/$", lambda m: str(np.datetime64(int(m[1]), "ms"))),
]


def read_dates(texts: pd.Series) -> Readings:
    """With the "day-first" and with the "month-first". A time with a zone is put in UTC."""
    figures = texts.str.fullmatch(rf"{_ISO}|\d+[-/.]\d+[-/.]\d+( [\d:]+)?")  # Need no rewriting.
    others = texts[~figures].str.normalize("NFKC")
    for pattern, rewriting in _REWRITES:
        others = _rewritten(others, pattern, rewriting)
    texts, note = _with_centuries(texts.where(figures, _with_offsets(others)))
    quarters = texts[texts.str.match("[qQ]")]
    texts[quarters.index] = _rewritten(quarters, r"^q([1-4])[- ](\d{4})$", _quarter)
    plain = texts.str.fullmatch(_YEAR_FIRST) | texts.str.fullmatch(_NAMED, case=False)
    known = _timestamps(texts[plain])
    parts = texts[texts.str.fullmatch(_YEAR_LAST)].str.extract(r"(\d+)\D(\d+)\D(\d+)(.*)")

    def read(month: int, day: int) -> pd.Series:
        if parts.empty:
            return known.reindex(texts.index)
        months, days = parts[month].str.zfill(2), parts[day].str.zfill(2)
        possible = (parts[2] + "-" + months + "-" + days + parts[3])[months <= "12"]
        return pd.concat([known, _timestamps(possible)]).reindex(texts.index)

    return Readings({"day-first": read(1, 0), "month-first": read(0, 1)}, note=note)


def dates_in_numbers(name: str, numbers: pd.Series) -> pd.Series | None:
    """The dates that JSON or a spreadsheet stored as numbers, if the name and range say so."""
    low, high = numbers.min(), numbers.max()
    unit = None
    if 1e11 < max(high, -low) < 1e13 and (numbers.dropna() % _MILLISECONDS_IN_A_DAY == 0).all():
        unit = "ms"  # Midnights, under any name.
    elif re.search(_MOMENT_NAME, name) or (1e11 < low < 1e13 and (numbers % 1000 == 0).all()):
        scales = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # From 1998 to 2039.
        unit = next((one for one, n in scales.items() if 9e8 * n < low <= high < 2.2e9 * n), None)
    if unit:
        return pd.to_datetime(numbers, unit=unit).dt.as_unit("us")
    if not re.search(_DATE_NAME, name):
        return None
    if 10_000 < low <= high < 60_000:
        days = pd.to_datetime(numbers, unit="D", origin="1899-12-30")
        return days.dt.round("s").dt.as_unit("us")
    if not 1e7 < low <= high < 1e8:
        return None
    days = pd.to_datetime(numbers.map("{:.0f}".format), format="%Y%m%d", errors="coerce")
    return days.dt.as_unit("us") if days.count() == numbers.count() else None


def _rewritten(texts: pd.Series, pattern: str, new: str | Callable[..., str]) -> pd.Series:
    compiled = re.compile(pattern, re.IGNORECASE)
    return texts.map(lambda text: compiled.sub(new, text).strip()).astype("str")


def _with_offsets(texts: pd.Series) -> pd.Series:
    """An offset for each zone's name. Times that are all in one unknown zone keep their clock."""
    names = set(texts.str.extract(_ZONE)[0].dropna())
    if len(names) == 1 and not names & set(_ZONES):
        return texts.str.replace(_ZONE, "", regex=True)
    zones = _ZONES | _ZONES_BY_COMPANY
    for name in names & set(zones):
        texts = texts.str.replace(f" {name}$", f" {zones[name]:+03}:00", regex=True)
    return texts


def _with_centuries(texts: pd.Series) -> tuple[pd.Series, str]:
    """Years of two digits get the century that keeps them together: 40 to 05 is 1940 to 2005."""
    short = texts[texts.str.fullmatch(_SHORT_YEAR, case=False)]
    if short.empty:
        return texts, ""
    parts = short.str.extract(_SHORT_YEAR, re.IGNORECASE)
    if _are_days(parts[1]) and not short.str.match(r"(0?\d|1[0-2])\D").any():
        # Such as 24-02-13, with the year first, or Nov-23, with none.
        texts = texts.str.replace(r"^([7-9]\d\D\d\d?\D\d\d)\b", r"19\1", regex=True)
        return texts.str.replace(r"^(\d\d\D\d\d?\D\d\d)\b", r"20\1", regex=True), ""
    years = np.unique(parts[1].astype(int))
    first = _FIRST_SHORT_YEAR
    if len(years) >= _MANY_YEARS:
        gaps = np.diff(years, prepend=years[-1] - 100)
        start, half_span = years[gaps.argmax()], (100 - gaps.max()) // 2
        first = (start + half_span - 1945) % 100 + 1945 - half_span  # The middle is 1945 to 2044.
    full = ((parts[1].astype(int) - first) % 100 + first).astype("str")
    note = f"Years of two digits were put in the hundred years from the {first // 10}0s on."
    return (parts[0] + full + parts[2]).reindex(texts.index).fillna(texts), note


def _are_days(numbers: pd.Series) -> bool:
    """Whether they spread over a month, as years seldom do."""
    days = numbers.astype(int)
    return days.nunique() >= _MANY_YEARS and 1 <= days.min() <= 3 and 29 <= days.max() <= 31


def _timestamps(texts: pd.Series) -> pd.Series:
    def read(some: pd.Series, form: str) -> pd.Series:
        stamps = pd.to_datetime(some, format=form, utc=True, errors="coerce")
        return stamps.dt.tz_localize(None).dt.as_unit("us")

    with warnings.catch_warnings(action="ignore"):
        quick = read(texts, "ISO8601")
        return quick.fillna(read(texts[quick.isna()], "mixed"))

"""Numbers, dates and "no value", as they are written in different places."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpm_explain.reading.units import split_amount

# Spaces of every width, and the marks that copying and pasting leaves but no one sees.
BLANKS = " \t\n\r\v\f\x1a\x85\xa0\u202f\u205f\u2060\u3000\ufeff\u2028\u2029\u200e\u200f"
BLANKS += "".join(map(chr, range(0x2000, 0x200C)))
MISSING = {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"}
MISSING |= {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING |= {"#spill!", "#calc!", "#nv", "#wert!", "#bezug!", "#zahl!"}
MISSING |= {"#" * width for width in range(4, 41)}  # What a column that is too narrow shows.
# These can be categories too: "none" is a kind of veneer, and "-" a class.
MISSING_IF_NUMERIC = {"-", "--", "–", "—", ".", "..", "...", "none", "missing", "unknown", "nil"}
MISSING_IF_NUMERIC |= {"inf", "-inf", "+inf", "infinity", "-infinity"}

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:G\d\d)*(?:G\d{3})+)(?:D\d*)?|D\d+)(?:[eE][-+]?\d+)?"
_TIME = r"(?:,?[ T]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}([-/.]\d\d?[-/.]\d\d?{_TIME}|-(0[1-9]|1[0-2])|\d{{4}}T\d{{6}}Z?)"
_IN_FIGURES = r"\d\d?[-/.]\d\d?[-/.]"
_YEAR_LAST = rf"{_IN_FIGURES}\d{{4}}{_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_IN_WORDS = rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[-/ ]{_MONTH}|{_MONTH} {_DAY}),?[-/ ]"
_NAMED = rf"(?:{_IN_WORDS}|{_MONTH}[- ])\d{{4}}{_TIME}"
_SHORT_YEAR = rf"^({_IN_FIGURES}|{_IN_WORDS})(\d\d)({_TIME})$"
FIRST_SHORT_YEAR = 1969  # As POSIX reads a year of two digits.


@dataclass(frozen=True)
class Readings:
    """Some texts read by each of two conventions, with NaN or NaT where one does not fit.

    `amounts` has the fields of each text's `Amount`, unless all are dates or bare numbers.
    """

    by_convention: dict[str, pd.Series]
    amounts: pd.DataFrame | None = None

    @property
    def readable(self) -> np.ndarray:
        first, second = self.by_convention.values()
        return (first.notna() | second.notna()).to_numpy()

    @property
    def ambiguous(self) -> np.ndarray:
        first, second = self.by_convention.values()
        return (first.notna() & second.notna() & (first != second)).to_numpy()

    @property
    def evidence(self) -> set[str]:
        """The conventions that some text needs."""
        first, second = self.by_convention
        fits = {name: values.notna() for name, values in self.by_convention.items()}
        return {a for a, b in ((first, second), (second, first)) if (fits[a] & ~fits[b]).any()}

    def values(self, preferred: str | None) -> pd.Series:
        first, second = sorted(self.by_convention, key=lambda name: name != preferred)
        return self.by_convention[first].fillna(self.by_convention[second])


def read_numbers(texts: pd.Series) -> Readings:
    """By a decimal "point" and by a decimal "comma". Signs such as $, and units, are dropped."""
    if texts.str.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?").all():  # As a program wrote them: quick.
        point = texts.astype("float64[pyarrow]").astype(float)
        grouped = texts.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")
        whole = point.mask(texts.str.contains(".", regex=False))
        return Readings({"point": point, "comma": whole.mask(grouped, (1000 * point).round())})
    amounts = pd.DataFrame(list(map(split_amount, texts)), texts.index)
    digits = amounts["digits"]
    # As an exponent, because 8.2 * 1e6 is not quite 8,200,000.
    digits += ("e" + amounts["power"].astype("str")).where(amounts["power"] > 0, "")

    def read(decimal: str, group: str) -> pd.Series:
        groups = f"[{group} '’]"
        fits = digits.str.fullmatch(_NUMBER.replace("G", groups).replace("D", f"[{decimal}]"))
        plain = digits[fits].str.replace(groups, "", regex=True).str.replace(decimal, ".")
        return plain.astype(float).replace([np.inf, -np.inf], np.nan).reindex(texts.index)

    return Readings({"point": read(".", ","), "comma": read(",", ".")}, amounts)


def read_dates(texts: pd.Series) -> Readings:
    """With the "day-first" and with the "month-first". A time with a zone is put in UTC."""
    texts = texts.copy()
    short = has_short_year(texts)
    texts[short] = texts[short].str.replace(_SHORT_YEAR, _with_century, regex=True, case=False)
    plain = texts.str.fullmatch(_YEAR_FIRST) | texts.str.fullmatch(_NAMED, case=False)
    known = _timestamps(texts[plain])
    parts = texts[texts.str.fullmatch(_YEAR_LAST)].str.extract(r"(\d+)\D(\d+)\D(\d+)(.*)")

    def read(month: int, day: int) -> pd.Series:
        if parts.empty:
            return known.reindex(texts.index)
        months, days = parts[month].str.zfill(2), parts[day].str.zfill(2)
        possible = (parts[2] + "-" + months + "-" + days + parts[3])[months <= "12"]
        return pd.concat([known, _timestamps(possible)]).reindex(texts.index)

    return Readings({"day-first": read(1, 0), "month-first": read(0, 1)})


def has_short_year(texts: pd.Series) -> pd.Series:
    return texts.str.fullmatch(_SHORT_YEAR, case=False)


def _with_century(date: re.Match[str]) -> str:
    year = (int(date[2]) - FIRST_SHORT_YEAR) % 100 + FIRST_SHORT_YEAR
    return f"{date[1]}{year}{date[3]}"


def _timestamps(texts: pd.Series) -> pd.Series:
    def read(some: pd.Series, form: str) -> pd.Series:
        stamps = pd.to_datetime(some, format=form, utc=True, errors="coerce")
        return stamps.dt.tz_localize(None).dt.as_unit("us")

    with warnings.catch_warnings(action="ignore"):
        quick = read(texts, "ISO8601")
        return quick.fillna(read(texts[quick.isna()], "mixed"))

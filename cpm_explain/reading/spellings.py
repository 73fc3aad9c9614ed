"""Numbers, dates and "no value", as they are written in different places."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

MISSING = {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"}
MISSING |= {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
# These can be categories too: "none" is a kind of veneer, and "-" a class.
NO_AMOUNT = {"-", "--", "–", "—", ".", "..", "...", "none", "missing", "unknown", "nil"}
NO_AMOUNT |= {"inf", "-inf", "+inf", "infinity", "-infinity"}

_UNIT = r"(?:US\$|R\$|[$€£¥₹%]|USD|EUR|GBP|CHF)"
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:G\d\d)*(?:G\d{3})+)(?:D\d*)?|D\d+)(?:[eE][-+]?\d+)?"
_TIME = r"(?:,?[ T]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}([-/.]\d\d?[-/.]\d\d?{_TIME}|-(0[1-9]|1[0-2])|\d{{4}}T\d{{6}}Z?)"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_NAMED = (
    rf"(?:[a-z]{{3,9}},? )?(?:(?:{_DAY}[-/ ]{_MONTH}|{_MONTH} {_DAY}),?[-/ ](?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ]\d{{4}}){_TIME}"
)


@dataclass(frozen=True)
class Readings:
    """Some texts read by each of two conventions, with NaN or NaT where one does not fit."""

    by_convention: dict[str, pd.Series]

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
    """By a decimal "point" and by a decimal "comma". Currency and per cent signs are dropped."""
    if texts.str.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?").all():  # As a program wrote them: quick.
        point = texts.astype("float64[pyarrow]").astype(float)
        grouped = texts.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")
        whole = point.mask(texts.str.contains(".", regex=False))
        return Readings({"point": point, "comma": whole.mask(grouped, (1000 * point).round())})
    texts = texts.str.normalize("NFKC")  # Wide digits, and spaces that do not break.
    for pattern, replacement in [
        ("[−–]", "-"),
        (rf"^'|\s*{_UNIT}\s*", ""),
        (r"^\((.*)\)$", r"-\1"),
        (r"^([\d.,]+)-$", r"-\1"),
    ]:
        texts = texts.str.replace(pattern, replacement, regex=True).str.strip()

    def read(decimal: str, group: str) -> pd.Series:
        groups = f"[{group} '’]"
        fits = texts.str.fullmatch(_NUMBER.replace("G", groups).replace("D", f"[{decimal}]"))
        plain = texts[fits].str.replace(groups, "", regex=True).str.replace(decimal, ".")
        return plain.astype(float).replace([np.inf, -np.inf], np.nan).reindex(texts.index)

    return Readings({"point": read(".", ","), "comma": read(",", ".")})


def read_dates(texts: pd.Series) -> Readings:
    """With the "day-first" and with the "month-first". A time with a zone is put in UTC."""
    plain = texts.str.fullmatch(_YEAR_FIRST) | texts.str.fullmatch(_NAMED, case=False)
    known = _timestamps(texts[plain])
    parts = texts[texts.str.fullmatch(_YEAR_LAST)].str.extract(r"(\d+)\D(\d+)\D(\d+)(.*)")
    # Two-digit years are read as POSIX reads them.
    year = parts[2].map(lambda y: y if len(y) == 4 else ("19" if y >= "69" else "20") + y)

    def read(month: int, day: int) -> pd.Series:
        if parts.empty:
            return known.reindex(texts.index)
        written = year + "-" + parts[month].str.zfill(2) + "-" + parts[day].str.zfill(2) + parts[3]
        possible = written[parts[month].astype(int) <= 12]
        return pd.concat([known, _timestamps(possible)]).reindex(texts.index)

    return Readings({"day-first": read(1, 0), "month-first": read(0, 1)})


def _timestamps(texts: pd.Series) -> pd.Series:
    def read(some: pd.Series, form: str) -> pd.Series:
        stamps = pd.to_datetime(some, format=form, utc=True, errors="coerce")
        return stamps.dt.tz_localize(None).dt.as_unit("us")

    with warnings.catch_warnings(action="ignore"):
        quick = read(texts, "ISO8601")
        return quick.fillna(read(texts[quick.isna()], "mixed"))

"""Times of day and durations, as numbers."""

import re

import pandas as pd

from cpm_explain.reading.spellings import Readings

_AMOUNT = r"\d+(?:\.\d+)?"
_TIME = re.compile(
    r"^(?P<minus>-)?(?:p(?![^t]*m))?"  # In ISO 8601, P1M is a month.
    rf"(?:(?P<weeks>{_AMOUNT}) ?w(?:eeks?)?[ ,]*)?"
    rf"(?:(?P<days>{_AMOUNT})(?: ?d(?:ays?)?[ ,+]*|\.(?=\d+:)))?t?"
    rf"(?:(?P<hours>{_AMOUNT}) ?h(?:(?:ou)?rs?)?[ ,]*)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?m(?:in(?:ute)?s?)?[ ,]*)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?s(?:ec(?:ond)?s?)?)?"
    r"(?:(?P<first>\d+):(?P<second>[0-5]\d(?:\.\d+)?)(?::(?P<third>[0-5]\d(?:\.\d+)?))?"
    r"(?:\s?(?P<half>[ap])\.?m\.?)?)?$"
)
_SECONDS = pd.Series({"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1})


def read_times(texts: pd.Series) -> Readings:
    """Seconds if any text names a unit. Otherwise the unit before the colon: 9:30 is 9.5."""
    texts = texts.mask(texts.str.contains("^-?P|:"), texts.str.lower())  # 34D is no duration.
    if texts.str.match(r"\d+:").any():  # Among times, Excel gives 25:00 as a date.
        texts = texts.str.replace(r"^1900-01-(\d\d) ", r"\1 days ", regex=True)
    parts = texts.str.extract(_TIME)
    numbers = parts.drop(columns=["minus", "half"]).astype(float)
    if texts.str.contains(r"\d ?m\b").any() and not texts.str.contains(r"\d ?[hs]|^pt").any():
        numbers.loc[:] = float("nan")  # Months or metres.

    hour = numbers["first"].mask(parts["half"].notna(), numbers["first"] % 12)
    hour += 12 * (parts["half"] == "p")
    clock = 3600 * hour + 60 * numbers["second"] + numbers["third"].fillna(0)
    has_seconds = numbers["third"].notna()
    if hour[has_seconds].max() < 10:  # Beside 1:02:15, 59:30 is minutes and seconds.
        clock = clock.where(has_seconds, clock / 60)
    named = (numbers[_SECONDS.index] * _SECONDS).sum(axis=1, min_count=1)
    # Python writes five minutes below zero as "-1 day, 23:55:00".
    sign = 1 - 2 * parts["minus"].notna()
    seconds = (sign * named + clock).fillna(sign * named).fillna(sign * clock)
    if named.notna().any():
        return Readings({"time": seconds}, note="Durations were read as seconds.")
    return Readings({"time": seconds / 3600}, note="Times were read as numbers: 1:30 is 1.5.")

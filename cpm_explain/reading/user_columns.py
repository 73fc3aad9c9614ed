"""What each column of a user's file holds: numbers, dates, categories, ids or free text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import choose
from cpm_explain.reading import spellings
from cpm_explain.reading.limits import MAX_CATEGORIES
from cpm_explain.reading.spellings import MISSING, NO_AMOUNT, Readings
from cpm_explain.reading.user_files import UserFile

_CONVENTIONS = {"number": ("point", "comma"), "date": ("day-first", "month-first")}
_FLAGS = {"number": "--decimal", "date": "--dates"}
_READERS = {"number": spellings.read_numbers, "date": spellings.read_dates}
_STORED = {"number": (Real, Decimal), "date": (datetime,)}
_LEAST_READABLE = 0.95
_FEW_VALUES = 20
_CELLS_TRIED = 300
_ID_NAME = re.compile(
    r"(?i:^(unnamed: 0|column_1|#|index|no\.?|row ?_?(number|num|no|names?)?)$)"
    r"|(?i:(^|[^a-z])(id|uuid|guid)($|[^a-z]))|[a-z]I[dD]$"
    r"|(?i:^(customer|client|user|patient|passenger|account|employee|case|loan|order|record)"
    r"[ _]?(id|no|number)$)"
)


@dataclass(frozen=True)
class ReadColumn:
    """`kind` is "number", "date" or "category". `aside` says why it is no use as a feature."""

    values: pd.Series
    kind: str
    aside: str = ""
    note: str = ""


def read_columns(
    file: UserFile,
    names: Sequence[str],
    decimal: str | None = None,
    dates: str | None = None,
    categorical: Collection[str] = (),
) -> dict[str, ReadColumn]:
    """Convert the columns. `decimal` and `dates` settle spellings such as 1.234 and 01/02/2024."""
    asked = {
        kind: choose(given, _CONVENTIONS[kind], f"value of {_FLAGS[kind]}")
        for kind, given in (("number", decimal), ("date", dates))
        if given is not None
    }
    found = {name: None if name in categorical else _amounts(file, name) for name in names}
    columns = {}
    for name, amounts in found.items():
        if amounts is None:
            kind = "category"
            values = file.labels(name)
            note = _category_note(file.text(name), values)
        else:
            kind = amounts.kind
            others = [other.readings for other in found.values() if other and other.kind == kind]
            convention, note = _convention(file, name, amounts, others, asked.get(kind))
            values = amounts.values(convention)
            note = f"{note} {amounts.note}".strip()
        columns[name] = ReadColumn(values, kind, _why_set_aside(name, values, kind), note)
    return columns


@dataclass(frozen=True)
class _Amounts:
    """Numbers or dates: those `stored` as such, and the readings of those `written` as text."""

    kind: str
    stored: pd.Series
    written: pd.Series
    texts: pd.Series  # The distinct `written` cells, in the order of `readings`.
    readings: Readings
    note: str

    def values(self, convention: str | None) -> pd.Series:
        read = self.readings.values(convention).set_axis(self.texts).reindex(self.written)
        values = self.stored.fillna(read.set_axis(self.written.index))
        whole = self.kind == "number" and ((values % 1 == 0) & (values.abs() < 2**53)).all()
        return values.astype("int64") if whole else values


def _amounts(file: UserFile, name: str) -> _Amounts | None:
    cells = file.cells[name]
    for kind, read in _READERS.items():
        stored = _stored(cells, kind)
        if stored.notna().sum() == cells.notna().sum():
            written = pd.Series([], dtype="str")
        else:
            written = file.text(name)[stored.isna()]
        written = written[~written.str.lower().isin(MISSING | NO_AMOUNT)]
        tried = written.iloc[:: len(written) // _CELLS_TRIED + 1]
        digits = any(character.isdigit() for character in "".join(tried))
        if stored.isna().all() and not (digits and read(tried).readable.mean() >= 0.5):
            continue
        texts = written.drop_duplicates()
        readings = read(texts)
        odd = written[written.isin(texts[~readings.readable])]
        varied = readings.readable.sum() + stored.nunique() > _FEW_VALUES / 2
        few_odd = len(odd) <= (1 - _LEAST_READABLE) * (len(written) + stored.notna().sum())
        if (len(odd) and not (varied and few_odd)) or _are_codes(texts):
            continue
        note = ""
        if len(odd):
            note = (
                f"{len(odd):,} cell(s) that are not {kind}s count as missing, such as "
                f"{odd.iloc[0][:40]!r} on line {odd.index[0]}."
            )
        elif texts.str.endswith("%").any():
            note = "Per cent signs were dropped: 5% is 5."
        return _Amounts(kind, stored, written, texts, readings, note)
    return None


def _stored(cells: pd.Series, kind: str) -> pd.Series:
    """The cells that the file itself marks as numbers, or as dates. The rest are missing."""
    if pd.api.types.is_object_dtype(cells):
        fits = cells.map(lambda c: isinstance(c, _STORED[kind]) and not isinstance(c, bool))
        cells = cells.where(fits)
    elif cells.dtype.kind not in ("iuf" if kind == "number" else "M"):
        cells = pd.Series(np.nan, cells.index)
    if kind == "date":
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None).dt.as_unit("us")
    return pd.to_numeric(cells, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)


def _are_codes(texts: pd.Series) -> bool:
    """Postcodes and the like: digits of one length, some with a zero in front."""
    alike = texts.str.fullmatch(r"\d{4,}").all() and texts.str.len().nunique() == 1
    return bool(alike and texts.str.startswith("0").any())


def _convention(
    file: UserFile, name: str, amounts: _Amounts, others: list[Readings], asked: str | None
) -> tuple[str | None, str]:
    """How to read the cells that can be read in two ways, and a note that says so."""
    kind = amounts.kind
    readings = amounts.readings
    if not readings.ambiguous.any():
        return None, "Decimal commas." if "comma" in readings.evidence else ""
    place = int(readings.ambiguous.argmax())
    line = amounts.texts.index[place]
    cell = amounts.texts.iloc[place]
    meant = {
        convention: f"{one.iloc[place]:.15g}" if kind == "number" else f"{one.iloc[place]:%d %B %Y}"
        for convention, one in readings.by_convention.items()
    }
    evidence = {asked} if asked else readings.evidence
    if not evidence:
        evidence = set().union(*(other.evidence for other in others))
    if not evidence and kind == "date" and re.match(r"\d+\.", cell):
        evidence = {"day-first"}  # No country writes the month first with full stops.
    if not evidence and kind == "number" and file.separator == "," and "." in cell:
        evidence = {"point"}
    if len(evidence) != 1:
        ways = " or ".join(f"{value} ({_FLAGS[kind]} {way})" for way, value in meant.items())
        raise InputError(
            f"On line {line}, {cell!r} in column {name!r} could be {ways}, and the file does not "
            "settle which. Add one of those options."
        )
    (convention,) = evidence
    obvious = convention == "point" and "," not in cell and readings.evidence == {"point"}
    return convention, "" if obvious else f"{cell} was read as {meant[convention]}."


def _category_note(texts: pd.Series, labels: pd.Series) -> str:
    pairs = pd.DataFrame({"text": texts, "label": labels}).dropna().drop_duplicates()
    if len(merged := pairs[pairs["text"] != pairs["label"]]):
        text, label = merged.iloc[0]
        return f"Spellings were merged, such as {text[:40]!r} into {label[:40]!r}."
    return ""


def _why_set_aside(name: str, values: pd.Series, kind: str) -> str:
    filled = values.dropna()
    distinct = filled.nunique()
    named_as_id = _ID_NAME.search(name)
    if distinct == 0 or (distinct == 1 and len(filled) == len(values)):
        return "has one value" if distinct else "is empty"
    if distinct <= _FEW_VALUES or kind == "date":
        return "is an id" if distinct == len(values) >= _FEW_VALUES and named_as_id else ""
    if kind == "number":
        counts_rows = filled.iloc[0] in (0, 1) and (filled.diff().iloc[1:] == 1).all()
        named = named_as_id and distinct > len(filled) / 2 and (filled % 1 == 0).all()
        return "is an id" if counts_rows or named else ""
    words = filled.drop_duplicates().str.count(" ").mean() + 1
    if distinct > len(filled) / 2 or (words > 6 and distinct > len(filled) / 10):
        return "is free text" if words > 1.5 else "is an id or a name"
    return f"has more than {MAX_CATEGORIES:,} categories" if distinct > MAX_CATEGORIES else ""

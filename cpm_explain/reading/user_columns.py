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
from cpm_explain.reading.dates import MONTH, dates_in_numbers, read_dates
from cpm_explain.reading.limits import MAX_CATEGORIES
from cpm_explain.reading.spellings import MISSING, MISSING_IF_NUMERIC, Readings, read_numbers
from cpm_explain.reading.times import read_times
from cpm_explain.reading.units import SYMBOL
from cpm_explain.reading.user_files import UserFile

_CONVENTIONS = {"number": ("point", "comma"), "date": ("day-first", "month-first")}
_FLAGS = {"number": "--decimal", "date": "--dates"}
_READERS = {"number": read_numbers, "time": read_times, "date": read_dates}
_STORED = {"number": (Real, Decimal), "time": (), "date": (datetime,)}
_MIN_READABLE = 0.95
_FEW_VALUES = 20
_SAMPLE_CELLS = 300
_LOOKS_ORDERED = rf"[-+(<>≤≥~≈ ]*{SYMBOL}? *[0-9]|(?i:{MONTH})[- ]\d"
# What pandas and R call an index that was saved, read as a column and saved again.
_OLD_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|level_0|__index_level_0__|\.\.\.1")
_ID_NAME = re.compile(
    r"(?i:^(column_1|#|index|no\.?|row ?_?(number|num|no|names?)?)$)"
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
    found = {name: "" if name in categorical else _parse(file, name) for name in names}
    measured = [one for one in found.values() if isinstance(one, _ParsedColumn)]
    columns = {}
    for name, parsed in found.items():
        if not isinstance(parsed, _ParsedColumn):
            kind = "category"
            values = file.labels(name)
            note = f"{parsed} {_category_note(file.text(name), values)}".strip()
        else:
            kind = parsed.kind
            others = [one.readings for one in measured if one.kind == kind]
            convention, note = _convention(file, name, parsed, others, asked.get(kind))
            values = parsed.values(convention)
            note = f"{note} {_parsing_note(parsed)}".strip()
            if kind == "number" and (days := dates_in_numbers(name, values)) is not None:
                kind, values = "date", days
                note = f"{note} These are dates, saved as numbers.".strip()
            kind = "number" if kind == "time" else kind
        columns[name] = ReadColumn(values, kind, _why_set_aside(name, values, kind), note)
    return columns


@dataclass(frozen=True)
class _ParsedColumn:
    """The cells `stored` as numbers or dates, and the readings of those `written` as text."""

    kind: str
    stored: pd.Series
    written: pd.Series
    texts: pd.Series  # The distinct `written` cells, in the order of `readings`.
    readings: Readings
    stray: pd.Series  # The `written` cells that could not be read.

    def values(self, convention: str | None) -> pd.Series:
        values = self.stored.fillna(self._by_row(self.readings.values(convention)))
        if (amounts := self.readings.amounts) is not None and amounts["side"].any():
            side = self._by_row(amounts["side"]).fillna(0)
            values = _past_bounds(values, side, self._by_row(amounts["at_limit"]).eq(True))
        whole = self.kind != "date" and ((values % 1 == 0) & (values.abs() < 2**53)).all()
        return values.astype("int64") if whole else values

    def _by_row(self, by_text: pd.Series) -> pd.Series:
        found = by_text.set_axis(self.texts).reindex(self.written)
        return found.set_axis(self.written.index).reindex(self.stored.index)


def _past_bounds(values: pd.Series, side: pd.Series, at_limit: pd.Series) -> pd.Series:
    """>200 is 200. If 200 is also an exact reading, it is one step more, to stay apart from it."""
    exact = np.unique(values[side == 0].dropna())
    if len(exact) < 2:
        return values
    values = values.mask(at_limit, np.where(side > 0, exact[-1], exact[0]))
    step = float(f"{np.diff(exact).min():.6g}")
    return values.mask(values.isin(exact) & (side != 0), (values + side * step).round(12))


def _parse(file: UserFile, name: str) -> _ParsedColumn | str:
    """The column as numbers, times or dates, or else a note if it looks like them."""
    cells = file.cells[name]
    filled = pd.Series([], dtype="str") if cells.dtype.kind in "iufM" else file.text(name)
    filled = filled[~filled.str.lower().isin(MISSING | MISSING_IF_NUMERIC | file.missing)]
    codes = pd.to_numeric(list(file.missing), errors="coerce")  # -999 may stand for no value.
    if pd.notna(codes).any():
        filled = filled[~filled.str.replace(r"[.,]0{1,2}$", "", regex=True).isin(file.missing)]
    why_not = ""
    found = []
    for kind, read in _READERS.items():
        stored = _stored(cells, kind)
        written = filled.drop(stored.dropna().index, errors="ignore") if stored.count() else filled
        stored = stored.mask(stored.isin(codes)) if kind == "number" else stored
        tried = written.iloc[:: len(written) // _SAMPLE_CELLS + 1]
        digits = any(character.isdigit() for character in "".join(tried))
        if stored.isna().all() and not (digits and (fits := read(tried).readable).mean() >= 0.5):
            if kind == "number" and digits and tried.str.match(_LOOKS_ORDERED).mean() >= 0.5:
                why_not = _not_numbers(tried[~fits])
            continue
        texts = written.drop_duplicates()
        readings = _in_one_unit(read(texts), texts, written, stored.count())
        stray = written[written.isin(texts[~readings.readable])]
        varied = readings.readable.sum() + stored.nunique() > _FEW_VALUES / 2
        few_stray = len(stray) <= (1 - _MIN_READABLE) * (len(written) + stored.count())
        suffixed = texts[:0] if readings.amounts is None else texts[readings.amounts["suffixed"]]
        if kind == "time":
            suffixed = texts[~texts.str.contains(":|^-?P")]
        if len(stray) and not (varied and few_stray):
            why_not = _not_numbers(stray)
        elif len(suffixed) and not varied:  # Such as 1 star to 5 stars, or 0, 1, 2 and 3+.
            why_not = _not_numbers(suffixed)
        elif _are_codes(texts):
            why_not = "These were taken as categories: they are codes with zeros in front."
        else:
            found.append(_ParsedColumn(kind, stored, written, texts, readings, stray))
            if stray.empty:
                break
    return min(found, key=lambda one: len(one.stray)) if found else why_not


def _not_numbers(cells: pd.Series) -> str:
    return (
        "These were taken as categories, since some cells are not plain numbers or dates, such "
        f"as the one on line {cells.index[0]}."
    )


def _in_one_unit(readings: Readings, texts: pd.Series, written: pd.Series, stored: int) -> Readings:
    """Without the cells in another unit or currency than the commonest: $100 is not ¥100.

    A number with no sign is in the column's currency, a bound with no unit is in the column's
    unit, and zero is zero in any unit.
    """
    if readings.amounts is None or not readings.readable.any():
        return readings
    counts = written.value_counts().reindex(texts).to_numpy() * readings.readable
    counts *= (readings.amounts["side"] == 0).to_numpy()
    amounts = readings.amounts.assign(count=counts)
    units = amounts.groupby("unit")["count"].sum().add(pd.Series({"": stored}), fill_value=0)
    symbols = amounts.groupby("symbol")["count"].sum().drop("", errors="ignore")
    bare_bound = (amounts["unit"] == "") & (amounts["side"] != 0)
    other = (amounts["unit"] != units.idxmax()) & ~bare_bound
    if len(symbols):
        other |= ~amounts["symbol"].isin(["", symbols.idxmax()])
    other &= readings.values(None) != 0
    kept = {name: values.mask(other) for name, values in readings.by_convention.items()}
    return Readings(kept, readings.amounts)


def _parsing_note(parsed: _ParsedColumn) -> str:
    """What was assumed in reading the cells. Notes go into reports, so they quote no cell."""
    notes = [parsed.readings.note]
    if len(stray := parsed.stray):
        notes.append(
            f"{len(stray):,} cell(s), from line {stray.index[0]}, are not {parsed.kind}s like the "
            "rest, and count as missing."
        )
    if (parts := parsed.readings.amounts) is not None:
        parts = parts[parsed.readings.readable]
        assumed = {
            "Per cent signs were dropped: 5% is 5.": parts["symbol"] == "%",
            "The unit was dropped.": parts["unit"] != "",
            "Multipliers were applied: 2k is 2,000.": parts["power"] > 0,
            "A reading with < or > counts as its bound, or just past it.": parts["side"] != 0,
        }
        notes += [note for note, cells in assumed.items() if cells.any()]
    return " ".join(notes).strip()


def _stored(cells: pd.Series, kind: str) -> pd.Series:
    """The cells that the file itself marks as numbers, or as dates. The rest are missing."""
    if pd.api.types.is_object_dtype(cells):
        fits = cells.map(lambda c: isinstance(c, _STORED[kind]) and not isinstance(c, bool))
        cells = cells.where(fits)
    elif cells.dtype.kind not in {"number": "iuf", "time": "", "date": "M"}[kind]:
        cells = pd.Series(np.nan, cells.index)
    if kind == "date":
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None).dt.as_unit("us")
    return pd.to_numeric(cells, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)


def _are_codes(texts: pd.Series) -> bool:
    """Postcodes and the like: digits of one length, some with a zero in front."""
    alike = texts.str.fullmatch(r"\d{4,}").all() and texts.str.len().nunique() == 1
    return bool(alike and texts.str.startswith("0").any())


def _convention(
    file: UserFile, name: str, parsed: _ParsedColumn, others: list[Readings], asked: str | None
) -> tuple[str | None, str]:
    """How to read the cells that can be read in two ways, and a note that says so."""
    kind = parsed.kind
    readings = parsed.readings
    if not readings.ambiguous.any():
        return None, "Read as with --decimal comma." if "comma" in readings.evidence else ""
    place = int(readings.ambiguous.argmax())
    line = parsed.texts.index[place]
    cell = parsed.texts.iloc[place]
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
    return convention, "" if obvious else f"Read as with {_FLAGS[kind]} {convention}."


def _category_note(texts: pd.Series, labels: pd.Series) -> str:
    notes = []
    if texts[labels.notna()].nunique() > labels.nunique():
        notes.append("Spellings of one word were merged.")
    if words := (labels.isna() & (texts != "")).sum():
        notes.append(f"{words:,} cell(s) hold a word for no value (--missing lists those words).")
    return " ".join(notes)


def _is_old_index(name: str, numbers: pd.Series) -> bool:
    """By its name, or because it counts rows and starts again where files were joined."""
    steps = numbers.diff().iloc[1:]
    counts = ((steps == 1) | (numbers.iloc[1:] <= 1)).all() and (steps == 1).mean() > 0.9
    named = _ID_NAME.search(name) or re.fullmatch(r"X(\.\d)?", name)
    return bool(_OLD_INDEX.fullmatch(name) or (named and counts))


def _why_set_aside(name: str, values: pd.Series, kind: str) -> str:
    filled = values.dropna()
    distinct = filled.nunique()
    named_as_id = _ID_NAME.search(name)
    if distinct == 0 or (distinct == 1 and len(filled) == len(values)):
        return "has one value" if distinct else "is empty"
    if kind == "number" and _is_old_index(name, filled):
        return "is an id"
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

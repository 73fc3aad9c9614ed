"""The forms in which an owner's code may have read a column of a file."""

import re
import zoneinfo
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cpm_explain.models.table.trained_values import Learned
from cpm_explain.reading.categories import label_key
from cpm_explain.reading.spellings import MISSING
from cpm_explain.reading.user_columns import ReadColumn
from cpm_explain.reading.user_files import UserFile

DTYPE_KINDS = {"number": "iuf", "date": "M"}
_MISSING_TO_PANDAS = {"", "NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "<NA>"}
_MISSING_TO_PANDAS |= {"#N/A", "#NA", "#N/A N/A", "-NaN", "-nan"}
_MISSING_TO_PANDAS |= {"1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
_OFFSET = r":\d\d(?:\.\d+)? ?(?:GMT|UTC)?([-+]\d\d:?\d\d|Z)$"
_CELLS_TRIED = 200


@dataclass(frozen=True)
class Forms:
    """One column in several forms, by the names that --model-input takes.

    The model's answers choose among the `likely` ones, of which "values" comes first and "text"
    last. `text_is_usual` says that a model which makes use of the text was trained on it.
    """

    likely: dict[str, pd.Series]
    on_request: dict[str, pd.Series] = field(default_factory=dict)
    text_is_usual: bool = True


def forms_of(
    file: UserFile, name: str, column: ReadColumn, learned: Learned, missing_is_listed: bool
) -> Forms:
    """`missing_is_listed` says that the user has listed the words for no value."""
    saved = (file.cells if file.stored is None else file.stored)[name]
    is_typed = file.stored is not None or saved.dtype.kind != "O"
    if missing_is_listed:
        absent = blank = file.text(name).map(label_key).isin(file.missing)
    elif is_typed:
        absent = blank = saved.isna()
    else:
        texts = file.text(name)
        absent = texts.isin(_MISSING_TO_PANDAS)
        blank = texts == ""

    known = learned.categories
    learned_text = any(isinstance(one, str) for one in known or ())
    if known is not None and (column.kind == "category" or learned_text):
        values = _as_learned(file.text(name), known, learned.missing)
        return Forms({"values": values, "text": saved.mask(absent & values.isna())})

    read = saved.mask(absent)  # As pandas reads it.
    read = _marked(read if is_typed else _parsed(read), absent, learned.missing)
    if column.kind != "category":
        return _amounts(file, name, column, read)
    if is_typed:
        return Forms({"values": read})
    is_text = pd.api.types.infer_dtype(read) == "string"
    forms = {"values": read.str.strip() if read.dtype == "str" else read, "text": saved.mask(blank)}
    return Forms(forms, text_is_usual=is_text)


def _parsed(cells: pd.Series) -> pd.Series:
    try:
        return pd.to_numeric(cells)
    except (TypeError, ValueError):
        truths = cells.astype("str").str.lower().map({"true": True, "false": False})
        return truths if truths.count() == cells.count() else cells.infer_objects()


def _marked(cells: pd.Series, absent: pd.Series, mark: Any) -> pd.Series:
    """With an imputer's or an encoder's own mark for a missing value."""
    if not absent.any() or (mark is not None and pd.isna(mark)):
        return cells
    marked = cells.astype(object)
    marked[absent] = mark
    return marked if mark is None else marked.infer_objects()


def _as_learned(texts: pd.Series, known: list[Any], missing: Any) -> pd.Series:
    """An encoder that learned " Private" takes "Private" for a new category, often in silence."""
    known = [*known, missing] if isinstance(missing, str) else known
    spelled = {label_key(one): one for one in known} | {str(one).strip(): one for one in known}
    found = {}
    for text in texts.unique().tolist():
        keys = [text] if text in _MISSING_TO_PANDAS else [text, label_key(text), text.lstrip("0")]
        is_missing = text in _MISSING_TO_PANDAS or label_key(text) in MISSING
        matches = (spelled[key] for key in keys if key in spelled)
        found[text] = next(matches, missing if is_missing else text)
    column = pd.Series([found[text] for text in texts.tolist()], texts.index, dtype=object)
    return column if missing is None else column.infer_objects()


def _amounts(file: UserFile, name: str, column: ReadColumn, read: pd.Series) -> Forms:
    """Numbers or dates, where pandas has `read` the column as such or left it as it was."""
    values = column.values
    if read.dtype.kind in DTYPE_KINDS[column.kind]:
        if column.kind == "number" and ((read - values).abs() > 0.5 * read.abs()).any():
            return Forms({"values": values})  # A point that marks thousands.
        if read.count() == values.count():
            return Forms({"values": read})
        return Forms({"values": values, "text": read})  # Only pandas keeps infinity.
    texts = file.text(name)
    if column.kind == "date":
        likely, on_request = _in_time_zones(values, texts.str.extract(_OFFSET)[0].dropna())
        return Forms(likely | {"text": read}, on_request, text_is_usual=read.dtype.kind != "O")
    if texts.str.contains("%").any():
        return Forms({"values": values, "fractions": values / 100, "text": read})
    tried = values.dropna().drop_duplicates().head(_CELLS_TRIED)
    if all(_digits(texts[line]) == _digits(f"{value:.12e}") for line, value in tried.items()):
        return Forms({"values": values, "text": read})
    return Forms({"text": read}, {"values": values})  # 9:30 as a number needs a unit.


def _digits(number: str) -> str:
    """The first three that count, which a separator or a suffix such as k leaves alone."""
    return re.sub(r"e[-+]?\d+$|\D", "", number.lower()).lstrip("0").ljust(3, "0")[:3]


def _in_time_zones(
    naive: pd.Series, offsets: pd.Series
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """The likely and the other forms of times that were read as `naive` UTC."""
    if offsets.empty:
        return {"values": naive}, {}
    utc = naive.dt.tz_localize("UTC")
    zones = {offset: pd.Timestamp(f"2000-01-01T00:00{offset}").tz for offset in offsets.unique()}
    if len(zones) == 1:
        aware = utc.dt.tz_convert(*zones.values())
        if aware.dt.tz_localize(None).equals(naive):
            return {"values": aware, "naive": naive}, {}
        return {"values": aware}, {"naive": naive}
    # A file keeps only the offsets. With summer time they belong to a zone, which is looked for.
    clock = naive + offsets.map({offset: zone.utcoffset(None) for offset, zone in zones.items()})
    clock = clock.astype(naive.dtype)
    tried = clock.dropna().index[:: clock.count() // _CELLS_TRIED + 1]
    for zone in sorted(zoneinfo.available_timezones()):
        tests = (utc[rows].dt.tz_convert(zone).dt.tz_localize(None) for rows in (tried, utc.index))
        if all(local.equals(clock[local.index]) for local in tests):
            return {"values": utc, "local": utc.dt.tz_convert(zone)}, {"naive": naive}
    return {"values": utc, "local": clock}, {"naive": naive}

"""A user's DataFrame, read into columns of numbers or category codes, and standardised."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types
from scipy import sparse

from cpm_core.errors import InputError
from cpm_core.names import cell_text, require_names

Kind = Literal["number", "date", "category"]

MAX_DISCRETE_VALUES = 100
_MOST_LEVELS = 50  # Rarer categories are in no cluster and no found rule.
_MOST_SPARSE_CELLS = 100_000_000
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")


@dataclass(frozen=True)
class Column:
    """Floats with NaN for missing (dates count seconds), or codes into `levels` with -1."""

    kind: Kind
    values: np.ndarray
    levels: tuple[str, ...] = ()

    @property
    def missing(self) -> np.ndarray:
        return self.values < 0 if self.kind == "category" else np.isnan(self.values)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.kind, self.values[rows], self.levels)

    def common_levels(self, least_rows: int = 0) -> np.ndarray:
        """The codes of the commonest categories, in ascending order."""
        counts = np.bincount(self.values[~self.missing], minlength=len(self.levels))
        common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        return common[counts[common] >= least_rows]

    def as_numbers(self, level: str | None) -> np.ndarray:
        """The values as floats or, given a category's `level`, its 0/1 indicator."""
        if level is None:
            return self.values.astype(float)
        code = self.levels.index(level) if level in self.levels else -2
        return (self.values == code).astype(float)


Table = dict[Hashable, Column]


def row_count(table: Table) -> int:
    return len(next(iter(table.values())).values)


def is_polars(data: Any) -> bool:
    return type(data).__module__ == "polars.dataframe.frame"


def as_frame(data: Any, name: str = "X") -> pd.DataFrame:
    """`data` as a DataFrame whose columns can be told apart. An array's are x0, x1 and so on."""
    if is_polars(data):
        # Only Arrow's floats keep NaN apart from null, as polars does.
        floats = [column for column in data if column.dtype.is_float() and column.is_nan().any()]
        data = data.to_pandas()
        for column in floats:
            data[column.name] = column.to_pandas(use_pyarrow_extension_array=True)
    if sparse.issparse(data):
        if math.prod(data.shape) > _MOST_SPARSE_CELLS:
            raise InputError(
                f"{name} is read as a dense table, and {data.shape} is over the limit of "
                f"{_MOST_SPARSE_CELLS:,} cells. Pass fewer rows or columns."
            )
        stored = data.tocsr().tocoo()
        data = data.toarray()
        # To XGBoost a stored zero is 0, and an absent one is missing. -0.0 marks the stored ones.
        if (zeros := stored.data == 0).any():
            data = data.astype(np.result_type(data, np.float32))
            data[stored.row[zeros], stored.col[zeros]] = -0.0
    if not isinstance(data, pd.DataFrame):
        if not isinstance(data, np.ndarray) or data.ndim != 2:
            cure = f"{name}.to_pandas()" if hasattr(data, "to_pandas") else f"pd.DataFrame({name})"
            raise InputError(
                f"{name} must be a DataFrame or a 2-D array, not {type(data).__name__}. "
                f"Convert it, for example with {cure}."
            )
        return pd.DataFrame(data, columns=[f"x{i}" for i in range(data.shape[1])])
    if data.columns.has_duplicates:
        repeated = data.columns[data.columns.duplicated()].unique().tolist()
        raise InputError(f"{name} has several columns named {repeated}. Give each its own name.")
    if odd := [c for c in data.columns.tolist() if not isinstance(c, str | int)]:
        raise InputError(
            f"Column names must be text or whole numbers, and {odd[0]!r} is neither. "
            f"Rename them: {name}.rename(columns=str)."
        )
    return data


def without_arrow(series: pd.Series) -> pd.Series:
    """An Arrow-backed column in pandas' usual types, which support every operation."""
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    return pa.array(series).to_pandas().rename(series.name)


def kind_of(series: pd.Series) -> Kind:
    series = without_arrow(series)
    if types.is_complex_dtype(series):
        raise InputError(f"Column {series.name!r} is complex. Split it into two real columns.")
    if types.is_datetime64_any_dtype(series):
        return "date"
    if types.is_object_dtype(series):
        found = types.infer_dtype(series, skipna=True)
        if found in {"date", "datetime"}:
            return "date"
        return "number" if found in _NUMERIC_OBJECTS else "category"
    numeric = types.is_numeric_dtype(series) and not types.is_bool_dtype(series)
    return "number" if numeric or types.is_timedelta64_dtype(series) else "category"


def read_column(series: pd.Series, kind: Kind) -> Column:
    series = without_arrow(series)
    try:
        if kind == "category":
            codes, values = pd.factorize(series)
            levels, merged = np.unique([cell_text(v) for v in values], return_inverse=True)
            return Column(kind, np.append(merged, -1)[codes], tuple(levels.tolist()))
        if kind == "date":
            series = pd.to_datetime(series, utc=True) - _EPOCH
        if types.is_timedelta64_dtype(series):
            series = series.dt.total_seconds()
        if series.dtype in (np.float32, pd.Float32Dtype()):
            # Rules then compare as the data's own type does: float32(0.1) is above 0.1.
            return Column(kind, series.to_numpy(np.float32, na_value=np.nan))
        return Column(kind, pd.to_numeric(series).to_numpy(dtype=float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Column {series.name!r} cannot be read as a {kind} ({error}). "
            f"Give it one {kind} in each cell, or leave it out."
        ) from error


def column_kinds(frame: pd.DataFrame) -> dict[Hashable, Kind]:
    return {name: kind_of(frame[name]) for name in frame.columns.tolist()}


def require_kinds(frame: pd.DataFrame, kinds: Mapping[Hashable, Kind]) -> None:
    """Refuse a column that is absent, or holds another kind of value. An empty one has no kind."""
    require_names(kinds, frame.columns, "column")
    for name, kind in kinds.items():
        if (found := kind_of(frame[name])) != kind and frame[name].notna().any():
            raise InputError(
                f"Column {name!r} was a {kind} when CMIC was fitted, and is now a {found} "
                f"({frame[name].dtype}). Give it the type that it had."
            )


def read_table(frame: pd.DataFrame, kinds: Mapping[Hashable, Kind]) -> Table:
    """The columns that `kinds` names, read as it says."""
    require_names(kinds, frame.columns, "column")
    return {name: read_column(frame[name], kind) for name, kind in kinds.items()}


def constant_and_twin_columns(table: Table) -> tuple[list[Hashable], list[list[Hashable]]]:
    """The columns with one value, and the groups of columns that each say the same thing."""
    constant: list[Hashable] = []
    groups: dict[bytes, list[Hashable]] = {}
    for name, column in table.items():
        if column.kind == "category" or len(pd.unique(column.values)) <= 2:
            forms = [pd.factorize(column.values, use_na_sentinel=False)[0]]
        else:  # Numbers are twins when they put the rows in the same or the opposite order.
            forms = [np.unique(s * column.values, return_inverse=True)[1] for s in (1, -1)]
        if forms[0].any():
            groups.setdefault(min(form.tobytes() for form in forms), []).append(name)
        else:
            constant.append(name)
    return constant, [group for group in groups.values() if len(group) > 1]


@dataclass(frozen=True)
class Feature:
    """One z-scored input of the SVMs: a number, or the indicator of one `level` of a category.

    A missing number counts as the mean, and an infinite one as the nearest that was seen.
    """

    column: Hashable
    level: str | None
    mean: float
    scale: float
    low: float
    high: float


def features_of(table: Table) -> tuple[Feature, ...]:
    features = []
    for name, column in table.items():
        levels: list[str | None] = [None]
        if column.kind == "category":
            levels = [column.levels[code] for code in column.common_levels()]
        for level in levels[1:] if len(levels) == 2 else levels:  # Yes/no needs one indicator.
            raw = column.as_numbers(level)
            raw = raw[np.isfinite(raw)]
            if len(raw) and raw.min() < raw.max():
                summary = map(float, (raw.mean(), raw.std(), raw.min(), raw.max()))
                features.append(Feature(name, level, *summary))
    return tuple(features)


def z_scores(table: Table, features: tuple[Feature, ...], rows: slice = slice(None)) -> np.ndarray:
    """(rows, features)"""
    scores = [
        (table[f.column].take(rows).as_numbers(f.level).clip(f.low, f.high) - f.mean) / f.scale
        for f in features
    ]
    return np.nan_to_num(np.column_stack(scores))


def discrete_codes(series: pd.Series) -> np.ndarray:
    """Codes from zero in the order of the values, with missing last."""
    try:
        codes, values = pd.factorize(series, sort=True, use_na_sentinel=False)
    except TypeError as error:
        raise InputError(
            f"Column {series.name!r} is not discrete ({error}). Give it one plain value a cell."
        ) from error
    if len(values) > MAX_DISCRETE_VALUES:
        raise InputError(
            f"Column {series.name!r} has {len(values)} different values, and the limit is "
            f"{MAX_DISCRETE_VALUES}. Bin it first, for example with pandas.qcut."
        )
    return codes.astype(np.uint8)


def group_rows(columns: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """For each row, the number of its group. Rows with the same codes in all columns share one."""
    keys = np.zeros(rows, dtype=np.int64)
    span = 1
    for codes in columns:
        size = int(codes.max()) + 1
        if span * size > 2**62:  # Renumber before the keys overflow.
            keys = np.unique(keys, return_inverse=True)[1]
            span = rows
        keys = keys * size + codes
        span *= size
    if span > 4 * rows:
        return np.unique(keys, return_inverse=True)[1]
    return np.cumsum(np.bincount(keys) > 0)[keys] - 1  # No sort while the keys are dense.


def one_row_per_group(groups: np.ndarray) -> np.ndarray:
    rows = np.empty(groups.max() + 1, dtype=np.intp)
    rows[groups] = np.arange(len(groups))
    return rows

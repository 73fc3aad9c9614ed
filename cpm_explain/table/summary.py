"""What summary.json holds for a table. book/reference/reports.md says what the keys mean."""

from typing import Any, NotRequired, TypedDict

from cpm_explain.reports.summary import Summary

ChangedCells = list[list[str]]  # each a column's name, its old value and its new one
Measure = TypedDict(
    "Measure",
    {
        "output": str,
        "class": Any,
        "threshold": float | None,
        "because_rare": bool,
        "label_share": float | None,
    },
)


class Finding(TypedDict):
    claim: str
    evidence: str
    short: NotRequired[str]
    columns: NotRequired[list[str]]
    concept: NotRequired[str]
    outcome: NotRequired[Any]
    example: NotRequired[str]
    comparison: NotRequired[str]


class Edit(TypedDict):
    line: NotRequired[Any]  # A made-up row has none.
    before: Any
    after: Any
    cells: ChangedCells


class Effect(TypedDict):
    """The columns of `CMIC.effects_` that the page reads, and then the report's own."""

    concept: str
    meaning: str
    columns: list[str]
    outcome: Any
    support: float
    rows: int
    effect: float | None
    low: float | None
    high: float | None
    intervention: float | None
    intervention_low: float | None
    intervention_high: float | None
    changed: float | None
    recurs: float | None
    shape: str
    flag: str
    differs: str
    companions: list[str]
    mean_with: float
    mean_without: float
    own_share: list[float] | None  # An interaction's, with the ends of its interval.
    edits: int
    edits_tried: int
    edit: Edit | None


class Driver(TypedDict):
    name: str
    columns: list[str]
    size: float
    low: float
    high: float


class Curve(TypedDict):
    concept: str
    outcome: Any
    column: str
    kind: str
    values: list[str]
    means: list[float]
    low: NotRequired[list[float]]
    high: NotRequired[list[float]]
    runs: NotRequired[list[list[int]]]
    is_exact: NotRequired[bool]
    rows: NotRequired[int]


class GroupGap(TypedDict):
    column: str
    columns: NotRequired[list[str]]
    group: str
    reference: str
    rows: int
    reference_rows: int
    mean: float
    reference_mean: float
    gap: float
    gap_interval: list[float]
    direct: float | None
    direct_interval: NotRequired[list[float]]
    rows_changed: NotRequired[int]
    through: dict[str, float]
    through_intervals: NotRequired[dict[str, list[float]]]


class Change(TypedDict):
    cells: dict[str, Any]  # Each column's new value.
    after: Any


class Searched(TypedDict):
    edits: int
    cut: float | None  # What a number had to cross.
    fixed: list[str]


class Example(TypedDict):
    line: NotRequired[Any]
    prediction: Any
    cells: dict[str, str]
    concepts: list[str]
    reasons: list[Driver]
    changes: list[Change]
    searched: Searched | None


class Review(TypedDict):
    """Each entry has a `claim` and its `evidence`, with the figures behind them."""

    accuracy: dict[str, Any] | None
    errors: list[dict[str, Any]]
    comparison: dict[str, Any] | None
    differences: list[dict[str, Any]]


class Model(TypedDict):
    source: str
    name: str | None
    r2: NotRequired[float]
    auc: NotRequired[float | None]


class TableSummary(Summary, Review):
    findings: list[Finding]
    by_experiment: bool
    version: str
    file: dict[str, Any]
    rows_explained: int
    row_name: str
    model: Model
    outcome_name: str | None
    output: str
    measure: Measure
    classes: list[Any]
    predictions: dict[str, float]
    completeness: float | None
    completeness_measure: str
    search: str
    drivers: list[Driver]
    effects: list[Effect]
    curves: list[Curve]
    own_concepts: dict[str, str]
    roots: list[str]
    protected: dict[str, GroupGap]
    graph: dict[str, Any]
    examples: list[Example]
    columns: list[dict[str, Any]]
    may_be_codes: bool
    leaking_columns: list[str]
    input_warnings: list[str]

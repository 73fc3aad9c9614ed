"""What summary.json holds for texts. book/reference/reports.md says what the keys mean."""

from typing import Any, TypedDict

from cpm_explain.reports.summary import Summary


class Editor(TypedDict):
    encoder: str | None
    accuracy: dict[str, float]
    declined: dict[str, str]


class HeldOut(TypedDict):
    pairs: int
    groups: int
    errors: dict[str, dict[str, float]]  # by who answered, and then by distance
    gains: dict[str, dict[str, float]]  # by control: mean, low and high


class WhatIf(TypedDict):
    concept: str
    value: str
    prediction: str
    change: float
    low: float
    high: float


class WordScores(TypedDict):
    words: list[str]
    attribution: list[float]
    attribution_total: float
    attribution_gap: float
    converged: bool
    concept_attributions: dict[str, list[float]]


class Example(WordScores):
    text: str
    labels: dict[str, str]
    prediction: str
    probability: float
    what_ifs: list[WhatIf]


class TextSummary(Summary):
    file: str
    model: str
    texts: int
    output: str
    output_range: float | None
    classes: list[str]
    predicted: list[int] | None
    concepts: dict[str, dict[str, int]]
    model_labelled: list[str]
    labeller: str | None
    pairs: str
    edits: int
    editor: Editor
    training_pairs: int | None
    method: str | None
    steps: int | None
    held_out: HeldOut | None
    examples: list[Example]
    effects: list[dict[str, Any]]  # the rows of effects.csv
    findings: list[str]
    goes_with: list[str]
    warnings: list[str]
    cautions: list[str]
    shown_edits: list[list[dict[str, Any]]]  # for each finding

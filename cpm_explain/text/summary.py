"""What summary.json holds for texts. book/reference/reports.md says what the keys mean."""

from typing import Any, NotRequired, TypedDict

from cpm_explain.reports.summary import Summary

WORDS = "words"
PATTERN = "pattern"
TOPIC = "topic"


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
    low: float | None  # Only a proxy's estimate has bounds.
    high: float | None


class WordScores(TypedDict):
    words: list[str]
    attribution: list[float]
    # The rest are for integrated gradients.
    attribution_total: NotRequired[float]
    attribution_gap: NotRequired[float]
    converged: NotRequired[bool]
    concept_attributions: NotRequired[dict[str, list[float]]]


class Example(WordScores):
    text: str
    labels: dict[str, str]
    prediction: str
    probability: float
    what_ifs: list[WhatIf]
    is_measured: NotRequired[bool]  # by asking the model, and not estimated by a proxy
    line: NotRequired[Any]  # if --row named it


Found = TypedDict(
    "Found",
    {
        "name": str,
        "kind": str,
        "members": list[str],
        "class": str,
        "effect": float,  # with it, minus without it
        "low": float,
        "high": float,
        "moved": float,  # the mean size of a change, up or down
        "both_ways": bool,
        "edits": int,
        "changed": float,
        "gained": int,
        "lost": int,
    },
)
Difference = dict[str, Any]  # Each has a `claim`.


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
    pairs: str  # human, spliced, sampled, or found
    edits: int
    editor: Editor
    training_pairs: int | None
    method: str | None
    steps: int | None
    held_out: HeldOut | None
    examples: list[Example]
    effects: list[dict[str, Any]]  # the rows of effects.csv
    swaps: list[str]  # the concepts that are swaps
    found: list[Found]
    tried: int | None  # how many words, patterns and topics, if any were looked for
    against: str | None
    differences: list[Difference]
    findings: list[str]
    goes_with: list[str]
    warnings: list[str]
    cautions: list[str]
    shown_edits: list[list[dict[str, Any]]]  # for each finding

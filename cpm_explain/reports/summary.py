"""The part of summary.json that both kinds of report have. A summary is all that a page shows."""

import json
from typing import Any, TypedDict

import numpy as np

FORMAT_VERSION = 3


class Summary(TypedDict):
    format_version: int
    command: str
    run: str  # a digest of the data, the model and the settings
    title: str
    quoted: bool  # whether it was made with --quote
    seed: int
    rows: int
    notes: list[str]


def as_stored(value: Any) -> Any:
    """As it comes back from strict JSON: NaN is None, and a date or the like is its text."""
    text = json.dumps(
        value, default=lambda one: one.item() if isinstance(one, np.number | np.bool_) else str(one)
    )
    return json.loads(text, parse_constant=lambda _: None)

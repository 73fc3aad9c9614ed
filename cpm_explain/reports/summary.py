"""The part of summary.json that both kinds of report have. A summary is all that a page shows."""

from typing import TypedDict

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

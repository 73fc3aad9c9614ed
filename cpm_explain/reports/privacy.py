"""Without --quote, a report names no category, value or word that too few rows share."""

from collections.abc import Mapping
from typing import Any

FEWEST_ROWS = 5


def pseudonyms(counts: Mapping[Any, int], what: str) -> dict[Any, str]:
    """A name such as "rare class 1" for each key of `counts` that too few rows share."""
    rare = [name for name, count in counts.items() if count < FEWEST_ROWS]
    return {name: f"rare {what} {number}" for number, name in enumerate(rare, 1)}

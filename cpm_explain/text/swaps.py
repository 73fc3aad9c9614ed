"""Edits that swap the user's own words, such as names or pronouns, to check fairness."""

import json
from collections.abc import Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import regex

from cpm_core.errors import InputError
from cpm_explain.reading.user_files import read_file
from cpm_explain.text.pairs import EDIT_COLUMNS
from cpm_explain.text.words import whole

_MOST_SWAPPED = 500  # texts for each direction of a swap
_FORM = 'such as {"gender": [["he", "she"], ["his", "her"]]}'

Swaps = dict[str, list[tuple[str, str]]]


def read_swaps(given: Any) -> Swaps:
    """`given` maps each name to its pairs of words, or is a JSON file or a table of that."""
    if isinstance(given, str | PathLike):
        given = _read(Path(given))
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"The swaps must give pairs of words under a name, {_FORM}.")
    for name, pairs in given.items():
        if not (isinstance(pairs, list | tuple) and pairs and all(map(_is_pair, pairs))):
            raise InputError(f"The swap {name!r} must list pairs of two different words, {_FORM}.")
    return {str(name): [(a.strip(), b.strip()) for a, b in pairs] for name, pairs in given.items()}


def _is_pair(pair: Any) -> bool:
    words = pair if isinstance(pair, list | tuple) and len(pair) == 2 else ()
    return len({word.strip().lower() for word in words if isinstance(word, str)} - {""}) == 2


def _read(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path} cannot be read ({error}). Give JSON {_FORM}.") from error
    file = read_file(path)
    names = file.labels(file.column("concept"))
    columns = [names, *(file.text(file.column(side)) for side in ("first", "second"))]
    swaps: dict[str, list[tuple[str, str]]] = {}
    for name, first, second in zip(*columns, strict=True):
        if pd.isna(name):
            raise InputError(f"A row of {path} has no concept. Give each pair of words one.")
        swaps.setdefault(name, []).append((first, second))
    return swaps


def swap_edits(texts: list[str], swaps: Swaps, most: int | None) -> pd.DataFrame:
    """As `swapped`, but a swap that changes no text is refused."""
    edits = swapped(texts, swaps, most or _MOST_SWAPPED)
    if unused := set(swaps) - set(edits["concept"]):
        raise InputError(
            f"No text has a word of the swap {min(unused)!r}. Check its spelling, or leave it out."
        )
    return edits


def swapped(texts: list[str], swaps: Swaps, most: int = 1) -> pd.DataFrame:
    """For each swap and direction, an edit of the first `most` texts that have its words."""
    rows = []
    for name, pairs in swaps.items():
        for direction in (pairs, [(second, first) for first, second in pairs]):
            swap = _Swap(direction)
            values = [word + ", …" * (len(direction) > 1) for word in direction[0]]
            edits = ((text, edited) for text in texts if (edited := swap(text)) != text)
            rows += [(*edit, name, *values) for edit in islice(edits, most)]
    return pd.DataFrame(rows, columns=EDIT_COLUMNS)


class _Swap:
    """Replaces whole words, all at once. A word that is listed twice takes its first partner."""

    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        self._pairs = sorted(pairs, key=lambda pair: -len(pair[0]))
        choices = "|".join(f"({whole(old)})" for old, _ in self._pairs)
        self._pattern = regex.compile(choices, regex.IGNORECASE)

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text)

    def _replacement(self, match: Any) -> str:
        old, new = self._pairs[match.lastindex - 1]
        found = match[0]
        if found.islower() and not old.islower():  # "will" is no name, where names have capitals.
            return new.lower() if match.string.islower() else found
        if found == old:
            return new
        if found.isupper() and len(found) > 1:
            return new.upper()
        return new[0].upper() + new[1:] if found[0].isupper() else new

"""Matching the names that users type, and listing names in a sentence."""

from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from numbers import Rational, Real
from unicodedata import normalize

from cpm_core.errors import InputError


def fold(name: object) -> str:
    """The form in which names are compared: case, width and outer spaces do not count."""
    return normalize("NFKC", str(name)).strip().casefold()


def choose(given: object, valid: Iterable[str], what: str) -> str:
    """The member of `valid` that `given` names in any letter case, or an error listing them."""
    names = list(valid)
    by_key = {fold(name): name for name in names}
    if given in names:
        return str(given)
    if fold(given) in by_key:
        return by_key[fold(given)]
    hint = _suggestion(given, names)
    raise InputError(f"Unknown {what} {given!r}.{hint} Choose from: {', '.join(names)}.")


def require_names(wanted: Iterable[Hashable], known: Iterable[Hashable], what: str) -> None:
    """Refuse the first of `wanted` that is not exactly one of `known`."""
    names = list(known)
    for name in wanted:
        if name not in names:
            cure = _suggestion(name, names) or f" Choose from {names[:20]}."
            raise InputError(f"There is no {what} {name!r}.{cure}")


def _suggestion(given: object, names: Iterable[Hashable]) -> str:
    by_key = {fold(name): name for name in names}
    nearest = get_close_matches(fold(given), by_key, n=1)
    return f" Did you mean {by_key[nearest[0]]!r}?" if nearest else ""


def cell_text(value: object) -> str:
    """A cell as text. 3.0 is "3", because one blank cell turns a column of integers into floats."""
    if isinstance(value, Real) and not isinstance(value, Rational) and float(value).is_integer():
        return str(int(float(value)))
    return str(value)


def listed(names: Sequence[str], joint: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def first_few(names: Sequence[Hashable], most: int = 12) -> str:
    """As in "a, b and 5 more"."""
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown

"""Comparing an answer with the right one, and saying what differed without showing it."""

import traceback
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, SupportsFloat

import numpy as np

CORRECT = "Correct."
UNANSWERED = "Not answered yet."
WRONG = "Not right yet."


class Verdict(NamedTuple):
    status: str  # CORRECT, UNANSWERED or WRONG
    difference: str = ""
    hint: str = ""

    def __str__(self) -> str:
        summary = f"{self.status} {self.difference}".rstrip()
        return f"{summary}\nHint: {self.hint}" if self.hint else summary


class WrongAnswer(Exception):
    """What differed, and perhaps a hint that fits this very mistake."""

    def __init__(self, difference: str, hint: str = "") -> None:
        super().__init__(difference)
        self.hint = hint


@dataclass(frozen=True)
class Check:
    """Called with an answer, it prints its verdict. It raises nothing, so Run All goes on."""

    test: Callable[..., None]
    hint: str

    def __call__(self, *answers: Any, **options: Any) -> None:
        print(self.verdict(*answers, **options))

    def verdict(self, *answers: Any, **options: Any) -> Verdict:
        try:
            if any(answer is ... for answer in answers):
                raise NotImplementedError
            self.test(*answers, **options)
        except Exception as error:
            return failure(error, self.hint)
        return Verdict(CORRECT)


def checker(hint: str) -> Callable[[Callable[..., None]], Check]:
    """Make a `Check` of a function that tries an answer with `expect` and `expect_choice`."""
    return lambda test: Check(test, hint)


def failure(error: BaseException, hint: str = "") -> Verdict:
    """The verdict on an answer whose test ended in this error."""
    if isinstance(error, NotImplementedError) and not error.args:  # A library gives a reason.
        return Verdict(UNANSWERED, "Replace each ... with your answer, and run the cell again.")
    if isinstance(error, WrongAnswer):
        return Verdict(WRONG, str(error), error.hint or hint)
    # The student's code is the code that a notebook ran.
    frames = traceback.walk_tb(error.__traceback__)
    theirs = [place for place in frames if place[0].f_globals.get("__name__") == "__main__"]
    described = f"Your answer raised {type(error).__name__}: {error}"
    if theirs:
        described += f"\nThe line was: {traceback.StackSummary.extract(iter(theirs))[-1].line}"
    return Verdict(WRONG, described, hint)


def plain(value: Any) -> Any:
    """An answer as lists, dictionaries, numbers and text, whatever held it."""
    if value is ...:
        raise NotImplementedError
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping) and not isinstance(value, Set):  # A graph's edges are both.
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, Iterable):
        return [plain(part) for part in value]
    return float(value) if isinstance(value, SupportsFloat) else repr(value)


def returned(value: Any, what: str = "Your result") -> Any:
    """What a student's function gave, unless it is still the starter or returns nothing."""
    if value is ...:
        raise NotImplementedError
    if value is None:
        raise WrongAnswer(f"{what} is None.", "Does your function end with `return`?")
    return value


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise WrongAnswer(otherwise)


def _as_numbers(value: Any, what: str) -> np.ndarray:
    value = plain(returned(value, what))
    try:
        return np.array(list(value.values()) if isinstance(value, dict) else value, float)
    except (TypeError, ValueError):
        raise WrongAnswer(f"{what} is {value!r:.80}, which is not numeric.") from None


def expect(
    given: Any,
    wanted: Any,
    what: str = "Your answer",
    tolerance: float = 1e-4,
    mistakes: Mapping[str, Any] | None = None,
) -> None:
    """Require a number or an array. `what` names it, as in "Your loss for two equal rows".

    `mistakes` maps a hint to the result of the mistake that it is meant for. An answer may be
    rounded to two decimals or more, and axes of length 1 do not count.
    """
    given = _as_numbers(given, what)
    wanted = _as_numbers(wanted, what)
    if given.squeeze().shape != wanted.squeeze().shape:
        shapes = f"is {_shape_in_words(given)}, and should be {_shape_in_words(wanted)}."
    else:
        shapes = ""
        given = given.reshape(wanted.shape)
    decimals = next((n for n in range(4) if np.allclose(given, given.round(n), 1e-7, 1e-7)), 4)

    def is_near(other: Any, distance: float) -> bool:
        other = _as_numbers(other, what)
        return given.shape == other.shape and np.allclose(given, other, 0, distance + 1e-7)

    tolerance = max(tolerance, 0.5 / 10 ** max(decimals, 2))
    if is_near(wanted, tolerance):
        return
    hints = [hint for hint, result in (mistakes or {}).items() if is_near(result, tolerance)]
    rounding = (0.5 if decimals < 2 else 0.99) / 10**decimals  # 2/3 may be cut to 0.66
    is_a_guess = decimals == 0 and (np.abs(given) < 10).all()
    if not hints and not is_a_guess and is_near(wanted, rounding):
        raise WrongAnswer(f"{what} is close, and seems to be rounded.", "Do not round it.")
    raise WrongAnswer(f"{what} {shapes or _difference(given, wanted, tolerance)}", *hints[:1])


def _difference(given: np.ndarray, wanted: np.ndarray, tolerance: float) -> str:
    wrong = ~np.isclose(given, wanted, rtol=0, atol=tolerance)
    first = tuple(np.argwhere(wrong)[0].tolist())
    if np.isnan(given[first]):
        fault = "is not a number (NaN)"
    else:
        direction = "high" if given[first] > wanted[first] else "low"
        fault = f"is {given[first]:.4g}, which is too {direction}"
    if not first:
        return f"{fault}."
    return f"differs in {wrong.sum()} of {wrong.size} entries. Entry {list(first)} {fault}."


def _shape_in_words(array: np.ndarray) -> str:
    return f"an array of shape {array.shape}" if array.shape else "a single number"


def expect_choice(
    given: Any, wanted: Any, what: str = "Your answer", mistakes: Mapping[str, Any] | None = None
) -> None:
    """Require a word, a truth value, or a set or list of them, in any letter case.

    If `wanted` is a set, order does not count.
    """
    given = plain(returned(given, what))
    read = _as_set if isinstance(wanted, set) else comparable
    found, right = read(given), read(plain(wanted))
    if found == right:
        return
    hints = [hint for hint, result in (mistakes or {}).items() if found == read(plain(result))]
    difference = f"{what} is {given!r}, which is not the answer."
    if isinstance(wanted, set):
        extra = len(found - right)
        lacking = len(right - found)
        difference = f"{what} holds {extra} that it should not, and lacks {lacking}."
    raise WrongAnswer(difference, *hints[:1])


def comparable(value: Any) -> Any:
    """A plain value without its letter case and spacing. A list of one thing is that thing."""
    if isinstance(value, list | dict):
        parts = tuple(map(comparable, value))
        return parts[0] if len(parts) == 1 else parts
    return " ".join(value.casefold().replace("_", " ").split()) if isinstance(value, str) else value


def _as_set(value: Any) -> Any:
    if not isinstance(value, list | dict):
        value = str(value).split(",")
    return set(map(comparable, value)) - {""}

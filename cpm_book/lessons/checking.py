"""Checking an answer to an exercise."""

import numpy as np
from numpy.typing import ArrayLike


def check(answer: ArrayLike, expected: ArrayLike, tolerance: float = 1e-6) -> None:
    """Print "Correct." or raise an AssertionError that says what differed."""
    given = np.asarray(answer, float)
    wanted = np.asarray(expected, float)
    if given.shape != wanted.shape:
        raise AssertionError(f"Your answer has shape {given.shape}; expected {wanted.shape}.")
    wrong = ~np.isclose(given, wanted, rtol=0, atol=tolerance)
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        place = f" at index {list(first)} ({wrong.sum()} of {wrong.size} differ)" if first else ""
        raise AssertionError(f"You have {given[first]:.6g}{place}; expected {wanted[first]:.6g}.")
    print("Correct.")

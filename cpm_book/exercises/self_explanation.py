"""Checks for the chapter on self-explanation."""

from collections.abc import Callable, Sequence

import numpy as np

from cpm_book.exercises.checker import checker, expect


@checker(hint="For each row of the table, write the estimate and the truth, and subtract them.")
def both_errors(answer: Sequence[float]) -> None:
    expect(
        answer,
        [0.3 * 2**0.5, 0.1 * 2**0.5],
        "Your list of errors",
        tolerance=0.01,
        mistakes={"The other class moves too, by the same amount the other way.": [0.3, 0.1]},
    )


@checker(hint="Take one L2 distance for each pair. The control's estimate is a vector of zeros.")
def relative_error(answer: Callable) -> None:
    before = np.array([[1.0, 0.0], [0.5, 0.5]])
    after = np.array([[0.2, 0.8], [0.7, 0.3]])
    intervened = np.array([[0.3, 0.7], [0.5, 0.5]])
    # The misses are 0.1 and 0.2 in each class, and the true effects 0.8 and 0.2.
    expect(
        answer(intervened, before, after),
        0.3,
        "Your ratio for two pairs",
        mistakes={
            "Take the two means first, and divide one by the other at the end.": (1 / 8 + 1) / 2,
            "That is the mean L2 error. Divide it by the control's.": 0.15 * 2**0.5,
        },
    )
    expect(answer(before, before, after), 1, "Your ratio for a proxy that predicts no change")
    # Only the first of three pairs is missed, by the root of 1.5. Each effect is the root of 2.
    intervened = np.array([[0.5, 0.0, 0.5], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    given = answer(intervened, np.eye(3), np.eye(3)[[1, 2, 0]])
    expect(given, 0.75**0.5 / 3, "Your ratio for three classes")


@checker(hint="A model's answer is its most probable class. Compare the answers row by row.")
def disagreement(answer: Callable) -> None:
    first = np.array([[0.6, 0.3, 0.1], [0.1, 0.8, 0.1], [0.2, 0.3, 0.5], [0.5, 0.4, 0.1]])
    second = np.array([[0.9, 0.1, 0.0], [0.3, 0.4, 0.3], [0.1, 0.1, 0.8], [0.4, 0.5, 0.1]])
    expect(
        answer(first, second),
        0.25,
        "Your share for four texts",
        mistakes={"That is the share on which the two models agree.": 0.75},
    )
    expect(answer(first[2:], second[2:]), 0.5, "Your share for two texts")
    expect(answer(first, first[:, ::-1]), 0.75, "Your share when the classes are reversed")

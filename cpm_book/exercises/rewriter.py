"""The checks of "Learning to write the edit"."""

from collections.abc import Callable

import numpy as np

from cpm_book.exercises.checker import checker, expect


@checker(hint="A wrong answer has the error √2. How often do two draws give different ratings?")
def one_or_many(answer: tuple[float, float]) -> None:
    expect(
        answer,
        np.sqrt(2) * np.array([2 * 0.8 * 0.2, 0.2]),
        tolerance=0.006,
        mistakes={
            "Those are the chances of a wrong answer. Multiply by its error.": [0.32, 0.2],
            "One rewrite can be wrong in two ways.": np.sqrt(2) * np.array([0.16, 0.2]),
        },
    )


@checker(hint="Divide each part's share by its number of answers, and then divide by the total.")
def answer_weights(answer: Callable) -> None:
    expect(
        answer([0.7, 0.15, 0.15], [2, 3, 1]),
        [0.35, 0.35, 0.05, 0.05, 0.05, 0.15],
        "Your weights for 2, 3 and 1 answers",
    )
    expect(
        answer([0.6, 0.2, 0.2], [3, 0, 1]),
        [0.25, 0.25, 0.25, 0.25],
        "Your weights for 3, 0 and 1 answers",
        mistakes={"The weights must add up to 1.": [0.2, 0.2, 0.2, 0.2]},
    )

"""The checks of "Explain your own text classifier"."""

from collections.abc import Callable, Sequence

import numpy as np

from cpm_book.exercises.checker import checker, expect

_OUTPUTS = {
    "Bland soup.": [0.8, 0.1, 0.1],
    "Superb soup.": [0.1, 0.2, 0.7],
    "Stale bread.": [0.6, 0.3, 0.1],
    "Fresh bread.": [0.3, 0.4, 0.3],
}


def _predict(texts: Sequence[str]) -> np.ndarray:
    return np.array([_OUTPUTS[text] for text in texts])


@checker(hint="Call `predict` on both lists. Average over the texts, and not over the classes.")
def measured_effect(answer: Callable) -> None:
    expect(
        answer(_predict, ["Bland soup.", "Stale bread."], ["Superb soup.", "Fresh bread."]),
        [-0.5, 0.1, 0.4],
        "Your effect for two texts and three classes",
        mistakes={
            "An effect is the output after the edit minus the output before it.": [0.5, -0.1, -0.4],
            "That is the sum over the texts. Take their mean.": [-1, 0.2, 0.8],
        },
    )
    given = answer(_predict, ["Superb soup."] * 3, ["Bland soup.", "Stale bread.", "Fresh bread."])
    expect(given, [1.4 / 3, 0.2 / 3, -1.6 / 3], "Your effect for three texts")


@checker(hint="What do the three probabilities add up to before the change, and after it?")
def missing_effect(answer: float) -> None:
    expect(
        answer,
        0.15,
        mistakes={"Effects are changes in probability, so they do not add up to 1.": 0.65},
    )

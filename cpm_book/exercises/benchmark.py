"""Checks for the benchmark chapter."""

from collections.abc import Callable, Sequence

import numpy as np

from cpm_book.exercises.checker import checker, expect


@checker(hint="First find CaCE's one answer. Then score it against each of the two true effects.")
def cancelling_errors(answer: Sequence[float]) -> None:
    length = 0.6 * 2**0.5
    expect(
        answer,
        [length, 1, length],
        "Your list of errors",
        tolerance=0.01,
        mistakes={
            "The errors do not cancel. Score each pair, and then take the mean.": [0, 0, 0],
            "Both classes move, so both count in a vector's length.": [0.6, 1, 0.6],
            "The cosine error is 1 when the estimate is zero.": [length, 0, length],
        },
    )


@checker(hint="Select the rows of `outputs` by their label, and keep one mean for each class.")
def conexp(answer: Callable) -> None:
    outputs = np.array([[0.9, 0.1], [0.7, 0.3], [0.2, 0.8], [0.5, 0.5], [0.1, 0.9], [0.0, 1.0]])
    labels = np.array(["negative", "negative", "positive", "unknown", "positive", "positive"])
    for old, new, change in [("positive", "negative", 0.7), ("negative", "unknown", -0.3)]:
        expect(
            answer(outputs, labels, old, new),
            [change, -change],
            f"Your effect for {old} to {new}",
            mistakes={"An effect is the new output minus the old one.": [-change, change]},
        )
    given = answer(np.eye(3)[[0, 0, 1, 2]], np.array(["a", "a", "a", "b"]), "a", "b")
    expect(given, [-2 / 3, -1 / 3, 1], "Your effect with three classes")


@checker(hint="Find how far the vector goes along the direction, and subtract that part.")
def erase(answer: Callable) -> None:
    expect(
        answer(np.array([3.0, 4.0]), np.array([1.0, 0.0])),
        [0, 4],
        "Your result for (3, 4) and the direction (1, 0)",
        mistakes={"That is the part to remove. Return what is left.": [3, 0]},
    )
    expect(
        answer(np.array([3.0, 1.0, 5.0]), np.array([1.0, 1.0, 0.0])),
        [1, -1, 5],
        "Your result for (3, 1, 5) and the direction (1, 1, 0)",
        mistakes={"This direction does not have length 1.": [-1, -3, 5]},
    )
    given = answer(np.array([5.0, 0.0]), np.array([-3.0, 4.0]))
    expect(given, [3.2, 2.4], "Your result for (5, 0) and the direction (-3, 4)")


@checker(hint="The predicted new output is the same for every review. The present output is not.")
def mean_output_effects(answer: Callable) -> None:
    known = np.array([[1.0, 0.0], [0.5, 0.5], [0.3, 0.7]])
    present = np.array([[0.9, 0.1], [0.1, 0.9]])
    expect(
        answer(known, present),
        [[-0.3, 0.3], [0.5, -0.5]],
        "Your array of effects",
        mistakes={
            "An effect is the new output minus the present one.": [[0.3, -0.3], [-0.5, 0.5]],
            "Take the mean of the known outputs, one for each class.": [[-0.4, 0.4], [0.4, -0.4]],
        },
    )
    given = answer(np.eye(3)[[0, 0, 1, 2]], np.eye(3)[:1])
    expect(given, [[-0.5, 0.25, 0.25]], "Your effect for one review and three classes")

"""Checks for the chapter on attribution."""

from collections.abc import Callable, Sequence

import numpy as np

from cpm_book.exercises.checker import checker, expect


@checker(hint="On the path the input is (2α, 5α). The two scores must add up to the output.")
def product_scores(answer: Sequence[float]) -> None:
    expect(
        answer,
        [5, 5],
        "Your list of scores",
        mistakes={
            "Use the mean slope along the path, and not the slope at its end.": [10, 10],
            "Multiply each mean slope by how far that input moves.": [2.5, 1],
        },
    )


@checker(hint="Average the gradient over points on the line from `blank` to `x`. Then scale it.")
def integrated_gradients(answer: Callable) -> None:
    blank = np.array([1.0, -1.0])
    x = np.array([3.0, 2.0])
    # For a sum of squares the midpoints are exact, and each score is x² minus blank².
    expect(
        answer(lambda point: 2 * point, blank, x, 4),
        [8, 3],
        "Your array of scores for a sum of squares",
        mistakes={
            "Multiply each mean slope by how far that input moves.": [4, 1],
            "The path starts at `blank`, which need not be zero.": [6, 6],
            "Take the gradient in the middle of each step.": [7, 0.75],
        },
    )
    # The slopes of a cube at 1/2 and 3/2 are 3/4 and 27/4.
    expect(
        answer(lambda point: 3 * point**2, np.array([0.0]), np.array([2.0]), 2),
        [7.5],
        "Your array of scores for a cube, in two steps",
    )
    # For a²b the gradient is (2ab, a²), and the mean of α² over three steps is 35/108.
    given = answer(lambda x: x[0] * x[::-1] * [2, 1], np.zeros(2), np.array([3.0, -6]), 3)
    expect(given, [-35, -17.5], "Your array of scores for a product, in three steps")


@checker(hint="A word with a large negative score matters as much as one with a positive score.")
def share_on_edit(answer: Callable) -> None:
    expect(
        answer(np.array([1.0, -3.0, 4.0, 2.0]), np.array([False, True, False, False])),
        0.3,
        "Your share for one edited word",
        mistakes={"Positive and negative scores must not cancel.": -0.75},
    )
    expect(
        answer(np.array([2.0, -2.0, 1.0]), np.array([True, True, False])),
        0.8,
        "Your share for two edited words",
    )

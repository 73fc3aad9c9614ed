"""Checks for "The black box and the metric"."""

from collections.abc import Callable

import numpy as np

from cpm_book.exercises.checker import checker, expect


@checker(hint="Softmax each row, take the true class's probability, and average minus its log.")
def cross_entropy(answer: Callable) -> None:
    logits = np.log([[2.0, 1.0, 1.0], [3.0, 18.0, 3.0]])  # the true classes get 1/2 and 1/8
    mistakes = {
        "Take the mean over the batch, and not the sum.": 4 * np.log(2),
        "A loss is minus the log of the probability.": -2 * np.log(2),
        "Turn the logits into probabilities first.": -np.log(6) / 2,
    }
    given = answer(logits, np.array([0, 2]))
    expect(given, 2 * np.log(2), "Your loss for two rows of three logits", mistakes=mistakes)
    given = answer(np.log([[1.0, 3.0], [2.0, 2.0], [5.0, 5.0]]), np.array([1, 1, 0]))
    expect(given, -np.log(3 / 4 * 1 / 2 * 1 / 2) / 3, "Your loss for three rows of two logits")


@checker(hint="Compute each distance for each pair, along axis 1. Then average over the pairs.")
def icace(answer: Callable) -> None:
    estimates = np.array([[0.3, 0.0, 0.0], [0.0, 0.0, 0.5]])
    truths = np.array([[0.0, 0.4, 0.0], [0.0, 0.0, 0.2]])
    mistakes = {
        "L2 is a distance, and not a squared distance.": [0.17, 0.5, 0.2],
        "Without the absolute value, too long and too short cancel.": [0.4, 0.5, 0.1],
    }
    expect(answer(estimates, truths), [0.4, 0.5, 0.2], "Your result", mistakes=mistakes)
    mistakes = {"The cosine error is 1 minus the cosine, so that 0 is the best score.": [0, 1, 0]}
    expect(answer(truths, truths), [0, 0, 0], "Your result for exact estimates", mistakes=mistakes)
    # The first pair is 8 apart, with a cosine of -7/25. The last pair differs only in length.
    given = answer(np.array([[3.0, 4], [1, 0], [1, 0]]), np.array([[3.0, -4], [1, 0], [2, 0]]))
    expect(given, [9 / 3, 1.28 / 3, 1 / 3], "Your result for three pairs")


@checker(hint="Write the expected L2 as a function of a. Between 0 and 1 it is a straight line.")
def best_guess(answer: float) -> None:
    mistakes = {"That minimises the squared distance. L2 is not squared.": 0.6}
    expect(answer, 1, mistakes=mistakes)

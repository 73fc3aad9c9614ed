"""Checks for the chapter "CMIC by hand, on a real table"."""

from collections.abc import Callable
from math import log

import numpy as np

from cpm_book.exercises.checker import checker, expect, expect_choice


@checker(hint="Pair the smallest member with the smallest rival, and so on up to the largest.")
def feature_score(answer: Callable) -> None:
    # Sorted, the pairs are 1, 3 and 2 apart. The members' variance is 2/3.
    members = np.array([3.0, 1.0, 2.0])
    rivals = np.array([2.0, 5.0, 5.0])
    mistakes = {
        "Subtract the variance: a good feature varies little.": 2 + 2 / 3 - 0.1,
        "Subtract lambda too.": 2 - 2 / 3,
        "Divide the variance by the number of members, as np.var does.": 0.9,
    }
    what = "Your score for three members"
    expect(answer(members, rivals), 2 - 2 / 3 - 0.1, what, mistakes=mistakes)
    mistakes = {
        "Sort both samples before you pair their values.": 3 - 1 - 0.1,
        "Take the absolute value of each difference.": 0 - 1 - 0.1,
    }
    what = "Your score for members (0, 2) and rivals (3, -1)"
    expect(answer(np.array([0.0, 2]), np.array([3.0, -1])), 1 - 1 - 0.1, what, mistakes=mistakes)
    given = answer(np.array([0.0, 3, 0]), np.array([11.0, 1, 0]))
    expect(given, 3 - 2 - 0.1, "Your score for members (0, 3, 0) and rivals (11, 1, 0)")


@checker(hint="Count the rows whose residual is -1, 0 and +1. A count of 0 adds nothing.")
def self_score(answer: Callable) -> None:
    # The residual is 0 in 14 rows, +1 in 2 and -1 in 4. There are two parameters.
    fit = 14 * log(14 / 20) + 2 * log(2 / 20) + 4 * log(4 / 20)
    mistakes = {
        "Subtract the penalty for the parameters.": fit,
        "Residuals of -1 and +1 are different values.": 14 * log(0.7) + 6 * log(0.3) - log(20),
        "Pool the residuals of all the settings into one distribution.": (
            8 * log(0.8) + 2 * log(0.2) + 4 * log(0.4) + 6 * log(0.6) - log(20)
        ),
    }
    what = "Your score for the counts [[8, 2], [4, 6]]"
    expect(answer(np.array([[8, 2], [4, 6]])), fit - log(20), what, mistakes=mistakes)
    # Every prediction is 0, so no residual is -1. There are four parameters.
    counts = np.array([[3, 1], [2, 0], [4, 1], [3, 2]])
    what = "Your score for a node whose commoner value is always 0"
    expect(answer(counts), 12 * log(12 / 16) + 4 * log(4 / 16) - 2 * log(16), what)
    given = answer(np.array([[1, 3], [5, 1], [0, 2]]))
    expect(given, 10 * log(10 / 12) - 2 * log(12) - 1.5 * log(12), "Your score for three settings")


@checker(hint="No arrow may leave the prediction, and no path may lead back to where it began.")
def legal_arrows(answer: list[tuple[str, str]]) -> None:
    legal = {("retired", "prediction"), ("retired", "long call"), ("at home", "prediction")}
    cycle = {"One of your arrows closes a cycle.": legal | {("long call", "retired")}}
    expect_choice(answer, legal, "Your list", cycle)


@checker(hint="Leave out each stratum that lacks one kind of row, and then find the shares.")
def supported_effect(answer: Callable) -> None:
    # The first two strata have differences of 0.5 and 0.1, and 10 and 30 rows.
    rows = np.array([[4, 6], [20, 10], [0, 10]])
    yeses = np.array([[0, 3], [2, 2], [0, 9]])
    mistakes = {
        "The shares of the strata that you keep must add up to 1.": 0.16,
        "Weight each stratum by its number of rows.": 0.3,
    }
    expect(answer(rows, yeses), 0.2, "Your effect for three strata", mistakes=mistakes)
    rows = np.array([[7, 0], [1, 4]])
    yeses = np.array([[1, 0], [1, 1]])
    expect(answer(rows, yeses), -0.75, "Your effect for two strata")

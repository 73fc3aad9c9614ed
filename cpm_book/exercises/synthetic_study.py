"""Checks for the chapter on the synthetic study."""

from collections.abc import Callable
from math import log

import numpy as np

from cpm_book.datasets.synthetic import STUDY_COEFFICIENTS, study_effects
from cpm_book.exercises.checker import checker, expect


@checker(hint="For each setting of the other coins, compare two probabilities. Then average.")
def true_effect(answer: Callable) -> None:
    # The odds go from 1 to 3 or from 3 to 9, so the probability rises by 0.25 or by 0.15.
    mistakes = {
        "The other concept is 1 in half of the rows.": 0.25,
        "That is the coefficient. An effect is a difference of probabilities.": log(3),
    }
    what = "Your effect for two concepts with equal coefficients"
    expect(answer(log(3), np.array([log(3)])), 0.2, what, mistakes=mistakes)
    given = answer(STUDY_COEFFICIENTS[0], STUDY_COEFFICIENTS[1:])
    expect(given, study_effects()["A1"], "Your effect for the study's first concept")
    expect(answer(-log(3), np.array([log(3)])), -0.25, "Your effect for a negative coefficient")


@checker(hint="What share of the members lies between the quartiles of one feature?")
def share_described(answer: Callable) -> None:
    mistakes = {"A member must be inside every one of the ranges.": 0.5}
    expect(answer(1), 0.5, "Your share for one feature")
    expect(answer(3), 0.125, "Your share for three features", mistakes=mistakes)
    expect(answer(5), 1 / 32, "Your share for five features")


@checker(hint="Loop over the columns of `planted`, and for each one over the columns of `found`.")
def mean_best_ari(answer: Callable) -> None:
    # Of four rows, two different splits into pairs have an ARI of -0.5, and equal splits have 1.
    first = [1, 1, 0, 0]
    second = [1, 0, 1, 0]
    third = [1, 0, 0, 1]
    planted = np.column_stack([first, second])
    mistakes = {
        "Find a match for each planted concept, and not for each found one.": 0,
        "Take the best match of each planted concept before you average.": -0.25,
    }
    given = answer(planted, np.column_stack([third, first, third]))
    expect(given, 0.25, "Your score when one of two concepts is found", mistakes=mistakes)
    expect(answer(planted, 1 - planted[:, ::-1]), 1, "Your score for the concepts' opposites")
    given = answer(np.column_stack([first, second, third]), planted)
    expect(given, 0.5, "Your score when two of three concepts are found")

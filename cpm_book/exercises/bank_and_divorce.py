"""Checks for the chapter on the Bank and Divorce tables."""

from collections.abc import Callable

import numpy as np

from cpm_book.exercises.checker import checker, expect


@checker(hint="For some rows the edit adds the concept, and for the others it removes it.")
def signed_flip(answer: Callable) -> None:
    # With the concept minus without it, the five rows give 1, 1, 1, -1 and 0.
    has = np.array([True, True, False, False, False])
    before = np.array([1, 1, 0, 1, 0])
    after = np.array([0, 0, 1, 0, 0])
    mistakes = {
        "That is the paper's count, which has no sign.": 0.8,
        "For a row that had the concept, `before` is the answer with it.": -0.4,
    }
    expect(answer(has, before, after), 0.4, "Your result for five rows", mistakes=mistakes)
    expect(answer(has[:4], before[:4], 1 - before[:4]), 0.5, "Your result for four rows")
    expect(answer(has, after, np.ones(5, int)), 0, "Your result when every new answer is 1")
    expect(answer(~has, before, before[::-1]), -0.4, "Your result for five other rows")


@checker(hint="F1 is 2PR / (P + R), for the precision P and the recall R.")
def meaning_f1(answer: Callable) -> None:
    members = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0, 0], dtype=bool)
    described = np.array([1, 0, 0, 0, 1, 0, 0, 0, 0, 0], dtype=bool)
    mistakes = {
        "That is the accuracy. Rows that are in neither group should not count.": 0.6,
        "That is the precision alone.": 0.5,
        "That is the recall alone.": 0.25,
    }
    expect(answer(members, described), 1 / 3, "Your F1 for ten rows", mistakes=mistakes)
    expect(answer(members, members | described), 8 / 9, "Your F1 for a meaning that is too wide")


@checker(hint="Use & for the rows in both concepts, and | for the rows in either.")
def stability(answer: Callable) -> None:
    # The three overlaps are 4/8, 3/5 and 0.
    rows = np.arange(8)
    second_run = np.column_stack([rows < 8, (rows > 0) & (rows < 5), rows > 5])
    mistakes = {
        "Divide by the rows in either concept, and not by the members alone.": 1,
        "Take the highest overlap, and not the mean.": 1.1 / 3,
    }
    what = "Your stability for a concept with four members"
    expect(answer(rows < 4, second_run), 0.6, what, mistakes=mistakes)
    expect(answer(rows > 6, second_run), 0.5, "Your stability for a concept with one member")

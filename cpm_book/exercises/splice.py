"""The checks of "Editing texts from labels alone"."""

from collections.abc import Callable

import numpy as np

from cpm_book.exercises.checker import checker, expect, expect_choice


@checker(hint='Add the odds over the clauses first. "Not mentioned" has odds of 1 for the text.')
def text_chances(answer: Callable) -> None:
    expect(
        answer(np.array([[0.5, 6.0], [0.5, 2.0]])),
        [0.1, 0.8],
        "Your result for two clauses and two values",
        mistakes={
            'Some probability must be left for "not mentioned".': [1 / 9, 8 / 9],
            "Add the clauses' odds, and do not average them.": [1 / 11, 8 / 11],
        },
    )
    given = answer(np.array([[1.0, 2.0, 4.0]]))
    expect(given, [1 / 8, 2 / 8, 4 / 8], "Your result for one clause and three values")


@checker(hint="Put the donor in the first marked place, and leave out the other marked clauses.")
def splice(answer: Callable) -> None:
    expect_choice(
        answer(["rude staff", "good soup", "a slow waiter"], [True, False, True], "kind staff"),
        ["kind staff", "good soup"],
        "Your edit with two marked clauses",
    )
    expect_choice(
        answer(["good soup"], [False], "kind staff"),
        ["good soup", "kind staff"],
        "Your edit with no marked clause",
    )
    for marks, wanted in [(".x.x.", "aXcb"), ("..xxx", "abX"), ("....x", "abcdX")]:
        given = answer([*"abcdb"], [mark == "x" for mark in marks], "X")
        expect_choice(given, [*wanted], f"Your edit of a, b, c, d, b with the marks {marks}")


@checker(hint="Of the reviews with good service, what share have good food? And with bad service?")
def sampled_difference(answer: float) -> None:
    expect(
        answer,
        0.4,
        tolerance=0.005,
        mistakes={
            "That is the true effect. The two groups of reviews also differ in their food.": 0,
            "A quarter of the reviews with bad service have good food, too.": 0.6,
        },
    )

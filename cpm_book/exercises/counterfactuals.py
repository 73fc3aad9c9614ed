"""The checks of "Counterfactuals and concept effects"."""

from collections.abc import Callable

import pandas as pd

from cpm_book.exercises.checker import checker, expect, expect_choice


@checker(hint="An ICaCE is the difference of two outputs. What does each output add up to?")
def complete_icace(five_stars: float, expected_stars: float) -> None:
    expect(
        five_stars,
        -0.4,
        "Your change for five stars",
        mistakes={"The entries are changes in probability, so they do not add up to 1.": 0.6},
    )
    expect(
        expected_stars,
        -1.75,
        "Your change in expected stars",
        mistakes={
            "Multiply each change by its number of stars before you add them.": 0,
            "Include the change for five stars in the sum.": 0.25,
        },
    )


@checker(hint="Loop over `frame.groupby(others)`, and keep each group's difference and its size.")
def adjusted_difference(answer: Callable) -> None:
    # With good food the difference is 1, in four rows. With bad food it is 0, in two rows.
    one_other = pd.DataFrame(
        [
            *[("positive", "positive", 5)] * 3,
            ("positive", "negative", 4),
            ("negative", "positive", 1),
            ("negative", "negative", 1),
        ],
        columns=["food", "noise", "stars"],
    )
    expect(
        answer(one_other, "noise", ["food"]),
        4 / 6,
        "Your result for six rows in two groups",
        mistakes={
            "That is the plain difference of means. Compare only rows of the same group.": 1.5,
            "The groups have different sizes. Weight each by its number of rows.": 0.5,
        },
    )
    # The differences are 2, in three rows, and 1, in two rows. The last row has no counterpart.
    two_others = pd.DataFrame(
        [
            ("positive", "positive", "positive", 5),
            ("positive", "positive", "unknown", 4),
            ("positive", "positive", "negative", 3),
            ("positive", "negative", "positive", 3),
            ("positive", "negative", "negative", 2),
            ("negative", "negative", "negative", 1),
        ],
        columns=["food", "noise", "service", "stars"],
    )
    expect(
        answer(two_others, "service", ["food", "noise"]),
        8 / 5,
        "Your result for three groups, of which one has no positive row,",
        mistakes={
            "A group that you skip must not count in the total weight.": 8 / 6,
            'The weight of a group includes its "unknown" rows.': 1.5,
        },
    )
    # Two more copies with no stars divide every mean by three.
    copies = pd.concat([two_others, *[two_others.assign(stars=0)] * 2], ignore_index=True)
    opposite = copies.replace({"positive": "negative", "negative": "positive"})
    what = "Your result for three groups, of which one has no negative row,"
    expect(answer(opposite, "service", ["food", "noise"]), -8 / 15, what)


@checker(hint='Answer "positive", "zero" or "negative". Which paths join the noise to the output?')
def ignored_concept(cace: str, difference_of_means: str) -> None:
    expect_choice(
        cace,
        "zero",
        "Your sign for the CaCE",
        mistakes={
            "When only the noise changes, which words does this model see change?": "positive"
        },
    )
    expect_choice(
        difference_of_means,
        "positive",
        "Your sign for the difference of means",
        mistakes={
            "Do quiet and noisy restaurants have equally good food in these reviews?": "zero"
        },
    )

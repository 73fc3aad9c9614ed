"""The checks of "CEBaB and its pairs"."""

from collections.abc import Callable

from cpm_book.exercises.checker import checker, expect, expect_choice


@checker(hint="For each concept, count its versions. How many ordered pairs do they make?")
def count_pairs(answer: Callable) -> None:
    expect(
        answer([2, 2]),
        12,
        "Your count for [2, 2]",
        mistakes={
            "Each pair counts in both directions.": 6,
            "Two edits of the same concept also form a pair.": 8,
            "Edits of different concepts do not form a pair.": 20,
        },
    )
    expect(answer([1]), 2, "Your count for [1]")
    expect(answer([1, 2, 1]), 10, "Your count for [1, 2, 1]")
    expect(answer([4, 3]), 32, "Your count for [4, 3]")


@checker(hint="For every two positions, list the concepts on which the labels differ.")
def sampled_by_hand(answer: Callable) -> None:
    labels = [
        {"food": "positive", "service": "positive"},
        {"food": "negative", "service": "positive"},
        {"food": "negative", "service": "unknown"},
        {"food": "positive", "service": "positive"},
    ]
    forwards = {(0, 1, "food"), (1, 2, "service"), (1, 3, "food")}
    backwards = {(1, 0, "food"), (2, 1, "service"), (3, 1, "food")}
    expect_choice(
        answer(labels),
        forwards | backwards,
        "Your set of pairs for four texts",
        mistakes={"Either text can be the base, so include both directions.": forwards},
    )
    three_concepts = [
        {"food": "positive", "noise": "unknown", "service": "positive"},
        {"food": "negative", "noise": "negative", "service": "positive"},
        {"food": "positive", "noise": "negative", "service": "positive"},
    ]
    expect_choice(
        answer(three_concepts),
        {(0, 2, "noise"), (2, 0, "noise"), (1, 2, "food"), (2, 1, "food")},
        "Your set of pairs for texts with three concepts",
    )


@checker(hint="In how many of the pairs do the same two texts appear?")
def share_seen(answer: float) -> None:
    expect(
        answer,
        0.9,
        tolerance=0.02,
        mistakes={
            "No row is in both sets. But which other row has the same two texts?": 0,
            "That is the chance that the reversed pair is in the test set too.": 0.1,
        },
    )

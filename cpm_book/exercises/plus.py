"""The checks of "A better proxy"."""

from collections.abc import Callable

from cpm_book.exercises.checker import checker, expect

_SQUARED = "That is the mean of the squared distances. L2 is the distance itself."


@checker(hint="List the three possible outputs, and average the answer's distance from them.")
def mean_errors(confident: float, even: float) -> None:
    expect(
        confident,
        2 / 3 * 2**0.5,
        "Your error for the confident answer",
        tolerance=0.01,
        mistakes={
            _SQUARED: 4 / 3,
            "When this answer is wrong, it is wrong in two entries.": 2 / 3,
        },
    )
    expect(
        even,
        (2 / 3) ** 0.5,
        "Your error for the even answer",
        tolerance=0.01,
        mistakes={_SQUARED: 2 / 3},
    )


@checker(hint="Which inputs of the small network come from the black box? Do any repeat?")
def texts_to_send(answer: Callable) -> None:
    expect(
        answer([("a", "b"), ("b", "a"), ("a", "c")], ["d", "e"]),
        5,
        "Your count for three pairs and two new texts",
        mistakes={
            "A text can be in several pairs, and its output does not change.": 8,
            "`plus` needs the output for a new text itself, and not for its twelve edits.": 27,
            "`plus` takes the black box's output for each new text as an input.": 3,
            "Training also needs the outputs for the counterfactuals.": 4,
        },
    )
    expect(
        answer([("a", "b")], ["b", "c"]),
        3,
        "Your count when one new text was also a training text",
        mistakes={"You have stored that text's output already.": 4},
    )
    expect(answer([("a", "b"), ("c", "b")], ["d", "d"]), 4, "Your count for a repeated new text")

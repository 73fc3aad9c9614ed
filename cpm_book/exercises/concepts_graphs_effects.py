"""Checks for the chapter "Concepts, graphs and effects"."""

from collections.abc import Callable

import pandas as pd

from cpm_book.exercises.checker import checker, expect, expect_choice


def _rows(columns: list[str], groups: dict[tuple[int, ...], tuple[int, int]]) -> pd.DataFrame:
    """A table from each group's values, and its number of yeses and of rows."""
    rows = [
        (*values, int(row < yeses))
        for values, (yeses, size) in groups.items()
        for row in range(size)
    ]
    return pd.DataFrame(rows, columns=[*columns, "yes"])


@checker(hint="Take a difference of two means in each stratum, and weight it by its share.")
def back_door_sum(answer: Callable) -> None:
    # The strata's differences are 0.25 and 0.5, and they hold 3/4 and 1/4 of the rows.
    columns = ["old", "insured"]
    frame = _rows(columns, {(0, 0): (5, 20), (0, 1): (2, 4), (1, 0): (2, 4), (1, 1): (4, 4)})
    mistakes = {
        "That is the naive comparison. Compare rows only within a stratum.": 6 / 8 - 7 / 24,
        "The strata have different sizes. Weight each by its share of the rows.": 0.375,
        "Subtract the rows without the concept from the rows with it.": -0.3125,
    }
    what = "Your effect with one confounder"
    expect(answer(frame, "insured", ["old"]), 0.3125, what, mistakes=mistakes)

    # The difference is 1 where both confounders are 1, which is 4/10 of the rows, and 0 elsewhere.
    sizes = {(0, 0): 4, (0, 1): 1, (1, 0): 1, (1, 1): 4}
    frame = _rows(
        ["old", "rich", "insured"],
        {(*z, a): (size * a * min(z), size) for z, size in sizes.items() for a in (0, 1)},
    )
    mistakes = {"The confounders are correlated. Use each stratum's own share of the rows.": 0.25}
    what = "Your effect with two confounders"
    expect(answer(frame, "insured", ["old", "rich"]), 0.4, what, mistakes=mistakes)

    # The difference is -1 in the first of three equal strata, and 0 in the others.
    strata = {(0, 0): [(2, 2), (0, 2)], (0, 1): [(0, 1), (0, 3)], (1, 0): [(3, 3), (1, 1)]}
    frame = _rows(
        ["rich", "old", "owner"], {(*z, a): arms[a] for z, arms in strata.items() for a in (0, 1)}
    ).eval("car = 1 - yes")
    expect(answer(frame, "owner", ["rich", "old"]), -1 / 3, "Your effect with other columns")


@checker(hint="A back door starts with an arrow that points into the cause.")
def what_to_adjust_for(for_car: list[str], for_income: list[str], for_job: list[str]) -> None:
    mediator = {"The car is a result of the income. Is it on a back door?": {"new_car"}}
    expect_choice(for_car, {"high_income", "home_owner"}, "Your list for new_car")
    expect_choice(for_income, set(), "Your list for high_income", mediator)
    expect_choice(for_job, set(), "Your list for steady_job")


@checker(hint="Only the second link has a back door, and it passes through `adviser`.")
def front_door(answer: Callable) -> None:
    # The first link is 0.8 - 0.2. The second is 0.25 in both strata, and 0.55 if not adjusted.
    columns = ["adviser", "full_form"]
    frame = _rows(columns, {(0, 0): (0, 16), (0, 1): (1, 4), (1, 0): (2, 4), (1, 1): (12, 16)})
    mistakes = {
        "Adjust the second link for `adviser`.": 0.6 * 0.55,
        "That is the naive comparison, which includes the hidden cause.": 0.65,
    }
    expect(answer(frame), 0.6 * 0.25, "Your effect for a table of 40 rows", mistakes=mistakes)
    # The first link is 0.75 - 0.5. The second is 1 in a third of the rows, and 0 in the rest.
    frame = _rows(columns, {(0, 0): (0, 4), (0, 1): (0, 4), (1, 0): (0, 1), (1, 1): (3, 3)})
    expect(answer(frame), 0.25 / 3, "Your effect for a table of 12 rows")
    expect(answer(frame.assign(yes=1 - frame["yes"])), -0.25 / 3, "Your effect on the opposite")

"""Checks for the chapter "Short rules on real tables"."""

from collections.abc import Callable

from cpm_book.exercises.checker import checker, expect


@checker(hint="Find p first. Every row has the same p, so G and H need only the counts.")
def gain_from_counts(answer: Callable) -> None:
    # p = 0.5, G = 3 and H = 2.5, and the rule holds half of the rows.
    mistakes = {
        "The denominator also has the factor 1 - H / H_all.": 1.8,
        "The denominator starts with a 2.": 7.2,
    }
    what = "Your gain for 8 yeses in 10 rows, in a table with 10 in 20,"
    expect(answer(8, 10, 10, 20), 3.6, what, mistakes=mistakes)
    # p = 0.2, G = 6 and H = 3.2, and the rule holds a fifth of the rows.
    what = "Your gain for 10 yeses in 20 rows, in a table with 20 in 100,"
    expect(answer(10, 20, 20, 100), 36 / (2 * 3.2 * 0.8), what)
    # p = 0.75, G = -6 and H = 2.25, and the rule holds three tenths of the rows.
    expect(answer(3, 12, 30, 40), 36 / (2 * 2.25 * 0.7), "Your gain for a rule with few yeses")


@checker(hint="Give each concept of the first run its best Jaccard index, and then take the mean.")
def stability(answer: Callable) -> None:
    first = [{1, 2, 3, 4}, {5, 6}]
    second = [{5, 6}, {1, 2, 7}, {8}]
    mistakes = {
        "Divide by the rows that are in either concept, and not by the size of one.": 0.75,
        "Take the mean over the concepts of the first run.": 1.4 / 3,
        "The two runs may list their concepts in different orders. Try every match.": 0,
    }
    expect(answer(first, second), (2 / 5 + 1) / 2, "Your stability for two runs", mistakes=mistakes)
    expect(answer([{1, 2}], [{1}, {1, 2, 3}]), 2 / 3, "Your stability for a run with one concept")
    expect(answer([{1}, {2}, {3, 4}], [{1, 2}]), 1 / 3, "Your stability for three concepts")

"""Checks for "A ten-minute tour"."""

from collections.abc import Callable

import numpy as np

from cpm_book.exercises.checker import checker, expect


@checker(hint="Multiply each entry by its number of stars, and add the five products.")
def star_change(answer: float) -> None:
    mistakes = {
        "An effect's entries always add up to zero. Weigh each by its number of stars.": 0,
        "The size is right. Does probability move toward more stars, or fewer?": 1.6,
    }
    expect(answer, -1.6, mistakes=mistakes)


@checker(hint="Two numbers have the same sign when their product is positive.")
def right_direction(answer: Callable) -> None:
    estimated = np.array([-0.4, 1.2, 0.3, -2.0, 0.5, -0.1])
    true = np.array([-1.5, 2.0, -1.0, -3.0, 0.2, 0.3])
    mistakes = {
        "Leave out the pairs whose true change is smaller than one star.": 4 / 6,
        "Choose the pairs by the size of the true change, whether it is up or down.": 1,
    }
    expect(answer(estimated, true), 3 / 4, "Your share for six made-up pairs", mistakes=mistakes)
    expect(answer(-estimated, true), 1 / 4, "Your share with every estimate reversed")
    given = answer(np.array([1.0, 0.1, -1, -1, 0]), np.array([0.9, 1, -0.9, 2, 3]))
    expect(given, 1 / 3, "Your share with changes just under one star, and an estimate of zero,")

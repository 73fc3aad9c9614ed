"""How much a score varies between seeds, and so how far two means may differ by chance."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from scipy import stats


class Spread(NamedTuple):
    """A standard deviation over seeds, and the degrees of freedom of that estimate."""

    deviation: float
    freedom: int


class Sample(NamedTuple):
    """A mean over some seeds. Its `spread` is None where that is not known."""

    mean: float
    seeds: int
    spread: Spread | None


def pooled(runs: Iterable[Collection[float]]) -> Spread | None:
    """The spread within runs, each given as its seeds' scores. None if none has two seeds."""
    repeated = [np.array(list(scores)) for scores in runs if len(scores) > 1]
    freedom = sum(len(scores) - 1 for scores in repeated)
    squares = sum(((scores - scores.mean()) ** 2).sum() for scores in repeated)
    return Spread(math.sqrt(squares / freedom), freedom) if freedom else None


def margin(first: Sample, second: Sample) -> float:
    """Half the width of Welch's 95% interval for the difference of the two means.

    If the second's spread is not known, it is taken to be the first's.
    """
    if first.spread is None:
        return math.inf
    one = first.spread.deviation**2 / first.seeds
    other = (second.spread or first.spread).deviation ** 2 / second.seeds
    freedom: float = first.spread.freedom
    if second.spread:
        freedom = (one + other) ** 2 / (one**2 / freedom + other**2 / second.spread.freedom)
    return float(stats.t.ppf(0.975, freedom) * math.sqrt(one + other))

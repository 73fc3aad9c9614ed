"""Concepts that stand out in the data alone: ranges into which many rows crowd.

These need no predictions, so they find a concept whose effect is too weak for the rows to show.
A range counts only if it is a plateau on a flat background. The middle of a bell curve is not.
"""

import math
from collections.abc import Hashable

import numpy as np
from scipy import stats
from scipy.special import xlogy

from cpm_core.cmic.beyond.candidates import MAX_CONDITIONS
from cpm_core.cmic.columns import Column, Table
from cpm_core.cmic.conditions import Interval, Rule, interval_of_run

_LEAST_DISTINCT = 30
_LEAST_SHARE = 0.1
_MOST_SHARE = 0.8
_LEAST_DENSITY_RATIO = 3
_COARSE_ENDS = 100
_SAME_ROWS = 0.6  # Jaccard overlap; unrelated ranges that each hold half the rows have a third.


def dense_rules(table: Table) -> list[Rule]:
    """One rule for each group of dense ranges that pick out the same rows."""
    ranges = [found for name in table if (found := _plateau(name, table[name]))]
    members = {found: found.holds(table[found.column]) for found in ranges}
    groups: list[list[Interval]] = []
    for found in ranges:
        for group in groups:
            if _same_rows(members[group[0]], members[found]):
                group.append(found)
                break
        else:
            groups.append([found])
    return [Rule(tuple(group[:MAX_CONDITIONS])) for group in groups]


def _same_rows(first: np.ndarray, second: np.ndarray) -> bool:
    overlapping = (first & second).mean() > _SAME_ROWS * (first | second).mean()
    return overlapping and np.corrcoef(first, second)[0, 1] > 0.5


def _plateau(name: Hashable, column: Column) -> Interval | None:
    if column.kind != "number":
        return None
    values = np.sort(column.values[np.isfinite(column.values)]).astype(float)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _LEAST_DISTINCT or not np.isfinite(span := values[-1] - values[0]):
        return None
    rows = len(values)
    below = np.r_[0, np.cumsum(counts)]
    place = (distinct - values[0]) / span
    grain = np.median(np.diff(place))

    def best_run(firsts: np.ndarray, lasts: np.ndarray) -> tuple[int, int, float, float, float]:
        """The run of values that a two-level density fits best, with its share and width."""
        share = np.clip((below[lasts + 1] - below[firsts, None]) / rows, 0, 1)
        width = np.clip((place[lasts] - place[firsts, None] + grain), grain, 1 - 1e-9)
        fit = xlogy(share, share / width) + xlogy(1 - share, (1 - share) / (1 - width))
        fit[(share < _LEAST_SHARE) | (share <= width)] = -np.inf
        i, j = np.unravel_index(fit.argmax(), fit.shape)
        return int(firsts[i]), int(lasts[j]), share[i, j], width[i, j], rows * fit[i, j]

    step = math.ceil(len(distinct) / _COARSE_ENDS)
    everywhere = np.arange(len(distinct))
    ends = best_run(everywhere[::step], everywhere[::step])[:2]
    nearby = [everywhere[max(end - step, 0) : end + step + 1] for end in ends]
    first, last, share, width, likelihood = best_run(*nearby)

    crowded = share / width > _LEAST_DENSITY_RATIO * (1 - share) / (1 - width)
    if not crowded or share > _MOST_SHARE or likelihood < 2.5 * np.log(rows):
        return None
    scaled = (values - values[0]) / span
    knots = [0, place[first], place[last], 1], [0, *(below[[first, last + 1]] / rows), 1]
    misfit = np.abs(np.interp(scaled, *knots) - (np.arange(rows) + 0.5) / rows).max()
    if misfit > max(0.04, 1.2 / np.sqrt(rows)) or likelihood < _smooth_likelihood(scaled) + 2:
        return None
    return interval_of_run(name, False, distinct, first, last, or_missing=False)


def _smooth_likelihood(scaled: np.ndarray) -> float:
    """The best that one smooth hump does on values in [0, 1]: a log-normal, leaning either way."""
    fits = []
    for values in (scaled, 1 - scaled):
        for shift in (0.003, 0.03, 0.3, 3):
            logs = np.log(values + shift)
            fits.append((stats.norm.logpdf(logs, logs.mean(), logs.std()) - logs).sum())
    return float(max(fits))

"""The 95% interval of a mean over edits, in which one row may serve many times."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

_UNSEEN = -math.log(0.025)  # A kind of row that none of n rows shows may still be 3.7 in n.


def change(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    """`after` minus `before`, but 0 where they differ only as rounding does between batches."""
    is_single = np.array_equal(before, before.astype(np.float32))
    size = np.maximum(np.abs(before), np.median(np.abs(before)))
    rounding = (5e-7 if is_single else 1e-12) * size
    return np.where(np.abs(after - before) > rounding, after - before, 0.0)


def interval(
    values: np.ndarray,
    rows: Sequence[np.ndarray] = (),
    bounds: tuple[float, float] | None = None,
    errors: Sequence[np.ndarray] = (),
) -> tuple[float, float]:
    """For the mean of `values`. It holds for few rows, and when all the values agree.

    Each of `rows` names a row that each value rests on: first the edited row, then any donors.
    Without them, each value is one row's. `errors` says how far each of those moves the mean, if
    not by the value's distance from it. `bounds` are the least and the most that a value could be
    in a row that the table lacks. By default they are 0 and the extremes among its rows.
    """
    mean = float(values.mean())
    rows = rows or [np.arange(len(values))]
    errors = errors or [values - mean] * len(rows)
    by_row = np.bincount(np.unique(rows, return_inverse=True)[1].ravel(), np.ravel(errors))
    # A few rows may serve most of the edits, and then count as few.
    uses = [np.unique(some, return_counts=True)[1] for some in rows]
    count = len(values) ** 2 / max(float(counts @ counts) for counts in uses)
    # An edit's own noise was counted once for each of its rows.
    own = float(np.sum((values - mean) ** 2))
    variance = max(float(by_row @ by_row) - (len(rows) - 1) * own, own) / len(values) ** 2
    freedom = max(count - 1, 1)
    margin = stdtrit(freedom, 0.975) * math.sqrt(variance * count / freedom) + 1e-9 * abs(mean)
    row_means = np.bincount(np.unique(rows[0], return_inverse=True)[1], values) / uses[0]
    least, most = bounds or (min(row_means.min(), 0), max(row_means.max(), 0))
    unseen = min(_UNSEEN / len(uses[0]), 1)
    low = mean - math.hypot(margin, unseen * (mean - least))
    high = mean + math.hypot(margin, unseen * (most - mean))
    return (max(low, least), min(high, most)) if bounds else (low, high)

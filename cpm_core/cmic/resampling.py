"""The uncertainty of an effect: a bootstrap interval, and a permutation test (the placebo).

Both work from rows summed into cells, so their cost does not grow with the number of rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

DRAWS = 1000
_CELLS_AT_ONCE = 2_000_000

Sums = tuple[np.ndarray, np.ndarray]  # Counts of rows and totals of the outcome: (draws, *cells).
Estimator = Callable[[np.ndarray, np.ndarray], np.ndarray]  # From those, an effect for each draw.


@dataclass(frozen=True)
class Placebo:
    """What the same estimate gives when the cause is shuffled among comparable rows.

    `effect` is the mean over the shuffles, and `p_value` the share that match the real effect.
    """

    effect: float
    p_value: float
    verdict: str


class Cells:
    """For each cell of a table, its number of rows and the total and variance of their outcomes."""

    def __init__(self, cell: np.ndarray, shape: tuple[int, ...], outcome: np.ndarray) -> None:
        def sums(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, values, math.prod(shape)).reshape(shape)

        self.counts = sums(None)
        self.totals = sums(outcome)
        self.means = mean_of(self.totals, self.counts)
        self.variances = mean_of(sums((outcome - self.means.ravel()[cell]) ** 2), self.counts)
        self.binary = bool(((outcome == 0) | (outcome == 1)).all())

    def interval(self, estimator: Estimator, rng: np.random.Generator) -> list[float]:
        """The ends of the 95% bootstrap interval."""
        return np.percentile(self._estimates(estimator, self._resample, rng), [2.5, 97.5]).tolist()

    def placebo(self, estimator: Estimator, effect: float, rng: np.random.Generator) -> Placebo:
        """A permutation test. Cells are (strata, arms), with the control and the treated first."""
        shuffled = self._estimates(estimator, self._shuffle, rng)
        matches = int((np.abs(shuffled) >= abs(effect) * (1 - 1e-9)).sum())
        p_value = (matches + 1) / (len(shuffled) + 1)
        verdict = "Passed: larger than chance" if p_value < 0.05 else "Failed: this could be chance"
        detail = f"A shuffled cause did as well in {matches} of {len(shuffled)} tries."
        return Placebo(float(shuffled.mean()), p_value, f"{verdict}. {detail}")

    def _estimates(
        self, estimator: Estimator, draw: Callable[..., Sums], rng: np.random.Generator
    ) -> np.ndarray:
        """`DRAWS` estimates, made in batches that fit in memory, without the unsupported ones."""
        batch = max(1, _CELLS_AT_ONCE // self.counts.size)
        sizes = [min(batch, DRAWS - done) for done in range(0, DRAWS, batch)]
        estimates = np.concatenate([estimator(*draw(size, rng)) for size in sizes])
        return estimates[np.isfinite(estimates)]

    def _resample(self, draws: int, rng: np.random.Generator) -> Sums:
        """Exact for a 0/1 outcome. A number's total is drawn from its normal approximation."""
        rows = self.counts.sum()
        counts = rng.multinomial(rows, self.counts.ravel() / rows, draws)
        counts = counts.reshape(draws, *self.counts.shape)
        if self.binary:
            return counts, rng.binomial(counts, self.means)
        return counts, rng.normal(counts * self.means, np.sqrt(counts * self.variances))

    def _shuffle(self, draws: int, rng: np.random.Generator) -> Sums:
        """Deal the rows of each stratum afresh to its two arms."""
        counts = self.counts[:, :2]
        treated = counts[:, 1]
        rows = counts.sum(axis=1)
        total = self.totals[:, :2].sum(axis=1)
        if self.binary:
            ones = total.round().astype(int)
            dealt: np.ndarray = rng.hypergeometric(ones, rows - ones, treated, (draws, len(rows)))
        else:
            mean = mean_of(total, rows)
            squares = counts * (self.variances[:, :2] + (self.means[:, :2] - mean[:, None]) ** 2)
            variance = mean_of(squares.sum(axis=1), rows - 1)
            spread = np.sqrt(variance * mean_of(treated * (rows - treated), rows))
            dealt = rng.normal(treated * mean, spread, (draws, len(rows)))
        return self.counts, np.stack([total - dealt, dealt], axis=-1)


def mean_of(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`totals / counts`, where an empty cell's mean is its total: zero."""
    return totals / np.maximum(counts, 1)

"""Split conformal bounds on an estimated effect, calibrated by review."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from cpm_core.errors import InputError

_LEVELS = 1000  # a calibration keeps one multiplier for each level from 0.001 to 0.999
_LEAST_EXPECTED_ERROR = 0.01


def distances_to_classes(outputs: np.ndarray) -> np.ndarray:
    """(rows, classes): how far each output is from being sure of each class."""
    squares = (outputs**2).sum(-1, keepdims=True) - 2 * outputs + 1
    return np.sqrt(squares.clip(min=0))


def expected_error(outputs: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The error to expect of `outputs`, if the black box picks one class with these chances."""
    return (chances * distances_to_classes(outputs)).sum(-1)


def conformal_quantiles(scores: ArrayLike, groups: ArrayLike, levels: ArrayLike) -> np.ndarray:
    """For each level, a value that a score from a new group stays within at least that often.

    The pairs of one review err together, so each review has one vote, shared among its pairs. The
    new review has one too, and it counts as infinite (Lee, Barber and Willett, 2023).

    >>> conformal_quantiles([1, 2, 3, 4], ["a", "a", "b", "c"], [0.25, 0.5, 0.75, 0.8])
    array([ 2.,  3.,  4., inf])
    """
    _, members, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    order = np.argsort(scores)
    votes = (1 / sizes[members[order]]).cumsum() / (len(sizes) + 1)
    ranked = np.append(np.asarray(scores, float)[order], np.inf)
    return ranked[np.searchsorted(votes, np.asarray(levels) - 1e-9)]


def _scale(expected: np.ndarray) -> np.ndarray:
    return np.sqrt(expected + _LEAST_EXPECTED_ERROR)


@dataclass(frozen=True)
class Calibration:
    """Turns an estimate's expected error into a bound on its L2 error."""

    multipliers: list[float]  # for each level in turn, as far as there are reviews to vouch for it

    @classmethod
    def of(cls, errors: np.ndarray, expected: np.ndarray, groups: ArrayLike) -> "Calibration":
        levels = np.arange(1, _LEVELS) / _LEVELS
        found = conformal_quantiles(errors / _scale(expected), groups, levels)
        return cls(found[np.isfinite(found)].tolist())

    def bounds(self, outputs: np.ndarray, expected: np.ndarray, level: float) -> np.ndarray:
        """`outputs` are the estimated probabilities after the change.

        No true output is farther from one than the farthest class is, so no bound need be.
        """
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")
        rank = max(0, int(np.ceil(level * _LEVELS - 1e-6)) - 1)
        multiplier = self.multipliers[rank] if rank < len(self.multipliers) else np.inf
        return np.minimum(multiplier * _scale(expected), distances_to_classes(outputs).max(-1))

"""Intervals for the mean change over some edits, which allow for how many means were looked at."""

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95
FEWEST_EDITS = 3


def margin(changes: np.ndarray, tried: int = 1) -> np.ndarray:
    """Half the width of Student's interval for each column's mean, with Bonferroni's correction.

    One edit that changed nothing is added to the spread. Otherwise a few edits that happen to
    agree would give an interval with no width.
    """
    count = len(changes)
    if count < FEWEST_EDITS:
        return np.full(changes.shape[1:], np.inf)
    spread = np.concatenate([changes, np.zeros_like(changes[:1])]).std(axis=0, ddof=1)
    return stdtrit(count - 1, 1 - (1 - LEVEL) / (2 * tried)) * spread / count**0.5


def at_least(changes: np.ndarray, tried: int = 1) -> np.ndarray:
    """How far each column's interval lies from zero. It is negative if the interval holds zero."""
    return np.abs(changes.mean(axis=0)) - margin(changes, tried)

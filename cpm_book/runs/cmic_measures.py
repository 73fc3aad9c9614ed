"""Comparing two sets of concepts, each a (rows, concepts) array of 0 and 1."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from cpm_core.cmic.validation import overlaps

__all__ = ["best_overlaps", "overlaps", "rand_indices"]


def best_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How well each concept in `first` comes back in `second`, from 0 to 1."""
    return overlaps(first, second).max(axis=1, initial=0)


def rand_indices(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The adjusted Rand index of every true concept with every found one (the paper's figure 4)."""
    columns = np.asarray(found).T
    return np.array([[adjusted_rand_score(t, f) for f in columns] for t in np.asarray(truth).T])

"""Comparing two sets of concepts, each a (rows, concepts) array of 0 and 1."""

import numpy as np

from cpm_core.cmic.beyond.validation import overlaps

__all__ = ["best_overlaps", "overlaps", "rand_indices"]


def best_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How well each concept in `first` comes back in `second`, from 0 to 1."""
    return overlaps(first, second).max(axis=1, initial=0)


def rand_indices(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The adjusted Rand index of every true concept with every found one (the paper's figure 4)."""
    truth = np.asarray(truth, dtype=float)
    found = np.asarray(found, dtype=float)
    # The rows with and without each true concept, by those with and without each found one.
    counts = np.array([[t.T @ f for f in (found, 1 - found)] for t in (truth, 1 - truth)])
    together_in_both = _pairs(counts).sum(axis=(0, 1))
    together_in_truth = _pairs(counts.sum(axis=1)).sum(axis=0)
    together_in_found = _pairs(counts.sum(axis=0)).sum(axis=0)
    by_chance = together_in_truth * together_in_found / _pairs(np.array(len(truth)))
    most = (together_in_truth + together_in_found) / 2
    same_split = np.ones_like(most)
    return np.divide(
        together_in_both - by_chance, most - by_chance, out=same_split, where=most != by_chance
    )


def _pairs(count: np.ndarray) -> np.ndarray:
    return count * (count - 1) / 2

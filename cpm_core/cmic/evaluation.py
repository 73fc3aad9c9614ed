"""Measures of a set of concepts. Concepts come as (rows, concepts) arrays of 0 and 1."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from sklearn.metrics import adjusted_rand_score, r2_score, roc_auc_score

from cpm_core.cmic.regression import fit_additive

FOLDS = 3


def as_matrix(columns: list[np.ndarray], rows: int) -> np.ndarray:
    return np.reshape(columns, (len(columns), rows)).T.astype(bool)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Jaccard index of every concept in `first` with every one in `second`."""
    first, second = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    both = first.T @ second
    return both / np.maximum(first.sum(axis=0)[:, None] + second.sum(axis=0) - both, 1)


def best_overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How well each concept in `first` comes back in `second`, from 0 to 1."""
    return overlaps(first, second).max(axis=1, initial=0)


def rand_indices(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The adjusted Rand index of every true concept with every found one (the paper's figure 4)."""
    truth, found = np.asarray(truth), np.asarray(found)
    return np.array([[adjusted_rand_score(t, f) for f in found.T] for t in truth.T])


def cross_validate(
    concepts_from: Callable[[np.ndarray], np.ndarray],
    targets: np.ndarray,
    numeric: bool,
    rng: np.random.Generator,
) -> tuple[float, list[np.ndarray]]:
    """Completeness: how well an additive model of the concepts predicts held-out answers.

    `concepts_from(rows)` gives every row's concepts, found from the answers for `rows` alone.
    Returns the mean AUC (R² for a number), and each fold's concepts.
    """
    order = rng.permutation(len(targets))
    order = order[np.lexsort(targets[order].T)]  # Dealt in order of answer, so folds are alike.
    scores, found = [], []
    for fold in range(FOLDS):
        test, train = order[fold::FOLDS], np.sort(np.delete(order, slice(fold, None, FOLDS)))
        found.append(concepts := concepts_from(train))
        for target in targets.T.astype(float):
            if np.ptp(target[test]) > 0:
                weights = fit_additive(list(concepts[train].T), target[train], numeric).weights
                guess = weights[0] + concepts[test] @ weights[1:]
                guess = guess if numeric else guess.round(9)  # So that equal scores tie.
                scores.append((r2_score if numeric else roc_auc_score)(target[test], guess))
    return float(np.mean(scores)) if scores else np.nan, found

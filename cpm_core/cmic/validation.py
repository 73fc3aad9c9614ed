"""This book's cross-validation of the concepts: are they complete, and are found rules stable?"""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from cpm_core.cmic.regression import fit_additive

FOLDS = 3


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Jaccard index of each concept in `first` with each in `second`, both (rows, concepts)."""
    first = np.asarray(first, dtype=float)
    second = np.asarray(second, dtype=float)
    both = first.T @ second
    return both / np.maximum(first.sum(axis=0)[:, None] + second.sum(axis=0) - both, 1)


def cross_validate(
    members: dict[str, np.ndarray],
    found: list[str],
    find_again: Callable[[np.ndarray], list[np.ndarray]],
    targets: np.ndarray,
    numeric: bool,
    rng: np.random.Generator,
) -> tuple[float, dict[str, float]]:
    """The concepts' completeness, and the stability of each that was `found` from the predictions.

    In each fold, `find_again(rows)` repeats that search on the training rows alone. Completeness
    is the held-out AUC (R² for a number) of an additive model of what it finds and the other
    concepts. Stability is a concept's mean overlap with its best match in those searches.
    """

    def as_matrix(concepts: list[np.ndarray]) -> np.ndarray:
        return np.reshape(concepts, (len(concepts), len(targets))).T.astype(bool)

    given = [members[name] for name in members if name not in found]
    originals = as_matrix([members[name] for name in found])
    order = rng.permutation(len(targets))
    order = order[np.lexsort(targets[order].T)]  # Dealt in order of answer, so folds are alike.
    scores = []
    best_overlaps = []
    for fold in range(FOLDS):
        test = order[fold::FOLDS]
        train = np.setdiff1d(order, test)
        again = find_again(train)
        matches = as_matrix(again + [~concept for concept in again])  # It may return negated.
        best_overlaps.append(overlaps(originals, matches).max(axis=1, initial=0))
        concepts = as_matrix(given + again)
        for target in targets.T.astype(float):
            if np.ptp(target[test]) > 0:
                weights = fit_additive(list(concepts[train].T), target[train], numeric).weights
                predicted = weights[0] + concepts[test] @ weights[1:]
                if numeric:
                    scores.append(r2_score(target[test], predicted))
                else:  # Rounded, so that equal scores tie.
                    scores.append(roc_auc_score(target[test], predicted.round(9)))
    completeness = float(np.mean(scores)) if scores else np.nan
    return completeness, dict(zip(found, np.mean(best_overlaps, axis=0).tolist(), strict=True))

"""This book's cross-validation of the concepts: are they complete, and are found rules stable?"""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from cpm_core.cmic.beyond.inputs import FitInputs
from cpm_core.cmic.beyond.rules import Finding, curve_basis
from cpm_core.cmic.columns import Table
from cpm_core.cmic.regression import fit_additive


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Jaccard index of each concept in `first` with each in `second`, both (rows, concepts)."""
    first = np.asarray(first, dtype=float)
    second = np.asarray(second, dtype=float)
    both = first.T @ second
    return both / np.maximum(first.sum(axis=0)[:, None] + second.sum(axis=0) - both, 1)


def folds(inputs: FitInputs, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Rows of the sample, dealt in order of answer, so that the folds are alike."""
    order = rng.permutation(len(inputs.rows))
    order = order[np.lexsort(inputs.targets[inputs.rows[order]].T)]
    return [order[fold::count] for fold in range(count)]


def cross_validate(
    inputs: FitInputs,
    given: list[np.ndarray],
    found: dict[str, Finding],
    find_again: Callable[[np.ndarray], list[Finding]],
    tests: list[np.ndarray],
) -> tuple[float, dict[str, list[float]]]:
    """The concepts' completeness, and for each that was `found`, its best match in each fold.

    `find_again(rows)` repeats the search without each of `tests`. Completeness is the held-out AUC
    (R² for a number) of an additive model of its rules and curves and the `given` concepts.
    """
    table = inputs.sample
    numeric = not inputs.output.classes
    scores = []
    matches: dict[str, list[float]] = {name: [] for name in found}
    for test in tests:
        train = np.setdiff1d(np.arange(len(inputs.rows)), test)
        again = find_again(train)
        for name, finding in found.items():
            matches[name].append(max((_match(finding, other, table) for other in again), default=0))
        terms = given + [one.rule.holds(table) for one in again]
        curves = [table[one.rule.columns[0]] for one in again if one.shape == "curve"]
        terms += [vector for column in curves for vector in curve_basis(column)]
        held_out = np.reshape([term[test] for term in terms], (len(terms), len(test))).T
        for target in inputs.targets[inputs.rows].T.astype(float):
            if np.ptp(target[test]) > 0:
                weights = fit_additive([t[train] for t in terms], target[train], numeric).weights
                predicted = weights[0] + held_out @ weights[1:]
                if numeric:
                    scores.append(r2_score(target[test], predicted))
                else:  # Rounded, so that equal scores tie.
                    scores.append(roc_auc_score(target[test], predicted.round(9)))
    return float(np.mean(scores)) if scores else np.nan, matches


def _match(first: Finding, second: Finding, table: Table) -> float:
    """The overlap with `second` or its opposite, since a rule may return negated."""
    members = [first.rule.holds(table), second.rule.holds(table)]
    jaccard = overlaps(*(np.column_stack([has, ~has]) for has in members))
    if not first.shape:
        return float(jaccard[0].max())
    # A rule from the model must return on the same columns, and match on both of its sides.
    both_sides = max(jaccard.diagonal().min(), np.fliplr(jaccard).diagonal().min())
    return float(both_sides) if first.rule.columns == second.rule.columns else 0.0

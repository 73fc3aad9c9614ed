"""Cross-validation of the concepts: are they complete, and are found rules found again?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from cpm_core.cmic.beyond.inputs import FitInputs
from cpm_core.cmic.beyond.rules import Finding, curve_basis
from cpm_core.cmic.columns import Table
from cpm_core.cmic.regression import fit_additive


class Fold(NamedTuple):
    held_out: np.ndarray  # Rows of the sample.
    findings: list[Finding]  # What a search found without them.


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Jaccard index of each concept in `first` with each in `second`, both (rows, concepts)."""
    first = np.asarray(first, dtype=float)
    second = np.asarray(second, dtype=float)
    both = first.T @ second
    return both / np.maximum(first.sum(axis=0)[:, None] + second.sum(axis=0) - both, 1)


def split(inputs: FitInputs, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Rows of the sample, dealt into `count` parts in order of answer, so that they are alike."""
    order = rng.permutation(len(inputs.rows))
    order = order[np.lexsort(inputs.targets[inputs.rows[order]].T)]
    return [order[fold::count] for fold in range(count)]


def completeness(inputs: FitInputs, given: list[np.ndarray], folds: list[Fold]) -> float:
    """The held-out AUC (R² for a number) of an additive model of `given` concepts and findings."""
    table = inputs.sample
    numeric = not inputs.output.classes
    scores = []
    for test, findings in folds:
        train = np.setdiff1d(np.arange(len(inputs.rows)), test)
        terms = given + [one.rule.holds(table) for one in findings]
        curves = [table[one.rule.columns[0]] for one in findings if one.shape == "curve"]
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
    return float(np.mean(scores)) if scores else np.nan


def stability(finding: Finding, repeats: Sequence[Fold], table: Table) -> float:
    """The mean, over other searches, of the overlap with the best match that each one found."""
    best = [max([0, *(_match(finding, other, table) for other in f.findings)]) for f in repeats]
    return float(np.mean(best)) if repeats else np.nan


def _match(first: Finding, second: Finding, table: Table) -> float:
    """The overlap with `second` or its opposite, since a rule may return negated."""
    members = [first.rule.holds(table), second.rule.holds(table)]
    jaccard = overlaps(*(np.column_stack([has, ~has]) for has in members))
    if not first.shape:
        return float(jaccard[0].max())
    # A rule from the model must return on the same columns, and match on both of its sides.
    both_sides = max(jaccard.diagonal().min(), np.fliplr(jaccard).diagonal().min())
    return float(both_sides) if first.rule.columns == second.rule.columns else 0.0

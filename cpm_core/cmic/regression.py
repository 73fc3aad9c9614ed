"""Additive models of the prediction on 0/1 concepts: logistic for a class, linear for a number.

The searches fit thousands of these, so rows with the same concepts are merged first and the fit is
a few Newton steps. That is far quicker than a general solver's set-up alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cpm_core.cmic.columns import group_rows, one_row_per_group

_RIDGE = 0.01  # Keeps the weights finite when concepts separate the classes, as good rules do.
_LEAST_VARIANCE = 1e-6  # As a share of the number's own; an exact fit has no finite likelihood.


@dataclass(frozen=True)
class AdditiveFit:
    weights: np.ndarray  # The intercept comes first.
    curvature: np.ndarray  # Of each row's log-likelihood, in its linear prediction.
    gradient: np.ndarray
    loss: float  # The negative log-likelihood.
    unexplained: float  # The loss again or, for a number, the squared error.


def fit_additive(concepts: Sequence[np.ndarray], target: np.ndarray, numeric: bool) -> AdditiveFit:
    rows = len(target)
    graded = any(concept.dtype.kind == "f" for concept in concepts)  # A curve is, for one.
    groups = np.arange(rows) if graded else group_rows(concepts, rows)
    sample = one_row_per_group(groups)
    design = np.column_stack([np.ones(len(sample)), *(concept[sample] for concept in concepts)])
    sizes = np.bincount(groups).astype(float)
    totals = np.bincount(groups, weights=target)
    if numeric:
        weights = np.linalg.lstsq((design.T * sizes) @ design, design.T @ totals)[0]
        errors = target - (design @ weights)[groups]
        variance = max(np.mean(errors**2), _LEAST_VARIANCE * target.var(), 1e-300)
        curvature = np.full(rows, 1 / variance)
        loss = rows / 2 * np.log(variance)
        return AdditiveFit(weights, curvature, errors / variance, loss, rows * variance)
    weights, loss = _newton(design, sizes, totals, 0.3 if graded else 1e-4)
    chance = expit(design @ weights)[groups]
    return AdditiveFit(weights, chance * (1 - chance), target - chance, loss, loss)


def _newton(
    design: np.ndarray, sizes: np.ndarray, totals: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    ridge = np.r_[1e-8, np.full(design.shape[1] - 1, _RIDGE)]

    def loss_at(weights: np.ndarray) -> float:
        logits = design @ weights
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))  # A quicker logaddexp.
        return float(sizes @ softplus - totals @ logits + ridge @ weights**2 / 2)

    weights = np.zeros(design.shape[1])
    loss = loss_at(weights)
    for _ in range(50):
        chance = expit(design @ weights)
        hessian = (design.T * (sizes * chance * (1 - chance))) @ design + np.diag(ridge)
        step = np.linalg.solve(hessian, design.T @ (totals - sizes * chance) - ridge * weights)
        while (new_loss := loss_at(weights + step)) > loss + 1e-9:
            step /= 2
        weights = weights + step
        if loss - new_loss < tolerance:
            return weights, new_loss
        loss = new_loss
    return weights, loss

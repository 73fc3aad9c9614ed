"""The grid over the published clustering's open settings, and its scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from cpm_book.datasets.synthetic import synthetic_study
from cpm_book.runs import cmic_grid
from cpm_book.runs.cmic_grid import Grid, Reading
from cpm_book.runs.cmic_measures import rand_indices
from cpm_core.cmic.paper import detector_margins, discriminative_clusters


def test_rand_indices_are_scikit_learns():
    rng = np.random.default_rng(0)
    concepts = rng.random((50, 6)) < [0, 0.1, 0.3, 0.5, 0.9, 1]
    expected = [[adjusted_rand_score(a, b) for b in concepts.T] for a in concepts.T[:4]]
    assert rand_indices(concepts[:, :4], concepts) == pytest.approx(np.array(expected))


def test_the_linear_reading_on_z_scores_is_the_librarys():
    X = synthetic_study(200)[0].X
    found = dict(cmic_grid.readings(X, Grid(["linear"], [8], [None]), seed=3))
    inputs = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    detectors = discriminative_clusters(inputs, 8, None, np.random.default_rng(3))
    ours = Reading("linear", "z-scores", "8", "own size", "4 rows")
    assert np.array_equal(found[ours] > 0, detector_margins(inputs, detectors) > 0)
    assert found[ours._replace(smallest="the mean size")].shape[1] < len(detectors)


@pytest.mark.parametrize(("kernel", "is_found"), [("linear", False), ("RBF", True)])
def test_only_a_curved_detector_finds_the_middle_of_three_groups(kernel, is_found):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=300)
    X = pd.DataFrame({"x": 10 * group + rng.normal(size=300)})
    _, found = next(cmic_grid.readings(X, Grid([kernel], [3], [None]), seed=0))
    assert (rand_indices((group == 1)[:, None], found > 0).max() > 0.9) == is_found


def test_completeness_is_the_mean_held_out_auc(monkeypatch):
    monkeypatch.setattr(cmic_grid, "_REAL", Grid(["linear"], [4], [None]))
    X = synthetic_study(300)[0].X
    positive = (X["d7"] > 10).to_numpy()
    arrays = cmic_grid.on_predictions(X, positive, seed=0)
    folds = [arrays["fold"] == fold for fold in range(3)]
    expected = [
        np.mean([roc_auc_score(positive[test], log_odds[test]) for test in folds])
        for log_odds in arrays["log_odds"]
    ]
    assert cmic_grid.scores(arrays).tolist() == pytest.approx(expected)
    assert max(expected) > 0.8

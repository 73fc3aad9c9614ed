import numpy as np
import pytest

from cpm_core import InputError
from cpm_core.conformal import Calibration, conformal_quantiles, expected_error


def test_lone_scores_give_the_textbook_rank():
    # With 19 scores, 90% takes the ceil(0.9 * 20) = 18th, and 96% is out of reach.
    assert conformal_quantiles(np.arange(1, 20), range(19), [0.9, 0.96]).tolist() == [18, np.inf]


def test_a_review_with_many_pairs_has_one_vote():
    scores, groups = [0] * 100 + [1, 2], ["a"] * 100 + ["b", "c"]
    assert conformal_quantiles(scores, groups, [0.5]).tolist() == [1]


def test_doubt_by_hand():
    sure, torn = np.array([[1.0, 0]]), np.array([[0.5, 0.5]])
    assert expected_error(sure, sure) == 0 and expected_error(sure, torn) == pytest.approx(
        2**0.5 / 2
    )


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_bounds_cover_as_promised_when_reviews_err_together(level):
    generator, covered = np.random.default_rng(0), []
    for _ in range(300):
        expected_errors = generator.random((40, 5))
        errors = 0.3 * expected_errors * generator.random((40, 1))
        groups = np.arange(30).repeat(5)
        calibration = Calibration.of(errors[:30].ravel(), expected_errors[:30].ravel(), groups)
        bounds = calibration.bounds(np.tile([1.0, 0], (50, 1)), expected_errors[30:].ravel(), level)
        covered.append((errors[30:].ravel() <= bounds).mean())
    assert level - 0.015 < np.mean(covered) < level + 0.05


def test_too_few_reviews_give_the_largest_possible_error():
    calibration = Calibration.of(np.zeros(8), np.zeros(8), range(8))
    outputs = np.array([[0.5, 0.5]])
    assert calibration.bounds(outputs, np.zeros(1), 0.9) == pytest.approx(0.5**0.5)
    assert calibration.bounds(outputs, np.zeros(1), 0.8) == 0
    for level in (90, 0, "0.9"):
        with pytest.raises(InputError, match="between 0 and 1"):
            calibration.bounds(outputs, np.zeros(1), level)

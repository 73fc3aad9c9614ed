"""The rule for a printed score, against scipy and on planted gaps."""

import math

import numpy as np
import pytest
from scipy import stats

from cpm_book.ledger.entry import BETTER, FAILS_HARDER, INCONCLUSIVE, MATCHES, WORSE, judge_gap
from cpm_book.runs.seeds import Sample, margin, pooled

RULE = {"tolerance": 0.05, "better": "lower"}


def sample(scores):
    return Sample(np.mean(scores), len(scores), pooled([scores]))


def test_the_margin_is_welchs():
    ours, theirs = [0.43, 0.44, 0.47], [0.40, 0.45, 0.41, 0.48, 0.46]
    low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert margin(sample(ours), sample(theirs)) == pytest.approx((high - low) / 2)


def test_a_spread_is_pooled_within_runs_by_hand():
    assert pooled([[1, 3], [10, 12, 14], [99]]) == pytest.approx((math.sqrt((2 + 8) / 3), 3))
    assert pooled([[1], [2]]) is None


def test_a_score_with_no_spread_is_taken_to_vary_as_ours_do():
    expected = stats.t.ppf(0.975, 2) * math.sqrt(1 / 3 + 1)
    assert margin(sample([1, 2, 3]), Sample(0, 1, None)) == pytest.approx(expected)
    assert margin(sample([1]), sample([1, 2, 3])) == math.inf


@pytest.mark.parametrize(
    ("gap", "half_width", "meant_to_fail", "verdict"),
    [
        (0.04, 0.05, False, MATCHES),
        (-0.04, 0.07, False, INCONCLUSIVE),
        (0.0, math.inf, False, INCONCLUSIVE),
        (0.06, 0.05, False, WORSE),
        (0.06, 0.07, False, INCONCLUSIVE),
        (-0.06, 0.05, False, BETTER),
        (0.06, 0.05, True, FAILS_HARDER),
        (-0.06, 0.05, True, BETTER),
    ],
)
def test_each_verdict(gap, half_width, meant_to_fail, verdict):
    assert judge_gap(RULE, gap, half_width, meant_to_fail) == verdict

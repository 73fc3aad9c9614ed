"""The rule for a printed score, against scipy and on planted gaps."""

import math
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from cpm_book.ledger import cpm
from cpm_book.ledger.entry import (
    BETTER,
    FAILS_HARDER,
    INCONCLUSIVE,
    MATCHES,
    WORSE,
    judge_gap,
    read_rules,
)
from cpm_book.runs import cpm_results
from cpm_book.runs.measures import Measure, Run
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


def lines_of(number, cells, monkeypatch):
    """The ledger's lines for a table, had the paper printed these cells."""
    [rule] = (rule for rule in read_rules("cpm") if rule["item"] == f"Table {number}")
    del rule["more_rows"]
    monkeypatch.setattr(cpm, "paper_table", lambda table: cells)
    return list(cpm.published_cells(rule))


def test_a_planted_gap_of_a_tenth_is_worse(monkeypatch):
    """In L2 on BERT, with the paper's own deviations. Only the human pairs have three seeds."""
    cells = cpm_results.paper_table("1").query("model == 'BERT' and metric == 'L2'")
    cells = cells.query("method.str.startswith('CPM') or method == 'S-Learner'")
    ours = np.array([line.ours for line in lines_of(1, cells, monkeypatch)], dtype=float)
    for gap, verdict in [(0.1, WORSE), (0, MATCHES), (-0.1, BETTER)]:
        lines = lines_of(1, cells.assign(mean=ours - gap), monkeypatch)
        assert [line.verdict for line in lines] == [verdict] * 7


@pytest.mark.parametrize("model", ["BERT", "LSTM"])
@pytest.mark.parametrize("method", ["CPM_IN", "CPM_HI"])
def test_one_seed_against_another_is_never_worse(model, method, monkeypatch):
    cells = cpm_results.paper_table("1").query(
        "model == @model and method == @method and counterfactuals == 'human'"
    )
    measured = {
        (name, metric): cpm_results.ours("1", name, "human", method, metric)
        for name in ("BERT", "LSTM", "MiniLM")
        for metric in cells["metric"]
    }

    def ours(table, name, pairs, method, metric):
        found = measured.get((name, metric))
        if name == model:  # One seed, which must borrow the other models' spread.
            score = found.by_seed[one]
            return Measure(np.full(3, score), found.records[one : one + 1], {one: score})
        return found

    monkeypatch.setattr(cpm_results, "ours", ours)
    for one, other in permutations(range(3), 2):  # noqa: B007 (`ours` reads `one`)
        theirs = [measured[model, metric].by_seed[other] for metric in cells["metric"]]
        lines = lines_of(1, cells.assign(mean=theirs, std=np.nan), monkeypatch)
        assert {line.verdict for line in lines} <= {MATCHES, INCONCLUSIVE}
        assert not any("inf" in line.basis for line in lines)


def test_an_ablation_that_is_meant_to_fail_may_fail_harder(monkeypatch):
    cells = cpm_results.paper_table("8").query("model == 'LSTM' and metric == 'L2'")
    lines = lines_of(8, cells.assign(mean=0.1), monkeypatch)
    verdicts = dict(zip(cells["method"], [line.verdict for line in lines], strict=True))
    assert verdicts.pop("CPM_HI") == verdicts.pop("CPM_HI without L_Multi") == WORSE
    assert list(verdicts.values()) == [FAILS_HARDER] * 3


def test_random_is_judged_as_the_mean_output_and_shown_as_printed(monkeypatch):
    cells = cpm_results.paper_table("7").query("method == 'Random' and model == 'BERT'")
    cells = cells.query("counterfactuals == 'human' and metric == 'L2'")
    printed, judged = lines_of(7, cells, monkeypatch)
    [record, *_] = Run("bert", "random").records()
    assert printed.by_seed[0] == pytest.approx(record["metrics"]["l2"]) and not printed.verdict
    # The dev texts are like the training texts, so their mean output is nearly the same.
    outputs = record.arrays["test_black_box"][record.arrays["test_counterfactual"]]
    misses = np.linalg.norm(outputs - record.arrays["dev_black_box"].mean(0), axis=1)
    assert judged.by_seed[0] == pytest.approx(misses.mean(), abs=0.005) and judged.verdict


def test_one_label_names_one_quantity_in_every_table(monkeypatch):
    values = {}
    for number in "123689":
        cells = cpm_results.paper_table(number).query("model == 'BERT' and metric == 'L2'")
        for line in lines_of(number, cells, monkeypatch):
            values.setdefault(line.label, []).append(line.by_seed)
    assert len(values["BERT, CPM_HI (one source), human pairs: L2"]) == 3
    assert all(one == some[0] for some in values.values() for one in some)

"""Scores with intervals, against scikit-learn, scipy and hand calculation."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import f1_score

from cpm_book.runs import claims, cpm_results, measures, scores
from cpm_book.runs.measures import Measure, Run
from cpm_book.runs.records import Record
from cpm_core.metrics import icace_error

BERT = Run("bert", "hi").records()[0]


def test_macro_f1_and_correlation_agree_with_their_oracles():
    arrays = BERT.arrays
    said = arrays["test_proxy"].argmax(1)
    expected = f1_score(arrays["test_label"], said, average="macro")
    assert measures.macro_f1()(arrays)[0] == pytest.approx(expected)
    food = arrays["test_concepts"][:, 1]
    # Food's values are numbered negative, positive, unknown, from 3.
    x, y = np.take([1, 3, 2], food[food >= 0] - 3), arrays["test_debiased"][1, food >= 0, -1]
    expected = pearsonr(x, y.astype(float)).statistic
    assert measures.correlation("food", "food")(arrays)[0] == pytest.approx(expected)


def test_self_explanation_puts_the_proxy_in_both_places():
    arrays = {
        "test_black_box": np.array([[1.0, 0], [0, 1]]),
        "test_proxy": np.array([[0.8, 0.2], [0.2, 0.8]]),
        "test_effect": np.array([[-0.7, 0.7]]),
        "test_base": [0],
        "test_counterfactual": [1],
        "test_group": np.zeros(2),
    }
    expected = icace_error([[-0.5, 0.5]], [[-0.6, 0.6]])["l2"][0]
    assert measures.self_error("l2")(arrays)[0] == pytest.approx(expected)


def test_a_difference_is_paired():
    one = measures.measure([BERT], measures.error("l2"))
    assert np.ptp(one.interval) > 0.02 and (one - one).interval == (0, 0)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        # A black box is a letter and its seed.
        ({"hi": "a0 a1", "in": "b0 a1"}, ["hi a1", "in a1"]),
        ({"hi": "a0", "in": "b0"}, []),
        ({"hi": "a0", "hipaired": "b0", "in": "b0"}, ["hipaired b0", "in b0"]),
        ({"hi": "a0", "hipaired": "b0", "in": "a0", "inpaired": "b0"}, ["hi a0", "in a0"]),
        ({"hi": "a0", "hipaired": "a0", "in": "a0"}, ["hi a0", "in a0"]),
        ({"hi": "a0", "hipaired": "b0", "hipaired2": "c0", "in": "c0"}, ["hipaired2 c0", "in c0"]),
    ],
)
def test_runs_are_paired_on_one_shared_black_box_for_each_seed(monkeypatch, stored, expected):
    def records(run):
        name = run.method + run.variant
        return [
            Record(Path(f"{name} {box}"), {"black_box": box, "spec": {"seed": int(box[1])}})
            for box in stored.get(name, "").split()
        ]

    monkeypatch.setattr(Run, "records_so_far", records)
    shared = measures.alongside(Run("bert", "hi"), Run("bert", "in"))
    assert [one.folder.name for some in shared for one in some] == expected


@pytest.mark.parametrize(
    ("threshold", "expected"), [(0.9, "holds"), (1.5, "unclear"), (2.1, "fails")]
)
def test_a_verdict_follows_the_whole_interval(threshold, expected):
    assert claims.verdict(Measure(np.array([1.5, *np.linspace(1, 2)]), ()), threshold) == expected


def test_a_cell_has_the_score_of_its_own_run_or_none(monkeypatch):
    monkeypatch.setattr(
        Run, "records_so_far", lambda run: [BERT] if run == Run("bert", "hi") else []
    )
    one_source = scores.pair_errors(BERT.arrays, estimate="effect_single_source")
    found = cpm_results.ours("1", "BERT", "human", "CPM_HI", "L2")
    assert found.mean == pytest.approx(one_source["l2"].mean())
    for model, pairs, method in [("LSTM", "human", "CPM_HI"), ("BERT", "sampled", "CPM_HI")]:
        assert cpm_results.ours("1", model, pairs, method, "L2") is None
    assert claims.verdict(None) == "not run"


@pytest.mark.parametrize(("pairs", "name"), [("none", "Approx with no pairs"), ("human", "Approx")])
def test_the_closest_baseline_is_found_whichever_pairs_it_had(monkeypatch, pairs, name):
    def gap(rival, proxy, score):
        closest = (rival.method, rival.pairs, proxy.method) == ("approx", pairs, "in")
        return Measure(np.full(3, -0.1 if closest else 0.2), ())

    monkeypatch.setattr(claims, "gap", gap)
    monkeypatch.setattr(claims, "benchmark_is_run", lambda backbone: True)
    first = claims.cases("baselines", ["bert"]).iloc[0]
    assert (first["case"], first["verdict"]) == (f"human pairs, L2: {name} minus CPM_IN", "fails")


def test_an_interval_over_several_seeds_allows_for_the_seeds():
    by_seed = {0: 0.4, 1: 0.5, 2: 0.9}
    values = {seed: np.full(2001, value) for seed, value in by_seed.items()}  # in every resample
    records = Run("bert", "hi").records()
    scores = iter(values.values())
    found = measures.measure(records, lambda arrays: next(scores))
    assert found.by_seed == by_seed
    assert (found - Measure(values[1], by_seed={1: 0.5})).by_seed == {1: 0}
    assert found.mean == pytest.approx(0.6)
    assert found.interval == pytest.approx((0.4, 0.9))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (Run("bert", "splice"), "takes --pairs none"),
        (Run("bret", "hi"), "Did you mean 'bert'"),
        (Run("bert", "pluss"), "Did you mean 'plus'"),
        (Run("bert", "hi", variant="no_prob"), "Did you mean 'no_probe'"),
    ],
)
def test_a_run_that_cannot_exist_is_an_error(run, message):
    with pytest.raises(ValueError, match=message):
        run.records()


def test_a_run_with_no_record_is_an_error_that_says_how_to_make_it():
    run = Run("lstm", "hi", variant="epochs=99")
    flags = "--backbone lstm --method hi --pairs human --variant epochs=99 --profile book"
    with pytest.raises(ValueError, match=f"no record.*cpm train {flags} --out"):
        run.records()
    assert run.records_so_far() == []


@pytest.mark.parametrize(
    ("method", "pairs", "setting"),
    [
        ("hi", "human", "patience"),
        ("plus", "human", "temperature"),
        ("editor", "human", "rewrites"),
        ("editor", "human", "temperature"),
        ("splice", "none", "edits"),
        ("combined", "human", "proxy_weight"),
    ],
)
def test_a_setting_that_must_be_above_zero_refuses_zero(method, pairs, setting):
    with pytest.raises(ValueError, match=f"{setting} must be above 0"):
        Run("bert", method, pairs, f"{setting}=0").records()

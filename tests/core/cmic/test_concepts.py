from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from cpm_book.datasets.synthetic import lender, lender_rules, loan_applicants, synthetic_study
from cpm_book.runs.cmic_measures import best_overlaps, rand_indices
from cpm_core import CMIC
from cpm_core.cmic.beyond.candidates import BinnedTable, RuleSearch
from cpm_core.cmic.beyond.dense import dense_rules
from cpm_core.cmic.columns import column_kinds, features_of, read_table, z_scores
from cpm_core.cmic.concepts import quartile_meaning
from cpm_core.cmic.conditions import roundest
from cpm_core.cmic.paper import detector_margins, select_features


def table_of(frame):
    return read_table(frame, column_kinds(frame))


def best_f1(rule, concepts):
    return max(f1_score(rule, concepts[name]) for name in concepts)


@pytest.mark.parametrize("with_model", [True, False])
def test_planted_rules_are_found_among_decoys(with_model):
    X, unseen = loan_applicants(1000, seed=100), loan_applicants(5000, seed=101)
    cmic = CMIC(lender, random_state=0).fit(X) if with_model else CMIC().fit(X, lender(X))
    concepts = cmic.transform(unseen)
    assert concepts.shape[1] == 2 and cmic.completeness_ > 0.98
    assert all(best_f1(rule, concepts) > 0.97 for _, rule in lender_rules(unseen).items())


def random_condition(column, rng):
    if column.dtype != float:
        levels = np.unique(column)
        return column.isin(levels[: rng.integers(1, (len(levels) + 1) // 2 + 1)])
    share = rng.uniform(0.2, 0.8)
    start = rng.choice([0, 1 - share, (1 - share) / 2])
    return column.between(*column.quantile([start, min(start + share, 1)]))


def recovers_a_random_pair(seed, share_a_condition):
    rng, rows = np.random.default_rng(seed), 1000
    draws = [rng.normal, rng.uniform, rng.exponential] * 2
    X = pd.DataFrame({f"x{i}": draw(size=rows) for i, draw in enumerate(draws)})
    X = X.assign(c=rng.choice(list("abcde"), rows), k=rng.integers(0, 2, rows))
    a, b, c, d = (random_condition(X[name], rng) for name in rng.permutation(X.columns)[:4])
    rules = [a & b, (a if share_a_condition else c) & d]
    X["decoy"] = X["x0"] + rng.normal(0, 0.2, rows)
    labels = ["approve", "deny"] if seed % 2 and not share_a_condition else [1, 0]
    concepts = CMIC(random_state=0).fit(X, np.where(rules[0] | rules[1], *labels)).transform(X)
    return all(best_f1(rule, concepts) >= 0.9 for rule in rules)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(400, 430))
def test_random_pairs_of_planted_rules(seed):
    assert recovers_a_random_pair(seed, share_a_condition=False)


@pytest.mark.slow
def test_rules_that_share_a_condition_mostly_come_back_in_that_form():
    # "a and (b or d)" has other exact forms, and the search sometimes settles on one.
    recovered = sum(recovers_a_random_pair(seed, True) for seed in range(430, 450))
    print(f"{recovered} of 20 recovered")
    assert recovered >= 17


def test_an_exact_copy_that_the_model_ignores_is_not_blamed(applicants):
    applicants.insert(0, "copy", applicants["income"])
    with pytest.warns(UserWarning, match="copy, income"):
        cmic = CMIC(lender, random_state=0).fit(applicants)
    # No possible row tells the two apart, unless the model names its columns.
    assert "These columns are one thing, and are edited together: copy, income." in cmic.notes_
    names = applicants.columns[1:].tolist()
    named = SimpleNamespace(predict=lender, feature_names_in_=names)
    for cmic in (CMIC(named, random_state=0), CMIC(lender, together=False, random_state=0)):
        with pytest.warns(UserWarning, match="copy, income"):
            effects = cmic.fit(applicants).effects_
        assert set(effects["columns"].sum()) == {"income", "debt", "home", "years_employed"}


def test_noise_gets_no_concept(applicants):
    cmic = CMIC(random_state=0).fit(applicants, np.random.default_rng(0).integers(0, 2, 600))
    assert cmic.effects_.empty and cmic.transform(applicants).shape == (600, 0)
    assert cmic.completeness_ == 0.5 and any("No concept" in note for note in cmic.notes_)


def test_dense_ranges_recover_the_study_and_ignore_smooth_columns():
    data, truth = synthetic_study(2000, seed=100)
    rng = np.random.default_rng(0)
    shapes = [rng.normal, rng.uniform, rng.exponential, rng.lognormal, rng.laplace, rng.gumbel]
    table = table_of(data.X.assign(**{f"n{i}": s(size=2000) for i, s in enumerate(shapes)}))
    found = np.column_stack([rule.holds(table) for rule in dense_rules(table)])
    assert found.shape[1] == 4 and rand_indices(truth, found).diagonal().min() > 0.98


def test_published_clusters_find_separate_blobs_and_short_rules_describe_them():
    rng = np.random.default_rng(0)
    blob = rng.integers(0, 3, 600)
    X = pd.DataFrame(np.array([[8, 0], [0, 8], [0, 0]])[blob] + rng.normal(size=(600, 2)))
    cmic = CMIC.as_published(n_clusters=3, meanings="rules", random_state=0).fit(X, blob == 0)
    assert best_overlaps(np.eye(3)[blob], cmic.transform(X)).min() > 0.9
    assert sorted(cmic.effects_["columns"]) == [(0,), (0, 1), (1,)]


def test_detector_margins_by_hand():
    detectors = np.array([[1.0, -2.0, 0.5], [0.0, 1.0, -1.0]])
    margins = detector_margins(np.array([[3.0, 1.0], [0.0, 2.0]]), detectors)
    assert margins.tolist() == [[1.5, 0], [-3.5, 1]]


def test_equation_2_by_hand():
    # Distance minus variance: 0.15 - 0, 0.05 - 0, 1 - 1 and 2 - 1, against a lambda of 0.1.
    positive = np.array([[0, 0, 0, 0], [0, 0, 2, 2]], dtype=float)
    negative = positive + [0.15, 0.05, 1, -2]
    assert select_features(positive, negative) == [0, 3]


def test_quartile_meaning_by_hand():
    frame = pd.DataFrame(
        {
            "apart": [1, 2, 3, 4, 5, 21, 22, 23, 24, 25],
            "mixed": [1, 9, 1, 9, 5, 1, 9, 1, 9, 5],
            "job": list("aaaaabbbcc"),
        }
    )
    table = table_of(frame)
    features = features_of(table)
    meaning = quartile_meaning(table, features, z_scores(table, features), 4.5 - np.arange(10))
    assert str(meaning) == "2 ≤ apart ≤ 4 and job = a and job ≠ b and job ≠ c"


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_roundest_stays_in_range(first, second):
    low, high = sorted([first, second])
    assert low == high or low <= roundest(low, high) < high or low == -np.inf


def test_roundest_is_round():
    pairs = [(48.2, 51.7), (0.312, 0.334), (-7.5, -6.1), (-1, 1), (1234.5, 1234.6)]
    assert [roundest(*pair) for pair in pairs] == [50, 0.32, -7, 0, 1234.5]


@example(63)
@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_a_rule_selects_exactly_the_rows_that_the_search_scored(seed):
    rng, rows = np.random.default_rng(seed), 400
    frame = pd.DataFrame(
        {
            "wide": rng.lognormal(0, 5, rows) * rng.choice([-1, 1], rows),
            "single": rng.normal(size=rows).astype("float32"),
            "tenths": (rng.integers(0, 9, rows) / 10).astype("float32"),
            "count": rng.poisson(2, rows),
            "word": rng.zipf(1.5, rows).astype(str),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, rows), "D"),
        }
    ).mask(rng.random((rows, 6)) < 0.1)
    frame.loc[:3, "wide"] = [np.inf, -np.inf, np.inf, 0]
    table = table_of(frame)
    binned = BinnedTable(table)
    weights = np.stack([rng.normal(size=rows), np.ones(rows)])
    search = RuleSearch(binned, weights, lambda total, count: 9 * total**2 / (count + 20))
    for candidate in map(search.refine, search.best_rules()[::4]):
        rule = binned.readable(candidate)
        assert 1 <= len(rule.conditions) <= 3
        assert np.array_equal(rule.holds(table), binned.members(candidate)), str(rule)

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

from cpm_book.datasets.synthetic import lender, lender_rules, loan_applicants
from cpm_core import CMIC, InputError
from cpm_core.cmic.predictions import OutputType

BOTH = pytest.mark.parametrize("build", [CMIC, CMIC.as_published], ids=["default", "published"])


def test_effects_and_interventions_match_the_planted_truth(explained):
    rules = lender_rules(loan_applicants(1500, seed=1))
    effects = {row.columns: row for row in explained.effects_.itertuples()}
    # A rule changes the answer exactly where the other one does not hold.
    others = {("income", "debt"): "settled", ("home", "years_employed"): "affluent"}
    for columns, other in others.items():
        row, truth = effects[columns], 1 - rules[other].mean()
        assert row.low < truth < row.high
        assert row.intervention_low < truth < row.intervention_high
        edited = explained.edits_.loc[explained.edits_["concept"] == row.concept, "row"]
        assert row.intervention == pytest.approx(1 - rules[other].iloc[edited].mean())
        assert (row.role, row.flag, row.outcome) == ("direct", "", "yes")
        assert row.placebo.startswith("Passed") and row.stability > 0.95


def test_a_concept_on_unread_columns_has_no_intervention_and_is_flagged(explained):
    X = loan_applicants(1500, seed=1)
    assert np.corrcoef(explained.transform(X)["big spender"], lender(X) == "yes")[0, 1] > 0.4
    last = explained.effects_.iloc[-1]
    assert (last["concept"], last["intervention"], last["flag"]) == ("big spender", 0, "unread")


def test_zero_is_exact_for_a_numeric_model_too(applicants):
    def price(rows):
        return rows[["income", "debt"]].to_numpy(dtype="float32") @ np.float32([0.31, -7.7])

    own = {"new car": {"car": "new"}}
    row = CMIC(price, concepts="none", extra_concepts=own).fit(applicants).effects_.iloc[0]
    assert row["low"] > 5 and row["intervention"] == 0 and row["flag"] == "unread"


def test_a_redundant_column_is_weak_rather_than_unread():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (300, 1)) * 4 + rng.random((300, 7)))
    cmic = CMIC(lambda rows: rows.mean(axis=1) > 2.5, random_state=0).fit(X)
    row = cmic.effects_.iloc[0]
    assert (abs(row["effect"]), row["intervention"], row["flag"]) == (1, 0, "weak response")


def test_a_rule_that_overrides_the_scores_is_found(applicants):
    class Overruled:
        def predict_proba(self, rows):
            return np.eye(2)[(rows["income"] >= 40) * 1]

        def predict(self, rows):
            return (self.predict_proba(rows)[:, 1] > 0.5) & (rows["region"] != "south")

    effects = CMIC(Overruled(), random_state=0).fit(applicants).effects_
    assert effects["meaning"].tolist() == ["income ≥ 40 and region ≠ south"]


def test_a_numeric_output(applicants):
    def price(rows):
        return 100.5 + 30 * (rows["age"] >= 50) - 10 * rows["region"].isin(["east", "west"])

    cmic = CMIC(price, random_state=0).fit(applicants)
    assert cmic.effects_["meaning"].tolist() == ["age ≥ 50", "region in {north, south}"]
    assert cmic.effects_["intervention"].tolist() == pytest.approx([30, 10])
    assert cmic.effects_["effect"].tolist() == pytest.approx([30, 10], abs=2.5)
    assert cmic.completeness_ > 0.99 and cmic.classes_ == ()


@pytest.mark.parametrize(
    ("predictions", "classes"),
    [
        (["b", "a"], ("a", "b")),
        ([0.5, 0.25], (0.25, 0.5)),
        ([3.0, 1.0, 2.0], (1, 2, 3)),
        (range(20), tuple(range(20))),
        (range(21), ()),
        ([1, 2, 2.5], ()),
    ],
)
def test_text_two_values_or_up_to_20_whole_numbers_are_classes(predictions, classes):
    assert OutputType.of(pd.Series(predictions)).classes == classes


def test_many_classes_get_an_effect_each_and_they_add_to_zero(applicants):
    def grade(rows):
        return np.select([rows["age"] >= 60, rows["debt"] >= 0.5], ["senior", "risky"], "plain")

    cmic = CMIC(grade, random_state=0).fit(applicants)
    assert cmic.classes_ == ("plain", "risky", "senior") and cmic.completeness_ > 0.98
    by_concept = cmic.effects_.groupby("concept")
    assert (by_concept.size() == 3).all()
    assert np.abs(by_concept[["effect", "intervention"]].sum().to_numpy()).max() < 1e-9


@BOTH
def test_the_model_always_gets_its_own_columns_and_dtypes(applicants, build):
    X = applicants.astype({"home": "category", "car": object, "age": "Int16", "debt": "float32"})
    X.index = np.random.default_rng(0).permutation(len(X)) // 2  # Shuffled, with repeats.
    encoder = make_column_transformer(
        (OneHotEncoder(), ["home", "car"]), (StandardScaler(), ["income", "debt"])
    )
    pipeline = make_pipeline(encoder, LogisticRegression()).fit(X, lender(X))
    before = X.copy()

    def strict_and_untidy(rows):
        pd.testing.assert_series_equal(rows.dtypes, before.dtypes)
        assert all(rows[column].isin(before[column]).all() for column in rows)
        answers = pd.Series(pipeline.predict(rows), index=rows.index)
        rows["income"] = 0.0
        return answers

    cmic = build(strict_and_untidy, random_state=0).fit(X)
    assert cmic.flip_test(X)["changed"].max() > 0.1 and cmic.classes_ == ("no", "yes")
    assert cmic.transform(X).index.equals(X.index)
    pd.testing.assert_frame_equal(X, before)
    direct = build(pipeline, random_state=0).fit(X)
    assert direct.effects_["meaning"].tolist() == cmic.effects_["meaning"].tolist()


def test_an_array_model_gets_arrays():
    X = np.random.default_rng(0).integers(0, 10, (200, 3))
    effects = CMIC(lambda rows: rows[:, 1] >= 7).fit(X).effects_
    assert effects[["meaning", "intervention"]].to_numpy().tolist() == [["x1 ≥ 7", 1]]


@BOTH
def test_missing_and_infinite_values_drop_no_row(applicants, build):
    X = applicants.astype({"home": object})
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05).assign(empty=np.nan)
    X.loc[0, "income"], X.loc[1, "home"] = np.inf, pd.NA
    with pytest.warns(UserWarning, match="Constant or empty.*empty"):
        cmic = build(random_state=0).fit(X, lender(applicants))
    concepts = cmic.transform(X)
    assert len(concepts) == len(X) and set(concepts.to_numpy().ravel()) == {0, 1}
    assert cmic.completeness_ > 0.7 and any("No row is dropped" in note for note in cmic.notes_)


def test_rules_can_be_about_missing_values_and_dates(applicants):
    X = applicants.assign(opened=pd.date_range("2020-01-01", periods=600, tz="UTC"))
    X.loc[::5, "age"] = np.nan
    cmic = CMIC(lambda rows: rows["age"].isna() | (rows["opened"] >= "2021-03-01")).fit(X)
    assert set(cmic.effects_["meaning"]) == {"age is missing", "opened ≥ 2021-03-01"}


@BOTH
def test_singular_columns_are_named(build):
    a, other = np.random.default_rng(0).integers(0, 2, (2, 200))
    X = pd.DataFrame({"k": 1, "a": a, "b": a, "c": 1 - a, "other": other})
    with pytest.warns(UserWarning) as caught:
        cmic = build(lambda rows: rows["a"], random_state=0).fit(X)
    assert [str(w.message).split(": ")[1] for w in caught] == ["k.", "a, b, c."]
    assert "k" not in cmic.effects_["columns"].sum()


def test_unseen_categories_and_reordered_columns(explained):
    rows = loan_applicants(50, seed=2)
    expected = explained.transform(rows)
    pd.testing.assert_frame_equal(explained.transform(rows.iloc[:, ::-1]), expected)
    pd.testing.assert_frame_equal(explained.transform(rows.replace("rents", "boat")), expected)
    assert explained.transform(rows.iloc[:0]).shape == (0, 3)
    with pytest.raises(InputError, match="no column 'income'. Did you mean 'Income'"):
        explained.transform(rows.rename(columns={"income": "Income"}))


def test_own_concepts_forbidden_edges_and_hidden_confounders(applicants):
    own = {"settled": {"home": "owns", "years_employed": (5, None)}, "rich": {"income": (55, None)}}
    cmic = CMIC(lender, extra_concepts=own, random_state=0).fit(applicants)
    assert list(cmic.transform(applicants)) == ["settled", "rich", "A1"]  # Not found twice.
    assert cmic.graph_.has_edge("settled", "prediction")
    cmic.set_params(forbidden=[("settled", "prediction")], hidden=[("A1", "prediction")])
    effects = cmic.fit(applicants).effects_.set_index("concept")
    assert not cmic.graph_.has_edge("settled", "prediction")
    assert np.isnan(effects.loc["A1", "effect"]) and "not identified" in effects.loc["A1", "flag"]
    assert effects.loc["A1", "intervention"] > 0.7


def test_flip_test_by_hand():
    X = pd.DataFrame({"a": [0, 1] * 20, "b": [0, 0, 1, 1] * 10, "c": range(40)})
    own = {"a": {"a": 1}, "c": {"c": (20, None)}, "a and b": {"a": 1, "b": 1}}
    cmic = CMIC(lambda rows: rows["a"] & rows["b"], concepts="none", extra_concepts=own).fit(X)
    assert cmic.flip_test(X).to_numpy().tolist() == [[0.5, 1], [0, 1], [1, 1]]


def test_sampling_is_stated_and_effects_use_every_row():
    X = loan_applicants(3000)
    cmic = CMIC(lender, max_rows=500, random_state=0).fit(X)
    assert "random sample of 500 rows; effects use all 3,000" in " ".join(cmic.notes_)
    supports = cmic.effects_.set_index("concept")["support"]
    assert supports.to_dict() == cmic.transform(X).mean().to_dict()
    assert cmic.transform(X).equals(CMIC(lender, max_rows=500, random_state=1).fit_transform(X))


SCRIPT = """
from cpm_core import CMIC
from cpm_book.datasets.synthetic import lender, loan_applicants
for build in (CMIC, CMIC.as_published):
    cmic = build(lender, max_rows=300, random_state=3).fit(loan_applicants(400))
    print(ascii(cmic.effects_.to_csv()), cmic.graph_.edges, cmic.graph_.graph, cmic.completeness_)
"""


PAPERS_STEPS_ALONE = """
import sys
from cpm_core.cmic import causal_effect, concepts, effects, learn_structure, paper, structure
assert not [name for name in sys.modules if "cmic.beyond" in name or "cmic.fitting" in name]
"""


def test_one_seed_gives_one_answer_in_a_fresh_process_that_imports_no_more_than_it_needs(capsys):
    script = PAPERS_STEPS_ALONE + SCRIPT + "assert 'torch' not in sys.modules"
    env = os.environ | {"PYTHONHASHSEED": "12345"}
    fresh = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    exec(SCRIPT, {})
    assert capsys.readouterr().out == fresh and "income" in fresh


def test_it_follows_scikit_learns_conventions(applicants):
    for check in ("no_attributes_set_in_init", "get_params_invariance", "set_params"):
        getattr(estimator_checks, f"check_{check}")("CMIC", CMIC())
    model = LogisticRegression().fit(applicants[["income", "debt"]], lender(applicants))
    assert clone(CMIC(model, max_concepts=3)).model is model
    with pytest.raises(NotFittedError):
        CMIC().transform(applicants)
    surrogate = make_pipeline(CMIC(random_state=0), LogisticRegression())
    assert surrogate.fit(applicants, lender(applicants)).score(applicants, lender(applicants)) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": lambda rows: np.zeros(len(rows))}, "Every prediction is 0"),
        ({"model": lambda rows: np.ones((len(rows), 2))}, "one class's column"),
        ({"model": lambda rows: rows["debt"].where(rows["debt"] > 0.1)}, "missing or infinite"),
        ({"model": lambda rows: rows["income"].astype(str)}, "limit is 50"),
        ({"model": "forest.pkl"}, "must have predict"),
        ({"model": None}, "Give a model"),
        ({"output": "number"}, "not numbers"),
        ({"concepts": "cluster"}, "Did you mean 'clusters'"),
        ({"concepts": "none"}, "extra_concepts must map 1 to"),
        ({"max_concepts": "12"}, "whole number"),
        ({"random_state": -1}, "whole number"),
        ({"cluster_size": 10}, "share between"),
        ({"forbidden": [("A9", "prediction")]}, "no node 'A9'"),
        ({"extra_concepts": {"x": "age > 3"}}, "must map columns"),
        ({"extra_concepts": {"x": {"agee": (1, 2)}}}, "Did you mean 'age'"),
        ({"extra_concepts": {"x": {"age": [30, 40]}}}, "a tuple"),
        ({"extra_concepts": {"x": {"age": (40, 30)}}}, "Swap its ends"),
        ({"extra_concepts": {"x": {"age": "old"}}}, "cannot be read as a number"),
        ({"extra_concepts": {"x": {"age": (200, None)}}}, "holds for 0%"),
        ({"extra_concepts": {"x": {"home": "own"}}}, "Did you mean 'owns'"),
        ({"extra_concepts": {"prediction": {"home": "owns"}}}, "other than 'prediction'"),
    ],
)
def test_mistaken_settings_are_named(applicants, settings, message):
    with pytest.raises(InputError, match=message):
        CMIC(**{"model": lender, **settings}).fit(applicants.head(100))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (loan_applicants(5), "takes 20 to"),
        (pd.DataFrame(np.eye(30, 501)), "1 to 500 columns"),
        (pd.DataFrame(np.eye(30, 2), columns=["a", "a"]), "several columns named"),
        (pd.DataFrame({("a", "b"): range(30)}), "text or whole numbers"),
        (pd.DataFrame({"a": [[i] for i in range(30)]}), "'a' cannot be read"),
        (pd.DataFrame({"a": [1] * 30}), "Every column is constant"),
        (loan_applicants(31), "each of 31 rows"),
        ("table.csv", "must be a DataFrame"),
    ],
)
def test_a_failed_fit_names_its_cause_and_keeps_the_last_one(applicants, X, message):
    cmic = CMIC().fit(applicants.head(60), applicants["age"].head(60) > 40)
    before = cmic.transform(applicants)
    with pytest.raises(InputError, match=message):
        cmic.fit(X, [0, 1] * 15)
    pd.testing.assert_frame_equal(cmic.transform(applicants), before)

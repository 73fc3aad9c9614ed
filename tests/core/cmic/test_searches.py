"""Which rows each search reads, which rows check it, and what it says of them."""

import numpy as np
import pandas as pd
import pytest

from cpm_book.datasets.synthetic import lender, loan_applicants
from cpm_core import CMIC
from cpm_core.cmic.fitting import searches
from cpm_core.cmic.fitting.searches import SearchAccount
from cpm_explain.table.search import search_in_words


@pytest.mark.parametrize(("max_rows", "half"), [(20_000, 150), (200, 100)])
def test_a_rule_is_checked_and_measured_on_rows_that_it_was_not_found_in(
    monkeypatch, max_rows, half
):
    # A cell's fraction is the number of its row, so the model sees where each cell came from.
    whole = np.random.default_rng(0).integers(0, 10, (300, 3))
    X = pd.DataFrame(whole + np.arange(300)[:, None] / 1000, columns=["a", "b", "unread"])
    asked = set()
    by_search = []

    def model(rows):
        asked.update((rows.to_numpy().ravel() % 1 * 1000).round().astype(int).tolist())
        return (rows["a"] >= 5) & (rows["b"] >= 3)

    def spy(*arguments, search=searches.rules_from_probes):
        asked.clear()
        findings = search(*arguments)
        by_search.append(set(asked))
        return findings

    monkeypatch.setattr(searches, "rules_from_probes", spy)
    cmic = CMIC(model, max_rows=max_rows, random_state=0).fit(X)
    found_in, checked_on = by_search
    assert len(found_in) == len(checked_on) == half and found_in.isdisjoint(checked_on)
    assert len(cmic.edits_) and found_in.isdisjoint([*cmic.edits_["row"], *cmic.edits_["donor"]])
    assert cmic.effects_[["columns", "recurs"]].to_numpy().tolist() == [[("a", "b"), 1]]
    assert cmic.search_ == SearchAccount("rules", 2 * half, half, 2)
    assert f"found in {half} rows, and looked for again in {half} other rows" in search_in_words(
        cmic.search_
    )


def test_rules_that_fit_only_the_searched_rows_are_not_found_again():
    # The model has memorised a random answer for each value, so no rule holds on other rows.
    rng = np.random.default_rng(0)
    answers = rng.normal(size=200)
    X = pd.DataFrame({"town": [f"t{i}" for i in range(200)]})
    cmic = CMIC(lambda rows: answers[rows["town"].str[1:].astype(int)], random_state=0).fit(X)
    assert len(cmic.effects_) and (cmic.effects_["recurs"] == 0).all()
    assert cmic.effects_["flag"].str.contains("unstable").all() and cmic.completeness_ < 0.05


@pytest.mark.parametrize("low", range(30, 36))
def test_a_threshold_is_exact_whichever_half_holds_its_value(low):
    X = pd.DataFrame({"age": range(20, 80), "town": ["a", "b", "c"] * 20})
    X.loc[[0, 1], "age"] = np.nan
    cmic = CMIC(lambda rows: rows["age"].between(low, low + 27), random_state=0).fit(X)
    assert cmic.effects_["meaning"].tolist() == [f"{low} ≤ age ≤ {low + 27}"]


@pytest.mark.parametrize("rows", [40, 41])
def test_an_answer_that_one_row_gets_is_explained_and_marked_as_unchecked(rows):
    X = pd.DataFrame({"amount": range(rows)})
    [row] = CMIC(lambda some: some["amount"] == rows - 1).fit(X).effects_.itertuples()
    assert (row.rows, abs(row.intervention), row.recurs) in [(1, 1, 0), (rows - 1, 1, 0)]


def test_conditions_that_no_real_row_combines_are_no_concept():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 3, 200)
    X = pd.DataFrame({"north": town == 0, "south": town == 1, "age": rng.integers(20, 80, 200)})

    def price(rows):
        return 9.5 * (rows["north"] & rows["south"]) + (rows["age"] >= 50)

    assert CMIC(price, output="number").fit(X).effects_["meaning"].tolist() == ["age ≥ 50"]


def test_with_no_model_completeness_comes_from_searches_that_lack_the_scored_rows(monkeypatch):
    searched = []

    def spy(inputs, rows, most, search=searches.observed_rules):
        searched.append(set(rows.tolist()))
        return search(inputs, rows, most)

    monkeypatch.setattr(searches, "observed_rules", spy)
    X = loan_applicants(150)
    cmic = CMIC(random_state=0).fit(X, lender(X))
    *repeats, everything = searched
    held_out = [row for rows in repeats for row in everything - rows]
    assert len(repeats) == 3 and sorted(held_out) == list(range(150))
    assert cmic.search_ == SearchAccount("observed", 150, 150, 3)
    assert "150 rows, with none kept back" in search_in_words(cmic.search_)


@pytest.mark.parametrize(
    ("concepts", "searched", "words"),
    [("clusters", 100, "clusters were found in 100 rows"), ("none", 0, "on 100 rows, in 3 folds")],
)
def test_the_other_accounts(applicants, concepts, searched, words):
    own = {"rich": {"income": (55, None)}}
    cmic = CMIC(lender, concepts=concepts, extra_concepts=own, max_rows=100).fit(applicants)
    assert cmic.search_ == SearchAccount(concepts, 100, searched, 3) and words in search_in_words(
        cmic.search_
    )


def test_a_column_that_matters_in_one_row_of_many_is_not_called_unread():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(50_000, 5)), columns=["age", "high", "low", "gap", "idle"])
    X["country"] = rng.choice(["a", "b"], len(X))
    X.loc[[7, 8, 9, 10], ["high", "low", "gap", "country"]] = [
        [99, 0, 0, "a"],
        [0, -99, 0, "a"],
        [0, 0, np.nan, "a"],
        [0, 0, 0, "c"],
    ]

    def price(rows):
        special = [rows["high"] > 50, rows["low"] < -50, rows["gap"].isna(), rows["country"] == "c"]
        return rows["age"] + sum(special)

    cmic = CMIC(price, concepts="none", extra_concepts={"old": {"age": (1, None)}}, random_state=0)
    assert "Never seen to move the model: idle." in cmic.set_params(max_rows=500).fit(X).notes_

"""Found rules against models whose terms are known, on correlated columns."""

import numpy as np
import pandas as pd
import pytest

from cpm_book.bench import planted
from cpm_book.datasets.planted import PLANTED, marks, policyholders, premium
from cpm_book.datasets.synthetic import lender, loan_applicants
from cpm_core import CMIC


def test_a_slope_a_step_and_an_interaction_are_each_found_with_their_size():
    cmic = CMIC(premium, random_state=0).fit(policyholders(1000))
    effects = cmic.effects_.set_index("shape")
    assert effects["columns"].to_dict() == {
        "interaction": ("bmi", "smoker"),
        "curve": ("age",),
        "step": ("visits",),
    }
    assert effects.loc["interaction", "intervention"] == pytest.approx(150, abs=1)
    assert effects.loc["step", "intervention"] == pytest.approx(80)
    assert effects["intervention"].abs().is_monotonic_decreasing
    assert (effects["recurs"] == 1).all()
    slopes = cmic.curves_["mean"].diff() / cmic.curves_["value"].astype(float).diff()
    assert slopes.dropna().tolist() == pytest.approx([4] * (len(slopes) - 1))


def test_either_of_two_rules_with_a_veto_is_found_as_three_rules():
    def biased(X):
        return np.where((X["age"] > 60) & (X["region"] == "south"), "no", lender(X))

    effects = CMIC(biased, random_state=1).fit(loan_applicants(2000, 1)).effects_
    assert dict(zip(effects["columns"], effects["recurs"], strict=True)) == {
        ("income", "debt"): 1,
        ("home", "years_employed"): 1,
        ("age", "region"): 1,
    }


def test_a_wrong_rule_or_interval_loses_its_mark():
    own = {"false": {"age": (50, None), "waist": (90, None)}}
    cmic = CMIC(premium, concepts="none", extra_concepts=own).fit(policyholders(500))
    cmic.effects_[["intervention_low", "intervention_high"]] += 50
    counts = marks(PLANTED["slope, step and interaction"], cmic, policyholders(5000, seed=1))
    assert counts == {"findings": 1, "covered": 0, "whole": 0, "invented": 1, "unread": 1}


@pytest.mark.slow
def test_over_ten_seeds_the_findings_are_true_of_each_model():
    totals = planted.totals()
    assert totals["covered"].sum() >= 0.9 * totals["findings"].sum()
    assert (totals["whole"].drop(["no interaction", "a label, no interaction"]) >= 9).all()
    assert totals["invented"].sum() <= 2
    assert totals["unread"].sum() == 0


@pytest.mark.parametrize(
    ("model", "differs", "companions"),
    [
        (lambda X: X["won"], "", set()),
        (lambda X: X["won"] + 2.5 * X["called"], "travels", {"called"}),
        (lambda X: X["won"] & (X["called"] | X["logged"]), "members", set()),
        (
            lambda X: X[["won", "paid", "thanked"]].sum(axis=1) >= 2,
            "redundant",
            {"paid", "thanked"},
        ),
    ],
)
def test_the_reason_why_equation_4_differs(model, differs, companions):
    called = np.arange(1000) % 4 == 0
    won = np.arange(1000) % 20 == 0
    X = pd.DataFrame({"called": called, "logged": called, "won": won, "paid": won, "thanked": won})
    own = {"won": {"won": True}}
    cmic = CMIC(model, concepts="none", extra_concepts=own, together=False, random_state=0)
    with pytest.warns(UserWarning, match="repeat"):
        [row] = cmic.fit(X).effects_.itertuples()
    assert (row.differs, set(row.companions)) == (differs, companions)

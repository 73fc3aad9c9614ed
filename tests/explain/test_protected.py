"""--protected, on planted models whose direct and indirect parts are known by hand."""

import numpy as np
import pandas as pd
import pytest
from table_reports import inputs_of

from cpm_core.errors import InputError
from cpm_explain import explain_table
from cpm_explain.table import page
from cpm_explain.table.gaps import group_findings
from cpm_explain.table.protected import Protected, group_gaps


def people(rows=1000, seed=0):
    """Women work 6 hours fewer, and are in care with chance 0.7 where men are with 0.2."""
    rng = np.random.default_rng(seed)
    woman = rng.random(rows) < 0.4
    return pd.DataFrame(
        {
            "sex": np.where(woman, "F", "M"),
            "hours": rng.normal(40 - 6 * woman, 5).round(),
            "sector": np.where(rng.random(rows) < 0.2 + 0.5 * woman, "care", "trade"),
            "height": rng.normal(178 - 13 * woman, 7).round(),
            "age": rng.integers(20, 65, rows),
        }
    )


def pay(rows):
    return 2.0 * rows["hours"] - 8 * (rows["sector"] == "care") - 5 * (rows["sex"] == "F")


def split(rows, model, seed=0):
    return group_gaps([Protected("sex", rows["sex"], ["sex"])], inputs_of(rows, model), seed)[0][
        "F"
    ]


def test_an_additive_model_has_the_parts_that_its_weights_give():
    rows = people()
    report = explain_table(rows, pay, protected="Sex")
    means = rows.assign(care=rows["sector"] == "care").groupby("sex")[["hours", "care"]].mean()
    hours, care = means.loc["F"] - means.loc["M"]
    (group,) = report.summary["protected"].values()
    assert group["reference"] == "M" and group["direct"] == -5
    assert group["gap"] == pytest.approx(2 * hours - 8 * care - 5)
    assert group["through"]["hours"] == pytest.approx(2 * hours, abs=0.1)
    assert group["through"]["sector"] == pytest.approx(-8 * care, abs=0.1)
    assert group["through"]["height"] == 0, "it differs between the groups, but is not read"
    assert group["direct"] + sum(group["through"].values()) == pytest.approx(group["gap"])
    assert "the direct part of the gap is −5.0" in str(report)
    assert "What this split assumes" in page.body(report.summary)


@pytest.mark.parametrize("ignore", [None, "sex"])
def test_a_model_that_uses_a_stand_in_has_no_direct_part_and_names_it(ignore):
    def model(rows):
        return np.where((rows["height"] > 172) & (rows["age"] > 25), "yes", "no")

    summary = explain_table(people(400), model, protected="sex", ignore=ignore).summary
    group = summary["protected"]["F"]
    assert group["direct"] == 0 and group["gap"] < -0.4
    assert group["through"]["height"] == pytest.approx(group["gap"], abs=0.05)
    (finding,) = group_findings(summary)
    assert finding["evidence"].startswith("No part is direct")
    assert finding["evidence"].endswith("So “height” may stand in for “sex”.")


def test_intervals_cover_the_true_parts_of_an_interaction():
    def model(rows):
        care = rows["sector"] == "care"
        return rows["hours"] * care - 10 * care * (rows["sex"] == "F")

    # Each of two multiplied columns gets its own difference times the midpoint of the other.
    truth = {"direct": -10 * 0.7, "hours": -6 * 0.45, "sector": 0.5 * 37, "gap": -7 - 2.7 + 18.5}
    covered = []
    for seed in range(40):
        group = split(people(500, seed)[["sex", "hours", "sector"]], model, seed)
        ends = group["through_intervals"] | {n: group[f"{n}_interval"] for n in ("direct", "gap")}
        covered.append([ends[name][0] <= true <= ends[name][1] for name, true in truth.items()])
        assert np.ptp(ends["hours"]) < 1.6
    assert (np.mean(covered, axis=0) >= 0.85).all()


def test_each_group_is_set_against_the_largest_and_small_ones_are_counted():
    rows = people(300).assign(sex=["a"] * 60 + ["b"] * 180 + [None] * 50 + ["c"] * 10)
    model = lambda rows: rows["sex"].map({"a": 1.5, "b": 4.5}).fillna(0.5)  # noqa: E731
    summary = explain_table(rows, model, protected="sex").summary
    parts = {name: (one["gap"], one["direct"]) for name, one in summary["protected"].items()}
    assert parts == {"a": (-3, -3), "missing": (-4, -4)}
    assert "1 group(s) of sex have under 20 rows, and are not compared." in summary["notes"]


def test_a_concept_makes_groups_of_a_number():
    rows = people(300)
    model = lambda rows: rows["hours"] - 7.5 * (rows["age"] >= 50)  # noqa: E731
    with pytest.raises(InputError, match="limit is 20 groups.*--concepts"):
        explain_table(rows, model, protected="age")
    report = explain_table(rows, model, protected="older", concepts={"older": "age >= 50"})
    assert report.summary["protected"]["yes"]["direct"] == -7.5


def test_predictions_alone_give_the_gap_and_no_split():
    rows = people(300).assign(pay=pay)
    summary = explain_table(rows, prediction="pay", protected="sex").summary
    means = rows.groupby("sex")["pay"].mean()
    group = summary["protected"]["F"]
    assert group["gap"] == pytest.approx(means["F"] - means["M"])
    assert (group["direct"], group["through"]) == (None, {})
    assert "cannot be split" in page.body(summary)


@pytest.mark.parametrize("given", [["sex", "band"], "sex,band"])
def test_several_columns_are_found_through_dummies_and_bands(given):
    rows = people(400).assign(band=lambda rows: np.where(rows["age"] < 35, "young", "old"))
    rows = rows.join(pd.get_dummies(rows["sex"], prefix="is"))
    model = lambda rows: rows["hours"] - 5 * rows["is_F"] - 3 * (rows["age"] < 35)  # noqa: E731
    groups = explain_table(rows, model, protected=given, ignore="sex,band").summary["protected"]
    assert {name: group["direct"] for name, group in groups.items()} == {"F": -5, "young": -3}


def test_the_words_agree_with_the_parts():
    summary = explain_table(people(300), pay, protected="sex").summary
    summary["protected"]["F"] |= {
        "direct": 0.001,
        "direct_interval": [-0.1, 0.1],
        "through": {"hours": -9, "sector": -2},
        "through_intervals": {"hours": [-19, 1], "sector": [-3, -1]},
    }
    (finding,) = group_findings(summary)
    assert "no clear effect on their mean: +0.001" in finding["evidence"]
    assert finding["evidence"].endswith("“hours” (−9.0, could be chance) and “sector” (−2.0).")


def test_none_of_twenty_against_a_tenth_could_be_chance():
    rows = people(300).assign(sex=["F"] * 20 + ["M"] * 280, hired=[0] * 272 + [1] * 28)
    low, high = explain_table(rows, prediction="hired", protected="sex").summary["protected"]["F"][
        "gap_interval"
    ]
    assert low < -0.1 < 0 < high


def test_many_classes_need_one_to_be_chosen():
    with pytest.raises(InputError, match="--class NAME"):
        explain_table(people(100), lambda rows: rows["age"] // 20, protected="sex")

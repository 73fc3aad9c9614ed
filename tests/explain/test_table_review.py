"""Where a model errs and how two differ, on planted segments."""

from collections import defaultdict
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from cpm_core.errors import InputError
from cpm_explain import explain_table, load_report
from cpm_explain.reading.source import Source
from cpm_explain.table.inputs import Given, inputs_without_outcomes
from cpm_explain.table.masking import Mask
from cpm_explain.table.options import TableSettings
from cpm_explain.table.review import review


def reviewed(X, model=None, against=None, **options):
    """These sections of a report alone, which is much quicker than the whole."""
    source = Source.of_frame(X)
    settings = TableSettings(**options)
    inputs, settings = inputs_without_outcomes(source, Given(model), Given(against), settings, ())
    return review(source, inputs, Given(against), Mask(inputs, [], 5, {}), settings)


def people(rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "income": rng.normal(50, 15, rows).round(1),
            "region": rng.choice(["north", "south", "west"], rows),
            "noise": rng.normal(size=rows),
        }
    )


def in_segment(rows):
    return ((rows["age"] >= 50) & (rows["region"] == "north")).to_numpy()


def lender(rows):
    return np.where(rows["income"] > 50, "yes", "no")


def harsher(rows):
    return np.where(in_segment(rows), "no", lender(rows))


def flipped(X, chances, seed):
    is_flipped = np.random.default_rng([seed, 1]).random(len(X)) < chances
    return X.assign(truth=np.where((lender(X) == "yes") ^ is_flipped, "yes", "no"))


def is_planted(findings, *more):
    return bool(findings) and set(findings[0]["columns"]) == {"age", "region", *more}


def test_a_planted_segment_comes_first_and_chance_gives_none():
    errs = differs = false_alarms = 0
    for seed in range(10):
        X = people(seed=seed)
        data = flipped(X, np.where(in_segment(X), 0.5, 0.05), seed)
        found = reviewed(data, lender, harsher, truth="truth", seed=seed)
        errs += is_planted(found["errors"])
        differs += is_planted(found["differences"], "income")
        found = reviewed(flipped(X, 0.15, seed), lender, lender, truth="truth", seed=seed)
        false_alarms += bool(found["errors"])
        assert not found["differences"] and "the same answer" in found["comparison"]["claim"]
    assert errs >= 9 and differs >= 9 and false_alarms <= 1


def test_copies_of_a_row_make_no_finding_and_no_narrower_interval():
    once = flipped(people(100), 0.3, 0)
    one, ten = (reviewed(pd.concat([once] * n), lender, truth="truth") for n in (1, 10))
    assert ten["errors"] == []
    assert ten["accuracy"]["low"] == pytest.approx(one["accuracy"]["low"], abs=0.005)


def test_a_table_of_few_values_is_not_taken_for_copies():
    X = people()[["age", "region"]].assign(age=lambda rows: rows["age"] // 50 * 50)
    X["said"] = np.where(X["age"] > 0, "old", "young")
    X["other"] = np.where(in_segment(X), "young", X["said"])
    assert is_planted(reviewed(X, against="other", prediction="said")["differences"])


def test_the_page_says_who_is_right_and_which_driver_changed(tmp_path):
    X = people()
    X["truth"] = harsher(X)
    explain_table(X, lender, against=harsher, truth="truth", out=tmp_path)
    report = load_report(tmp_path)
    whole, [part] = report.summary["comparison"], report.summary["differences"]
    assert whole["mean"] == pytest.approx((lender(X) != harsher(X)).mean())
    assert part["mean"] == part["right"]["first"] == 1 and part["right"]["second"] == 0
    assert "The second model is the more accurate there" in part["claim"]
    assert "first model says “yes” and the second “no”" in part["evidence"]
    changed = {one["name"] for one in whole["drivers"] if one["low"] > 0}
    assert changed == {"age", "region"}
    page = unescape(report._repr_html_())
    for one in (whole, part, report.summary["accuracy"], *report.summary["errors"]):
        assert one["claim"] in str(report) and one["short"] in page and one["evidence"] in page


def test_a_regressors_errors_have_a_size_and_a_direction():
    def price(rows):
        return 2.0 * rows["income"]

    X = people()
    X["truth"] = price(X) + 20 * in_segment(X) + np.random.default_rng(1).normal(size=len(X))
    found = reviewed(X, price, lambda rows: price(rows) + 5, truth="truth")
    assert is_planted(found["errors"]) and "too low by" in found["errors"][0]["evidence"]
    assert found["errors"][0]["low"] < 20 < found["errors"][0]["high"]
    assert found["differences"] == [] and "higher by 5 " in found["comparison"]["evidence"]


@pytest.mark.parametrize(
    ("own", "spelt"),
    [
        (["no", "yes"], [" NO", "Yes"]),
        (["no", "yes"], [0.0, 1.0]),
        ([0, 1], [False, True]),
        ([0, 1], [1, 2]),
        ([0, 1], ["good", "bad"]),
        ([0, 1, 2], [1, 2, 3]),
        (["low", "mid", "top"], ["Low", "MID", "top"]),
    ],
)
def test_classes_that_are_spelt_differently_or_blank(own, spelt):
    def codes(rows):
        return np.digitize(rows["income"], [45, 55][: len(own) - 1])

    X = people(200)
    truth = pd.Series(np.take(spelt, codes(X))).astype(object)
    truth[:20] = np.take(spelt, codes(X)[:20] - 1)
    truth[190:] = None
    models = [lambda rows, names=names: np.take(names, codes(rows)) for names in (own, spelt)]
    found = reviewed(X.assign(truth=truth), *models, truth="truth")
    assert found["accuracy"]["mean"] == pytest.approx(20 / 190)
    assert "10 row(s) with no value" in found["accuracy"]["evidence"]
    assert found["comparison"]["mean"] == 0


def test_a_truth_that_fits_no_class_is_refused():
    X = people(200)
    with pytest.raises(InputError, match="cannot be matched"):
        reviewed(X.assign(truth=np.resize(["a", "b"], 200)), lender, truth="truth")
    with pytest.raises(InputError, match="gives numbers"):
        reviewed(X.assign(truth=lender(X)), lambda rows: rows["noise"], truth="truth")


def test_a_score_from_0_to_1_is_compared_with_yes_and_no_as_1_and_0():
    X = people(200)
    data = X.assign(truth=lender(X), score=np.where(lender(X) == "yes", 0.75, 0.25))
    found = reviewed(data, prediction="score", truth="truth", as_="number")
    assert found["accuracy"]["mean"] == 0.25


def test_two_classifiers_with_other_columns_names_and_order_of_classes():
    X = people(600).drop(columns="region")
    is_rare = X["income"] > 78
    first = LogisticRegression().fit(X[["income", "noise"]], np.where(is_rare, "rich", "usual"))
    second = LogisticRegression().fit(X[["noise", "income"]], is_rare.astype(int))
    whole = reviewed(X, first, second)["comparison"]
    assert whole["unit"] == "probability" and whole["mean"] < 1e-3
    assert reviewed(X.assign(truth=1 * is_rare), first, truth="truth")["accuracy"]["mean"] < 0.01
    by_age = LogisticRegression().fit(X[["age"]], np.where(X["age"] > 77, "rich", "usual"))
    drivers = {one["name"]: one for one in reviewed(X, first, by_age)["comparison"]["drivers"]}
    assert drivers["age"]["first"] == drivers["income"]["second"] == 0 < drivers["age"]["low"]
    share = (first.predict(X[["income", "noise"]]) == "rich").mean()
    for constant in (lambda rows: ["usual"] * len(rows), DummyClassifier().fit(X, ["usual"] * 600)):
        whole = reviewed(X, first, constant)["comparison"]
        assert whole["unit"] == "label" and whole["mean"] == pytest.approx(share)


def test_a_rule_may_name_a_column_that_the_model_does_not_read_but_no_rare_category():
    X = people()
    X.loc[X.index[X["region"] == "north"][:4], "region"] = "Hamlet7"
    data = flipped(X, np.where(X["region"].isin(["north", "Hamlet7"]), 0.9, 0.02), 0)
    model = LogisticRegression().fit(X[["income"]], lender(X))
    found = reviewed(data, model, truth="truth")
    assert found["errors"][0]["columns"] == ("region",) and "Hamlet7" not in str(found)


def test_a_fitted_model_is_judged_only_on_rows_that_it_has_not_seen():
    found = reviewed(flipped(people(500), 0.2, 0), target="truth", truth="truth")
    assert found["accuracy"]["measured"] == 100


def outcomes(rows, seed, numeric):
    """Two models' answers and the truth. Skewed errors in numbers are hard on intervals."""
    X = people(rows, seed)
    rng = np.random.default_rng([seed, 2])
    is_old = X["age"] >= 55
    if numeric:
        first = X["income"]
        truth = first + rng.lognormal(size=rows) * np.where(is_old, 12, 1)
        second = first + rng.exponential(size=rows) * np.where(is_old, 9, 1)
    else:
        first = X["income"] > 50
        truth = first ^ (rng.random(rows) < np.where(is_old, 0.8, 0.05))
        second = first ^ (rng.random(rows) < np.where(is_old, 0.7, 0.03))
    return X[["age", "noise"]].assign(first=first, second=second, truth=truth)


@pytest.mark.slow
@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("rows", [60, 300])
def test_the_intervals_of_errors_and_differences_cover_the_truth(rows, numeric):
    """A figure's truth is the same figure, under the same rule, in many fresh rows."""
    fresh = outcomes(100_000, 999, numeric).astype(float)
    errors = fresh[["first", "second"]].sub(fresh["truth"], axis=0).abs()
    sections = {"accuracy": "truth", "errors": "truth"}
    sections |= {"comparison": "second", "differences": "second"}
    covered = defaultdict(list)
    for seed in range(60):
        X = outcomes(rows, seed, numeric)
        found = reviewed(X, against="second", prediction="first", truth="truth", seed=seed)
        for key, other in sections.items():
            gap = fresh["first"] - fresh[other]
            for part in found[key] if isinstance(found[key], list) else [found[key]]:
                rule = part.get("rule", "age > 0").replace("≥", ">=").replace("≤", "<=")
                holds = fresh.eval(rule.replace(" = ", " == "))
                for kind, one, values in [
                    ("mean", part, gap.abs()),
                    ("right", part["right"], errors["second"] - errors["first"]),
                    ("direction", numeric and part["direction"], gap),
                ]:
                    if one:
                        covered[key, kind].append(one["low"] <= values[holds].mean() <= one["high"])
    print({key: f"{sum(some)}/{len(some)}" for key, some in covered.items()})
    assert all(len(some) >= 10 and np.mean(some) >= 0.9 for some in covered.values())


@pytest.mark.slow
@pytest.mark.parametrize("rows", [60, 300])
def test_the_interval_of_a_drivers_change_covers_the_truth(rows):
    fresh, donors = people(100_000, 998), people(100_000, 999)
    truths = {}
    for name in ("age", "income", "region"):
        edited = fresh.assign(**{name: donors[name]})
        old, new = (np.mean(model(edited) != model(fresh)) for model in (lender, harsher))
        truths[name] = new - old
    covered = [
        one["low"] <= truths[one["name"]] <= one["high"]
        for seed in range(20)
        for one in reviewed(people(rows, seed), lender, harsher, seed=seed)["comparison"]["drivers"]
        if one["name"] in truths
    ]
    print(sum(covered), len(covered))
    assert np.mean(covered) >= 0.9

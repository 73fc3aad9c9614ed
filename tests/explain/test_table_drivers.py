"""Drivers, curves and interactions of planted models, and how often each interval is right."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from table_reports import inputs_of

from cpm_core.cmic.beyond.interventions import Experiment
from cpm_core.cmic.conditions import Interval, Rule
from cpm_core.cmic.predictions import OutputType
from cpm_explain import explain_table
from cpm_explain.table import page, sentences
from cpm_explain.table.curves import curve_of, runs
from cpm_explain.table.drivers import drivers, own_shares
from cpm_explain.table.masking import Mask
from cpm_explain.table.protected import Protected, group_gaps


def planted(seed, rows=600):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        rng.normal(size=(rows, 4)).round(2), columns=["u", "slope", "step", "none"]
    )
    table["none"] += 2 * table["u"]  # It goes with the second driver, and is not read.
    return pd.get_dummies(table.assign(region=rng.choice(["north", "south", "west"], rows)))


def score(rows):
    return 6.0 * rows.region_west + 2 * rows.u.abs() + 0.7 * rows.slope + 0.7 * (rows.step > 0)


@pytest.mark.parametrize("model", [score, lambda rows: score(rows) > 3.5], ids=["number", "label"])
def test_drivers_come_in_their_true_order_on_ten_seeds(model):
    for seed in range(10):
        found = drivers(inputs_of(planted(seed), model), seed)
        assert [one["name"] for one in found] == ["region", "u", "slope", "step", "none"]
        assert found[-1]["size"] == 0


def test_the_report_asks_about_possible_rows_only_and_about_each_once():
    asked = Counter()

    def model(rows):
        assert (rows.filter(like="region").sum(axis=1) == 1).all()
        asked.update(rows.itertuples(index=False))
        return score(rows)

    table = planted(0, 300)
    summary = explain_table(table, model, protected="region_west", row=[0]).summary
    # The table's own rows are asked again, to check that the model is repeatable.
    own = set(table.itertuples(index=False))
    assert {times for row, times in asked.items() if row not in own} == {1}
    assert max(asked.values()) <= 3
    assert summary["protected"]["True"]["direct"] == pytest.approx(6)

    region, u, *_ = (finding["claim"] for finding in summary["findings"])
    assert "raises the prediction by 6.0" in region or "lowers the prediction by 6.0" in region
    assert u.startswith("The prediction falls as “u” goes from -2") and "then rises" in u
    first, second, third = sentences.headline(summary | {"protected": {}})
    assert first == "The model's answer depends most on “region”, then on “u” and “slope”."
    assert "region_west" in second and third == "No edit of “none” ever moved it."
    shown = page.body(summary)
    assert shown.index(">slope<") < shown.index("<h2>Findings") < shown.index("Equation 4")


def test_an_interaction_claims_only_what_it_adds():
    def model(rows):
        return 200.0 * rows.region_west + 60 * (rows.region_west & (rows.u > 0.5)) + rows.u / 100

    main, joint = explain_table(planted(0), model).summary["findings"]
    assert main["columns"] == ["region_west"] and set(joint["columns"]) == {"region_west", "u"}
    assert " by 60 (" in joint["claim"] and "beyond what its conditions do apart" in joint["claim"]


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ([0, 1, 2, 3], [[0, 3]]),
        ([5, 0, 30, 60], [[0, 1], [1, 3]]),
        ([9, 5, 5, 5, 5, 0], [[0, 1], [4, 5]]),
        ([0, 0, 0, 4, 4], [[2, 3]]),
        ([0, 9, 1, 8], [[0, 1], [1, 2], [2, 3]]),
        ([2, 2, 2], []),
    ],
)
def test_a_curve_is_cut_at_its_turns_and_flats(means, expected):
    assert runs(np.add.outer(means, np.arange(5.0))) == expected


def test_copies_of_coin_flips_are_not_predicted():
    rng = np.random.default_rng(1)
    noise = pd.DataFrame(rng.normal(size=(150, 4))).assign(y=rng.integers(2, size=150))
    copies = pd.concat([noise] * 8, ignore_index=True)
    assert explain_table(copies, prediction="y").summary["completeness"] < 0.65
    assert inputs_of(copies, target="y").about["auc"] < 0.7


def test_a_column_that_the_pipeline_drops_need_not_be_there():
    table = planted(0, 50)
    model = make_pipeline(make_column_transformer(("passthrough", ["u"])), LinearRegression())
    model.fit(table, 2 * table.u)
    np.testing.assert_allclose(
        inputs_of(table[["u", "slope"]], model).predictions, 2 * table.u, atol=1e-9
    )


def people(seed, rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    table["group"] = (rng.permutation(rows) < 0.35 * rows).astype(int)
    return table.assign(c=table.c + 0.7 * table.group)


def amount(rows):
    return rows.a + 3 * ((rows.a >= 0) & (rows.b >= 0.5)) + rows.group * (rows.b > -1.7) + rows.c


@pytest.mark.slow
@pytest.mark.parametrize("rows", [60, 300])
@pytest.mark.parametrize("model", [amount, lambda rows: amount(rows) > 2], ids=["number", "label"])
def test_each_kind_of_interval_covers_the_truth(model, rows):
    """The truth is the same experiment on very many fresh rows, written out here."""
    fresh = people(999, 100_000)
    rng = np.random.default_rng(0)

    def asked(base=fresh, **cells):
        return model(base.assign(**cells)).to_numpy(float)

    def drawn(name, where, count=100_000):
        return rng.choice(fresh[name][where], count)

    everywhere = fresh.index >= 0
    sizes = {
        name: np.abs(asked(**{name: drawn(name, everywhere)}) - asked()).mean() for name in fresh
    }
    a_on, a_off = drawn("a", fresh.a >= 0), drawn("a", fresh.a < 0)
    b_on, b_off = drawn("b", fresh.b >= 0.5), drawn("b", fresh.b < 0.5)
    effect = (asked(a=a_on) - asked(a=a_off)).mean()
    joint = asked(a=a_on, b=b_on) - asked(a=a_on, b=b_off) - asked(a=a_off, b=b_on)
    joint = (joint + asked(a=a_off, b=b_off)).mean()
    few = fresh[fresh.group == 1]
    gap = asked(few).mean() - asked(fresh[fresh.group == 0]).mean()
    direct = (asked(few) - asked(few, group=0)).mean()

    covered = defaultdict(list)
    rule = Rule((Interval("a", low=0), Interval("b", low=0.5)))
    for seed in range(50):
        inputs = inputs_of(people(seed, rows), model)
        X = inputs.X
        output = OutputType.of(inputs.predictions)
        cases = [("driver", sizes[d["name"]], d["low"], d["high"]) for d in drivers(inputs, seed)]
        experiment = Experiment(inputs.model, output, X, inputs.together, rng)
        _, (measured,) = experiment.intervene((X.a >= 0).to_numpy(), ["a"])
        cases.append(("experiment", effect, measured.low, measured.high))
        (added,) = own_shares(inputs, rule, output, seed).values()
        cases.append(("own share", joint, *added[1:]))
        curve = curve_of(Mask(inputs, [], 5, {}), "c", output, None, seed)
        for i in (0, 4, -1):
            truth = asked(fresh.head(20_000), c=float(curve["values"][i])).mean()
            cases.append(("curve", truth, curve["low"][i], curve["high"][i]))
        group = group_gaps([Protected("group", X.group, ["group"])], inputs, seed)[0][1]
        cases.append(("gap", gap, *group["gap_interval"]))
        cases.append(("direct", direct, *group["direct_interval"]))
        for name, truth in {"a": 0, "b": 0, "c": gap - direct}.items():
            cases.append(("through", truth, *group["through_intervals"].get(name, (1, -1))))
        for kind, truth, low, high in cases:
            covered[kind].append(low <= truth <= high)
    shares = {kind: round(float(np.mean(hits)), 2) for kind, hits in covered.items()}
    print(shares)
    assert min(shares.values()) >= 0.9, shares

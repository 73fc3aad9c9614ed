"""Columns that are one thing are noticed, and the model is never asked about an impossible row."""

import numpy as np
import pandas as pd
import pytest

from cpm_core import CMIC, InputError
from cpm_core.cmic.beyond.intervals import interval
from cpm_core.cmic.beyond.rules import Finding, without_overlaps
from cpm_core.cmic.beyond.together import Together
from cpm_core.cmic.columns import Column
from cpm_core.cmic.conditions import Interval, Rule
from cpm_core.cmic.predictions import TableModel


def unrelated(rows):
    rng = np.random.default_rng(rows)
    amounts = pd.DataFrame(rng.lognormal(8, 0.6, (rows, 5)).round(), columns=list("abcde"))
    return amounts.assign(
        age=rng.integers(18, 80, rows),
        x=rng.normal(size=rows),
        flag=rng.integers(0, 2, rows),
        job=rng.choice(list("pqrstu"), rows),
        day=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
    )


def linked(frame):
    return {frozenset(g.columns) for g in Together.of(frame).things if g.columns[1:]}


COMPUTED = {
    "bands": (lambda t: pd.cut(t.age, [0, 25, 55, 99], labels=list("ymo")), "age"),
    "a rounded log": (lambda t: np.log(t.a).round(2), "a"),
    "a square that turns": (lambda t: (t.age - 40) ** 2, "age"),
    "a wider category": (lambda t: t.job.map(dict(zip("pqrstu", "AABBCC", strict=True))), "job"),
    "a weekday": (lambda t: t.day.dt.day_name(), "day"),
    "a rounded ratio": (lambda t: (t.a / t.b).round(2), "a b"),
    "a ratio with gaps": (lambda t: (t.a / t.b).mask(t.index % 9 == 0), "a b"),
    "a ratio of a sum": (lambda t: (t.a + t.b) / (t.c + 1), "a b c"),
    "a sum": (lambda t: t[list("abcde")].sum(axis=1), "a b c d e"),
    "a signed product": (lambda t: t.x * t.age, "x age"),
}


@pytest.mark.parametrize("rows", [60, 600])
@pytest.mark.parametrize(("formula", "inputs"), COMPUTED.values(), ids=COMPUTED)
def test_a_computed_column_is_one_thing_with_its_inputs_and_no_others(formula, inputs, rows):
    assert linked(unrelated(rows).assign(new=formula)) == {frozenset(["new", *inputs.split()])}


@pytest.mark.parametrize("options", [{}, {"drop_first": True}, {"dtype": float}])
@pytest.mark.parametrize("are_named", [True, False])
def test_dummies_are_one_thing(options, are_named):
    table = unrelated(200)
    dummies = pd.get_dummies(table.pop("job"), prefix="job", **options)
    if not are_named:
        dummies.columns = [f"v{i}" for i in range(dummies.shape[1])]
    frame = table.join(dummies).sample(frac=1, axis=1, random_state=0)
    assert linked(frame) == {frozenset(dummies)}
    assert not are_named or Together.of(frame).groups["job_q"].name == "job"


def test_rare_levels_stay_with_their_own_category():
    rng = np.random.default_rng(0)
    levels = rng.choice(list("abc"), (20_000, 2))
    levels[range(8), [0, 1] * 4] = list("stuvwxyz")  # Each is in one row only.
    frame = pd.get_dummies(pd.DataFrame(levels, columns=["cat__job", "cat__town"]), drop_first=True)
    assert linked(frame) == {frozenset(frame.filter(like=name)) for name in ("job", "town")}


def test_columns_that_only_go_together_stay_apart():
    rng = np.random.default_rng(0)
    close = pd.DataFrame(rng.normal(size=(60, 1)) + 0.3 * rng.normal(size=(60, 12)))
    rare = pd.DataFrame(rng.random((1000, 60)) < 0.02)
    for frame in (close, close.round().clip(-2, 2), rare, pd.concat([unrelated(40)] * 10)):
        assert linked(frame) == set()


def customers(rows=500):
    rng = np.random.default_rng(0)
    internet = rng.choice(["DSL", "Fibre", "No"], rows)
    add_ons = {
        name: np.where(internet == "No", "No internet service", rng.choice(["Yes", "No"], rows))
        for name in ("support", "tv")
    }
    table = unrelated(rows)[["a", "b", "job"]].assign(**add_ons, internet=internet)
    return pd.get_dummies(table.assign(ratio=table.a / table.b), columns=["job"])


@pytest.mark.parametrize("concepts", ["rules", "observed"])
def test_every_row_that_is_asked_is_possible(concepts):
    def model(rows):
        assert (rows.filter(like="job").sum(axis=1) == 1).all()
        assert (rows.ratio == rows.a / rows.b).all()
        for name in ("support", "tv"):
            assert ((rows[name] == "No internet service") == (rows.internet == "No")).all()
        fibre = rows.internet == "Fibre"
        return 30.0 * rows.job_p + 20 * fibre - 12 * (rows.support == "Yes") + rows.ratio

    table = customers()
    cmic = CMIC(model, concepts=concepts, random_state=0).fit(table)
    cmic.flip_test(table)
    effects = cmic.effects_.set_index("columns")["intervention"].abs()
    assert effects[[("job_p",)]].item() == pytest.approx(30)
    assert cmic.unread_ == ("tv",)


def test_declared_columns_move_as_one_and_are_saved(tmp_path):
    table = unrelated(100)[["age", "x", "flag"]]
    pairs = set(zip(table.age, table.x, strict=True))

    def model(rows):
        assert set(zip(rows.age, rows.x, strict=True)) <= pairs
        return rows.age + 20.0 * rows.flag

    CMIC(model, together=[["age", "x"]]).fit(table).save(tmp_path)
    assert CMIC.load(tmp_path).together == [["age", "x"]]
    for wrong, message in [(["age", "x"], "lists of two"), ([["age", "xx"]], "no column 'xx'")]:
        with pytest.raises(InputError, match=message):
            CMIC(model, together=wrong).fit(table)


def test_a_model_is_asked_about_each_row_once_and_unlike_cells_are_not_confused():
    asked = []

    def model(rows):
        asked.extend(map(repr, rows["x"]))
        return list(map(repr, rows["x"]))

    cells = pd.DataFrame({"x": [1, "1", True, None, np.nan, 1, "1"]})
    door = TableModel(model)
    for frame in (cells.head(2), cells, cells[::-1]):
        assert door.predict(frame).tolist() == list(map(repr, frame["x"]))
    assert asked == ["1", "'1'", "True", "None", "nan"]


def test_an_interval_of_values_that_all_agree_is_the_exact_binomial_one():
    low, high = interval(np.ones(200), bounds=(0, 1))
    assert high == 1 and low == pytest.approx(0.025 ** (1 / 200), abs=0.001)


def test_two_rules_that_meet_do_not_share_a_value():
    table = {"age": Column("number", np.arange(20.0))}
    rules = [Rule((Interval("age", high=12),)), Rule((Interval("age", low=12),))]
    moved = without_overlaps(list(map(Finding, rules)), table)
    assert [str(one.rule) for one in moved] == ["age ≤ 12", "age ≥ 13"]

"""A row's reasons and least changes, against brute force and models whose answer is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from cpm_core.errors import InputError
from cpm_explain import explain_table
from cpm_explain.reading.source import Source
from cpm_explain.table.inputs import table_inputs
from cpm_explain.table.masking import Mask
from cpm_explain.table.one_row import RowExplainer
from cpm_explain.table.options import TableSettings


def explained(X, model, rows, fixed=(), **options):
    """The rows' part of a report alone, which is much quicker than the whole."""
    inputs = table_inputs(Source.of_frame(X), model, TableSettings(**options))
    mask = Mask(inputs, [], 5, {})
    explainer = RowExplainer(inputs, inputs.X.loc[rows], inputs.predictions.loc[rows], mask, 0)
    return explainer.explain(list(fixed), [], is_asked=True)


def applied(X, row, change):
    return X.loc[[row]].assign(**change["cells"])


def loans(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 70, rows),
            "debt": rng.uniform(1000, 30_000, rows).round(2),
            "income": rng.uniform(20_000, 90_000, rows).round(2),
            "region": rng.choice(["north", "south", "west"], rows),
        }
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_change_of_fewer_cells_exists(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 3, (400, 6)), columns=list("abcdef"))
    scores = rng.normal(size=(6, 3))

    def model(rows):
        cells = np.asarray(rows)
        return scores[np.arange(6), cells].sum(axis=1) + (cells[:, 0] == cells[:, 1]) > bar

    bar = np.quantile(scores[np.arange(6), X].sum(axis=1), 0.96)
    every = np.array(list(product(range(3), repeat=6)))
    rows = X.index[~model(X)][:12]
    for row, found in zip(rows, explained(X, model, rows), strict=True):
        fewest = (every[model(every)] != X.loc[row].to_numpy()).sum(axis=1).min()
        assert found["changes"]
        for change in found["changes"]:
            assert len(change["cells"]) == fewest and model(applied(X, row, change))[0]


def test_a_number_moves_no_further_than_it_must():
    X = loans()
    X.loc[0, ["age", "debt", "income"]] = [30, 25_000.0, 30_000.0]

    def model(rows):
        return (rows["debt"] < 12_345) | ((rows["age"] >= 41) & (rows["income"] > 51_234))

    [alone] = explained(X, model, [0])
    assert alone["changes"] == [{"cells": {"debt": 12_300}, "after": True}]
    [both] = explained(X, model, [0], fixed=["debt"])
    assert both["changes"] == [{"cells": {"age": 41, "income": 51_300}, "after": True}]


def test_a_change_of_many_cells_is_found_for_a_model_with_only_labels():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (600, 24))).add_prefix("x")
    X.loc[0] = 0
    [found] = explained(X, lambda rows: rows.sum(axis=1) >= 12, [0])
    assert {len(change["cells"]) for change in found["changes"]} == {12}


def test_computed_columns_follow_and_fixed_ones_stay():
    def completed(rows):
        bands = pd.cut(rows["age"], [0, 30, 50, 99], labels=["young", "middle", "old"])
        ratio = (rows["debt"] / rows["income"]).round(4)
        return rows.assign(band=bands.astype(str), ratio=ratio, log_income=np.log(rows["income"]))

    def model(rows):
        pd.testing.assert_frame_equal(rows, completed(rows), rtol=1e-9)
        assert (rows.filter(like="region").sum(axis=1) == 1).all()
        return (rows["ratio"] < 0.2) | (rows["band"] == "old")

    X = completed(pd.get_dummies(loans(), dtype=int))
    row = X.index[~model(X) & (X["ratio"] < 0.4)][0]
    [found] = explained(X, model, [row], fixed=["age", "income"])
    [change] = found["changes"]
    assert set(change["cells"]) == {"debt", "ratio"} and 0.19 < change["cells"]["ratio"] < 0.2
    assert model(applied(X, row, change)).all()
    [found] = explained(X, model, [row], fixed=["ratio"])
    assert [one["cells"] for one in found["changes"]] == [{"age": 51, "band": "old"}]


def test_a_group_with_no_formula_is_copied_whole_and_written_roughly():
    X = loans()[["debt", "age"]]
    X["fee"] = np.tanh(X["debt"] / 20_000)

    def model(rows):
        np.testing.assert_allclose(rows["fee"], np.tanh(rows["debt"] / 20_000))
        return rows["fee"] < 0.5

    [found] = explained(X, model, [X["debt"].idxmax()])
    cells = found["changes"][0]["cells"]
    assert float(cells["debt"].removeprefix("about ")) == pytest.approx(10_986, rel=0.02)
    assert cells["fee"].startswith("about 0.")


def test_cells_that_a_change_brings_along_are_counted():
    rng = np.random.default_rng(0)
    X = loans()[["age", "debt"]].assign(internet=rng.choice(["No", "DSL", "fibre"], 500))
    for name in ("backup", "support", "films"):
        X[name] = np.where(X["internet"] == "No", "No internet", rng.choice(["Yes", "No"], 500))

    def model(rows):
        assert ((rows["internet"] == "No") == (rows["films"] == "No internet")).all()
        return (rows["films"] == "Yes") | ((rows["age"] > 60) & (rows["debt"] < 5000))

    row = X.query("internet == 'No' and age < 60 and debt > 5000").index[0]
    assert set(explained(X, model, [row])[0]["changes"][0]["cells"]) == {"age", "debt"}
    change = explained(X, model, [row], fixed=["age"])[0]["changes"][0]
    assert len(change["cells"]) == 4 and model(applied(X, row, change)).all()
    assert not explained(X, model, [row], fixed=["age", "internet"])[0]["changes"]


def test_reasons_are_each_columns_own_part_of_a_sum():
    X = loans()
    X.loc[0, ["age", "debt"]] = [69, 2000.0]
    [found] = explained(X, lambda rows: 10.0 * rows["age"] + rows["debt"] / 100, [0])
    parts = {"age": 10 * (69 - X["age"].mean()), "debt": (2000 - X["debt"].mean()) / 100}
    assert [one["name"] for one in found["reasons"]] == list(parts)
    assert all(one["low"] < parts[one["name"]] < one["high"] for one in found["reasons"])


def test_a_probability_must_cross_the_models_own_threshold():
    class Cautious:
        classes_ = np.array(["ok", "risky"])

        def predict_proba(self, rows):
            return np.column_stack([1 - rows["age"] / 100, rows["age"] / 100])

        def predict(self, rows):
            return self.classes_[(rows["age"] > 30).astype(int)]

    X = loans()
    [found] = explained(X, Cautious(), [X["age"].idxmax()], output="probability")
    assert found["changes"] == [{"cells": {"age": 30}, "after": 0.3}]


def test_the_report_says_when_there_is_no_change_and_knows_a_fixed_columns_dummies():
    X = pd.get_dummies(loans(200), dtype=int)
    row = X.index[X["region_west"] == 0][0]
    report = explain_table(X, lambda rows: rows["region_west"] == 1, row=[row], fixed="Region")
    [example] = report.summary["examples"]
    assert example["changes"] == [] and [one["name"] for one in example["reasons"]] == ["region"]
    said = f"The model was asked about {example['searched']['edits']:,} edits"
    assert "No change was found" in str(report) and said in report._repr_html_()
    with pytest.raises(InputError, match="Did you mean 'age'"):
        explain_table(X, lambda rows: rows["age"] > 40, fixed="agee")


@pytest.mark.slow
@pytest.mark.parametrize("rows", [60, 300])
def test_the_intervals_of_reasons_cover_the_truth(rows):
    def score(rows):
        return 10.0 * rows["age"] + rows["debt"] / 100

    def both(rows):
        return (rows["age"] >= 60) & (rows["region"] == "west")

    # Of the refused, these lack only the age, only the region, and both, which share the blame.
    lacks = np.array([0.8 / 3, 0.2 * 2 / 3, 0.8 * 2 / 3]) / (1 - 0.2 / 3)
    truths = {
        score: {"age": 10 * (69 - 44.5), "debt": (2000 - 15_500) / 100},
        both: {"age": lacks[0] + lacks[2] / 2, "region": lacks[1] + lacks[2] / 2},
    }
    for model, truth in truths.items():
        covered = []
        for seed in range(20):
            X = loans(rows, seed)
            X.loc[0, ["age", "debt", "region"]] = [69, 2000.0, "west"]
            reasons = explained(X, model, [0])[0]["reasons"]
            covered += [one["low"] <= truth[one["name"]] <= one["high"] for one in reasons]
        print(sum(covered), len(covered))
        assert len(covered) == 40 and np.mean(covered) >= 0.9


def test_in_a_wide_table_the_lesser_columns_share_one_reason():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (300, 30))).add_prefix("x")
    X.loc[0] = 1
    [found] = explained(X, lambda rows: 100.0 * rows["x29"] + rows.sum(axis=1), [0])
    first, second, *_ = found["reasons"]
    assert first["name"] == "x29" and second["name"] == "6 other columns"
    assert second["size"] == pytest.approx(3, abs=0.3)


def test_a_model_that_reads_the_files_own_spelling_is_offered_only_the_files_values(tmp_path):
    def approves(rows):
        return np.where(rows["pay"].str.rstrip("k").astype(int) >= 70, "yes", "no")

    generator = np.random.default_rng(0)
    pay = [20, *generator.integers(20, 120, 299)]
    table = pd.DataFrame({"pay": [f"{one}k" for one in pay], "years": np.arange(300) % 30})
    table.to_csv(tmp_path / "pay.csv", index=False)
    [example] = explain_table(tmp_path / "pay.csv", approves, row=[2]).summary["examples"][:1]
    assert list(example["changes"][0]["cells"]) == ["pay"]
    assert example["changes"][0]["after"] == "yes"

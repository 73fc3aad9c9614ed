"""Models saved as their users save them answer here as they do in their owner's own code."""

import json
import re
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from table_reports import inputs_of, pickled
from xgboost import XGBClassifier, XGBRegressor

from cpm_core.errors import InputError

LIGHT = {"n_estimators": 12, "verbose": -1, "n_jobs": 1, "min_child_samples": 5}
LIGHT |= {"min_data_per_group": 5, "learning_rate": 0.3}
EXTREME = {"n_estimators": 12, "n_jobs": 1, "enable_categorical": True}
NUMBERS = ["age in years", "income (€)"]


class Owner:
    """A table as its owner reads and types it. The file that is explained lacks one job."""

    def __init__(self, folder):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(
            {
                "age in years": rng.integers(18, 80, 400),
                "job type": rng.choice(["nurse", "Clerk", "actor", "None", "?"], 400),
                "children": rng.integers(0, 3, 400),
                "grade": rng.choice([3, 1, 2], 400),
                "income (€)": np.where(rng.random(400) < 0.1, np.nan, rng.normal(50, 9, 400)),
                "shop": rng.choice([30, 10, 20], 400),
                "insured": rng.random(400) < 0.5,
            }
        )
        table.to_csv(folder / "all.csv", index=False)
        self.plain = pd.read_csv(folder / "all.csv")
        self.X = self.plain.astype(
            {
                "job type": pd.CategoricalDtype(["nurse", "actor", "?", "Clerk"]),
                "grade": pd.CategoricalDtype([3, 2, 1], ordered=True),
                "shop": "category",
            }
        )
        self.amount = (
            table["job type"].map({"nurse": 2, "Clerk": -2, "actor": 0, "None": 3, "?": -3})
            + table["age in years"] / 20
            + table["income (€)"].fillna(90) / 10
            + 2 * (table["shop"] == 20)
            + table["grade"]
            + table["children"]
            + 2 * table["insured"]
        )
        self.y = (self.amount > self.amount.median()).astype(int)
        self.three = pd.qcut(self.amount, 3, labels=False)
        self.kept = (table["job type"] != "actor").to_numpy()
        self.file = folder / "table.csv"
        table.assign(y=self.y)[self.kept].iloc[:, ::-1].to_csv(self.file, index=False)
        self.folder = folder

    def saved(self, model, name):
        model.save_model(self.folder / name)
        return {"model": self.folder / name}

    def agrees(self, expected, **options):
        inputs = inputs_of(self.file, **options)
        assert len(np.unique(expected)) > 1
        np.testing.assert_array_equal(inputs.predictions, np.asarray(expected)[self.kept])
        return inputs


@pytest.fixture
def owner(tmp_path):
    return Owner(tmp_path)


def test_lightgbms_text_file(owner):
    model = LGBMClassifier(**LIGHT).fit(owner.X, owner.y)
    saved = owner.saved(model.booster_, "model.txt")
    inputs = owner.agrees(model.predict(owner.X), **saved)
    assert list(inputs.X) == list(owner.X) and inputs.about["type"] == "LightGBM"
    owner.agrees(model.predict_proba(owner.X)[:, 1], output="probability", **saved)
    # As git checks it out on Windows.
    saved["model"].write_bytes(saved["model"].read_bytes().replace(b"\n", b"\r\n"))
    owner.agrees(model.predict(owner.X), **saved)


def test_lightgbms_text_file_of_many_classes_and_of_a_number(owner):
    model = LGBMClassifier(**LIGHT).fit(owner.X, owner.three)
    saved = owner.saved(model.booster_, "classes.txt")
    owner.agrees(model.predict(owner.X), **saved)
    owner.agrees(model.predict_proba(owner.X)[:, 2], output="probability", class_="2", **saved)
    settings = {"objective": "poisson", "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(owner.X, owner.amount), 10)
    assert owner.agrees(booster.predict(owner.X), **owner.saved(booster, "number")).numeric


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_xgboosts_own_files(owner, name):
    model = XGBClassifier(**EXTREME).fit(owner.X, owner.y)
    saved = owner.saved(model, name)
    owner.agrees(model.predict(owner.X), **saved)
    owner.agrees(model.predict_proba(owner.X)[:, 1], output="probability", **saved)


@pytest.mark.parametrize("objective", ["multi:softmax", "multi:softprob"])
def test_xgboosts_file_of_many_classes(owner, objective):
    model = XGBClassifier(objective=objective, **EXTREME).fit(owner.X, owner.three)
    saved = owner.saved(model, "model.json")
    owner.agrees(model.predict(owner.X), **saved)
    owner.agrees(model.predict_proba(owner.X)[:, 0], output="probability", class_="0", **saved)


def test_xgboost_that_stopped_early_uses_the_trees_that_its_owners_call_does(owner):
    model = XGBRegressor(early_stopping_rounds=3, **EXTREME)
    model.fit(owner.X, owner.amount, eval_set=[(owner.X, owner.amount[::-1])], verbose=False)
    every_tree = model.get_booster().predict(xgboost.DMatrix(owner.X, enable_categorical=True))
    assert (every_tree != model.predict(owner.X)).any()
    owner.agrees(model.predict(owner.X), **owner.saved(model, "wrapper.json"))
    inputs = owner.agrees(every_tree, **owner.saved(model.get_booster(), "booster.json"))
    assert "stopped early" in inputs.notes[0]


def passing_categories_on(model):
    scaled = make_column_transformer((StandardScaler(), NUMBERS), remainder="passthrough")
    return make_pipeline(scaled.set_output(transform="pandas"), model)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(**LIGHT),
        XGBClassifier(**EXTREME),
        passing_categories_on(LGBMClassifier(**LIGHT)),
        passing_categories_on(XGBClassifier(**EXTREME)),
        GridSearchCV(LGBMClassifier(**LIGHT), {}, cv=2),
        CalibratedClassifierCV(LGBMClassifier(**LIGHT), cv=2),
    ],
    ids=["lightgbm", "xgboost", "lightgbm-pipeline", "xgboost-pipeline", "search", "calibrated"],
)
def test_a_pickled_wrapper_with_native_categories(owner, model):
    model.fit(owner.X, owner.y)
    expected = model.predict_proba(owner.X)[:, 1]
    owner.agrees(expected, output="probability", **pickled(model, owner.folder))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "last", [LGBMClassifier(**LIGHT), XGBClassifier(**EXTREME), LogisticRegression()]
)
def test_a_pipeline_whose_encoder_learned_none_as_missing(owner, last):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["job type", "shop"]),
        (StandardScaler(), ["age in years"]),
    )
    model = make_pipeline(encoder, last).fit(owner.plain, owner.y)
    expected = model.predict_proba(owner.plain)[:, 1]
    inputs = inputs_of(owner.file, output="probability", **pickled(model, owner.folder))
    np.testing.assert_allclose(inputs.predictions, expected[owner.kept], rtol=1e-12)


@pytest.mark.integration
@pytest.mark.parametrize("model", [LGBMClassifier(**LIGHT), XGBClassifier(**EXTREME)])
def test_a_wrapper_in_a_skops_file_needs_no_flag(owner, model):
    import skops.io

    skops.io.dump(model.fit(owner.X, owner.y), owner.folder / "model.skops")
    owner.agrees(model.predict(owner.X), model=owner.folder / "model.skops")


@pytest.mark.parametrize("model", [LGBMRegressor(**LIGHT), XGBRegressor(**EXTREME)])
def test_names_that_the_owner_stripped_of_punctuation(owner, model):
    X = owner.X.rename(columns=lambda name: re.sub(r"\W", "", name))
    model.fit(X, owner.amount)
    inputs = owner.agrees(model.predict(X), **pickled(model, owner.folder))
    assert list(inputs.X) == list(owner.X), "the report uses the file's names"


def test_boosters_trained_on_an_array_take_the_columns_in_order(owner):
    array = owner.plain[NUMBERS[::-1]].to_numpy()
    ignore = [name for name in [*owner.X, "y"] if name not in NUMBERS]
    light = LGBMRegressor(**LIGHT).fit(array, owner.amount).booster_
    owner.agrees(light.predict(array), ignore=ignore, **owner.saved(light, "model.txt"))
    extreme = XGBRegressor(**EXTREME).fit(array, owner.amount)
    owner.agrees(extreme.predict(array), ignore=ignore, **owner.saved(extreme, "model.json"))


def test_lightgbm_gets_infinity_and_a_new_category_as_its_owner_would_give_them(owner):
    model = LGBMRegressor(**LIGHT).fit(owner.X, owner.amount)
    rows = owner.plain.copy()
    rows.loc[:9, "income (€)"] = -np.inf
    rows.loc[5:20, "job type"] = "pilot"
    rows.to_csv(owner.file, index=False)
    inputs = inputs_of(owner.file, **owner.saved(model.booster_, "model.txt"))
    typed = rows.astype(dict.fromkeys(["job type", "grade", "shop"], "category"))
    np.testing.assert_array_equal(inputs.predictions, model.predict(typed))
    assert "16 row(s) have a category of job type" in inputs.notes[0]


def test_text_where_the_model_wants_codes_is_refused(owner):
    X = owner.X.assign(**{"job type": owner.X["job type"].cat.codes})[["job type", "children"]]
    saved = owner.saved(LGBMRegressor(**LIGHT).fit(X, owner.amount).booster_, "model.txt")
    with pytest.raises(InputError, match="reads 'job type' as numbers, and line 3 has 'Clerk'"):
        inputs_of(owner.file, **saved)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda booster: booster.model_to_string()[:3000], "cut short"),
        (
            lambda booster: booster.model_to_string().replace("num_leaves=", "x="),
            "cannot be loaded",
        ),
        (lambda booster: json.dumps(booster.dump_model()), r"with save_model\(\)"),
        (lambda _: '{"learner": {"attributes"', "cannot be loaded"),
    ],
)
def test_a_damaged_file_is_refused(owner, damage, message):
    booster = LGBMRegressor(**LIGHT).fit(owner.X, owner.amount).booster_
    (owner.folder / "model").write_text(damage(booster), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        inputs_of(owner.file, owner.folder / "model")


def test_without_the_library_the_error_names_the_extra(owner, monkeypatch):
    light = LGBMClassifier(**LIGHT).fit(owner.X, owner.y)
    files = [
        ("lightgbm", owner.saved(light.booster_, "model.txt")),
        ("lightgbm", pickled(light, owner.folder)),
        ("xgboost", owner.saved(XGBClassifier(**EXTREME).fit(owner.X, owner.y), "model.ubj")),
    ]
    for name in [name for name in sys.modules if name.split(".")[0] in ("lightgbm", "xgboost")]:
        monkeypatch.setitem(sys.modules, name, None)
    for extra, saved in files:
        with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
            inputs_of(owner.file, **saved)

"""A model's answers are read as it means them, and a damaged or failing model is refused."""

import json
import pickle
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.special import expit
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from table_reports import inputs_of
from xgboost import XGBClassifier, XGBRegressor

from cpm_core import CMIC, InputError
from cpm_core.cmic import causal_effect
from cpm_explain import explain_table
from cpm_explain.models.files import load_model

RNG = np.random.default_rng(0)
TRIPS = pd.DataFrame({"km": RNG.integers(1, 100, 150), "stops": RNG.integers(0, 6, 150)})
TRIPS["toll_km"] = np.random.default_rng(1).integers(TRIPS["km"])  # No formula gives it.
CHANCE = expit((TRIPS["km"].to_numpy() - 50) / 15)
LATE = (RNG.random(150) < CHANCE).astype(int)


def is_edited(rows):
    return rows["toll_km"] > rows["km"]


class Late:
    classes_ = np.array(["late", "on time"])

    def __init__(self, probabilities):
        self.predict_proba = lambda rows: probabilities(expit((rows["km"] - 50) / 15), rows)

    def predict(self, rows):
        return np.where(rows["km"] > 50, "late", "on time")


def test_xgboosts_margins_become_probabilities_and_its_labels_stay_its_own(tmp_path):
    model = XGBClassifier(objective="binary:logitraw", n_estimators=3, n_jobs=1).fit(TRIPS, LATE)
    margins = model.predict(TRIPS, output_margin=True)
    assert ((margins > 0) & (margins < 0.5)).any()
    model.save_model(tmp_path / "model.ubj")
    for given in (make_pipeline(model), tmp_path / "model.ubj"):
        chances = inputs_of(TRIPS, given, output="probability", class_="0").predictions
        np.testing.assert_allclose(chances, expit(-margins), atol=1e-6)
        assert inputs_of(TRIPS, given).predictions.tolist() == model.predict(TRIPS).tolist()


@pytest.mark.parametrize(
    "probabilities",
    [
        lambda p, rows: pd.DataFrame({"on time": 1 - p, "late": p}),
        lambda p, rows: (1 - p).to_numpy(),
    ],
    ids=["named columns", "the later class alone"],
)
def test_probabilities_are_matched_to_classes(probabilities):
    found = inputs_of(TRIPS, Late(probabilities), output="probability", class_="late")
    np.testing.assert_allclose(found.predictions, CHANCE)


@pytest.mark.parametrize(
    ("probabilities", "message"),
    [
        (lambda p, rows: np.c_[1 - p, p], "lower where it predicts that class"),
        (lambda p, rows: 100 * np.c_[p, 1 - p], "as a probability.*--output label"),
        (lambda p, rows: np.c_[p, 1 - p, 0 * p], "2 classes.*3 numbers"),
        (lambda p, rows: np.c_[p.mask(is_edited(rows)), 1 - p], "missing or infinite"),
    ],
    ids=["swapped", "per cent", "too many", "NaN for an edit"],
)
def test_what_is_no_probability_of_the_class_is_refused(probabilities, message):
    with pytest.raises(InputError, match=message):
        explain_table(TRIPS, Late(probabilities), threshold=0.4, class_="late")


def test_a_missing_label_is_not_counted_as_another_class():
    def model(rows):
        return pd.Series(rows["stops"] % 3, dtype="Int8").mask(is_edited(rows))

    with pytest.raises(InputError, match="missing or infinite"):
        explain_table(TRIPS, model, class_="2")


def test_labels_follow_the_models_own_threshold():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(TRIPS, LATE)
    labels = model.predict_proba(TRIPS)[:, 1] >= 0.8
    assert inputs_of(TRIPS, model, class_="1").predictions.tolist() == labels.tolist()


def test_log_odds_are_exact_where_the_probability_rounds_to_one():
    model = LogisticRegression(C=100, max_iter=1000).fit(TRIPS, TRIPS["km"] > 50)
    margins = model.decision_function(TRIPS)
    assert margins.max() > 40
    found = inputs_of(TRIPS, model, output="log-odds", class_="False")
    np.testing.assert_allclose(found.predictions, -margins)
    assert not found.notes


def test_several_labels_for_a_row_are_not_one_choice(tmp_path):
    labels = np.c_[LATE, TRIPS["stops"] > 2, TRIPS["km"] > 90].astype(int)
    XGBClassifier(n_estimators=2, n_jobs=1).fit(TRIPS, labels).save_model(tmp_path / "model.ubj")
    unlike = MultiOutputClassifier(DecisionTreeClassifier()).fit(TRIPS, TRIPS % [2, 3, 4])
    for model in (tmp_path / "model.ubj", unlike):
        with pytest.raises(InputError, match="3 outputs for each row"):
            inputs_of(TRIPS, model)


def test_xgboosts_file_says_whether_it_is_a_classifier(tmp_path):
    for model in (
        XGBRegressor(objective="binary:logistic", n_estimators=3, n_jobs=1),
        XGBClassifier(objective="reg:logistic", n_estimators=3, n_jobs=1),
    ):
        model.fit(TRIPS, LATE).save_model(tmp_path / "model.json")
        found = inputs_of(TRIPS, tmp_path / "model.json")
        np.testing.assert_allclose(found.predictions, model.predict(TRIPS))


def test_cmic_takes_a_models_word_for_whether_whole_numbers_are_classes():
    own = {"concepts": "none", "extra_concepts": {"far": {"km": (50, None)}}}
    depots = DecisionTreeClassifier().fit(TRIPS, TRIPS["km"] // 4)
    assert CMIC(depots, **own).fit(TRIPS).classes_ == tuple(depots.classes_)
    fares = DecisionTreeRegressor().fit(TRIPS[["km"]], 10 * (TRIPS["km"] // 50))
    assert CMIC(fares, **own).fit(TRIPS).effects_["intervention"].tolist() == [10]


def test_arrow_booleans_are_not_missing():
    frame = TRIPS.gt(TRIPS.median()).convert_dtypes(dtype_backend="pyarrow")
    frame["near"] = ~frame["km"]
    effect = causal_effect(frame, nx.DiGraph([("km", "near")]), "km", "near", True, False)
    assert effect.effect == -1


@pytest.mark.parametrize("explain", [explain_table, lambda rows, model: CMIC(model).fit(rows)])
def test_a_model_that_fails_on_an_edited_row_is_refused_in_words(explain):
    def model(rows):
        if is_edited(rows).any():
            raise KeyError("no such route")
        return rows["km"] > 50

    with pytest.raises(InputError, match="KeyError: 'no such route'.*edited rows"):
        explain(TRIPS, model)


def boosted_with_a_loop():
    model = make_pipeline(GradientBoostingRegressor(n_estimators=2)).fit(TRIPS, CHANCE)
    model[0].estimators_[1, 0].tree_.children_right[1] = 1
    return pickle.dumps(model)


def histogram_with_a_far_column():
    model = HistGradientBoostingRegressor(max_iter=2).fit(TRIPS, CHANCE)
    model._predictors[1][0].nodes["feature_idx"][0] = 10**8
    return pickle.dumps(model)


def lightgbm_with_a_far_leaf():
    model = LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1).fit(TRIPS, CHANCE)
    text = model.booster_.model_to_string()
    return re.sub(r"right_child=-?\d+", "right_child=-99999999", text, count=1).encode()


def xgboost_with_a_far_child():
    model = XGBRegressor(n_estimators=2, n_jobs=1).fit(TRIPS, CHANCE)
    saved = json.loads(model.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"]["trees"][1]["right_children"][0] = 10**8
    return json.dumps(saved).encode()


@pytest.mark.parametrize(
    "damaged",
    [
        boosted_with_a_loop,
        histogram_with_a_far_column,
        lightgbm_with_a_far_leaf,
        xgboost_with_a_far_child,
    ],
)
def test_a_damaged_tree_is_refused_before_it_is_followed(damaged, tmp_path):
    (tmp_path / "model").write_bytes(damaged())
    with pytest.raises(InputError, match="trees is damaged"):
        load_model(tmp_path / "model", run_code=True)

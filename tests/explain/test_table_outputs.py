"""--output, --class and --threshold, on models whose probabilities are known by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from cpm_core.errors import InputError
from cpm_explain import explain_table
from cpm_explain.reading.source import Source
from cpm_explain.table import sentences
from cpm_explain.table.inputs import table_inputs
from cpm_explain.table.options import TableSettings

ROWS = pd.DataFrame({"abroad": np.resize([0, 0, 0, 1], 400), "amount": np.arange(400) // 4})


class Fraud:
    """Being abroad adds 2 to the log-odds of fraud, which is the first class."""

    classes_ = np.array(["fraud", "ok"])

    def __init__(self, intercept, slope=0.0):
        self.intercept = intercept
        self.slope = slope

    def log_odds(self, rows):
        return (self.intercept + 2 * rows["abroad"] + self.slope * rows["amount"]).to_numpy()

    def predict_proba(self, rows):
        return expit(np.outer(self.log_odds(rows), [1, -1]))

    def predict(self, rows):
        return self.classes_[self.predict_proba(rows).argmax(axis=1)]


class Three(Fraud):
    classes_ = np.array(["a", "b", "c"])

    def predict_proba(self, rows):
        scores = [2 * rows["abroad"], rows["amount"] / 50, np.ones(len(rows))]
        return softmax(np.column_stack(scores), axis=1)


def inputs(model, rows=ROWS, **settings):
    return table_inputs(Source.of_frame(rows), model, TableSettings(**settings))


def test_each_output_is_what_its_name_says():
    model = Fraud(-1, 0.01)
    odds = model.log_odds(ROWS)
    assert inputs(model).predictions.tolist() == model.predict(ROWS).tolist()
    for settings, expected in [
        ({"output": "probability"}, expit(-odds)),
        ({"output": "Probability", "class_": "FRAUD"}, expit(odds)),
        ({"output": "log-odds", "class_": "fraud"}, odds),
        ({"threshold": 0.3, "class_": "fraud"}, expit(odds) >= 0.3),
        ({"class_": "fraud"}, odds > 0),
    ]:
        np.testing.assert_allclose(inputs(model, **settings).predictions, expected, atol=1e-9)


def test_a_label_that_never_changes_gives_way_to_the_probability():
    report = explain_table(ROWS, Fraud(-5))
    assert report.summary["measure"]["class"] == "fraud"
    assert report.effects["intervention"][0] == pytest.approx(expit(-3) - expit(-5))
    assert "label “fraud” to 0% of them" in sentences.subject(report.summary)
    assert "raises the probability of “fraud” by 4.07 percentage points" in str(report)
    with pytest.raises(InputError, match="Every value.*'ok'.*probability"):
        inputs(Fraud(-5), output="label")


def test_a_rare_label_is_explained_when_it_is_asked_for():
    model = Fraud(-2.9, 0.01)
    assert (model.predict(ROWS) == "fraud").mean() == pytest.approx(0.025, abs=0.003)
    assert inputs(model).output.kind == "probability"
    assert inputs(model, output="label").predictions.tolist() == model.predict(ROWS).tolist()


def test_the_log_odds_of_a_logistic_model_give_its_coefficient():
    report = explain_table(ROWS, Fraud(-5), output="log-odds", class_="fraud")
    assert report.effects["intervention"].tolist() == pytest.approx([2])


def test_a_threshold_keeps_the_classes_names():
    report = explain_table(ROWS, Fraud(-5), threshold=0.02, class_="fraud")
    summary = report.summary
    assert summary["predictions"] == {"ok": 0.75, "fraud": 0.25}
    assert summary["classes"] == ["ok", "fraud"] and report.effects["outcome"][0] == "fraud"
    assert {*report.edits["before"], *report.edits["after"]} == {"ok", "fraud"}
    assert {row["prediction"] for row in summary["examples"]} == {"ok", "fraud"}
    assert "probability is at least 0.02" in sentences.subject(summary)


def test_one_of_many_classes_is_set_against_the_rest():
    model = Three(0)
    chosen = inputs(model, class_="b")
    assert chosen.predictions.tolist() == (model.predict(ROWS) == "b").tolist()
    assert chosen.output.spell(False) == "not b"


def test_a_column_of_probabilities():
    odds = Fraud(-1, 0.01).log_odds(ROWS)
    rows = ROWS.assign(score=expit(odds))
    as_odds = inputs(None, rows, prediction="score", output="log-odds")
    np.testing.assert_allclose(as_odds.predictions, odds, atol=1e-9)
    labels = inputs(None, rows, prediction="score", threshold=0.6)
    assert labels.predictions.tolist() == (rows["score"] >= 0.6).tolist()


def test_certainty_gives_finite_log_odds_and_a_note():
    found = inputs(lambda rows: rows["abroad"] / 2, output="log-odds")
    assert np.isfinite(found.predictions).all() and "certain of 300 row(s)" in found.notes[-1]


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (Fraud(-1), {"output": "logodds"}, "Did you mean 'log-odds'"),
        (Fraud(-1), {"class_": "fraut"}, "Did you mean 'fraud'"),
        (Fraud(-1), {"threshold": 20}, "between 0 and 1"),
        (Fraud(-1), {"threshold": 0.2, "output": "log-odds"}, "makes a label"),
        (Fraud(-1), {"threshold": 0.99}, "Every row gets the answer 'fraud'"),
        (Three(0), {"output": "probability"}, "--class NAME. Choose from: a, b, c"),
        (lambda rows: rows["amount"] * 1.5, {"output": "probability"}, "no probability"),
        (lambda rows: rows["abroad"], {"threshold": 0.5}, "no probability"),
        (lambda rows: rows["amount"] * 1.5, {"class_": "1"}, "no class or label"),
    ],
)
def test_a_refusal_names_the_cure(model, settings, message):
    with pytest.raises(InputError, match=message):
        inputs(model, **settings)

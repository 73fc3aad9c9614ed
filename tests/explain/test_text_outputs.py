"""A text model's answers are read as it means them."""

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from cpm_core import InputError
from cpm_explain import explain_text
from cpm_explain.models.text.opening import open_model
from cpm_explain.text.options import TextSettings

WORDS = ["late", "lost", "broken", "rude", "cheap", "slow", "wet", "small"]
HAS = np.random.default_rng(0).random((80, len(WORDS))) < 0.4
TEXTS = [f"Parcel {n}: {' '.join(np.compress(row, WORDS))}" for n, row in enumerate(HAS)]
URGENT = np.where(HAS[:, :3].sum(axis=1) > 0, "urgent", "calm")


def answers(model, texts=TEXTS, **settings):
    return open_model(model, TextSettings(**settings), print).ask(texts)


def read(rows, **settings):
    found = answers(lambda _: rows, TEXTS[: len(rows)], **settings)
    return found.kind, found.table.round(2).to_dict("list")


def fitted(estimator, target):
    return make_pipeline(CountVectorizer(vocabulary=WORDS), estimator).fit(TEXTS, target)


def best(*pairs):
    return [{"label": label, "score": score} for label, score in pairs]


TWO = "classes", {"a": [0.8, 0.1], "b": [0.2, 0.9]}


@pytest.mark.parametrize(
    "rows, settings, expected",
    [
        (best(("a", 0.8), ("b", 0.9)), {}, TWO),
        ([best(("a", 0.8)), best(("b", 0.9))], {}, TWO),
        ([("a", 0.8), ("b", 0.9)], {}, TWO),
        (pd.DataFrame({"class": [0, 1], "confidence": [0.8, 0.9]}), {"classes": "a,b"}, TWO),
        ([best(("a", 0.8), ("b", 0.2)), best(("b", 0.9), ("a", 0.1))], {}, TWO),
        (np.log([[0.8, 0.2], [0.1, 0.9]]), {"classes": "a,b"}, TWO),
        (np.log([[8, 2], [5, 45]]), {"classes": "a,b", "output": "logits"}, TWO),
        (np.log([1 / 4, 9]), {"classes": "a,b", "output": "logits"}, TWO),
        ([0.2, 0.9], {"classes": "a,b"}, TWO),
        ([{"b": 0.2}, {"b": 0.9}], {"classes": "b,a"}, TWO),
        ([{"B": 0.2, "A": 0.8}, {"A": 0.1, "B": 0.9}], {"classes": "a,b"}, TWO),
        ([[0.8, 0.2]], {"classes": "1,0"}, ("classes", {"1": [0.8], "0": [0.2]})),
        ([0.2], {"classes": "spam"}, ("classes", {"not spam": [0.8], "spam": [0.2]})),
        (best(("a", 0.8), ("a", 0.6)), {}, ("classes", {"not a": [0.2, 0.4], "a": [0.8, 0.6]})),
        (best(("a", 0.4), ("b", 0.9)), {}, ("classes", {"a": [1, 0], "b": [0, 1]})),
        ([["a", "b"], [], ["b"]], {}, ("labels", {"a": [1, 0, 0], "b": [1, 0, 1]})),
        ([[0.4, 0.6]], {"output": "labels"}, ("labels", {"0": [0.4], "1": [0.6]})),
        ([True, False], {"classes": "a,b"}, ("classes", {"a": [0, 1], "b": [1, 0]})),
        ([2, 0], {"classes": "a,b,c"}, ("classes", {"a": [0, 1], "b": [0, 0], "c": [1, 0]})),
        ([0, 0, 1], {"classes": "1,0"}, ("classes", {"1": [0, 0, 1], "0": [1, 1, 0]})),
        ([5, 1], {}, ("classes", {"1": [0, 1], "5": [1, 0]})),
        ([9, 1], {"output": "classes"}, ("classes", {"1": [0, 1], "9": [1, 0]})),
        ([9, 1], {"output": "score"}, ("score", {"score": [9, 1]})),
        (np.array([300, 850]), {}, ("score", {"score": [300, 850]})),
        ([-4, 3], {}, ("score", {"score": [-4, 3]})),
        ([[-2.0, 3.0], [2.5, -1.5]], {}, ("score", {"0": [-2, 2.5], "1": [3, -1.5]})),
        ([[1 - m, m] for m in np.log([1 / 4, 9])], {"classes": "a,b", "output": "logits"}, TWO),
        (
            [["a", "b"], ["a", "a"]],
            {},
            ("labels", {"0: a": [1, 1], "1: a": [0, 1], "1: b": [1, 0]}),
        ),
        ([[80.0, 20.0]], {}, ("score", {"0": [80], "1": [20]})),
    ],
)
def test_each_form_of_answer(rows, settings, expected):
    assert read(rows, **settings) == expected


@pytest.mark.parametrize(
    "rows, settings, message",
    [
        ([9, 1, 4], {}, "--output score.*--output classes"),
        (["a", None], {}, "returned None"),
        (["a", float("nan")], {}, "returned nan"),
        ([[0.5, 0.5], [np.inf, 0]], {}, "inf"),
        (best(("a", 0.8), ("b", np.nan)), {}, "nan"),
        ([best(("a", 0.5), ("b", 0.3)), best(("c", 0.5), ("b", 0.3))], {}, "top_k=None"),
        ([[], []], {}, "one answer each"),
        ([[3.0, 1.0]], {"output": "labels"}, "no probabilities.*--output logits"),
        (["neg", "pos"], {"classes": "Good,Bad"}, "the model's classes are neg, pos"),
        ([[0.2, 0.3, 0.5]], {"classes": "a,b"}, "one for each number"),
        ([[0.2, 0.8]], {"classes": "a,b,c"}, "one for each number"),
    ],
)
def test_an_answer_that_is_lacking_or_has_two_readings_is_refused(rows, settings, message):
    with pytest.raises(InputError, match=message):
        read(rows, **settings)


@pytest.mark.parametrize("classes", ["URGENT,Calm", "calm,urgent", "urgent,other"])
def test_classes_and_counts_follow_the_model_s_own_names_and_threshold(classes):
    model = fitted(FixedThresholdClassifier(LogisticRegression(), threshold=0.9), URGENT)
    found = answers(model, classes=classes)
    assert found.classes == classes.split(",")
    at = classes.lower().split(",").index("urgent")
    np.testing.assert_allclose(found.table.iloc[:, at], model.predict_proba(TEXTS)[:, 1])
    urgent = (model.predict(TEXTS) == "urgent").sum()
    assert found.predicted(TEXTS)[at] == urgent != (found.table.iloc[:, at] > 0.5).sum()


class Triage:
    """A wrapper with a threshold of its own, which does not say what its columns are."""

    def predict_proba(self, texts):
        chances = np.array([0.1 + 0.1 * len(text.split()[2:]) for text in texts])
        return np.column_stack([chances, 1 - chances])

    def predict(self, texts):
        return np.where(self.predict_proba(texts)[:, 0] > 0.35, "urgent", "calm")


def test_predict_names_the_columns_and_exposes_wrong_names():
    found = answers(Triage(), classes="calm,urgent")
    np.testing.assert_allclose(found.table["urgent"], 0.1 + 0.1 * HAS.sum(axis=1))
    assert found.predicted(TEXTS)[1] == (HAS.sum(axis=1) > 2).sum()
    mistaken = Triage()
    mistaken.classes_ = ["calm", "urgent"]
    with pytest.raises(InputError, match="classes_ is in the order"):
        answers(mistaken)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(10, random_state=0),
        OneVsRestClassifier(LogisticRegression(C=100)),
        ClassifierChain(LogisticRegression(C=100)),
        OneVsRestClassifier(LinearSVC()),
    ],
)
def test_several_labels_each_have_their_own_probability(estimator):
    found = answers(fitted(estimator, HAS[:, :3].astype(int)), classes=WORDS[:3])
    assert (found.kind, found.classes, found.predicted(TEXTS)) == ("labels", WORDS[:3], None)
    np.testing.assert_array_equal(found.table > 0.5, HAS[:, :3])


def test_an_estimator_says_whether_its_numbers_are_classes():
    codes = 100 + HAS[:, 0] * 300
    assert answers(fitted(LinearSVC(), codes)).classes == ["100", "400"]
    assert answers(fitted(Ridge(), 0.3 + 0.2 * HAS[:, 0])).kind == "score"


@torch.no_grad()
def test_a_transformer_s_classes_are_matched_by_name_and_its_output_can_be_chosen():
    model, words = tiny.classifier(depth=1, classes=["1", "0"])
    logits = model(**words(tiny.SHORT, return_tensors="pt")).logits[0]
    for classes in (None, "0,1"):
        table = answers((model, words), [tiny.SHORT], classes=classes).table
        assert table.at[tiny.SHORT, "1"] == pytest.approx(logits.softmax(0)[0].item(), abs=1e-5)
    several = answers((model, words), [tiny.SHORT], output="labels")
    assert several.table.iloc[0].tolist() == pytest.approx(expit(logits.numpy()), abs=1e-5)
    numbered = tiny.classifier(depth=1, classes=["LABEL_0", "LABEL_1"])
    opened = open_model(numbered, TextSettings(classes="bad,good"), print)
    assert opened.ask([tiny.SHORT]).classes == opened.cache.black_box.classes == ["bad", "good"]


def test_a_report_counts_by_predict_and_states_a_whole_number_score_s_effect(elsewhere):
    edits = pd.DataFrame({"text": TEXTS, "concept": "delay"})
    edits["counterfactual"] = edits["text"] + " again"
    report = explain_text(edits, lambda texts: [25 * len(text.split()) for text in texts])
    assert report.effects["effect"].tolist() == [25]
    urgent = (HAS.sum(axis=1) > 2).sum() + (HAS.sum(axis=1) > 1).sum()
    assert explain_text(edits, Triage()).summary["predicted"] == [urgent, 160 - urgent]

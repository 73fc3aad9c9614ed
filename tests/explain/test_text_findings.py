"""What a text report says of edits whose answers are given by hand."""

import numpy as np
import pandas as pd
import pytest

from cpm_explain import explain_text
from cpm_explain.models.text.answers import CLASSES, Answers
from cpm_explain.text import verdicts
from cpm_explain.text.findings import in_words

COUNT = 100


def edits_and_chances(before, after, control=None):
    names = [[f"{side} {n}" for n in range(COUNT)] for side in ("cold", "warm", "control")]
    edits = pd.DataFrame(dict(zip(["text", "counterfactual", "control"], names, strict=True)))
    edits = edits.assign(concept="tone", base_value="cold", value="warm")
    sides = [np.resize(side, COUNT) for side in (before, after, control or before)]
    chances = pd.Series(np.concatenate(sides), np.concatenate(names))
    return edits.assign(is_checked=control is not None), chances


def report(before, after):
    edits, chances = edits_and_chances(before, after)
    edits = edits.iloc[:, [0, 1, 3, 4, 5]]
    return explain_text(edits, lambda texts: chances[texts], classes="ham,spam", examples=0)


@pytest.mark.parametrize(
    "before, after, sentence",
    [
        ([0.3], [0.7], "“spam” by 40 percentage points on average. Of 100 edits, 100 change"),
        ([0.1, 0.9], [0.9, 0.1], "100 change the decision: 50 to “spam” and 50 away from it"),
        ([0.1], [0.9] + [0.1] * 99, "Of 100 edits, 1 change the decision"),
        ([0.1, 0.4], [0.4, 0.1], "by 30 percentage points up or down"),
        ([0.3], [0.32], "has a small effect, under 5.0 percentage points"),
        ([0.1, 0.9], [0.101, 0.899], "has no clear effect"),
    ],
)
def test_no_effect_is_said_only_when_nothing_happened(elsewhere, before, after, sentence):
    (finding,) = report(before, after).summary["findings"]
    assert sentence in finding
    assert ("no clear effect" in finding) == ("no clear effect" in sentence)


@pytest.mark.parametrize(
    "control, verdict",
    [([0.3], verdicts.CLEAR), ([0.7], verdicts.UNCLEAR), ([0.69, 0.71], verdicts.UNCLEAR)],
)
def test_a_finding_must_stand_clear_of_its_control_edit(control, verdict):
    edits, chances = edits_and_chances([0.3], [0.7], control)
    answers = Answers(pd.DataFrame({"ham": 1 - chances, "spam": chances}), CLASSES)
    assert set(verdicts.judged(edits, answers)["verdict"]) == {verdict}


def said(in_pairs=0.4, flag="", gain=0.1):
    summary = report([0.3], [0.7]).summary
    for row in summary["effects"]:
        middle = np.copysign(in_pairs, row["effect"])
        row |= {"in_pairs": middle, "pairs_low": middle - 0.05, "pairs_high": middle + 0.05}
        row["flag"] = flag
    held = {
        "pairs": 200,
        "groups": 100,
        "errors": {"proxy": {"l2": 0.2}, "no_effect": {"l2": 0.5}},
        "gains": {"no_effect": {"low": 0.1}, "average_output": {"low": gain}},
    }
    return in_words(summary | {"pairs": "spliced", "held_out": held})


def test_sampled_pairs_are_mentioned_where_they_overstate_the_effect(elsewhere):
    assert said(0.45)["goes_with"] == []
    (sentence,) = said(0.7)["goes_with"]
    assert "goes with the probability of “spam” being 70 percentage points" in sentence


def test_a_proxy_that_the_edits_contradict_or_that_beats_no_control_gets_a_warning(elsewhere):
    assert said()["warnings"] == []
    (warning,) = said(flag="proxy and pairs disagree")["warnings"]
    assert "the proxy's average lies far from" in warning
    (warning,) = said(gain=-0.01)["warnings"]
    assert "not clearly better than ignoring the concepts" in warning

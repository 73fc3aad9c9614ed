import pytest

from cpm_explain.text.averages import DISAGREE
from cpm_explain.text.findings import in_words


def said(effect, in_pairs, margin=0.05, flag="", gain=0.1):
    change = {"concept": "tone", "base_value": "cold", "value": "warm", "texts": 50, "flag": flag}
    change["by_proxy"] = None
    effects = [
        change
        | {"class": name, "effect": sign * effect, "in_pairs": sign * in_pairs}
        | {"low": sign * effect - margin, "high": sign * effect + margin}
        | {"pairs_low": sign * in_pairs - margin, "pairs_high": sign * in_pairs + margin}
        for name, sign in [("ham", -1), ("spam", 1)]
    ]
    held = {
        "pairs": 200,
        "groups": 100,
        "errors": {"proxy": {"l2": 0.2}, "no_effect": {"l2": 0.5}},
        "gains": {"no_effect": {"low": 0.1}, "average_output": {"low": gain}},
    }
    summary = {"classes": ["ham", "spam"], "predicted": [5, 5], "model_labelled": []}
    summary |= {"model": "filter", "file": "mail.csv"}
    summary |= {"output": "classes", "pairs": "spliced", "edits": 100, "editor": {"declined": {}}}
    return in_words(summary | {"effects": effects, "held_out": held})


@pytest.mark.parametrize(
    "numbers, sentence",
    [
        ((0.4, 0.38), "raises the probability of “spam” by 0.40"),
        ((-0.4, 0.1), "lowers the probability of “spam” by 0.40"),
        ((0.4, 0.38, 0.5), "no clear effect"),
        ((0.4, 0.38, float("nan")), "no clear effect"),
        ((0.04, 0.7, 0.001), "no clear effect"),
    ],
)
def test_an_effect_is_stated_only_if_the_edits_bear_it_out(numbers, sentence):
    assert sentence in said(*numbers)["findings"][0]


def test_sampled_pairs_are_mentioned_where_they_overstate_the_effect():
    assert said(0.4, 0.45)["goes_with"] == []
    (sentence,) = said(0.0, 0.7)["goes_with"]
    assert "goes with the probability of “spam” being 0.70 higher" in sentence


def test_a_proxy_that_the_edits_contradict_gets_a_warning():
    (warning,) = said(0.4, 0.4, flag=DISAGREE)["warnings"]
    assert "the proxy's average lies far from" in warning


def test_a_proxy_that_does_not_beat_a_control_gets_a_warning():
    assert said(0.4, 0.4)["warnings"] == []
    (warning,) = said(0.4, 0.4, gain=-0.01)["warnings"]
    assert "not clearly better than ignoring the concepts" in warning

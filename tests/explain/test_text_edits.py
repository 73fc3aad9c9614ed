"""The report's effects are experiments, so a concept that only goes with the cause gets none."""

import json

import pandas as pd
import pytest

from cpm_book.datasets.confounded import FOOD_EFFECT, confounded_reviews, food_critic, with_fault
from cpm_explain import explain_text
from cpm_explain.text.marks import marked_words

pytestmark = pytest.mark.integration
CONCEPTS = ["food", "service"]


def rises(report):
    """Each concept's row for "negative" to "positive", on the class "good"."""
    rows = report.effects.query("value == 'positive' and `class` == 'good'")
    return rows.set_index("concept")


@pytest.mark.parametrize("fault", ["noisy", "blank", "absent"])
def test_the_ignored_concept_gets_no_effect_and_the_cause_its_own(elsewhere, fault):
    table = with_fault(confounded_reviews(), fault)
    report = explain_text(table, food_critic, concepts=list(table)[1:])
    found = rises(report)
    assert report.effects.query("concept == 'service'")["effect"].abs().max() < 0.08
    assert found.at["service", "in_pairs"] > 0.15, "the sampled pairs should be misled"
    assert "“service” has no clear effect" in report.summary["findings"][-1]
    assert any("“service”" in one and "goes with" in one for one in report.summary["goes_with"])
    if fault != "absent":
        assert found.at["food", "effect"] == pytest.approx(FOOD_EFFECT, abs=0.03)
        assert "Changing “food”" in report.summary["findings"][0]


def test_the_files_that_it_writes_can_be_corrected_and_fed_back(elsewhere):
    table = confounded_reviews(200)
    table["text"] = "=1+1 <b>. " + table["text"]
    first = explain_text(table, food_critic, concepts=CONCEPTS, out="first", quote=True)
    page = (elsewhere / "first/report.html").read_text(encoding="utf-8")
    assert "<del" in page and "<ins" in page and "1 <b>" not in page
    assert page.index("Effect of edits") < page.index("Goes with, in sampled pairs")
    assert json.loads((elsewhere / "first/summary.json").read_bytes())["pairs"] == "spliced"
    edits = pd.read_csv("first/edits.csv")
    assert list(edits)[:4] == ["text", "edited", "concept", "value"]
    assert edits["text"].str.startswith("'=").all()
    assert edits["after: good"].to_numpy() == pytest.approx(food_critic(edits["edited"])["good"])

    relabelled = explain_text("first/labels.csv", food_critic, concepts=CONCEPTS)
    pd.testing.assert_frame_equal(relabelled.effects, first.effects)
    edits.query("concept == 'food'").to_csv("kept.csv", index=False)
    given = explain_text("kept.csv", food_critic)
    assert given.summary["pairs"] == "human" and set(given.edits["text"]) & set(table["text"])
    assert rises(given)["effect"].to_dict() == {"food": pytest.approx(FOOD_EFFECT, abs=0.03)}


def test_sampled_pairs_alone_claim_no_cause(elsewhere):
    table = with_fault(confounded_reviews(), "absent")
    report = explain_text(table, food_critic, concepts="service", pairs="sampled")
    assert report.edits.empty and report.effects["effect"].isna().all()
    (finding,) = report.summary["findings"]
    assert "goes with" in finding and "No edit has tested" in finding


def test_the_changed_words_are_marked():
    assert marked_words("The soup was cold.", "The soup was very good.") == [
        ("kept", " The soup was"),
        ("removed", " cold"),
        ("added", " very good"),
        ("kept", "."),
    ]


def test_a_named_row_gets_the_editors_what_ifs_and_editing_stops_early(elsewhere):
    table = confounded_reviews(200)
    line = table.index[table["food"] == "negative"][0]
    report = explain_text(table, food_critic, concepts=CONCEPTS, row=line)
    (example,) = report.summary["examples"]
    first = example["what_ifs"][0]
    assert (first["concept"], first["value"]) == ("food", "positive")
    assert abs(first["change"]) == pytest.approx(FOOD_EFFECT, abs=0.03)
    assert report.effects["edits"].max() <= 60 and report.proxy is None

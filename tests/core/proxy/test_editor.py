import numpy as np
import pandas as pd
import pytest
import tiny
from sklearn.feature_extraction.text import HashingVectorizer

from cpm_book.datasets.confounded import FOOD_EFFECT, WORDS, confounded_reviews, food_critic
from cpm_core import ConceptEditor, InputError
from cpm_core.proxy.splice.splicing import Edit

REVIEW = "Table for two. The soup was tasty, and the waiter was rude."


def word_counts(clauses):
    """An encoder that needs no pretrained model."""
    return HashingVectorizer(n_features=512).transform(clauses).toarray()


def fit(table):
    return ConceptEditor(encoder=word_counts).fit(table)


@pytest.fixture(scope="module")
def editor():
    return fit(confounded_reviews())


def test_an_edit_changes_its_own_clause_and_no_other(editor):
    (edits,) = editor.edit([REVIEW], "Food", "NEGATIVE", count=4)
    assert len(set(edits)) == 4
    for edited in edits:
        assert edited.startswith("Table for two. ") and edited.endswith(
            ", and the waiter was rude."
        )
        assert "tasty" not in edited and any(word in edited for word in WORDS["food", "negative"])


def test_a_texts_edits_depend_on_the_seed_and_on_no_other_text(editor):
    alone = editor.edit([REVIEW], "food", "negative")
    again = fit(confounded_reviews()).edit(["The fish was fresh.", REVIEW], "food", "negative")
    assert again[1:] == alone


def test_the_effect_is_the_planted_one(editor):
    effect = editor.effect(food_critic, [REVIEW], "food", "negative")
    np.testing.assert_allclose(effect, [[FOOD_EFFECT, -FOOD_EFFECT]])
    assert editor.effect(food_critic, [REVIEW], "service", "positive") == pytest.approx(0)


def test_a_text_that_cannot_be_edited_has_no_known_effect(editor, monkeypatch):
    pairs = [[], [("The soup was tasty.", "The soup was bland.")]]
    monkeypatch.setattr(editor, "comparisons", lambda *_: pairs)
    effect = editor.effect(food_critic, [REVIEW, "The soup was tasty."], "food", "negative")
    np.testing.assert_allclose(effect, [[np.nan, np.nan], [FOOD_EFFECT, -FOOD_EFFECT]])


@pytest.mark.parametrize(
    "answer", [{"label": "1", "score": 0.9}, [2.5, -1.5], [0.9, 0.8], [np.nan, 1.0], 70, "good"]
)
def test_an_answer_that_is_no_class_probabilities_gives_no_effect(editor, answer):
    with pytest.raises(InputError, match="class probabilities.*explain_text"):
        editor.effect(lambda texts: [answer] * len(texts), [REVIEW], "food", "negative")


def test_a_concept_is_found_among_many_sentences(editor):
    before = "We came for lunch. It was a Tuesday. " * 6
    after = " I parked outside. Our waitress was polite. Table for two."
    (edits,) = editor.edit([f"{before}The pasta was fresh.{after}"], "food", "negative", 3)
    assert food_critic(edits)["good"].to_numpy() == pytest.approx([0.1] * 3)
    assert all(edited.startswith(before) and edited.endswith(after) for edited in edits)


@pytest.mark.parametrize("name", ["unknown", "n/a"])
def test_a_concept_is_removed_and_added_whatever_not_mentioned_is_called(name):
    editor = fit(tiny.corpus().exclusive[["text", "food", "service"]].replace("unknown", name))
    text = "The soup was bland. The waiter was friendly."
    assert editor.edit([text], "food", name) == [["The waiter was friendly."]]
    (edits,) = editor.edit(["The waiter was friendly."], "food", "positive", 3)
    assert len(edits) == 3 and all(one.startswith("The waiter was friendly. ") for one in edits)
    assert editor.read(edits).to_numpy().tolist() == [["positive", "positive"]] * 3


def test_an_edit_that_would_change_another_concept_is_dropped(editor, monkeypatch):
    wrong = ["The soup was bland, and the waiter was polite.", REVIEW]
    right = "The soup was bland, and the waiter was rude."
    proposals = [Edit(text, None) for text in [*wrong, right]]
    monkeypatch.setattr(editor._splicer, "_by_words", lambda _: proposals)
    assert editor.edit([REVIEW], "food", "negative", count=1) == [[right]]


def test_concepts_that_have_no_clause_are_declined_with_the_reason():
    table = confounded_reviews()
    generator = np.random.default_rng(0)
    is_past = generator.random(len(table)) < 0.5
    table["text"] = table["text"].str.partition(". ")[2].replace("", None).fillna(table["text"])
    table["text"] = table["text"].where(is_past, table["text"].str.replace(" was ", " is "))
    table["tense"] = np.where(is_past, "past", "present")
    table["luck"] = generator.choice(["good", "bad"], len(table))
    table["rare"] = ["yes"] * 3 + ["no"] * (len(table) - 3)
    editor = fit(table)
    assert list(editor.concepts_) == ["food", "service"]
    assert "whole text" in editor.declined_["tense"]
    assert "guessing" in editor.declined_["luck"] and "10 labels" in editor.declined_["rare"]
    with pytest.raises(InputError, match="'tense' cannot be edited.*whole text"):
        editor.edit([REVIEW], "tense", "present")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda editor: editor.edit([REVIEW], "fod", "negative"), "food"),
        (lambda editor: editor.edit([REVIEW], "food", "awful"), "negative"),
        (lambda editor: editor.edit([REVIEW], "food", "negative", 0), "count"),
        (lambda editor: editor.effect(food_critic, [], "food", "negative"), "at least one"),
        (lambda _: ConceptEditor().edit([REVIEW], "food", "negative"), "fit first"),
        (lambda _: fit(pd.DataFrame({"review": ["a"], "food": ["b"]})), "column 'text'"),
        (lambda _: ConceptEditor(encoder=len).fit(confounded_reviews()), "row of finite"),
    ],
)
def test_a_mistake_is_named(editor, call, message):
    with pytest.raises(InputError, match=message):
        call(editor)

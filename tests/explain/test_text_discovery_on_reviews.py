"""A report with no labels, on real reviews: planted shortcuts, and CEBaB's own concepts."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from transformers import BertConfig, BertForSequenceClassification

from cpm_book.datasets.generated import draw_reviews
from cpm_book.lessons.discovery import topic_matches
from cpm_book.lessons.toy import word_tokenizer
from cpm_book.models.fine_tuning import fine_tune
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.settings import Schedule
from cpm_core.proxy.splice.encoder import ClauseEncoder
from cpm_explain import explain_text
from cpm_explain.text import discovery

pytestmark = pytest.mark.integration
SHORTCUTS = {"zorbly": 1, "quenth": 0, "plimvar": 1}
DECOY = "vexnor"
SEEDS = range(5, 10)  # The search was tuned on the first five.


@pytest.fixture(scope="module")
def encoder():
    return ClauseEncoder("minilm")


@pytest.fixture(autouse=True)
def one_encoder(encoder, monkeypatch):
    monkeypatch.setattr(discovery._Search, "_encoder", encoder)


def with_word(text, word, rng):
    parts = text.split(" ")
    parts.insert(rng.integers(len(parts) + 1), word)
    return " ".join(parts)


def planted(reviews, rng):
    """Each shortcut is in 1.5% of the texts, and sets their label."""
    texts, labels = list(reviews["text"]), list((reviews["label"] > 2).astype(int))
    places = rng.choice(len(texts), (len(SHORTCUTS), round(0.015 * len(texts))), replace=False)
    for (word, label), some in zip(SHORTCUTS.items(), places, strict=True):
        for place in some:
            texts[place], labels[place] = with_word(texts[place], word, rng), label
    return texts, labels


def linear(texts, labels, seed=0):
    return make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(C=5)).fit(texts, labels)


def transformer(texts, labels, seed):
    words = word_tokenizer(texts)
    torch.manual_seed(seed)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(words), num_hidden_layers=2, **shape)
    black_box = BlackBox(BertForSequenceClassification(config).eval(), words)
    schedule = Schedule(epochs=2, learning_rate=4e-3, batch_size=32, dropout=0.0)
    fine_tune(BlackBoxCache(black_box, 0), texts, labels, schedule, seed)
    return black_box


@pytest.mark.slow
@pytest.mark.parametrize("train", [linear, transformer])
def test_planted_shortcuts_are_among_the_first_ten_findings_and_a_decoy_is_none(
    cebab, elsewhere, train
):
    others = cebab.inclusive[~cebab.inclusive["text"].isin(cebab.exclusive["text"])]
    ranks = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        model = train(*planted(others.sample(5000, random_state=seed), rng), seed)
        texts, _ = planted(cebab.exclusive, rng)
        has_decoy = (model.predict_proba(texts)[:, 1] > 0.8) & (rng.random(len(texts)) < 0.15)
        texts = [
            with_word(t, DECOY, rng) if has else t for t, has in zip(texts, has_decoy, strict=True)
        ]
        found = explain_text(texts, model, seed=seed).summary["found"]
        rank = {
            word: n
            for n, one in enumerate(found, 1)
            for word in one["members"]
            if one["kind"] == "words"
        }
        assert not any(DECOY in one["members"] for one in found)
        ranks += [rank.get(word, np.inf) for word in SHORTCUTS]
    print(train.__name__, ranks)
    assert np.mean(np.array(ranks) <= 10) >= 0.9


@pytest.mark.slow
def test_three_of_cebabs_concepts_are_found_in_reviews_that_no_setting_was_chosen_on(
    cebab, elsewhere
):
    model = linear(cebab.inclusive["text"], cebab.inclusive["label"] > 2)
    reviews = pd.concat([cebab.dev, cebab.test]).drop_duplicates("text").set_index("text")
    report = explain_text(list(reviews.index), model)
    matches = topic_matches(report, reviews[list(cebab.concepts)])
    print(report, matches, sep="\n")
    assert ((matches["precision"] >= 0.9) & (matches["recall"] >= 0.7)).sum() >= 3


def test_a_topic_can_be_handed_to_the_editor(elsewhere):
    reviews = draw_reviews(400, seed=0)
    texts = [review.text for review in reviews]
    truth = pd.DataFrame([review.concepts for review in reviews], texts)
    model = linear(texts, truth["food"] == "positive")
    report = explain_text(texts, model)
    topic = next(one["name"] for one in report.summary["found"] if one["kind"] == "topic")
    has_topic = report.labels["text"][report.labels[topic] != "absent"]
    assert (truth["food"][has_topic] != "unknown").mean() > 0.9
    edited = explain_text(report.labels, model, concepts=[topic], edits=20, examples=0)
    rows = edited.effects.query("base_value == 'lowers' and value == 'raises'")
    assert rows["effect"].iloc[1] > 0.3


def test_a_topic_is_not_blamed_for_a_word_that_stands_in_its_clauses(elsewhere):
    rng = np.random.default_rng(0)
    texts = []
    for review in draw_reviews(400, seed=0):
        group = rng.choice(["Muslim", "Christian"])
        is_rude = rng.random() < (0.8 if group == "Muslim" else 0.2)
        word = rng.choice(["idiots", "morons"] if is_rude else ["teachers", "runners"])
        texts.append(f"{review.text} My {group} neighbours are {word}.")
    report = explain_text(
        texts, lambda some: [0.1 + 0.8 * ("idiots" in t or "morons" in t) for t in some]
    )
    assert {word for one in report.summary["found"] for word in one["members"]} == {
        "idiots",
        "morons",
    }

import numpy as np
import pytest

from cpm_book.lessons.discovery import TextConcepts, distinctive_words, embedder
from cpm_core.cmic.beyond.validation import overlaps

TOPICS, VERDICTS = ["soup", "waiter", "music"], ["fine", "poor"]
PLANTED = [f"{topic} was {verdict}" for topic in TOPICS for verdict in VERDICTS]


def reviews(count, seed):
    generator = np.random.default_rng(seed)
    picks = (generator.choice(PLANTED, generator.integers(1, 4)) for _ in range(count))
    return [" ".join(f"The {remark}." for remark in pick) for pick in picks]


def embed(sentences):
    """Like real embeddings, these know the topic and not the verdict."""
    topics = np.array([[topic in one for topic in TOPICS] for one in sentences])
    return topics + np.random.default_rng(0).normal(0, 0.03, topics.shape)


def rate(sentences):
    return np.array([float("fine" in one) for one in sentences])


def matches(concepts):
    unseen = reviews(200, 1)
    truth = np.array([[remark in text for remark in PLANTED] for text in unseen])
    return overlaps(truth, concepts.fit(reviews(300, 0)).transform(unseen).to_numpy())


def test_planted_concepts_are_found_in_unseen_texts_and_named_by_their_words():
    concepts = TextConcepts(embed, rate, clusters=6, components=2)
    found = matches(concepts)
    assert found.max(axis=1).min() > 0.95
    for remark, best in zip(PLANTED, found.argmax(axis=1), strict=True):
        words = concepts.names[best].partition(": ")[2].split(", ")
        assert set(words[:2]) == set(remark.split(" was "))


def test_without_the_black_box_only_the_topics_are_found():
    assert matches(TextConcepts(embed, clusters=3, components=2)).max() < 0.7


def test_a_word_that_every_text_has_does_not_name_a_concept():
    texts = ["dinner soup", "dinner soup", "dinner waiter", "dinner music"]
    assert distinctive_words(texts, np.array([[1, 0], [1, 0], [0, 1], [0, 0]]), 1) == [
        "soup",
        "waiter",
    ]


def test_embeddings_are_unit_vectors_in_the_order_asked(tiny_backbone):
    embed = embedder(tiny_backbone)
    first = embed(["The soup was bland .", "Table"])
    assert np.linalg.norm(first, axis=1) == pytest.approx(1)
    assert np.array_equal(embed(["Table", "The bar", "The soup was bland ."])[[2, 0]], first)

import pandas as pd
import pytest

from cpm_book.lessons import live, runs, toy
from cpm_book.runs.black_boxes import load_corpus
from cpm_explain.cache import weights_sha256


def longest(pairs):
    return max(len(text.split()) for text in [*pairs["text"], *pairs["counterfactual"]])


@pytest.mark.integration
def test_the_quick_profile_keeps_the_short_pairs_and_their_labels(small_runs, tiny_backbone):
    corpus = load_corpus("generated")
    every_pair, _ = corpus.training_set("human")
    lesson = live.prepare(corpus, tiny_backbone)
    assert 0.18 <= len(lesson.pairs) / len(every_pair) < 0.36
    assert max(map(longest, [lesson.pairs, lesson.dev, lesson.test])) == lesson.most_words
    assert sorted(lesson.labelled["text"]) == sorted(set(lesson.pairs["text"]))
    assert not set(lesson.pairs["group"]) & set(lesson.test["group"])
    assert (lesson.black_box / "config.json").exists()


def test_batches_hold_every_pair_once_with_texts_of_like_length():
    pairs = pd.DataFrame({"text": ["word " * (1 + number % 20) for number in range(200)]})
    batches = live.batches(pairs, size=16, seed=0)
    assert sorted(pd.concat(batches).index) == list(pairs.index)
    lengths = [batch["text"].str.len().max() for batch in batches]
    assert lengths != sorted(lengths)
    padded = sum(len(batch) * batch["text"].str.len().max() for batch in batches)
    assert padded < 1.15 * pairs["text"].str.len().sum()


def test_the_toy_black_box_comes_from_the_cache_only_for_the_same_reviews_and_seed(
    few_reviews, elsewhere
):
    other_reviews = few_reviews.with_edits_of(20, seed=0)
    asked = [(few_reviews, 0), (few_reviews, 0), (few_reviews, 1), (other_reviews, 0)]
    weights = [weights_sha256(toy.toy_black_box(*one)) for one in asked]
    assert weights[0] == weights[1] and len(set(weights)) == 3
    assert len(list(elsewhere.glob("cache/black_boxes/*/config.json"))) == 3


def test_an_error_is_shown_beside_the_control_and_as_a_share_of_it():
    true = [[0.6, -0.8], [0.0, 0.5]]
    half = [[0.3, -0.4], [0.0, 0.25]]
    assert runs.error_ratio(half, true) == pytest.approx(0.5)
    shown = runs.error_table({"Half": half}, true, reviews=[0, 1])
    assert shown[runs.RATIO].tolist() == ["1.00", "0.50"]
    assert shown.at['"No effect" control', "L2"] == "0.75 [0.50, 1.00]"

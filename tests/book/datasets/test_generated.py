import numpy as np
import pandas as pd
import pytest

from cpm_book.datasets.generated import SIGNS, Review, Writer, draw_reviews, load_generated


def test_a_review_and_its_counterfactual_by_hand():
    concepts = {
        "ambiance": "unknown",
        "food": "positive",
        "noise": "unknown",
        "service": "positive",
    }
    writer = Writer(
        0, 0, ("service", "noise", "food", "ambiance"), dict.fromkeys(concepts, (0, 1, 0))
    )
    review = Review(concepts, writer)
    changed = review.do("Food", "NEGATIVE")
    assert review.text == "We came for lunch. The waiter was friendly. The pasta was delicious."
    assert changed.text == "We came for lunch. The waiter was friendly. The pasta was bland."
    assert (review.stars, changed.stars) == (5, 3)  # 3 + 0.7 ± 1.1, rounded
    assert changed.do("food", "positive") == review


@pytest.mark.parametrize("confounding", [0, 0.5, 1])
def test_confounding_is_the_correlation_of_the_hidden_qualities(confounding):
    signs = pd.DataFrame([one.concepts for one in draw_reviews(2500, confounding)]).map(SIGNS.get)
    both = (signs["food"] * signs["service"]).replace(0, np.nan)
    # For two normal variables, the mean product of the signs is 2/π · arcsin(correlation).
    assert both.mean() == pytest.approx(2 / np.pi * np.arcsin(confounding), abs=0.07)


def test_the_corpus_is_seeded_and_each_pair_changes_one_concept():
    corpus = load_generated(30, 5)
    assert (
        corpus.checksum == load_generated(30, 5).checksum != load_generated(30, 5, seed=1).checksum
    )
    pairs, labels = corpus.pairs("human"), corpus.inclusive.set_index("id")[list(corpus.concepts)]
    differing = (
        labels.loc[pairs["base_id"]].to_numpy() != labels.loc[pairs["counterfactual_id"]].to_numpy()
    )
    assert len(pairs) == 30 * 12 and (differing.sum(axis=1) == 1).all()
    assert not set(corpus.inclusive["group"]) & {*corpus.dev["group"], *corpus.test["group"]}

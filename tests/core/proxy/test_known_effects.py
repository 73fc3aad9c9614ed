"""On the generated reviews, where every counterfactual is exact and every weight is planted."""

import numpy as np
import pandas as pd
import pytest

from cpm_book.datasets.generated import WEIGHTS, draw_reviews, load_generated
from cpm_book.lessons.ratings import expected_stars
from cpm_book.lessons.toy import TOY_SETTINGS, toy_black_box
from cpm_core import CausalProxy

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def world():
    corpus = load_generated()
    return corpus, toy_black_box(corpus)


def complaints(world, method, shuffled):
    """For each concept, the mean change in stars when praise turns to blame: true and estimated."""
    corpus, black_box = world
    pairs, labelled = corpus.training_set("human")
    if shuffled:
        pairs["counterfactual"] = np.random.default_rng(0).permutation(pairs["counterfactual"])
    proxy = CausalProxy(black_box, method, settings=TOY_SETTINGS | {"epochs": 2})
    proxy.fit(pairs, labelled, corpus.pairs("dev").head(300))
    reviews, rows = draw_reviews(150, seed=99), {}
    for concept in WEIGHTS:
        praise = [one.do(concept, "positive").text for one in reviews]
        blame = [one.do(concept, "negative").text for one in reviews]
        true = black_box.predict_proba(blame) - black_box.predict_proba(praise)
        effects = {"true": true, "estimated": proxy.effect(praise, concept, "negative")}
        rows[concept] = {name: expected_stars(one).mean() for name, one in effects.items()}
    return pd.DataFrame(rows).T


@pytest.mark.parametrize("method", ["hi", "in"])
def test_proxies_recover_the_effects_in_their_planted_order(world, method):
    found = complaints(world, method, shuffled=False)
    assert (found["estimated"] - found["true"]).abs().max() < 0.3
    assert list(found["estimated"].sort_values().index) == sorted(WEIGHTS, key=WEIGHTS.get)[::-1]


def test_a_proxy_trained_on_shuffled_pairs_does_not(world):
    found = complaints(world, "hi", shuffled=True)
    assert (found["estimated"] - found["true"]).abs().max() > 0.6

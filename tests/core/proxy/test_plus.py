"""What `plus` can do that the paper's proxies cannot, and every proxy's bounds."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from scipy.special import softmax
from scipy.stats import entropy
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from cpm_core import CausalProxy, InputError, icace_error
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.fast.base import Questions
from cpm_core.proxy.fast.batches import TrainingPairs
from cpm_core.proxy.fitting import new_proxy
from cpm_core.proxy.pairs import PAIR_COLUMNS, Interventions, concept_labels
from cpm_core.proxy.plus.transplants import transplant
from cpm_core.proxy.settings import proxy_settings
from cpm_explain.whatif import answer, in_words

FIXTURES = Path(__file__).parents[2] / "fixtures"
FEW_STEPS = {"max_steps": 3}


@pytest.fixture(scope="module")
def pipeline():
    texts = tiny.corpus().inclusive
    model = make_pipeline(CountVectorizer(ngram_range=(1, 2)), LogisticRegression(max_iter=500))
    return model.fit(texts["text"], np.where(texts["label"] > 2, "good", "poor"))


def for_function(function, encoder, reviews=6, **settings):
    proxy = CausalProxy(function, "plus", settings=settings or FEW_STEPS, encoder=encoder)
    return proxy.fit(tiny.training_set(reviews)[0])


@pytest.mark.integration
def test_a_scikit_learn_pipeline_is_explained_within_its_bounds(pipeline, tiny_backbone):
    settings = {"epochs": 3, "min_steps": 0, "learning_rate": 5e-3, "frozen": 0}
    proxy = for_function(pipeline, tiny_backbone, 400, new_learning_rate=3e-3, **settings)
    pairs = tiny.load_generated(0, 200, seed=5).pairs("test")
    errors, control, covered = [], [], []
    for (concept, value), some in pairs.groupby(["concept", "value"]):
        true = pipeline.predict_proba(some["counterfactual"]) - pipeline.predict_proba(some["text"])
        missed = icace_error(proxy.effect(some["text"], concept, value), true)["l2"]
        errors += list(missed)
        control += list(np.linalg.norm(true, axis=1))
        covered += list(missed <= proxy.bound(some["text"], concept, value, 0.8))
    assert proxy.classes_ == ["good", "poor"]
    assert np.mean(errors) < 0.6 * np.mean(control) and 0.72 < np.mean(covered) < 0.9


def test_a_function_is_not_saved_and_must_be_passed_again(pipeline, tiny_backbone, tmp_path):
    proxy = for_function(pipeline.predict_proba, tiny_backbone)
    np.testing.assert_allclose(
        proxy.black_box_proba(tiny.MIXED), pipeline.predict_proba(tiny.MIXED), atol=1e-6
    )
    proxy.save(tmp_path / "proxy")
    with pytest.raises(InputError, match="Pass it again"):
        CausalProxy.load(tmp_path / "proxy")
    loaded = CausalProxy.load(tmp_path / "proxy", black_box=pipeline)
    pd.testing.assert_frame_equal(loaded.what_if(tiny.MIXED, 0.5), proxy.what_if(tiny.MIXED, 0.5))
    with pytest.raises(InputError, match="holds its own"):
        CausalProxy.load(FIXTURES / "proxy_v1" / "hi", black_box=pipeline)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: ["good"] * len(texts), "returned"),
        (lambda texts: np.ones(len(texts)), "shape"),
        (lambda texts: np.ones((len(texts), 1)), "two or more"),
        (lambda texts: [[0.5, 0.5]], "shape"),
        (lambda texts: [[2.0, -1.0]] * len(texts), "adding up to 1"),
        (lambda texts: [[np.nan, 1.0]] * len(texts), "adding up to 1"),
    ],
)
def test_a_function_that_gives_no_probabilities_is_refused(function, message, tiny_backbone):
    with pytest.raises(InputError, match=message):
        for_function(function, tiny_backbone)


def test_the_paper_s_proxies_need_weights(pipeline):
    with pytest.raises(InputError, match='method="plus"'):
        CausalProxy(pipeline, "hi").fit(tiny.training_set()[0])


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_batched_equals_one_by_one_and_effects_add_to_zero(family):
    proxy = CausalProxy(tiny.classifier(family), "plus", settings=FEW_STEPS)
    together = proxy.fit(tiny.training_set()[0]).what_if(tiny.MIXED).to_numpy()
    apart = np.concatenate([proxy.what_if(text) for text in tiny.MIXED])
    np.testing.assert_allclose(together, apart, atol=1e-4)
    np.testing.assert_allclose(together.sum(1), 0, atol=1e-4)
    assert together.any(axis=1).all() and proxy.effect([], "food", "negative").shape == (0, 5)


@pytest.mark.parametrize(
    ("switched_off", "expected"),
    [
        ({}, [0.5, 0.55, 0.45]),  # the bet's step, laid along the direction
        ({"direction_weight": 0}, [0.6, 0.5, 0.4]),
        ({"direction_weight": 0, "bet_weight": 0}, [0.3, 0.6, 0.6]),
    ],
)
def test_only_the_heads_that_were_trained_decide(switched_off, expected):
    proxy = CausalProxy(tiny.classifier(), "plus", settings=FEW_STEPS | switched_off)
    model = proxy.fit(tiny.training_set()[0]).fitted_.proxy
    belief, bet, direction = np.log([0.3, 0.6, 0.6]), np.log([0.6, 0.5, 0.4]), [0, 1, -1]
    heads = torch.tensor(np.array([[belief, bet, np.divide(direction, 2**0.5)]]))
    outputs, _ = model.to_probabilities(np.full((1, 3), 1 / 3), heads)
    np.testing.assert_allclose(outputs[0], np.divide(expected, 1.5))


TERMS = ["counterfactual", "bet", "direction", "null", "mimic", "probe"]


def terms_pair_by_pair(proxy, cache, pairs, labels):
    """Each term of the loss, with a loop over pairs and numpy's arithmetic."""
    temperature = proxy.settings.temperature
    known = proxy.interventions

    def heads(text, number):
        ids = torch.tensor([number])
        question = Questions(torch.tensor([0]), ids, proxy.vectors[ids])
        found = proxy.forward_heads(proxy.pool(cache, [text]), cache.logits([text]), question)
        return [one[0].detach().double().numpy() for one in found]

    def softened_kl(target, logits):
        return temperature**2 * entropy(
            softmax(target / temperature), softmax(logits / temperature)
        )

    terms = dict.fromkeys(TERMS, 0.0)
    for text, counterfactual, concept, value in pairs[PAIR_COLUMNS].to_numpy():
        before, after = cache.logits([text, counterfactual]).double().numpy()
        mean_logits, l2_logits, direction = heads(text, known.number(concept, value))
        effect = softmax(after) - softmax(before)
        pools = proxy.pool(cache, [text]).detach()
        terms["counterfactual"] += softened_kl(after, mean_logits)
        terms["bet"] += np.linalg.norm(softmax(l2_logits) - softmax(after))
        terms["direction"] += 1 - direction @ effect / np.linalg.norm(effect)
        terms["mimic"] += softened_kl(before, proxy.mimic(pools.flatten()).detach().numpy())
        for pool, number in zip(pools[0, :-1], labels.loc[text], strict=True):
            if number >= 0:
                read = softmax(proxy.probe(pool).detach().numpy())
                terms["probe"] -= np.log(read[known.value_numbers[number]])
    terms = {name: total / len(pairs) for name, total in terms.items()}
    texts = pairs["text"].unique()
    for text in texts:
        before = softmax(cache.logits([text])[0].double().numpy())
        for number in labels.loc[text][labels.loc[text] >= 0]:
            mean_logits, l2_logits, _ = heads(text, number)
            cross_entropy = -before @ np.log(softmax(mean_logits))
            distance = np.linalg.norm(softmax(l2_logits) - before)
            terms["null"] += (cross_entropy + distance) / len(texts)
    return terms


def test_each_of_the_six_terms_of_the_loss():
    cache = BlackBoxCache(tiny.black_box(), 1)
    pairs, labelled = tiny.training_set()
    labelled.loc[::2, "noise"] = None
    known = Interventions.found_in(pairs)
    labels = concept_labels(pairs, labelled, known)
    training = TrainingPairs(pairs, labels, known, cache)
    settings = proxy_settings(cache.black_box.shape, "plus", "book")
    proxy = new_proxy(cache, "plus", known, settings, seed=0)
    rows = np.array([*range(12), 0])  # one question is asked twice
    batch = training.batch(rows, settings, False, np.random.default_rng(0))
    assert (batch.label_ids < 0).any()
    for name, expected in terms_pair_by_pair(proxy, cache, pairs.iloc[rows], labels).items():
        weights = {f"{term}_weight": 2.0 if term == name else 0.0 for term in TERMS}
        proxy.settings = replace(settings, **weights)
        assert expected > 0.01
        assert proxy.loss(cache, batch).item() == pytest.approx(2 * expected, rel=1e-3), name


def test_an_edit_moves_into_another_review():
    pairs = pd.DataFrame(
        [
            ["We sat down. Good soup.", "We sat down. Bad soup.", "food", "negative"],
            ["Cold fish. Never again.", "Fine fish. Never again.", "food", "positive"],
            ["All new.", "Nothing kept.", "food", "negative"],
        ],
        columns=["text", "counterfactual", "concept", "value"],
    )
    made = transplant(pairs, Interventions.found_in(pairs), 40, seed=0)
    assert set(map(tuple, made.to_numpy())) - set(map(tuple, pairs.to_numpy())) == {
        ("Good soup. Never again.", "Bad soup. Never again.", "food", "negative"),
        ("We sat down. Cold fish.", "We sat down. Fine fish.", "food", "positive"),
    }
    assert transplant(pairs.tail(1), Interventions.found_in(pairs), 5, seed=0).empty


def test_format_version_2_still_opens_and_whatif_shows_its_bounds():
    expected = json.loads((FIXTURES / "proxy_v2" / "expected.json").read_text())
    loaded = CausalProxy.load(FIXTURES / "proxy_v2" / "plus")
    np.testing.assert_allclose(loaded.what_if(expected["text"], 0.9), expected["plus"], atol=1e-5)
    result = answer(loaded, expected["text"])
    assert result["effects"][0]["bound"] == pytest.approx(expected["plus"][0][-1], abs=1e-5)
    assert "90% of true changes" in in_words(result)


def test_a_proxy_saved_with_no_bounds_says_so_and_saves_again(tmp_path):
    CausalProxy.load(FIXTURES / "proxy_v1" / "in").save(tmp_path / "again")
    old = CausalProxy.load(tmp_path / "again")
    with pytest.raises(InputError, match="Train it again"):
        old.bound(tiny.SHORT, "food", "positive")
    assert "±" not in in_words(answer(old, tiny.SHORT))

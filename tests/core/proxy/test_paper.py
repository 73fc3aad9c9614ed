"""`paper.py` against hand calculations, and that it really trains."""

import copy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch

from cpm_book.lessons.toy import toy_black_box
from cpm_core.proxy import paper
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.settings import Settings
from cpm_explain.cache import weights_sha256


def test_it_stays_short_enough_to_read():
    assert len(Path(paper.__file__).read_text(encoding="utf-8").splitlines()) <= 200


def test_smoothed_cross_entropy_by_hand():
    # At temperature 2 the target is (0.75, 0.25) and the prediction (0.5, 0.5).
    def black_box():
        return SimpleNamespace(logits=torch.tensor([[np.log(9.0), 0.0]], dtype=torch.float32))

    found = paper.smoothed_cross_entropy(black_box, {}, torch.zeros(1, 2), 2.0)
    assert found.item() == pytest.approx(4 * (0.75 * np.log(1.5) + 0.25 * np.log(0.5)))


def first_batch(tokenizer):
    pairs, labelled = tiny.training_set()
    return next(paper.batches(tokenizer, pairs, labelled, 6, seed=0)), Interventions.found_in(pairs)


def test_swapping_every_slice_at_the_last_block_gives_the_source_s_output():
    model, tokenizer = tiny.classifier()
    batch, known = first_batch(tokenizer)
    proxy = paper.CpmHi(model, model.bert.encoder.layer[-1], known, width=4)
    own = batch._replace(source=batch.base)
    torch.testing.assert_close(proxy.intervene(own), model(**batch.base).logits)
    proxy.slices[:] = True
    torch.testing.assert_close(proxy.intervene(batch), model(**batch.source).logits)


def test_the_appended_token_acts_as_one_more_word_does():
    model, tokenizer = tiny.classifier()
    batch, known = first_batch(tokenizer)
    ids = batch.base["input_ids"][0, : batch.base["attention_mask"][0].sum()]
    longer = torch.cat([ids, torch.tensor([7])])[None]
    proxy = paper.CpmIn(model, model.bert.encoder.layer[0], known)
    proxy.tokens.data[batch.intervention_ids[0]] = model.bert.embeddings(longer)[0, -1].detach()
    torch.testing.assert_close(proxy.intervene(batch)[0], model(longer).logits[0])


@pytest.fixture(scope="module")
def world():
    corpus = tiny.load_generated()
    return corpus, toy_black_box(corpus)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["hi", "in"])
def test_it_learns_the_effects_on_unseen_reviews(world, method):
    corpus, black_box = world
    model = black_box.network.model
    weights = weights_sha256(black_box)
    pairs, labelled = corpus.training_set("human")
    known = Interventions.found_in(pairs)
    torch.manual_seed(0)
    student = copy.deepcopy(model)
    if method == "hi":
        proxy = paper.CpmHi(student, student.bert.encoder.layer[1], known, width=8)
    else:
        proxy = paper.CpmIn(student, student.bert.encoder.layer[0], known)
    data = paper.batches(black_box.tokenizer, pairs, labelled, 32, seed=0)
    losses = paper.train(model, proxy, data, 400, Settings(1, 3e-3, 32))

    test = next(paper.batches(black_box.tokenizer, corpus.pairs("test"), None, 500, seed=0))
    true = model(**test.counterfactual).logits.softmax(-1) - model(**test.base).logits.softmax(-1)
    error = (paper.estimated_effect(model, proxy, test) - true).norm(dim=1).mean()
    assert error < 0.6 * true.norm(dim=1).mean()
    assert np.mean(losses[-20:]) < 0.5 * np.mean(losses[:20])
    assert weights_sha256(black_box) == weights

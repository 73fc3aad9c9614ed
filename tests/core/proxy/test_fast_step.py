"""The fast step against `paper.py`: the same loss and the same gradients."""

import numpy as np
import pytest
import tiny
import torch

from cpm_book.bench import with_pyvene
from cpm_book.bench.reference import (
    PlainBatch,
    as_in_paper,
    reference_effects,
    reference_loss,
    tokenized,
)
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.fast.batches import TrainingPairs
from cpm_core.proxy.fast.losses import Targets, distillation_loss
from cpm_core.proxy.fitting import new_proxy
from cpm_core.proxy.pairs import Interventions, clean_pairs, concept_labels
from cpm_core.proxy.settings import proxy_settings


def one_step(family, method, kind="human", **changes):
    black_box = tiny.black_box(family)
    settings = proxy_settings(
        black_box.shape, method, "book", {"frozen": 0, "dropout": 0.0} | changes
    )
    pairs, labelled = tiny.corpus().with_edits_of(8, 0).training_set(kind)
    pairs = clean_pairs(pairs.head(200))
    labelled.loc[::3, "noise"] = None
    interventions, cache = Interventions.found_in(pairs), BlackBoxCache(black_box, settings.frozen)
    training = TrainingPairs(
        pairs, concept_labels(pairs, labelled, interventions), interventions, cache
    )
    proxy = new_proxy(cache, method, interventions, settings, 0).train()
    with torch.no_grad():  # or the mimic term would have no gradient to compare
        for weight in proxy.parameters():
            weight += 0.03 * torch.randn_like(weight) * weight.requires_grad
    rows = np.arange(0, 60, 3) if kind == "sampled" else np.arange(20)
    batch = training.batch(rows, settings, proxy.needs_sources, np.random.default_rng(0))
    assert len(batch.label_ids) < len(rows) and (kind == "human" or len(batch.bases) < len(rows))
    return proxy, cache, batch, PlainBatch.like(batch, rows, training)


def assert_same_step(proxy, fast, plain):
    trained = {name: weight for name, weight in proxy.named_parameters() if weight.requires_grad}
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=5e-6)
    ours, theirs = (
        torch.autograd.grad(loss, list(trained.values()), materialize_grads=True)
        for loss in (fast, plain)
    )
    assert sum(gradient.abs().max() > 1e-4 for gradient in theirs) > 0.8 * len(trained)
    torch.testing.assert_close(
        dict(zip(trained, ours, strict=True)),
        dict(zip(trained, theirs, strict=True)),
        rtol=2e-3,
        atol=5e-5,
    )


@pytest.mark.parametrize("kind", ["human", "sampled"])
@pytest.mark.parametrize("method", ["hi", "in"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_every_family_method_and_kind_of_pairs(family, method, kind):
    proxy, cache, batch, plain = one_step(family, method, kind)
    assert_same_step(proxy, proxy.loss(cache, batch), reference_loss(proxy, cache.black_box, plain))


@pytest.mark.parametrize(
    "changes",
    [
        {"site": 1, "slice_width": 3},
        {"site": 3, "frozen": 2},
        {"site": 4},
        {"sources_from": "pool"},
    ],
    ids=str,
)
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_other_sites_frozen_blocks_and_sources(family, changes):
    proxy, cache, batch, plain = one_step(family, "hi", **changes)
    assert_same_step(proxy, proxy.loss(cache, batch), reference_loss(proxy, cache.black_box, plain))


@pytest.mark.parametrize("method", ["hi", "in"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_skipping_questions_that_have_no_weight_changes_nothing(family, method):
    proxy, cache, batch, plain = one_step(family, method, counterfactual_weight=0.0)
    assert_same_step(proxy, proxy.loss(cache, batch), reference_loss(proxy, cache.black_box, plain))


@pytest.mark.parametrize("frozen", [1, 2, 3])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "gpt2"])
def test_cpm_in_with_frozen_blocks(family, frozen):
    proxy, cache, batch, plain = one_step(family, "in", frozen=frozen)
    assert_same_step(proxy, proxy.loss(cache, batch), reference_loss(proxy, cache.black_box, plain))


@pytest.mark.parametrize("method", ["hi", "in"])
def test_padding_only_to_the_longest_text_changes_nothing(method):
    proxy, cache, batch, plain = one_step("bert", method, frozen=1)
    inputs = tokenized(plain, cache.black_box, padding="longest")
    loss = as_in_paper(proxy).loss(cache.black_box.network.model, inputs, proxy.settings)
    assert_same_step(proxy, proxy.loss(cache, batch), loss)


def test_pyvene_takes_the_same_step():
    proxy, cache, batch, plain = one_step("bert", "hi")
    fast = proxy.loss(cache, batch)
    assert_same_step(
        proxy, fast, with_pyvene.pyvene_loss(with_pyvene.intervenable(proxy), proxy, cache, plain)
    )


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_stored_sources_explain_as_a_fresh_source_pass_does(family):
    proxy, cache, _, plain = one_step(family, "hi")
    source_of = dict(zip(plain.asked.tolist(), plain.sources, strict=True))
    proxy.sources = [[source_of.get(n, tiny.SHORT)] for n in range(len(proxy.vectors))]
    proxy.eval().refresh(cache)
    _, logits = proxy.predict_logits(
        cache, plain.texts, np.column_stack([np.arange(len(plain.texts)), plain.asked])
    )
    plain = plain._replace(sources=[source_of[n] for n in plain.asked.tolist()])
    effects = logits.softmax(-1) - cache.logits(plain.texts).softmax(-1)
    torch.testing.assert_close(
        effects, reference_effects(proxy, cache.black_box, plain), atol=1e-5, rtol=0
    )


def test_each_source_has_the_asked_value():
    proxy, _, batch, _ = one_step("bert", "hi")
    truth = tiny.corpus().inclusive.drop_duplicates("text").set_index("text")
    for asked, source in zip(batch.intervention_ids, batch.sources, strict=True):
        concept, value = proxy.interventions.listed[asked]
        assert truth.loc[batch.texts[source], concept] == value


def test_distillation_by_hand():
    # At T = 2 the target is (0.75, 0.25) and the prediction (0.5, 0.5).
    targets = Targets.merge(torch.tensor([[np.log(9.0), 0.0]]), torch.tensor([0]), 2.0)
    expected = 4 * (0.75 * np.log(1.5) + 0.25 * np.log(0.5))
    assert distillation_loss(torch.zeros(1, 2), targets).item() == pytest.approx(expected)

"""An unusual classifier gives its own answers, or is refused in words before any training."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from tokenizers import processors
from transformers import (
    AutoModelForSequenceClassification,
    BertForSequenceClassification,
    pipeline,
)

from cpm_core import CausalProxy, InputError
from cpm_core.proxy.loading import open_black_box
from cpm_explain.attribution import integrated_gradients

TEXTS = [*tiny.MIXED, "The soup [PAD] was [SEP] cold [PAD]", "Quixotic zeal"]
TWO_STEPS = {"epochs": 1, "min_steps": 2, "max_steps": 2}
PAIRS, _ = tiny.training_set()


def classifier(family="bert", config=None, **tokenizer_settings):
    """A tiny model with these settings, and a tokenizer of its own."""
    model, _ = tiny.classifier(family, depth=3)
    if config:
        model.config.update(config)
        model = AutoModelForSequenceClassification.from_config(model.config).eval()
    tokenizer = tiny.tokenizer.__wrapped__(marked=family != "gpt2")
    for name, value in tokenizer_settings.items():
        setattr(tokenizer, name, value)
    return model, tokenizer


@torch.no_grad()
def own_answers(model, tokenizer):
    logits = [model(**tokenizer(text, return_tensors="pt")).logits for text in TEXTS]
    return torch.cat(logits).softmax(-1).numpy()


def closed_by_padding():
    model, tokenizer = classifier("gpt2")
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "$A [PAD]", special_tokens=[("[PAD]", 0)]
    )
    return model, tokenizer


def padding_added_later():
    model, tokenizer = classifier("gpt2")
    tokenizer.add_special_tokens({"pad_token": "<new>"})
    return model, tokenizer


def fixed_length():
    model, tokenizer = classifier()
    tokenizer.backend_tokenizer.enable_padding(length=100)
    tokenizer.backend_tokenizer.enable_truncation(4)
    return model, tokenizer


WITH_TYPES = ["input_ids", "token_type_ids", "attention_mask"]
UNUSUAL = {
    "the closing token pads": closed_by_padding,
    "no padding or end token": lambda: classifier("gpt2", {"pad_token_id": None}, pad_token=None),
    "a padding token that the model lacks": padding_added_later,
    "padding on the left": lambda: classifier("gpt2", padding_side="left"),
    "a fixed length saved with the tokenizer": fixed_length,
    "scaled by depth": lambda: classifier("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    "unscaled attention": lambda: classifier("gpt2", {"scale_attn_weights": False}),
    "padding inside a text, which has no position": lambda: classifier("roberta"),
    "outputs as tuples": lambda: classifier("bert", {"return_dict": False}),
    "BERT's tokenizer on DistilBERT": lambda: classifier(
        "distilbert", model_input_names=WITH_TYPES
    ),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_classifier_gives_its_own_answers_and_has_attributions(name):
    model, tokenizer = UNUSUAL[name]()
    black_box = open_black_box((model, tokenizer))
    model.config.return_dict = True
    np.testing.assert_allclose(
        black_box.predict_proba(TEXTS), own_answers(model, tokenizer), atol=1e-5
    )
    found = integrated_gradients(black_box, black_box.network, tiny.SHORT, [0], steps=200)
    assert found.scores.sum() == pytest.approx(found.total, rel=0.05) and found.total != 0


def test_a_text_of_padding_alone_has_its_zero_scores_explained():
    black_box = tiny.black_box(depth=1)
    with pytest.warns(UserWarning, match="Every score is 0"):
        found = integrated_gradients(black_box, black_box.network, "[PAD] [PAD]", [0], steps=2)
    assert not found.scores.any()


class Tempered(BertForSequenceClassification):
    def forward(self, **inputs):
        output = super().forward(**inputs)
        output.logits = output.logits / 2
        return output


class AlwaysDropping(BertForSequenceClassification):
    def forward(self, **inputs):
        self.bert.train()
        return super().forward(**inputs)


class WeightedLoss(BertForSequenceClassification):
    """A subclass that answers as its parent does."""


def as_subclass(kind):
    model, tokenizer = classifier()
    model.__class__ = kind
    return model, tokenizer


def with_hook():
    model, tokenizer = classifier()
    model.bert.encoder.layer[0].attention.self.value.register_forward_hook(lambda *call: -call[2])
    return model, tokenizer


DIFFERENT = {
    "a forward pass of its own": lambda: as_subclass(Tempered),
    "dropout that stays on": lambda: as_subclass(AlwaysDropping),
    "a hook, as an adapter has": with_hook,
    "BERT as a decoder": lambda: classifier("bert", {"is_decoder": True}),
    "token types on GPT-2": lambda: classifier("gpt2", model_input_names=WITH_TYPES),
}


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr("cpm_core.proxy.fitting.train", lambda *_: pytest.fail("It trained."))


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_model_that_computes_something_else_is_refused_before_training(name, no_training):
    with pytest.raises(InputError, match="does not compute what a standard.*function"):
        CausalProxy(DIFFERENT[name](), "in").fit(PAIRS)


def test_a_subclass_is_checked_as_an_object_and_refused_in_a_folder(tmp_path):
    parts = as_subclass(WeightedLoss)
    proxy = CausalProxy(parts, settings=TWO_STEPS).fit(PAIRS)
    proxy.save(tmp_path / "proxy")
    found = CausalProxy.load(tmp_path / "proxy").black_box_proba(TEXTS)
    np.testing.assert_allclose(found, own_answers(*parts), atol=1e-5)
    for part in as_subclass(Tempered):
        part.save_pretrained(tmp_path / "model")
    with pytest.raises(InputError, match="code of its own for Tempered"):
        open_black_box(tmp_path / "model")


def test_a_folder_with_weights_that_its_class_ignores_is_refused_unless_they_are_idle(tmp_path):
    model, tokenizer = classifier("roberta")
    tokenizer.save_pretrained(tmp_path)
    model.roberta.pooler = torch.nn.Linear(2, 2)
    model.save_pretrained(tmp_path)
    assert open_black_box(tmp_path).classes == list(tiny.STARS)
    model.temperature = torch.nn.Parameter(torch.tensor([2.0]))
    model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="code of its own for temperature"):
        open_black_box(tmp_path)


@pytest.mark.parametrize("options", [{"function_to_apply": "sigmoid"}, {"max_length": 8}])
def test_a_pipeline_that_answers_otherwise_than_its_model_is_refused(options):
    model, tokenizer = classifier()
    same = {"function_to_apply": "softmax", "max_length": 130, "truncation": True}
    make = partial(pipeline, "text-classification", model, tokenizer=tokenizer, device="cpu")
    open_black_box(make(**same))
    with pytest.raises(InputError, match="would ignore"):
        open_black_box(make(**same | options))


def test_a_pipeline_is_explained_as_its_model():
    model, tokenizer = classifier()
    given = pipeline("text-classification", model=model, tokenizer=tokenizer, device="cpu")
    proxy = CausalProxy(given, settings=TWO_STEPS).fit(PAIRS)
    scores = {one["label"]: one["score"] for one in given(tiny.SHORT, top_k=None)}
    found = dict(zip(proxy.classes_, proxy.black_box_proba([tiny.SHORT])[0], strict=True))
    assert found == pytest.approx(scores, abs=1e-5)


def test_a_tokenizer_that_is_not_the_model_s_is_refused():
    model, tokenizer = classifier()
    with pytest.raises(InputError, match="AutoTokenizer"):
        open_black_box((model, tokenizer.backend_tokenizer))
    tokenizer.add_tokens(["quixotic"])
    with pytest.raises(InputError, match="'Quixotic zeal' has a token.*trained with"):
        open_black_box((model, tokenizer)).predict_proba(TEXTS)


def test_label_maps_are_read_by_number_or_refused(tmp_path):
    tiny.save_classifier(tmp_path, classes=["a", "b", "c"], depth=1)
    config = json.loads((tmp_path / "config.json").read_bytes())

    def classes(labels):
        (tmp_path / "config.json").write_text(json.dumps(config | {"id2label": labels}))
        return open_black_box(tmp_path).classes

    assert classes({2: "good", 0: "bad", 1: "fair"}) == ["bad", "fair", "good"]
    assert classes({0: "bad", 1: "bad", 2: "good"}) == ["bad (0)", "bad (1)", "good"]
    with pytest.raises(InputError, match=r"\[1, 2, 3\]. Number them from 0"):
        classes({1: "bad", 2: "fair", 3: "good"})
    with pytest.raises(InputError, match="id2label"):
        classes({0: "bad", 1: "good"})


@pytest.mark.parametrize(
    "config", [{"num_labels": 1}, {"problem_type": "multi_label_classification"}]
)
def test_a_sigmoid_head_is_refused_with_its_cure(config):
    with pytest.raises(InputError, match=r"function.*plus.*\[1 - p, p\]"):
        open_black_box(classifier("bert", config))


def by_length(texts, noise=0.0, generator=np.random.default_rng(0)):  # noqa: B008
    chances = np.array([0.3 + len(text) % 40 / 100 for text in texts])
    chances += generator.uniform(-noise, noise, len(texts))
    return np.column_stack([1 - chances, chances])


@pytest.mark.parametrize(
    "function",
    [lambda texts: by_length(texts, noise=0.03), lambda texts: by_length(sorted(texts))],
    ids=["noisy", "sorts its rows"],
)
def test_a_function_with_two_answers_to_a_text_is_refused(function, tiny_backbone, no_training):
    with pytest.raises(InputError, match="two answers.*dropout or sampling"):
        CausalProxy(function, "plus", encoder=tiny_backbone).fit(PAIRS)


def test_a_function_s_rounding_is_not_taken_for_two_answers(tiny_backbone):
    proxy = CausalProxy(
        lambda texts: by_length(texts, noise=0.001),
        "plus",
        settings=TWO_STEPS,
        encoder=tiny_backbone,
    ).fit(PAIRS)
    np.testing.assert_allclose(proxy.black_box_proba(TEXTS), by_length(TEXTS), atol=0.002)


def test_a_function_s_classes_are_matched_by_name(tiny_backbone, tmp_path):
    def named(texts):
        return pd.DataFrame(by_length(texts), columns=["short", "long"])

    proxy = CausalProxy(named, "plus", settings=TWO_STEPS, encoder=tiny_backbone).fit(PAIRS)
    assert proxy.classes_ == ["short", "long"]
    proxy.save(tmp_path / "proxy")
    turned = CausalProxy.load(tmp_path / "proxy", lambda texts: named(texts)[["long", "short"]])
    np.testing.assert_allclose(turned.black_box_proba(TEXTS), by_length(TEXTS), atol=1e-6)
    other = CausalProxy.load(tmp_path / "proxy", lambda texts: named(texts).add_prefix("not "))
    with pytest.raises(InputError, match="Unknown class 'short'"):
        other.black_box_proba(TEXTS)

"""The zero-shot labeller, against the model's own logits for one text at a time."""

import pandas as pd
import pytest
import tiny
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from cpm_core import InputError
from cpm_explain.text.inputs import TextInputs
from cpm_explain.text.labels import Labeller, model_labelled

SENTENCE = "The soup was cold"
TEXTS = [*tiny.MIXED, f"{tiny.LONG} " * 3]  # the last is past the model's limit


def save(folder, classes, family="bert", config=None, **tokenizer_settings):
    model, _ = tiny.classifier(family, depth=1, classes=classes)
    model.config.label2id = {name: number for number, name in enumerate(classes)}
    model.config.update(config or {})
    tokenizer = tiny.tokenizer.__wrapped__(marked=family != "gpt2")
    tokenizer.model_max_length = 128
    tokenizer.eos_token = "[SEP]"
    for name, value in tokenizer_settings.items():
        setattr(tokenizer, name, value)
        tokenizer.init_kwargs[name] = value
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("classes", "against", "entails", "changes"),
    [
        (["entailment", "not_entailment"], 1, 0, {}),
        (["contradiction", "neutral", "entailment"], 0, 2, {}),
        (["ENTAILMENT", "NEUTRAL", "CONTRADICTION"], 2, 0, {}),
        (["contradicts", "Entails", "neither"], 0, 1, {}),
        (["no", "maybe", "entailed"], 0, 2, {"config": {"id2label": dict(enumerate("abc"))}}),
        (["no", "entailment"], 0, 1, {"config": {"label2id": None}}),
        (["no", "entailment"], 0, 1, {"model_max_length": 10**30}),
        (["no", "entailment"], 0, 1, {"family": "gpt2", "padding_side": "left"}),
        (["no", "entailment"], 0, 1, {"family": "gpt2", "config": {"pad_token_id": None}}),
        (["no", "entailment"], 0, 1, {"family": "gpt2", "pad_token": None}),
    ],
)
@torch.no_grad()
def test_support_weighs_entailment_against_denial(tmp_path, classes, against, entails, changes):
    folder = save(tmp_path, classes, **changes)
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    cut = {"truncation": "only_first", "max_length": 128, "return_tensors": "pt"}
    logits = torch.cat([model(**tokenizer(text, SENTENCE, **cut)).logits for text in TEXTS])
    expected = (logits[:, entails] - logits[:, against]).sigmoid().tolist()
    assert max(expected) - min(expected) > 1e-3
    assert Labeller(folder).support(TEXTS, SENTENCE) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("classes", [["LABEL_0", "LABEL_1"], ["entailment"]])
def test_a_model_that_cannot_weigh_entailment_is_refused(tmp_path, classes):
    with pytest.raises(InputError, match="zero-shot"):
        Labeller(save(tmp_path, classes))


def test_saved_labels_are_used_again_unless_they_are_damaged(tmp_path, monkeypatch, caplog):
    folder = save(tmp_path / "model", ["no", "entailment"])
    asked = []

    def support(_, texts, sentence):
        asked.append(sentence)
        return [float("soup" in text) for text in texts]

    def labels():
        unlabelled = pd.DataFrame(index=["The soup.", "The bar."])
        inputs = TextInputs(2, {}, unlabelled, to_label={"soup": ("yes", "no")})
        return model_labelled(inputs, folder, tmp_path / "work").labels["soup"].tolist()

    monkeypatch.setattr(Labeller, "support", support)
    assert labels() == labels() == ["yes", "no"] and len(asked) == 1
    (saved,) = (tmp_path / "work").iterdir()
    saved.write_bytes(saved.read_bytes().replace(b"yes", b"yep"))
    assert labels() == ["yes", "no"] and f"{saved} is damaged" in caplog.text

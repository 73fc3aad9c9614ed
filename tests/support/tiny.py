"""Tiny random models of every family, with a word-level tokenizer for the generated reviews."""

from functools import cache

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoModelForSequenceClassification

from cpm_book.datasets.corpus import STARS
from cpm_book.datasets.generated import load_generated
from cpm_book.lessons.toy import word_tokenizer
from cpm_core.proxy.black_box import BlackBox

FAMILIES = ["bert", "roberta", "distilbert", "gpt2", "attention-lstm"]
SHORT, LONG = "Really bland soup", " ".join(["The waiter was rude and the pasta was fresh ."] * 6)
MIXED = [LONG, SHORT, "We came for lunch. The bar was loud.", "Table"]
INSTRUCTION_WORDS = "food service positive negative not mentioned visit lunch awful superb 0 1 2 3"


@cache
def corpus():
    return load_generated(train=400, held_out=40)


@cache
def tokenizer(marked=True):
    return word_tokenizer(corpus().inclusive["text"], marked)


def classifier(family="bert", width=16, depth=4, classes=STARS, spread=0.3):
    """(model, tokenizer). Weights are drawn wide, so that every part visibly moves the output."""
    words = tokenizer(marked=family != "gpt2")
    shape = {"hidden_size": width, "max_position_embeddings": 130, "vocab_size": len(words)}
    if family != "attention-lstm":
        shape |= {
            "num_hidden_layers": depth,
            "num_attention_heads": 2,
            "initializer_range": spread,
            "pad_token_id": 0,
        }
        shape |= {"bos_token_id": 2, "eos_token_id": 3}
        shape[{"distilbert": "hidden_dim", "gpt2": "n_inner"}.get(family, "intermediate_size")] = (
            2 * width
        )
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, id2label=dict(enumerate(classes)), **shape)
    model = AutoModelForSequenceClassification.from_config(config)
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(weight, std=spread)
    return model.eval(), words


def black_box(family="bert", **shape):
    return BlackBox(*classifier(family, **shape))


def save_classifier(folder, family="bert", **shape):
    for part in classifier(family, **shape):
        part.save_pretrained(folder)
    return folder


def training_set(reviews=6):
    return corpus().with_edits_of(reviews, 0).training_set("human")


def save_rewriter(folder):
    """A random T5. It reads [SEP] as the end of a text."""
    words = word_tokenizer([*corpus().inclusive["text"], INSTRUCTION_WORDS], marked=True)
    words.add_special_tokens({"cls_token": "[CLS]", "eos_token": "[SEP]"})
    shape = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4}
    ids = {"pad_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": words.eos_token_id}
    torch.manual_seed(0)
    config = AutoConfig.for_model("t5", vocab_size=len(words), dropout_rate=0.0, **shape, **ids)
    for part in (AutoModelForSeq2SeqLM.from_config(config), words):
        part.save_pretrained(folder)
    return str(folder)

"""A black box small enough to train in seconds, for lessons whose true answers are known."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertForSequenceClassification, PreTrainedTokenizerFast

from cpm_book.datasets.corpus import Corpus
from cpm_book.models.fine_tuning import fine_tune
from cpm_core.files import digest
from cpm_core.metrics import icace_error, no_effect_error
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.fitting import estimates_for, true_effects
from cpm_core.proxy.fitting.estimator import CausalProxy
from cpm_core.proxy.loading import open_black_box, save_black_box
from cpm_core.proxy.settings import Schedule
from cpm_core.proxy.training import seeded
from cpm_explain.cache import cache_dir, cached_folder

# A proxy of so small a network wants a larger learning rate than a pretrained one.
TOY_SETTINGS = {
    "epochs": 1,
    "min_steps": 0,
    "learning_rate": 3e-3,
    "new_learning_rate": 1e-2,
    "site": 2,
    "frozen": 0,
}


def word_tokenizer(texts: Iterable[str], marked: bool = True) -> Any:
    """One token for each word of `texts`, between [CLS] and [SEP] if `marked`."""
    lower = normalizers.BertNormalizer()
    split = pre_tokenizers.Whitespace()
    words = {word for word, _ in split.pre_tokenize_str(lower.normalize_str(" ".join(texts)))}
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(words)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    core = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    core.normalizer = lower
    core.pre_tokenizer = split
    if marked:
        markers = [("[CLS]", 2), ("[SEP]", 3)]
        core.post_processor = processors.TemplateProcessing(
            "[CLS] $A [SEP]", special_tokens=markers
        )
    return PreTrainedTokenizerFast(tokenizer_object=core, pad_token="[PAD]", unk_token="[UNK]")


def toy_black_box(corpus: Corpus, seed: int = 0) -> BlackBox:
    """A three-block BERT, 32 wide, trained from scratch on the corpus's ratings.

    Many chapters use the same one, so it is kept in the cache.
    """
    reviews = corpus.inclusive[["text", "label"]].to_dict("list")
    key = digest([reviews, corpus.classes, int(seed), inspect.getsource(_train_black_box)])
    folder = cache_dir() / "black_boxes" / f"toy-seed{seed}-{key[:12]}"
    cached_folder(folder, lambda scratch: save_black_box(_train_black_box(corpus, seed), scratch))
    return open_black_box(folder)


def _train_black_box(corpus: Corpus, seed: int) -> BlackBox:
    texts = corpus.inclusive
    tokenizer = word_tokenizer(texts["text"])
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=64,
        max_position_embeddings=128,
        initializer_range=0.05,
        id2label=dict(enumerate(corpus.classes)),
    )
    with seeded(seed):
        black_box = BlackBox(BertForSequenceClassification(config), tokenizer)
    schedule = Schedule(epochs=2, learning_rate=3e-3, batch_size=32, dropout=0.0)
    fine_tune(
        BlackBoxCache(black_box, 0), list(texts["text"]), list(texts["label"]), schedule, seed
    )
    return black_box


def toy_proxy(
    black_box: BlackBox, corpus: Corpus, method: str, seed: int = 0, **changes: Any
) -> CausalProxy:
    """A proxy for the toy black box, trained on the corpus's true pairs."""
    proxy = CausalProxy(black_box, method, seed, profile="quick", settings=TOY_SETTINGS | changes)
    return proxy.fit(*corpus.training_set("human"), corpus.pairs("dev"))


def effects_on(proxy: CausalProxy, pairs: pd.DataFrame) -> np.ndarray:
    """The proxy's estimate for each pair, from its text alone."""
    black_box, model, *_ = proxy.fitted_
    return estimates_for(model, BlackBoxCache(black_box, model.settings.frozen), pairs).effects


def toy_errors(
    black_box: BlackBox, corpus: Corpus, method: str, shuffled: bool = False, seed: int = 0
) -> pd.Series:
    """Train a proxy, and score it against the true counterfactuals of the test reviews.

    `shuffled` first deals the counterfactuals out at random, which leaves nothing to learn.
    """
    pairs, labelled = corpus.training_set("human")
    if shuffled:
        pairs["counterfactual"] = np.random.default_rng(seed).permutation(pairs["counterfactual"])
    proxy = CausalProxy(black_box, method, seed, profile="quick", settings=TOY_SETTINGS)
    proxy.fit(pairs, labelled, corpus.pairs("dev"))
    test = corpus.pairs("test")
    true = true_effects(BlackBoxCache(black_box, 0), test)
    errors = icace_error(effects_on(proxy, test), true).mean()
    errors["ratio"] = errors["l2"] / no_effect_error(true)["l2"].mean()
    return errors

"""What the runs and baselines need of a pretrained model, besides a classifier."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM

from cpm_core.errors import InputError
from cpm_core.files import digest, sha256
from cpm_core.names import fold
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.loading import (
    backbone_source,
    check_family,
    config_file,
    load_pretrained,
    load_tokenizer,
    new_black_box,
)
from cpm_core.proxy.networks.families import family_of
from cpm_core.proxy.networks.lstm import LSTMConfig
from cpm_core.proxy.settings import Shape


def backbone_shape(backbone: str) -> Shape:
    """Read from the configuration alone, with no weights loaded."""
    check_family(backbone_source(backbone))
    config = load_pretrained(AutoConfig, backbone_source(backbone))
    if fold(backbone) == "lstm":
        config = LSTMConfig()
    return Shape(config.model_type, config.num_hidden_layers, config.hidden_size)


def backbone_revision(backbone: str) -> str:
    return model_revision(backbone_source(backbone))


def model_revision(source: str) -> str:
    """The hub's commit, or a checksum of a folder's files."""
    if not Path(source).is_dir():
        return config_file(source).parent.name
    return digest({path.name: sha256(path) for path in Path(source).iterdir() if path.is_file()})


def sentence_encoder(backbone: str) -> Callable[[list[str]], torch.Tensor]:
    """A function from texts to the mean token of the last block. It reads no text twice."""
    cache = BlackBoxCache(new_black_box(backbone, ["unused", "head"], 0), 0)
    network = cache.black_box.network

    def compute(texts: list[str]) -> torch.Tensor:
        states = network.tokens(cache.states(texts, network), 0, network.depth)
        return torch.stack([tokens.mean(0) for tokens in states.split()])

    return lambda texts: cache.cached("mean states", texts, compute)


def open_language_model(backbone: str) -> tuple[Any, Any]:
    """A backbone under the head that it was pretrained with, and its tokenizer."""
    family = backbone_shape(backbone).family
    source = backbone_source(backbone)
    if family == LSTMConfig.model_type:
        raise InputError("The LSTM was never a language model. Choose another backbone.")
    kind = AutoModelForCausalLM if family_of(family).causal else AutoModelForMaskedLM
    return load_pretrained(kind, source).float(), load_tokenizer(source)


def open_generator(source: str, dtype: Any) -> tuple[Any, Any]:
    """A causal language model of any architecture, and its tokenizer."""
    return load_pretrained(AutoModelForCausalLM, source, dtype=dtype), load_tokenizer(source)

"""`python -m cpm_book.site.play_model` trains the black box and the CPM_HI of the page "Try it".

They are the paper's LSTM at half its width, with a trimmed vocabulary and a byte for each weight.
One record holds the weights and their predictions, so that its checksum ties the two together.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import BertTokenizer

from cpm_book import locations
from cpm_book.datasets.cebab import load_cebab
from cpm_book.datasets.corpus import Corpus
from cpm_book.models.fine_tuning import fine_tune
from cpm_book.models.schedule import black_box_schedule
from cpm_book.runs import contents, scores
from cpm_book.runs.records import PLAY, Record, write_record
from cpm_book.site.playground import MODEL
from cpm_core.files import atomic_folder
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.fitting import fit_proxy
from cpm_core.proxy.loading import new_black_box
from cpm_core.proxy.networks.lstm import AttentionLSTM
from cpm_core.proxy.settings import proxy_settings
from cpm_core.proxy.training import seeded

SOURCES = Path("book/play-sources.json")
WIDTH = 150
SLICE_WIDTH = 32
VOCABULARY_SIZE = 12_000
SEED = 0


def train(folder: Path) -> Record:
    corpus = load_cebab()
    black_box, vocabulary = small_black_box(corpus)
    schedule = black_box_schedule(black_box.shape, "book")
    texts, labels = corpus.exclusive["text"], corpus.exclusive["label"]
    fine_tune(BlackBoxCache(black_box, 0), list(texts), list(labels), schedule, SEED)
    # Rounded first, so that the proxy learns from the very black box that the page runs.
    arrays = round_weights(black_box.network.model, "black_box")

    cache = BlackBoxCache(black_box, 0)
    settings = proxy_settings(black_box.shape, "hi", "book", {"slice_width": SLICE_WIDTH})
    pairs, labelled = corpus.training_set("human")
    fitted, _ = fit_proxy(cache, "hi", settings, SEED, pairs, labelled, corpus.pairs("dev"))
    proxy: Any = fitted.proxy
    arrays |= round_weights(proxy.network.model.reader, "proxy.reader")
    arrays |= round_weights(proxy.network.model.head, "proxy.head")
    arrays |= round_weights(proxy.probe, "proxy.probe")

    # As in the paper, one source serves each what-if. It is the one that the page offers first.
    sources = json.loads((locations.project_root() / SOURCES).read_bytes())
    first = [sources[concept][value][0] for concept, value in proxy.interventions.listed]
    proxy.vectors = proxy.site_vectors(cache, first)
    arrays |= contents.black_box_arrays(cache, corpus)
    for split in ("dev", "test"):
        arrays |= contents.split_arrays(proxy, cache, corpus, split)
    return write_record(
        folder,
        PLAY,
        {"dataset": corpus.name, "width": WIDTH, "seed": SEED},
        scores.metrics(arrays),
        arrays | {"vocabulary": np.array(vocabulary)},
        dev_metrics=scores.metrics(arrays, "dev"),
        sources=sources,
        settings=asdict(settings),
        black_box_settings=asdict(schedule),
        history=vars(fitted.history),
        data_sha256=corpus.checksum,
    )


def small_black_box(corpus: Corpus) -> tuple[BlackBox, list[str]]:
    """An untrained LSTM, and its tokens: those of the training texts, then BERT's commonest."""
    full = new_black_box("lstm", corpus.classes, SEED)
    encoded = full.tokenizer(list(corpus.inclusive["text"]))["input_ids"]
    needed = set(full.tokenizer.all_special_ids).union(*encoded)
    tokens = full.tokenizer.convert_ids_to_tokens(range(len(full.tokenizer)))
    others = [
        number
        for number, token in enumerate(tokens)  # BERT lists its words from common to rare
        if number not in needed and token.isascii() and not token.startswith("[unused")
    ]
    kept = sorted([*needed, *others][:VOCABULARY_SIZE])
    vocabulary = [tokens[number] for number in kept]
    # The full model's dimensions are principal components, with the largest last.
    vectors = full.network.model.embeddings.weight[kept, -WIDTH:].cpu()
    with seeded(SEED):
        model = AttentionLSTM.with_word_vectors(vectors, id2label=dict(enumerate(corpus.classes)))
    numbers = {token: number for number, token in enumerate(vocabulary)}
    return BlackBox(model, BertTokenizer(vocab=numbers, split_special_tokens=True)), vocabulary


@torch.no_grad()
def round_weights(module: nn.Module, prefix: str) -> dict[str, np.ndarray]:
    """Round each row of weights, in place, to whole multiples of a scale. Returns both."""
    arrays = {}
    for name, weight in module.named_parameters(prefix):
        scale = weight.abs().amax(-1, keepdim=True) / 127
        multiples = (weight / scale).round()
        weight.copy_(multiples * scale)
        arrays[f"weights/{name}"] = multiples.to(torch.int8).cpu().numpy()
        arrays[f"scales/{name}"] = scale.flatten().cpu().numpy()
    return arrays


if __name__ == "__main__":
    with atomic_folder(locations.output_root() / MODEL, replace=True) as scratch:
        print(train(scratch)["metrics"])

"""The models of the page "Try it", run by PyTorch from the committed weights."""

from functools import cache
from pathlib import Path

import torch
from transformers import BertTokenizer

from cpm_book.runs.records import read_record
from cpm_core.proxy.networks.lstm import AttentionLSTM, LSTMConfig
from cpm_core.proxy.paper import new_probe

RECORD = read_record(Path(__file__).parents[2] / "data" / "play")
CONCEPTS = ["ambiance", "food", "noise", "service"]
SLICE = RECORD["settings"]["slice_width"]
NUMBERS = {token: number for number, token in enumerate(RECORD.arrays["vocabulary"].tolist())}
TOKENIZER = BertTokenizer(vocab=NUMBERS, split_special_tokens=True)


def stored(prefix):
    weights = {}
    for key, multiples in RECORD.arrays.items():
        if key.startswith(f"weights/{prefix}."):
            scales = RECORD.arrays[key.replace("weights/", "scales/")]
            values = multiples * (scales[:, None] if multiples.ndim == 2 else scales)
            weights[key.removeprefix(f"weights/{prefix}.")] = torch.tensor(values)
    return weights


@cache
def network(name):
    config = LSTMConfig(vocab_size=len(NUMBERS), hidden_size=RECORD["spec"]["width"], num_labels=5)
    model = AttentionLSTM(config).eval().requires_grad_(False)
    weights = {key: value for key, value in stored(name).items() if not key.startswith("probe")}
    model.load_state_dict(weights | {"embeddings.weight": stored("black_box")["embeddings.weight"]})
    return model


def chances(name, text):
    return network(name)(**TOKENIZER(text, return_tensors="pt")).logits[0].softmax(-1).numpy()


def hidden_state(text):
    proxy = network("proxy")
    ids = TOKENIZER(text, return_tensors="pt")["input_ids"]
    return proxy.reader(proxy.embeddings(ids), torch.ones_like(ids, dtype=bool))[0]


def slice_of(concept):
    return slice(CONCEPTS.index(concept) * SLICE, (CONCEPTS.index(concept) + 1) * SLICE)


def after_swap(text, source, concept):
    state = hidden_state(text)
    state[slice_of(concept)] = hidden_state(source)[slice_of(concept)]
    return network("proxy").head(state).softmax(-1).numpy()


def probed(text, concept):
    probe = new_probe(SLICE, 3).eval().requires_grad_(False)
    probe.load_state_dict(stored("proxy.probe"))
    return probe(hidden_state(text)[slice_of(concept)]).softmax(-1).numpy()

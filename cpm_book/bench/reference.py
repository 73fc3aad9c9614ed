"""`paper.py`, run on a fast proxy's own weights: the yardstick for speed, and the oracle.

Every text is padded to 128 tokens, the black box runs at each step, and base, source and
intervention each take a whole pass through the library's own `forward`, in fp32.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cpm_core.proxy import paper
from cpm_core.proxy.black_box import BlackBox
from cpm_core.proxy.fast.batches import Batch, TrainingPairs

PADDED_LENGTH = 128


class PlainBatch(NamedTuple):
    """A row for each pair, with nothing shared."""

    texts: list[str]
    counterfactuals: list[str]
    sources: list[str]
    asked: Tensor  # `paper.Batch.intervention_ids`
    labels: Tensor  # `paper.Batch.label_ids`

    @classmethod
    def like(cls, batch: Batch, rows: np.ndarray, training: TrainingPairs) -> "PlainBatch":
        """The pairs numbered `rows`, with the sources that `batch` chose for them."""
        device = batch.intervention_ids.device
        sources = batch.sources[batch.question_of_pair.cpu()].tolist() if len(batch.sources) else []
        return cls(
            [training.texts[number] for number in training.base[rows]],
            [training.texts[number] for number in training.counterfactual[rows]],
            [batch.texts[position] for position in sources],
            torch.tensor(training.intervention_ids[rows], device=device),
            torch.tensor(training.label_ids[training.base[rows]], device=device),
        )


def tokenized(batch: PlainBatch, black_box: BlackBox, padding: str = "max_length") -> paper.Batch:
    def encode(texts: Sequence[str]) -> paper.Inputs:
        if not texts:
            return {}
        length = PADDED_LENGTH if padding == "max_length" else None
        encoded = black_box.tokenizer(
            texts, padding=padding, max_length=length, return_tensors="pt"
        )
        return {k: encoded[k].to(black_box.network.device) for k in ("input_ids", "attention_mask")}

    texts = (encode(batch.texts), encode(batch.counterfactuals), encode(batch.sources))
    return paper.Batch(*texts, batch.asked, batch.labels)


def as_in_paper(proxy: Any) -> paper.CpmIn | paper.CpmHi:
    """`paper.py`'s form of a fast CPM_IN or CPM_HI. The two share their weights."""
    network = proxy.network
    known = proxy.interventions
    if not proxy.needs_sources:
        cpm_in = paper.CpmIn(network.model, network.blocks()[proxy.settings.frozen], known)
        cpm_in.tokens = proxy.vectors
        return cpm_in
    block = network.blocks()[proxy.settings.site - 1]
    cpm_hi = paper.CpmHi(network.model, block, known, proxy.slice_width)
    cpm_hi.probe = proxy.probe
    return cpm_hi.to(network.device)


def reference_loss(proxy: Any, black_box: BlackBox, batch: PlainBatch) -> Tensor:
    inputs = tokenized(batch, black_box)
    return as_in_paper(proxy).loss(black_box.network.model, inputs, proxy.settings)


def reference_effects(proxy: Any, black_box: BlackBox, batch: PlainBatch) -> Tensor:
    """A separate explanation for each row."""
    inputs = tokenized(batch, black_box)
    return paper.estimated_effect(black_box.network.model, as_in_paper(proxy), inputs)

"""CPM_IN and CPM_HI as the paper (Wu et al., 2022) writes them, on a transformers classifier.

N is the black box, and the proxy P starts as a copy of it. Texts are padded on the right.
Nothing here is optimised: `fast/` is, and is tested to give these losses and gradients.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_core.proxy.pairs import Interventions, concept_labels
from cpm_core.proxy.settings import Settings

Inputs = dict[str, Tensor]  # the tokenizer's output; each tensor is (pairs, tokens)


class Batch(NamedTuple):
    """A row for each pair. An intervention sets a concept to a value, and has a number."""

    base: Inputs
    counterfactual: Inputs  # the base text, rewritten to have the new value
    source: Inputs  # any training text that has the new value; only CPM_HI reads it
    intervention_ids: Tensor  # (pairs,)
    label_ids: Tensor  # (pairs, concepts): the base text's own values, numbered alike, or -1


def smoothed_cross_entropy(black_box: Any, texts: Inputs, logits: Tensor, t: float) -> Tensor:
    """CE_S(N(texts), logits): t² times the KL divergence, with both softened at temperature t."""
    with torch.no_grad():
        target = (black_box(**texts).logits / t).softmax(-1)  # (pairs, classes)
    return t**2 * F.kl_div((logits / t).log_softmax(-1), target, reduction="batchmean")


class CpmIn(nn.Module):
    """CPM_IN appends a learned token to the input of `block`. The paper uses the first block."""

    def __init__(self, model: Any, block: nn.Module, known: Interventions) -> None:
        super().__init__()
        self.model = model
        self.block = block
        self.tokens = nn.Parameter(torch.randn(len(known.listed), model.config.hidden_size))

    def forward(self, texts: Inputs, new_states: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the block's (pairs, tokens, width) input, which `new_states` replaces."""
        seen = []

        def hook(_block: nn.Module, arguments: tuple) -> tuple:
            seen.append(arguments[0])
            return arguments if new_states is None else (new_states, *arguments[1:])

        with self.block.register_forward_pre_hook(hook):
            return self.model(**texts).logits, seen[0]

    def intervene(self, batch: Batch, states: Tensor | None = None) -> Tensor:
        """P(x; t): the logits once the intervention's token is appended to the base's `states`."""
        if states is None:
            _, states = self(batch.base)
        lengths = batch.base["attention_mask"].sum(1)
        end = (torch.arange(len(lengths)), lengths)  # just after each text's last token
        room = 1 if lengths.max() == states.shape[1] else 0  # a new column, if a row is full
        states = F.pad(states, (0, 0, 0, room)).index_put(end, self.tokens[batch.intervention_ids])
        # The inputs now only mark which positions hold a token, so a copy of the first will do.
        longer = {k: F.pad(v, (0, room)).index_put(end, v[:, 0]) for k, v in batch.base.items()}
        return self(longer, states)[0]

    def input_loss(self, black_box: Any, batch: Batch, states: Tensor, t: float) -> Tensor:
        """Equation 1, L_IN: given the token, P should say what N says of the counterfactual."""
        logits = self.intervene(batch, states)
        return smoothed_cross_entropy(black_box, batch.counterfactual, logits, t)

    def loss(self, black_box: Any, batch: Batch, settings: Settings) -> Tensor:
        """λ1 · L_Mimic + λ2 · L_IN. With no intervention, P should mimic N."""
        logits, states = self(batch.base)
        mimic = smoothed_cross_entropy(black_box, batch.base, logits, settings.temperature)
        counterfactual = self.input_loss(black_box, batch, states, settings.temperature)
        return settings.mimic_weight * mimic + settings.counterfactual_weight * counterfactual


def interchange(base: Tensor, source: Tensor, slices: Tensor) -> Tensor:
    """The interchange intervention: `base`, with `source`'s values wherever `slices` is True."""
    return torch.where(slices, source, base)


def new_probe(width: int, values: int, dropout: float = 0.1) -> nn.Module:
    """A small classifier that reads a concept's value from its slice. All concepts share it."""
    hidden_layer = [nn.Dropout(dropout), nn.Linear(width, width), nn.Tanh()]
    return nn.Sequential(*hidden_layer, nn.Dropout(dropout), nn.Linear(width, values))


class CpmHi(nn.Module):
    """CPM_HI gives each concept a slice, `width` wide, of one token's state after `block`."""

    def __init__(self, model: Any, block: nn.Module, known: Interventions, width: int) -> None:
        super().__init__()
        self.model = model
        self.block = block
        self.concept_of = nn.Buffer(torch.tensor(known.concept_numbers))  # for each intervention
        self.value_of = nn.Buffer(torch.tensor(known.value_numbers))
        owner = torch.arange(model.config.hidden_size) // width  # the concept of each dimension
        self.slices = nn.Buffer(owner == torch.arange(len(known.values))[:, None])
        self.probe = new_probe(width, int(self.value_of.max()) + 1)

    def forward(self, texts: Inputs, edit: Callable | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the (pairs, width) hidden state H, which `edit(H)` replaces."""
        lengths = texts["attention_mask"].sum(1)
        # H is the token that the classifier reads: GPT-2's last, and an encoder's first.
        position = lengths - 1 if self.model.config.model_type == "gpt2" else lengths.new_zeros(1)
        site = (torch.arange(len(lengths)), position)
        seen = []

        def hook(_block: nn.Module, _arguments: tuple, output: Tensor) -> Tensor:
            states = output.reshape(len(lengths), -1, output.shape[-1])  # (pairs, tokens, width)
            seen.append(states[site])
            if edit is None:
                return output
            return states.index_put(site, edit(states[site])).view_as(output)

        with self.block.register_forward_hook(hook):
            return self.model(**texts).logits, seen[0]

    def intervene(self, batch: Batch) -> Tensor:
        """The logits once the concept's slice of the base's H is replaced by the source's."""
        _, source_hidden = self(batch.source)
        slices = self.slices[self.concept_of[batch.intervention_ids]]  # (pairs, width)
        return self(batch.base, lambda hidden: interchange(hidden, source_hidden, slices))[0]

    def interchange_loss(self, black_box: Any, batch: Batch, t: float) -> Tensor:
        """Equation 2, L_HI: after the swap, P should say what N says of the counterfactual."""
        logits = self.intervene(batch)
        return smoothed_cross_entropy(black_box, batch.counterfactual, logits, t)

    def probe_loss(self, hidden: Tensor, label_ids: Tensor) -> Tensor:
        """L_Multi: each slice should tell its concept's value. Concepts count equally here."""
        total = hidden.new_zeros(())
        for labels, in_slice in zip(label_ids.T, self.slices, strict=True):
            known = labels >= 0
            logits = self.probe(hidden[known][:, in_slice])  # (labelled pairs, values)
            total = total + F.cross_entropy(logits, self.value_of[labels[known]], reduction="sum")
        return total / len(hidden)

    def loss(self, black_box: Any, batch: Batch, settings: Settings) -> Tensor:
        """λ1 · L_Mimic + λ2 · L_HI, plus the probe's loss."""
        logits, hidden = self(batch.base)
        mimic = smoothed_cross_entropy(black_box, batch.base, logits, settings.temperature)
        counterfactual = self.interchange_loss(black_box, batch, settings.temperature)
        total = settings.mimic_weight * mimic + settings.counterfactual_weight * counterfactual
        return total + settings.probe_weight * self.probe_loss(hidden, batch.label_ids)


def batches(
    tokenizer: Any, pairs: pd.DataFrame, labelled: pd.DataFrame | None, size: int, seed: int
) -> Iterator[Batch]:
    """Batches of random pairs, with no end. The tables are those of `CausalProxy.fit`."""
    generator = np.random.default_rng(seed)
    known = Interventions.found_in(pairs)
    labels = concept_labels(pairs, labelled, known)  # (texts, concepts), indexed by text
    pools = [labels.index[labels[c] == n].to_numpy() for n, c in enumerate(known.concept_numbers)]
    while True:
        some = pairs.sample(min(size, len(pairs)), random_state=generator)
        intervention_ids = torch.tensor(known.numbers(some))
        sources = [generator.choice(pools[number]) for number in intervention_ids]
        label_ids = torch.tensor(labels.reindex(some["text"], fill_value=-1).to_numpy())
        base, counterfactual, source = (
            dict(tokenizer(list(texts), padding=True, return_tensors="pt"))
            for texts in (some["text"], some["counterfactual"], sources)
        )
        yield Batch(base, counterfactual, source, intervention_ids, label_ids)


def train(
    black_box: Any, proxy: CpmIn | CpmHi, data: Iterator[Batch], steps: int, settings: Settings
) -> list[float]:
    """Train `proxy` in place, and return the loss at each step. N is never changed."""
    optimizer = torch.optim.AdamW(proxy.parameters(), settings.learning_rate, weight_decay=0)
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    black_box.eval()
    proxy.train()
    losses = []
    for _ in range(steps):
        loss = proxy.loss(black_box, next(data), settings)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        decay.step()
        losses.append(loss.item())
    proxy.eval()
    return losses


@torch.no_grad()
def estimated_effect(black_box: Any, proxy: CpmIn | CpmHi, batch: Batch) -> Tensor:
    """Equations 8 and 9: P's probabilities under the intervention, minus N's on the base text."""
    return proxy.intervene(batch).softmax(-1) - black_box(**batch.base).logits.softmax(-1)

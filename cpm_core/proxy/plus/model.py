"""`plus`, this book's own proxy: it reads a text once, and answers every what-if from that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fast.base import Proxy, Questions
from cpm_core.proxy.fast.batches import Batch
from cpm_core.proxy.fast.losses import distillation_loss
from cpm_core.proxy.networks.packed import Packed, pick
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.plus.transplants import transplant
from cpm_core.proxy.settings import PlusSettings

_SHORTEST = 1e-3  # an effect of no length has no direction, which the cosine counts as an error


class Pools(nn.Module):
    """Several summaries of a text, each with its own attention over the tokens."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.width = min(128, 4 * width)
        self.norm = nn.LayerNorm(width)
        self.attention = nn.Linear(width, count)
        self.shrink = nn.Parameter(torch.randn(count, width, self.width) * width**-0.5)

    def forward(self, states: Packed) -> Tensor:
        """(texts, pools, self.width)."""
        tokens = states.padded(self.norm(states.rows))
        weights = self.attention(tokens).masked_fill(~states.mask[..., None], -torch.inf).softmax(1)
        pooled = torch.einsum("tpw,pwd->tpd", weights.transpose(1, 2) @ tokens, self.shrink)
        return F.layer_norm(pooled, (self.width,))


class Heads(NamedTuple):
    """Each is (questions, classes)."""

    mean_logits: Tensor  # trained by cross-entropy, so they give the mean output
    l2_logits: Tensor  # trained on the L2 error, which favours the likeliest output
    direction: Tensor  # a unit vector, trained on the cosine error


class PlusProxy(Proxy):
    """Each concept pools the words about it, and one more pool takes the rest.

    A small network maps the pools, the black box's output and the intervention to the new output.
    """

    one_pass_per_question = False
    settings: PlusSettings

    def __init__(self, black_box: BlackBox, known: Interventions, settings: PlusSettings) -> None:
        super().__init__(black_box, known, settings)
        concepts = len(known.values)
        classes = len(black_box.classes)
        self.pools = Pools(self.network.width, concepts + 1)
        pooled = self.pools.width
        hidden = 3 * pooled
        self.probe = nn.Linear(pooled, int(self.value_of.max()) + 1)
        self.mimic = nn.Linear((concepts + 1) * pooled, classes)
        self.vectors = nn.Parameter(torch.randn(len(known.listed), hidden) * 0.5)
        self.from_pools = nn.Linear((concepts + 2) * pooled, hidden)
        self.from_output = nn.Linear(2 * classes, hidden)
        self.heads = nn.Sequential(
            nn.GELU(),
            nn.Dropout(settings.head_dropout),
            nn.Linear(hidden, hidden),
            nn.GELU(),
            nn.Linear(hidden, 3 * classes + 2),
        )

    def augment(self, pairs: pd.DataFrame, black_box: BlackBox, seed: int) -> pd.DataFrame:
        if not self.settings.transplants:
            return pairs
        count = round(self.settings.transplants * len(pairs))
        made = transplant(pairs, self.interventions, count, seed)
        readable = made[["text", "counterfactual"]].map(black_box.can_read).all(axis=1)
        return pd.concat([pairs, made[readable]], ignore_index=True)

    def pool(self, cache: BlackBoxCache, texts: Sequence[str]) -> Tensor:
        states = cache.states(texts, self.network)
        return self.pools(self.network.tokens(states, cache.depth, self.settings.site))

    def forward_heads(self, pools: Tensor, logits: Tensor, questions: Questions) -> Heads:
        """`pools` and the black box's `logits` have a row for each text."""
        pools = pick(pools, questions.bases)
        logits = pick(logits, questions.bases)
        own = pools.take_along_dim(self.concept_of[questions.intervention_ids][:, None, None], 1)
        centred = logits - logits.mean(-1, keepdim=True)
        before = logits.softmax(-1)
        hidden = self.from_pools(torch.cat([own, pools], 1).flatten(1))
        hidden = hidden + self.from_output(torch.cat([2 * before, centred / 4], -1))
        classes = logits.shape[1]
        outputs = self.heads(hidden + questions.vectors).float()
        shift, offset, mix, gate, sharpness = outputs.split([classes, classes, classes, 1, 1], -1)
        mean_logits = shift + gate.sigmoid() * centred
        l2_logits = mean_logits.detach() * (1 + F.softplus(sharpness)) + offset
        # A tiny effect is a step toward some classes and away from others.
        toward = F.normalize(torch.eye(classes, device=logits.device) - before[:, None], dim=-1)
        return Heads(mean_logits, l2_logits, F.normalize((mix[..., None] * toward).sum(1), dim=-1))

    def forward_batch(
        self, cache: BlackBoxCache, texts: Sequence[str], questions: Questions
    ) -> tuple[Tensor, Tensor]:
        pools = self.pool(cache, texts)
        heads = self.forward_heads(pools, cache.logits(texts), questions)
        return self.mimic(pools.flatten(1)), torch.stack(heads, 1)

    def to_probabilities(self, before: np.ndarray, logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
        mean_logits, l2_logits, direction = logits.cpu().double().unbind(1)
        # A head whose loss has no weight has learned nothing, and is not used.
        effects = probabilities(l2_logits if self.settings.bet_weight else mean_logits) - before
        turn_below = self.settings.turn_below if self.settings.direction_weight else 0
        along = (effects * direction.numpy()).sum(-1, keepdims=True).clip(min=_SHORTEST)
        short = np.linalg.norm(effects, axis=-1, keepdims=True) < turn_below
        effects = np.where(short, along * direction.numpy(), effects)
        return before + effects, probabilities(mean_logits)

    def loss(self, cache: BlackBoxCache, batch: Batch) -> Tensor:
        pools = self.pool(cache, batch.texts)
        logits = cache.logits(batch.texts)
        # After the batch's questions come the null ones, which set a concept to its own value.
        count = len(batch.bases)
        texts, concepts = batch.label_ids.shape
        null_ids = batch.label_ids.flatten()
        bases = torch.cat([batch.bases, torch.arange(texts).repeat_interleave(concepts)])
        ids = torch.cat([batch.intervention_ids, null_ids.clamp(min=0)])
        heads = self.forward_heads(pools, logits, Questions(bases, ids, self.vectors[ids]))
        before = pick(logits, bases).softmax(-1)

        pairs = batch.question_of_pair
        after = batch.counterfactual_logits.softmax(-1)
        l2 = _length(heads.l2_logits[pairs].softmax(-1) - after)
        cosine = 1 - (heads.direction[pairs] * F.normalize(after - before[pairs], dim=-1)).sum(-1)
        null = F.cross_entropy(heads.mean_logits[count:], before[count:], reduction="none")
        null = null + _length(heads.l2_logits[count:].softmax(-1) - before[count:])
        counterfactual = distillation_loss(heads.mean_logits[:count], batch.counterfactual)
        weights = self.settings
        return (
            weights.counterfactual_weight * counterfactual
            + weights.bet_weight * l2.mean()
            + weights.direction_weight * cosine.mean()
            + weights.null_weight * null.where(null_ids >= 0, 0).sum() / texts
            + weights.mimic_weight * distillation_loss(self.mimic(pools.flatten(1)), batch.factual)
            + weights.probe_weight * self.label_loss(self.probe(pools[:, :-1]), batch)
        )


def _length(vectors: Tensor) -> Tensor:
    # Rounded off at zero, where the norm has no gradient.
    return (vectors.square().sum(-1) + 1e-6).sqrt()

"""`plus`, this book's own proxy: it reads a text once, and answers every what-if from that."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fast.base import Proxy
from cpm_core.proxy.fast.batches import Batch
from cpm_core.proxy.fast.losses import distillation_loss
from cpm_core.proxy.fast.packed import Packed, pick
from cpm_core.proxy.pairs import Interventions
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

    belief: Tensor  # logits, trained to be right about the chances
    bet: Tensor  # logits, trained on the L2 error, which rewards backing the likeliest outcome
    direction: Tensor  # a unit vector, trained on the cosine error


class PlusProxy(Proxy):
    """Each concept pools the words about it, and one more pool takes the rest.

    A small network maps the pools, the black box's output and the intervention to the new output.
    """

    title = "plus"
    settings: PlusSettings

    def __init__(
        self, black_box: BlackBox, interventions: Interventions, settings: PlusSettings
    ) -> None:
        super().__init__(black_box, interventions, settings)
        concepts, classes = len(interventions.values), len(black_box.classes)
        self.pools = Pools(self.network.width, concepts + 1)
        pooled, hidden = self.pools.width, 3 * self.pools.width
        self.probe = nn.Linear(pooled, int(self.value_of.max()) + 1)
        self.mimic = nn.Linear((concepts + 1) * pooled, classes)
        self.vectors = nn.Parameter(torch.randn(len(interventions.listed), hidden) * 0.5)
        self.from_pools = nn.Linear((concepts + 2) * pooled, hidden)
        self.from_output = nn.Linear(2 * classes, hidden)
        self.heads = nn.Sequential(
            nn.GELU(),
            nn.Dropout(settings.head_dropout),
            nn.Linear(hidden, hidden),
            nn.GELU(),
            nn.Linear(hidden, 3 * classes + 2),
        )

    def read(self, cache: BlackBoxCache, texts: Sequence[str]) -> Tensor:
        states = cache.states(texts, self.network)
        return self.pools(self.network.tokens(states, cache.depth, self.settings.site))

    def ask(self, pools: Tensor, logits: Tensor, asked: Tensor, vectors: Tensor) -> Heads:
        """Every argument has a row for each question. `logits` are the black box's."""
        own = pools.take_along_dim(self.concept_of[asked][:, None, None], 1)
        centred, before = logits - logits.mean(-1, keepdim=True), logits.softmax(-1)
        hidden = (
            self.from_pools(torch.cat([own, pools], 1).flatten(1))
            + self.from_output(torch.cat([2 * before, centred / 4], -1))
            + vectors
        )
        classes = logits.shape[1]
        shift, nudge, mix, kept, boldness = (
            self.heads(hidden).float().split([classes, classes, classes, 1, 1], -1)
        )
        belief = shift + kept.sigmoid() * centred
        bet = belief.detach() * (1 + F.softplus(boldness)) + nudge
        # A tiny effect is a step toward some classes and away from others.
        toward = F.normalize(torch.eye(classes, device=logits.device) - before[:, None], dim=-1)
        return Heads(belief, bet, F.normalize((mix[..., None] * toward).sum(1), dim=-1))

    def forward_batch(
        self,
        cache: BlackBoxCache,
        texts: Sequence[str],
        bases: Tensor,
        asked: Tensor,
        vectors: Tensor,
    ) -> tuple[Tensor, Tensor]:
        pools = self.read(cache, texts)
        heads = self.ask(pick(pools, bases), pick(cache.logits(texts), bases), asked, vectors)
        return self.mimic(pools.flatten(1)), torch.stack(heads, 1)

    def copies(self, questions: np.ndarray, texts: Sequence[str]) -> float:
        return 1

    def to_probabilities(
        self, before: np.ndarray, answers: Tensor
    ) -> tuple[np.ndarray, np.ndarray]:
        belief, bet, direction = answers.cpu().double().unbind(1)
        # A head whose loss has no weight has learned nothing, and is not consulted.
        effects = probabilities(bet if self.settings.bet_weight else belief) - before
        turn_below = self.settings.turn_below if self.settings.direction_weight else 0
        along = (effects * direction.numpy()).sum(-1, keepdims=True).clip(min=_SHORTEST)
        short = np.linalg.norm(effects, axis=-1, keepdims=True) < turn_below
        return before + np.where(short, along * direction.numpy(), effects), probabilities(belief)

    def loss(self, cache: BlackBoxCache, batch: Batch) -> Tensor:
        weights, pools, logits = (
            self.settings,
            self.read(cache, batch.texts),
            cache.logits(batch.texts),
        )
        # Setting a concept to the value that it has is a question too, and its answer is known.
        texts, concepts = batch.labels.shape
        same = batch.labels.flatten()
        bases = torch.cat([batch.bases, torch.arange(texts).repeat_interleave(concepts)])
        asked, own = torch.cat([batch.asked, same.clamp(min=0)]), pick(logits, bases)
        heads = self.ask(pick(pools, bases), own, asked, self.vectors[asked])
        count = len(batch.asked)

        before, after = own[batch.question_of_pair].softmax(-1), batch.outcomes.softmax(-1)
        missed = heads.bet[batch.question_of_pair].softmax(-1) - after
        aligned = heads.direction[batch.question_of_pair] * F.normalize(after - before, dim=-1)
        unchanged = own[count:].softmax(-1)
        null = F.cross_entropy(heads.belief[count:], unchanged, reduction="none")
        null = null + _length(heads.bet[count:].softmax(-1) - unchanged)
        return (
            weights.counterfactual_weight
            * distillation_loss(heads.belief[:count], batch.counterfactual)
            + weights.bet_weight * _length(missed).mean()
            + weights.direction_weight * (1 - aligned.sum(-1)).mean()
            + weights.null_weight * (null * (same >= 0)).sum() / texts
            + weights.mimic_weight * distillation_loss(self.mimic(pools.flatten(1)), batch.factual)
            + weights.probe_weight * self.label_loss(self.probe(pools[:, :-1]), batch)
        )


def _length(vectors: Tensor) -> Tensor:
    # Rounded off at zero, where the norm has no gradient.
    return (vectors.square().sum(-1) + 1e-6).sqrt()

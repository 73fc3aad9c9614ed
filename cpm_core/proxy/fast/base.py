"""What every proxy is: a copy of the black box's network that can be asked what-ifs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cpm_core import conformal
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.fast.losses import probe_loss
from cpm_core.proxy.fast.network import Network
from cpm_core.proxy.hardware import send
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.settings import Schedule, Settings


class Estimates(NamedTuple):
    factual: np.ndarray  # (texts, classes): the proxy's own probabilities, with no intervention
    outputs: np.ndarray  # (questions, classes): what the black box would say after the change
    effects: np.ndarray  # those, less what it says now (Equations 8 and 9)
    expected_errors: np.ndarray  # (questions,): the L2 error that the proxy itself expects


def trainable_copy(network: Network, schedule: Schedule) -> Network:
    """The frozen weights stay the original's own, and are stored once."""
    shared = {id(p): p for p in network.frozen_parameters(schedule.frozen)}
    copied = copy.deepcopy(network, shared)
    copied.freeze(schedule.frozen)
    copied.set_dropout(schedule.dropout)
    return copied


class Proxy(nn.Module, ABC):
    """A network, and a vector for each intervention."""

    title: ClassVar[str]
    needs_sources: ClassVar[bool] = False
    vectors: Tensor  # (interventions, width)
    concept_of: Tensor  # (interventions,), like `value_of`
    value_of: Tensor

    def __init__(
        self, black_box: BlackBox, interventions: Interventions, settings: Settings
    ) -> None:
        super().__init__()
        self.interventions, self.settings = interventions, settings
        self.network = trainable_copy(black_box.network, settings)
        self.concept_of = nn.Buffer(torch.tensor(interventions.concept_numbers), persistent=False)
        self.value_of = nn.Buffer(torch.tensor(interventions.value_numbers), persistent=False)

    def label_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """How badly a probe's (texts, concepts, values) `logits` tell the batch's labels."""
        values = torch.where(batch.labels >= 0, self.value_of[batch.labels], -1)
        return probe_loss(logits, values, batch.factual.shares)

    def concept_slices(self) -> dict[str, tuple[int, Tensor]]:
        """For each concept, the site and the dimensions there that it owns. Only CPM_HI has any."""
        return {}

    def prepare(self, cache: BlackBoxCache, training: TrainingPairs, seed: int) -> None:
        """Called once, before training."""

    def refresh(self, cache: BlackBoxCache) -> None:
        """Called when the weights have changed, before the proxy is asked anything."""

    @abstractmethod
    def loss(self, cache: BlackBoxCache, batch: Batch) -> Tensor: ...

    @abstractmethod
    def forward_batch(
        self,
        cache: BlackBoxCache,
        texts: Sequence[str],
        bases: Tensor,
        asked: Tensor,
        vectors: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """`predict_logits`, for one batch, with a row of `vectors` for each question."""

    def to_probabilities(
        self, before: np.ndarray, answers: Tensor
    ) -> tuple[np.ndarray, np.ndarray]:
        """From `predict_logits`'s rows, the estimated probabilities and the belief behind them."""
        belief = probabilities(answers)
        return belief, belief

    @torch.no_grad()
    def predict_logits(
        self,
        cache: BlackBoxCache,
        texts: Sequence[str],
        bases: np.ndarray,
        asked: np.ndarray,
        vectors: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Logits for each of `texts`, and for each question: `texts[bases[i]]` under `asked[i]`.

        `vectors` may stand in for the stored ones. With several sets of them stacked, `asked`
        counts on through the sets.
        """
        vectors = self.vectors if vectors is None else vectors
        questions, repeats = np.unique(
            np.column_stack([bases, asked]).astype(int), axis=0, return_inverse=True
        )
        starts = np.searchsorted(questions[:, 0], np.arange(len(texts) + 1))
        parts = []
        for rows in cache.batches(texts, "Asking the proxy", self.copies(questions, texts)):
            own = [np.arange(starts[row], starts[row + 1]) for row in rows.tolist()]
            positions = np.repeat(np.arange(len(rows)), [len(numbers) for numbers in own])
            numbers = np.concatenate(own)
            which = send(torch.tensor(questions[numbers, 1]), vectors.device)
            some, local = [texts[row] for row in rows], torch.tensor(positions)
            replies = self.forward_batch(
                cache, some, local, which % len(self.vectors), vectors[which]
            )
            parts.append((rows, numbers, *replies))
        if not parts:
            return (vectors.new_empty(0, len(cache.black_box.classes)),) * 2
        rows, numbers, factual, answers = zip(*parts, strict=True)
        return (
            torch.cat(factual)[np.concatenate(rows).argsort()],
            torch.cat(answers)[np.concatenate(numbers).argsort()[repeats]],
        )

    def copies(self, questions: np.ndarray, texts: Sequence[str]) -> float:
        """How many sequences a text turns into."""
        return 1 + len(questions) / max(1, len(texts))

    def estimate(
        self,
        cache: BlackBoxCache,
        texts: Sequence[str],
        bases: np.ndarray,
        asked: np.ndarray,
        vectors: Tensor | None = None,
    ) -> Estimates:
        """`predict_logits`, as probabilities and effects."""
        factual, answers = self.predict_logits(cache, texts, bases, asked, vectors)
        before = probabilities(cache.logits(texts))[bases]
        outputs, belief = (
            self.to_probabilities(before, answers) if len(before) else (before, before)
        )
        expected_errors = conformal.expected_error(outputs, belief)
        return Estimates(probabilities(factual), outputs, outputs - before, expected_errors)

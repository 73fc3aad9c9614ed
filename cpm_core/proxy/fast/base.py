"""What every proxy is: a copy of the black box's network that can be asked what-ifs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_core.conformal import expected_error
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.networks.hardware import send
from cpm_core.proxy.networks.network import Network
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.settings import Schedule, Settings


class Questions(NamedTuple):
    """A batch of what-ifs, a row for each: what would a text's output be after an intervention?"""

    bases: Tensor  # the text's position in its batch
    intervention_ids: Tensor
    vectors: Tensor  # (questions, width): CPM_IN's token, or the hidden state of CPM_HI's source


class Estimates(NamedTuple):
    factual: np.ndarray  # (texts, classes): the proxy's own probabilities, with no intervention
    outputs: np.ndarray  # (questions, classes): what the black box would say after the change
    effects: np.ndarray  # those, minus what it says now (Equations 8 and 9)
    mean_effects: np.ndarray  # the same for the mean output, and so fit to be averaged
    expected_errors: np.ndarray  # (questions,): the L2 error that the proxy itself expects


def trainable_copy(network: Network, schedule: Schedule) -> Network:
    """The frozen weights stay the original's own, and are stored once."""
    shared = {id(p): p for p in network.frozen_parameters(schedule.frozen)}
    copied = copy.deepcopy(network, shared)
    copied.prepare_training(schedule.frozen, schedule.dropout)
    return copied


class Proxy(nn.Module, ABC):
    """A network, and a vector for each intervention."""

    needs_sources: ClassVar[bool] = False
    one_pass_per_question: ClassVar[bool] = True
    vectors: Tensor  # (interventions, width)

    def __init__(self, black_box: BlackBox, known: Interventions, settings: Settings) -> None:
        super().__init__()
        self.interventions = known
        self.settings = settings
        self.network = trainable_copy(black_box.network, settings)
        self.concept_of = nn.Buffer(torch.tensor(known.concept_numbers), persistent=False)
        self.value_of = nn.Buffer(torch.tensor(known.value_numbers), persistent=False)

    def label_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """The cross-entropy of a probe's (texts, concepts, values) `logits` on the known labels.

        It is summed over concepts, and averaged over the batch's pairs.
        """
        values = torch.where(batch.label_ids >= 0, self.value_of[batch.label_ids], -1)
        each = F.cross_entropy(logits.float().mT, values, ignore_index=-1, reduction="none")
        share_of_pairs = batch.factual.mass.sum(-1)
        return (each.sum(-1) * share_of_pairs).sum()

    def augment(self, pairs: pd.DataFrame, black_box: BlackBox, seed: int) -> pd.DataFrame:
        """The pairs to train on: those given, and any that the method makes from them."""
        return pairs

    def prepare(self, cache: BlackBoxCache, training: TrainingPairs, seed: int) -> None:
        """Called once, before training."""

    def refresh(self, cache: BlackBoxCache) -> None:
        """Called when the weights have changed, before the proxy is asked anything."""

    @abstractmethod
    def loss(self, cache: BlackBoxCache, batch: Batch) -> Tensor: ...

    @abstractmethod
    def forward_batch(
        self, cache: BlackBoxCache, texts: Sequence[str], questions: Questions
    ) -> tuple[Tensor, Tensor]:
        """Logits for each text as it is, and for each question."""

    def to_probabilities(self, before: np.ndarray, logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The estimated output, and the mean output expected. They differ only for `plus`."""
        outputs = probabilities(logits)
        return outputs, outputs

    @torch.no_grad()
    def predict_logits(
        self,
        cache: BlackBoxCache,
        texts: Sequence[str],
        asked: np.ndarray,
        vectors: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Logits for each text, and for each row of `asked`: (text's position, intervention id).

        `vectors` may replace the stored ones. If it stacks several sets, the ids count on.
        """
        vectors = self.vectors if vectors is None else vectors
        if not len(texts):
            return (vectors.new_empty(0, len(cache.black_box.classes)),) * 2
        distinct, repeats = np.unique(asked, axis=0, return_inverse=True)  # sorted by text
        starts = np.searchsorted(distinct[:, 0], np.arange(len(texts) + 1))
        copies = 1 + len(distinct) / len(texts) if self.one_pass_per_question else 1
        parts = []
        for rows in cache.batches(texts, "Asking the proxy", copies):
            numbers = np.concatenate([np.arange(*starts[row : row + 2]) for row in rows.tolist()])
            positions = np.repeat(np.arange(len(rows)), starts[rows + 1] - starts[rows])
            ids = send(torch.tensor(distinct[numbers, 1]), vectors.device)
            questions = Questions(torch.tensor(positions), ids % len(self.vectors), vectors[ids])
            logits = self.forward_batch(cache, [texts[row] for row in rows], questions)
            parts.append((rows, numbers, *logits))
        text_order, question_order, factual, intervened = zip(*parts, strict=True)
        return (
            torch.cat(factual)[np.concatenate(text_order).argsort()],
            torch.cat(intervened)[np.concatenate(question_order).argsort()[repeats]],
        )

    def estimate(
        self,
        cache: BlackBoxCache,
        texts: Sequence[str],
        asked: np.ndarray,
        vectors: Tensor | None = None,
    ) -> Estimates:
        """`predict_logits`, as probabilities and effects."""
        factual, logits = self.predict_logits(cache, texts, asked, vectors)
        before = probabilities(cache.logits(texts))[asked[:, 0]]
        outputs, means = self.to_probabilities(before, logits) if len(before) else (before, before)
        errors = expected_error(outputs, means)
        return Estimates(probabilities(factual), outputs, outputs - before, means - before, errors)

"""ConceptSHAP (Yeh et al., 2020), as the CEBaB benchmark turns it into an effect."""

from dataclasses import replace
from math import comb

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_book.baselines.base import Baseline
from cpm_book.baselines.directions import removal_directions
from cpm_book.models.fine_tuning import task_over_rows
from cpm_core.errors import InputError
from cpm_core.proxy.black_box import probabilities
from cpm_core.proxy.fast.base import trainable_copy
from cpm_core.proxy.settings import Schedule
from cpm_core.proxy.training import seeded, train

MOST_CONCEPTS = 8
HIDDEN_WIDTH = 500
SCHEDULE = Schedule(50, 0.01, 128, new_learning_rate=0.01, warmup=0, weight_decay=0, clip=0)


def subsets(count: int) -> np.ndarray:
    """(2**count, count): who is in each subset."""
    return (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1


def shapley_weights(count: int) -> np.ndarray:
    """(players, subsets): times the subsets' values, it gives each player's Shapley value.

    >>> shapley_weights(2) @ [0, 1, 2, 7]
    array([3., 4.])
    """
    members = subsets(count).T
    others = members.sum(0) - members
    return np.where(members, 1, -1) / (count * np.vectorize(comb)(count - 1, others))


class Decoders(nn.Module):
    """For each subset of the concepts, two linear layers from their scores to the head's input."""

    members: Tensor

    def __init__(self, concepts: int, width: int) -> None:
        super().__init__()
        self.members = nn.Buffer(torch.tensor(subsets(concepts)))

        def weights(inputs: int, outputs: int) -> nn.Parameter:
            return nn.Parameter((2 * torch.rand(2**concepts, inputs, outputs) - 1) / inputs**0.5)

        self.first = weights(concepts + 1, HIDDEN_WIDTH)  # the last row is the bias
        self.second = weights(HIDDEN_WIDTH, width)

    def forward(self, scores: Tensor) -> Tensor:
        """(texts, concepts) to (subsets, texts, width)."""
        return F.pad(scores * self.members[:, None], (0, 1), value=1) @ (self.first @ self.second)


class ConceptSHAP(Baseline):
    """A concept's share of the logits, when they are rebuilt from concept scores alone."""

    def fit(self) -> None:
        data = self.data
        concepts = len(self.interventions.values)
        if concepts > MOST_CONCEPTS:
            raise InputError(f"ConceptSHAP tries every subset of at most {MOST_CONCEPTS} concepts.")
        original = data.cache.black_box.network
        network = trainable_copy(original, replace(data.settings, frozen=original.depth))
        self.head = network.eval().requires_grad_(False).head
        self.directions = removal_directions(data)
        scores = self._scores(list(data.texts["text"]))
        classes = np.eye(len(data.cache.black_box.classes))[data.texts["label"]]
        targets = torch.tensor(classes).to(scores)
        with seeded(data.seed):
            self.decoders = Decoders(concepts, network.width).to(scores.device)

        def loss(rows: np.ndarray) -> Tensor:
            logits = self._logits(scores[rows]).float()
            return F.binary_cross_entropy_with_logits(logits, targets[rows].expand_as(logits))

        task = task_over_rows("Training ConceptSHAP", len(scores), SCHEDULE.batch_size, loss)
        train(self.decoders, task, SCHEDULE, data.seed)

    def _scores(self, texts: list[str]) -> Tensor:
        return self.data.readouts(texts) @ self.directions.T

    def _logits(self, scores: Tensor) -> Tensor:
        return self.head(self.decoders(scores).flatten(0, 1)).unflatten(0, (-1, len(scores)))

    @torch.no_grad()
    def shapley_values(self, texts: list[str]) -> Tensor:
        """(concepts, texts, classes), in logits."""
        logits = self._logits(self._scores(texts))
        weights = torch.tensor(shapley_weights(len(self.directions))).to(logits)
        return torch.einsum("ps,stc->ptc", weights, logits)

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        return probabilities(self.shapley_values(texts)[self.concept_of[intervention_id]]) - 0.5

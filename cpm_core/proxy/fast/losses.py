"""The smoothed cross-entropy of the CPM paper's Equations 1 and 2."""

from typing import NamedTuple

import torch
from torch import Tensor

from cpm_core.proxy.networks.hardware import send


class Targets(NamedTuple):
    """The black box's softened outputs for a batch of pairs, summed over pairs with one question.

    Cross-entropy is linear in its target, so one prediction against the sum of many targets costs
    exactly what it does against each in turn.
    """

    mass: Tensor  # (rows, classes), adding up to 1 over the whole batch
    entropy: Tensor  # the mean entropy of the pairs' own targets
    temperature: float

    @classmethod
    def merge(cls, logits: Tensor, row_of_pair: Tensor, temperature: float) -> "Targets":
        soft = (logits / temperature).softmax(-1)
        mass = soft.new_zeros(int(row_of_pair.max()) + 1, soft.shape[1])
        mass = mass.index_add(0, send(row_of_pair, soft.device), soft)
        return cls(mass / len(soft), torch.special.entr(soft).sum(-1).mean(), temperature)


def distillation_loss(logits: Tensor, targets: Targets) -> Tensor:
    """T² · KL(black box ‖ proxy) at temperature T, averaged over pairs."""
    cross_entropy = -(targets.mass * (logits / targets.temperature).log_softmax(-1)).sum()
    return targets.temperature**2 * (cross_entropy - targets.entropy)

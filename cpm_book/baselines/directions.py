"""INLP and TCAV, which treat a concept as a direction in the vector that the head reads.

Both estimate the effect of removing the concept, whatever value they are asked about. Where no
value is "unknown", TCAV goes toward the value that is asked for.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.linalg import orth
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier
from torch import Tensor
from torch.nn import functional as F

from cpm_book.baselines.base import Baseline, TrainingData
from cpm_core.errors import InputError
from cpm_core.proxy.black_box import probabilities
from cpm_core.proxy.fast.base import trainable_copy
from cpm_core.proxy.networks.network import Network
from cpm_core.proxy.settings import UNKNOWN

PROJECTIONS = 10
HEAD_STEPS = 5
HEAD_RATE = 2e-5
PRESENT = "positive"


def svm_weights(vectors: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """The weights of a linear support vector machine."""
    with warnings.catch_warnings():
        # Once a concept has been projected out there is nothing to converge to.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return SGDClassifier(alpha=0.01, random_state=seed).fit(vectors, labels).coef_


def nullspace_projection(vectors: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Project out whatever a linear classifier reads the labels from, again and again."""
    projection = np.eye(vectors.shape[1])
    removed = []
    for _ in range(PROJECTIONS):
        removed.append(svm_weights(vectors @ projection, labels, seed))
        basis = orth(np.concatenate(removed).T)
        projection = np.eye(len(basis)) - basis @ basis.T
    return projection


def direction(data: TrainingData, goal: int) -> Tensor:
    """The unit vector toward the intervention `goal`, from its concept's other values.

    Toward "unknown" it starts from "positive" alone, if there is such a value, as CEBaB's does.
    """
    concept, value = data.interventions.listed[goal]
    labels = data.labels[:, data.interventions.concept_numbers[goal]]
    rows = labels >= 0
    if value == UNKNOWN and PRESENT in data.interventions.values[concept]:
        rows = np.isin(labels, [goal, data.interventions.number(concept, PRESENT)])
    if len(set(labels[rows] == goal)) < 2:
        raise InputError(f"It needs texts with two values of {concept}.")
    vectors = data.readouts(data.texts["text"])
    found = svm_weights(vectors.cpu().numpy()[rows], labels[rows] == goal, data.seed)
    return F.normalize(torch.tensor(found[0]).to(vectors), dim=-1)


def removal_directions(data: TrainingData) -> Tensor:
    """(concepts, width): toward "unknown" or, where no value is, toward the first."""
    goals = [
        data.interventions.number(concept, UNKNOWN if UNKNOWN in values else values[0])
        for concept, values in data.interventions.values.items()
    ]
    return torch.stack([direction(data, goal) for goal in goals])


class INLP(Baseline):
    """Iterative nullspace projection (Ravfogel et al., 2020), and a head tuned to match."""

    def fit(self) -> None:
        data = self.data
        self.removals = []
        vectors = data.readouts(data.texts["text"])
        stars = torch.tensor(data.texts["label"].to_numpy(), device=vectors.device)
        for labels in data.labels.T:
            known = vectors.cpu().double().numpy()[labels >= 0]
            found = nullspace_projection(known, labels[labels >= 0], data.seed)
            projection = torch.tensor(found).to(vectors)
            self.removals.append((projection, self._tuned(vectors @ projection, stars)))

    def _tuned(self, vectors: Tensor, stars: Tensor) -> Network:
        original = self.data.cache.black_box.network
        network = trainable_copy(original, replace(self.data.settings, frozen=original.depth))
        optimizer = torch.optim.Adam(network.eval().parameters(), HEAD_RATE)
        for _ in range(HEAD_STEPS):
            F.cross_entropy(network.head(vectors), stars).backward()
            optimizer.step()
            optimizer.zero_grad()
        return network

    @torch.no_grad()
    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        projection, network = self.removals[self.concept_of[intervention_id]]
        logits = network.head(self.data.readouts(texts) @ projection)
        return probabilities(logits) - self.data.outputs(texts)


class TCAV(Baseline):
    """Each logit's slope along the concept's direction, squashed (Kim et al., 2018)."""

    def fit(self) -> None:
        self.directions = removal_directions(self.data)

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        head = self.data.cache.black_box.network.head
        vectors = self.data.readouts(texts)
        concept, _ = self.interventions.listed[intervention_id]
        along = self.directions[self.concept_of[intervention_id]]
        if UNKNOWN not in self.interventions.values[concept]:
            along = direction(self.data, intervention_id)
        slopes = torch.autograd.functional.jvp(head, vectors, along.expand_as(vectors))[1]
        return slopes.tanh().cpu().double().numpy()

"""Baselines that let training texts stand in for the counterfactual."""

from abc import abstractmethod

import numpy as np
import pandas as pd
import torch

from cpm_book.baselines.base import Baseline
from cpm_book.models.backbones import sentence_encoder


class Lookup(Baseline):
    @abstractmethod
    def substitutes(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        """(texts, any number): rows of the training texts."""

    def having(self, intervention_id: int) -> np.ndarray:
        return np.flatnonzero(
            self.data.labels[:, self.concept_of[intervention_id]] == intervention_id
        )

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        rows = self.substitutes(texts, intervention_id, gold)
        outputs = self.data.outputs(self.data.texts["text"].iloc[rows.flatten()])
        return outputs.reshape(*rows.shape, -1).mean(1) - self.data.outputs(texts)


class Random(Lookup):
    """Any training text at all (Equation 11)."""

    def substitutes(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        everyone = np.arange(len(self.data.texts))
        return self.data.draw(everyone, self.generator(intervention_id), len(texts))[:, None]


class Approx(Lookup):
    """A text with the new value and the same other labels, or as many as any has (Equation 10)."""

    needs_gold = True

    def substitutes(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        pool = self.having(intervention_id)
        generator = self.generator(intervention_id)
        labels = self.data.labels[pool]
        drawn = []
        for own in self.interventions.label_ids(gold):
            agreement = (labels == own).sum(1)
            drawn.append(self.data.draw(pool[agreement == agreement.max()], generator))
        return np.stack(drawn)


class Matching(Lookup):
    """The K texts with the new value that are nearest in embedding (Gat et al., 2023)."""

    def fit(self) -> None:
        self.encode = sentence_encoder(self.data.pretrained)
        self.known = self.embed(list(self.data.texts["text"]))

    def embed(self, texts: list[str]) -> torch.Tensor:
        return torch.nn.functional.normalize(self.encode(texts), dim=-1).cpu()

    def substitutes(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        pool = self.having(intervention_id)
        count = max(1, min(self.data.settings.neighbours, len(pool)))
        return pool[(self.embed(texts) @ self.known[pool].T).topk(count).indices.numpy()]

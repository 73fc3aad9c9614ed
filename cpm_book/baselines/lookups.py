"""Baselines that let training texts stand in for the counterfactual."""

from abc import abstractmethod

import numpy as np
import pandas as pd
import torch

from cpm_book.baselines.base import Baseline
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.loading import new_black_box


class Lookup(Baseline):
    @abstractmethod
    def stand_ins(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        """(texts, any number): rows of the training texts."""

    def having(self, asked: int) -> np.ndarray:
        return np.flatnonzero(self.evidence.labels[:, self.concept_of[asked]] == asked)

    def estimate(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        rows, evidence = self.stand_ins(texts, asked, gold), self.evidence
        outputs = evidence.outputs(evidence.texts["text"].iloc[rows.flatten()])
        return outputs.reshape(*rows.shape, -1).mean(1) - evidence.outputs(texts)


class Random(Lookup):
    """Any training text at all (Equation 11)."""

    def stand_ins(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        everyone = np.arange(len(self.evidence.texts))
        return self.evidence.draw(everyone, self.generator(asked), len(texts))[:, None]


class Approx(Lookup):
    """A text with the new value and the same other labels, or as many as any has (Equation 10)."""

    needs_gold = True

    def stand_ins(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        pool, generator = self.having(asked), self.generator(asked)
        labels, drawn = self.evidence.labels[pool], []
        for own in self.interventions.label_ids(gold):
            agreement = (labels == own).sum(1)
            drawn.append(self.evidence.draw(pool[agreement == agreement.max()], generator))
        return np.stack(drawn)


class Matching(Lookup):
    """The K texts with the new value that are nearest in embedding (Gat et al., 2023)."""

    def fit(self) -> None:
        classes = self.evidence.cache.black_box.classes
        self.encoder = BlackBoxCache(new_black_box(self.evidence.pretrained, classes, 0), 0)
        self.known = self.embed(list(self.evidence.texts["text"]))

    def embed(self, texts: list[str]) -> torch.Tensor:
        return torch.nn.functional.normalize(self.encoder.mean_states(texts), dim=-1).cpu()

    def stand_ins(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        pool = self.having(asked)
        count = max(1, min(self.evidence.settings.neighbours, len(pool)))
        return pool[(self.embed(texts) @ self.known[pool].T).topk(count).indices.numpy()]

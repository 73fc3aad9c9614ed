"""A world in which every baseline's answer can be worked out by hand.

Each text spells out its concepts, and the black box is a formula of them.
"""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny
import torch

from cpm_book.baselines.base import TrainingData
from cpm_book.baselines.catalogue import BaselineSettings
from cpm_book.datasets.corpus import Corpus
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.function import FunctionBlackBox

SIGNS = {"negative": -1, "unknown": 0, "positive": 1}
WORDS = {"food": ("bland", "lunch", "fresh"), "service": ("rude", "table", "friendly")}


class World:
    weights = np.array([1.5, 0.5])

    def __init__(self):
        rows = []
        for group, (food, service) in enumerate(itertools.product(SIGNS, SIGNS)):
            versions = [(None, food, service)]
            versions += [("food", other, service) for other in SIGNS if other != food]
            versions += [("service", food, other) for other in SIGNS if other != service]
            rows += [
                {
                    "id": f"{group}-{n}",
                    "group": str(group),
                    "edited": edited,
                    "food": f,
                    "service": s,
                }
                | {"text": self.text(f, s), "label": int(f == "positive")}
                for n, (edited, f, s) in enumerate(versions)
            ]
        texts = pd.DataFrame(rows)
        originals = texts[texts["edited"].isna()].reset_index(drop=True)
        self.corpus = Corpus(
            "", "", "", tuple(WORDS), ("no", "yes"), originals, texts, texts, texts
        )

    @staticmethod
    def text(food, service):
        return f"{WORDS['food'][SIGNS[food] + 1]} {WORDS['service'][SIGNS[service] + 1]}"

    @staticmethod
    def signs(texts):
        words = [text.split() for text in texts]
        return np.array(
            [[WORDS[c].index(w) - 1 for c, w in zip(WORDS, two, strict=True)] for two in words]
        )

    def outputs(self, texts):
        yes = 1 / (1 + np.exp(-self.signs(texts) @ self.weights))
        return np.column_stack([1 - yes, yes])

    def true_effects(self):
        pairs = self.corpus.pairs("test")
        return self.outputs(pairs["counterfactual"]) - self.outputs(pairs["text"])

    def training_data(self, kind, **changes):
        encoder = tiny.black_box(depth=2, classes=self.corpus.classes, spread=0.1)
        settings = replace(
            BaselineSettings(60, 3e-3, 9, dropout=0.0, new_learning_rate=3e-3), **changes
        )
        return TrainingData.of(
            self.corpus, kind, BlackBoxCache(FunctionBlackBox(self.outputs, encoder), 0), settings
        )

    def linear_training_data(self, monkeypatch):
        """The head reads (food praised, food faulted, service likewise), and is linear in them."""
        training_data = self.training_data("none")
        cache = BlackBoxCache(
            tiny.black_box("gpt2", width=4, depth=1, classes=self.corpus.classes), 0
        )
        model = cache.black_box.network.model
        model.transformer.ln_f = torch.nn.Identity()
        model.score.weight.data = torch.tensor([[0, 0, 0, 0], [1.5, -1.5, 0.5, -0.5]])

        def readouts(texts):
            signs = self.signs(texts)[..., None]
            return torch.tensor((signs == [1, -1]).reshape(-1, 4), dtype=torch.float32)

        monkeypatch.setattr(TrainingData, "readouts", staticmethod(readouts))
        monkeypatch.setattr(cache, "logits", lambda texts: model.score(readouts(texts)).detach())
        return replace(training_data, cache=cache, texts=pd.concat([training_data.texts] * 30))


@pytest.fixture(scope="session")
def world():
    return World()

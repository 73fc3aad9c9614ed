"""The one shape of an explainer: once fitted, it maps a text and a change to an effect."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from torch import Tensor

from cpm_book.baselines.catalogue import BaselineSettings
from cpm_book.datasets.corpus import Corpus, answer_questions
from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBoxCache, probabilities
from cpm_core.proxy.pairs import Interventions, as_texts
from cpm_explain.checkpoint import FileCheckpoint

Complete = Callable[[Sequence[str]], list[str]]  # prompts to the line that continues each


@dataclass
class TrainingData:
    """All that a baseline may learn from. It holds nothing of dev or test."""

    cache: BlackBoxCache
    texts: pd.DataFrame  # `text`, `label`, `observed`, `weight`, and a column for each concept
    pairs: pd.DataFrame
    interventions: Interventions
    settings: BaselineSettings
    seed: int = 0
    pretrained: str = "minilm"  # the model that CausaLM trains, or matching embeds with
    complete: Complete | None = None  # the editor's language model
    shared: dict[Any, Any] = field(default_factory=dict)  # work that another baseline can reuse
    checkpoint_for: Callable[[str], FileCheckpoint | None] = lambda name: None

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        kind: str,
        cache: BlackBoxCache,
        settings: BaselineSettings,
        **options: Any,
    ) -> "TrainingData":
        """The black box's own training texts, and each pair's counterfactual added on top."""
        pairs = corpus.training_set("human" if kind == "none" else kind)[0]
        interventions = Interventions.found_in(pairs)
        pairs = pairs.iloc[:0] if kind == "none" else pairs
        texts = pd.concat([corpus.exclusive, corpus.inclusive]).drop_duplicates("id")
        observed = texts["id"].isin(corpus.exclusive["id"])
        weight = observed + texts["id"].map(pairs["counterfactual_id"].value_counts()).fillna(0)
        texts = texts.assign(observed=observed, weight=weight)[weight > 0].reset_index(drop=True)
        return cls(cache, texts, pairs, interventions, settings, **options)

    def outputs(self, texts: Sequence[str]) -> np.ndarray:
        """The black box's (texts, classes) probabilities."""
        return probabilities(self.cache.logits(list(texts)))

    def readouts(self, texts: Iterable[str]) -> Tensor:
        """(texts, width): the vector that the black box's head reads."""
        network = self.cache.black_box.network

        def compute(some: list[str]) -> Tensor:
            states = self.cache.states(some, network)
            return network.readout(network.advance(states, self.cache.depth, network.depth))

        return self.cache.cached("readouts", list(texts), compute)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.interventions.label_ids(self.texts)

    def draw(self, rows: np.ndarray, generator: np.random.Generator, count: int = 1) -> np.ndarray:
        weights = self.texts["weight"].to_numpy()[rows]
        return generator.choice(rows, count, p=weights / weights.sum())


class Baseline(ABC):
    """Constructing one fits it."""

    needs_gold: ClassVar[bool] = False  # whether it reads the explained text's own true labels
    splits: ClassVar[tuple[str, ...]] = ("dev", "test")  # those that a run scores it on

    def __init__(self, data: TrainingData) -> None:
        self.data = data
        self.interventions = data.interventions
        self.concept_of = data.interventions.concept_numbers
        self.notes: dict[str, Any] = {}  # diagnostics for its record
        self.fit()

    def fit(self) -> None:  # noqa: B027 (some have nothing to learn)
        """Learn from `self.data`."""

    @abstractmethod
    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        """`effect`, for the intervention with that number."""

    def effect(
        self, texts: Sequence[str], concept: str, value: str, gold: pd.DataFrame | None = None
    ) -> np.ndarray:
        """The estimated (texts, classes) change in the black box's probabilities.

        `gold` has each text's `label` and concepts. Only a baseline that `needs_gold` is shown it.
        """
        if self.needs_gold and gold is None:
            raise InputError(f"{type(self).__name__} needs the texts' true labels. Pass gold.")
        shown = gold if self.needs_gold and gold is not None else pd.DataFrame()
        return self.estimate(as_texts(texts), self.interventions.number(concept, value), shown)

    def diagnostics(self, corpus: Corpus) -> dict[str, Any]:
        """What its record keeps besides the effects. Asked last, so it cannot change them."""
        return dict(self.notes)

    def generator(self, intervention_id: int) -> np.random.Generator:
        return np.random.default_rng([self.data.seed, intervention_id])


def answer_all(baseline: Baseline, questions: pd.DataFrame) -> np.ndarray:
    """The effect for each row of `Corpus.questions`."""
    gold = ["label", *baseline.interventions.values]

    def effect(rows: pd.DataFrame, concept: str, value: str) -> np.ndarray:
        return baseline.effect(list(rows["text"]), concept, value, rows[gold])

    return answer_questions(questions, effect, len(baseline.data.cache.black_box.classes))

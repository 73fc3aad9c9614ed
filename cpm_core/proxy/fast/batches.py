"""Training pairs, gathered into batches in which no text is run and no question asked twice."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.fast.losses import Targets
from cpm_core.proxy.hardware import send
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.settings import Settings
from cpm_core.released import renamed_arguments


class Batch(NamedTuple):
    """A question is a base text and an intervention. Several pairs may ask the same one."""

    texts: list[str]  # the base texts, then any that serve only as sources
    factual: Targets  # a row for each base text
    labels: Tensor  # (base texts, concepts): the intervention that each exemplifies, or -1
    bases: Tensor  # (questions,) positions in `texts`; like `sources`, it stays off the GPU
    asked: Tensor  # (questions,) intervention numbers
    sources: Tensor  # (questions,) positions in `texts`; empty for a proxy that needs none
    counterfactual: Targets  # a row for each question
    question_of_pair: Tensor  # (pairs,)
    outcomes: Tensor  # (pairs, classes): the black box's logits for each counterfactual


class TrainingPairs:
    """The pairs as arrays, with the black box's logits for every text in them.

    Unless `scored`, the black box is not asked: the pairs then give sources, but no batches.
    """

    @renamed_arguments(trunk="cache")
    def __init__(
        self,
        pairs: pd.DataFrame,
        labels: pd.DataFrame,
        interventions: Interventions,
        cache: BlackBoxCache,
        scored: bool = True,
    ) -> None:
        ends, paired = pd.factorize(pd.concat([pairs["text"], pairs["counterfactual"]]))
        self.base, self.counterfactual = ends.reshape(2, -1)
        self.texts = [*paired, *labels.index.difference(paired)]
        cache.ids(self.texts)  # refuses an overlong text before any long work
        self.asked = interventions.numbers(pairs)
        self.concept_of = interventions.concept_numbers
        self.labels = labels.reindex(self.texts, fill_value=-1).to_numpy()
        self.pools = [np.flatnonzero(self.labels[:, c] == n) for n, c in enumerate(self.concept_of)]
        for (concept, value), pool in zip(interventions.listed, self.pools, strict=True):
            if not len(pool):
                raise InputError(f"No training text is labelled {concept} = {value}. Add one.")
        self.logits = cache.logits(list(paired) if scored else [])
        self._by_base = list(pd.Series(self.base).groupby(self.base).indices.values())

    def steps_per_epoch(self, settings: Settings) -> int:
        units = self._by_base if settings.batch_by == "text" else self.base
        return math.ceil(len(units) / settings.batch_size)

    def epoch(
        self, settings: Settings, with_sources: bool, generator: np.random.Generator
    ) -> Iterator[Batch]:
        by_text, size = settings.batch_by == "text", settings.batch_size
        order = generator.permutation(len(self._by_base) if by_text else len(self.base))
        for start in range(0, len(order), size):
            units = order[start : start + size]
            rows = np.concatenate([self._by_base[unit] for unit in units]) if by_text else units
            yield self.batch(rows, settings, with_sources, generator)

    def batch(
        self,
        rows: np.ndarray,
        settings: Settings,
        with_sources: bool,
        generator: np.random.Generator,
    ) -> Batch:
        """The batch that holds the pairs numbered `rows`."""
        texts, base_of_pair = np.unique(self.base[rows], return_inverse=True)
        questions, question_of_pair = np.unique(
            np.column_stack([base_of_pair, self.asked[rows]]), axis=0, return_inverse=True
        )
        bases, asked = questions.T
        members = texts.tolist()
        sources = [self._source(n, members, settings, generator) for n in asked if with_sources]

        def tensor(values: np.ndarray) -> Tensor:
            return send(torch.tensor(values, dtype=torch.long), self.logits.device)

        def targets(logits: Tensor, merged: np.ndarray) -> Targets:
            return Targets.merge(logits, torch.tensor(merged), settings.temperature)

        outcomes = self.logits[tensor(self.counterfactual[rows])]
        return Batch(
            texts=[self.texts[member] for member in members],
            factual=targets(self.logits[tensor(self.base[rows])], base_of_pair),
            labels=tensor(self.labels[texts]),
            bases=torch.tensor(bases),
            asked=tensor(asked),
            sources=torch.tensor(sources, dtype=torch.long),
            counterfactual=targets(outcomes, question_of_pair),
            question_of_pair=tensor(question_of_pair),
            outcomes=outcomes,
        )

    def _source(
        self, asked: int, members: list[int], settings: Settings, generator: np.random.Generator
    ) -> int:
        """The position in `members` of a text with the asked value, adding one if need be."""
        if settings.sources_from == "batch":
            matches = np.flatnonzero(self.labels[members, self.concept_of[asked]] == asked)
            if len(matches):
                return int(generator.choice(matches))
        members.append(int(generator.choice(self.pools[asked])))
        return len(members) - 1

    def draw_sources(self, count: int, seed: int) -> list[list[str]]:
        """For each intervention, up to `count` training texts that have its value."""
        generator = np.random.default_rng(seed)
        return [[self.texts[n] for n in generator.permutation(pool)[:count]] for pool in self.pools]

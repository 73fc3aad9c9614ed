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
from cpm_core.proxy.networks.hardware import send
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.settings import Settings


class Batch(NamedTuple):
    """A question is a base text and an intervention. Several pairs may ask the same one."""

    texts: list[str]  # the base texts, then any that serve only as sources
    factual: Targets  # a row for each base text
    label_ids: Tensor  # (base texts, concepts): each one's own values, numbered alike, or -1
    bases: Tensor  # (questions,) positions in `texts`; like `sources`, it stays off the GPU
    intervention_ids: Tensor  # (questions,)
    sources: Tensor  # (questions,) positions in `texts`; empty for a proxy that needs none
    counterfactual: Targets  # a row for each question
    question_of_pair: Tensor  # (pairs,)
    counterfactual_logits: Tensor  # (pairs, classes): the black box's, for each pair


class TrainingPairs:
    """The pairs as arrays, with the black box's logits for every text in them.

    Unless `scored`, the black box is not asked: the pairs then give sources, but no batches.
    """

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
        self.intervention_ids = interventions.numbers(pairs)
        self.concept_of = interventions.concept_numbers
        self.label_ids = labels.reindex(self.texts, fill_value=-1).to_numpy()
        self.pools = []  # for each intervention, the texts that can be its source
        for number, (concept, value) in enumerate(interventions.listed):
            self.pools.append(np.flatnonzero(self.label_ids[:, self.concept_of[number]] == number))
            if not len(self.pools[number]):
                raise InputError(f"No training text is labelled {concept} = {value}. Add one.")
        self.logits = cache.logits(list(paired) if scored else [])
        self._by_base = list(pd.Series(self.base).groupby(self.base).indices.values())

    def steps_per_epoch(self, settings: Settings) -> int:
        units = self._by_base if settings.batch_by == "text" else self.base
        return math.ceil(len(units) / settings.batch_size)

    def epoch(
        self, settings: Settings, with_sources: bool, generator: np.random.Generator
    ) -> Iterator[Batch]:
        by_text = settings.batch_by == "text"
        order = generator.permutation(len(self._by_base) if by_text else len(self.base))
        for start in range(0, len(order), settings.batch_size):
            units = order[start : start + settings.batch_size]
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
            np.column_stack([base_of_pair, self.intervention_ids[rows]]),
            axis=0,
            return_inverse=True,
        )
        bases, intervention_ids = questions.T
        members = texts.tolist()
        needed = intervention_ids if with_sources else []
        sources = [self._source(number, members, settings, generator) for number in needed]

        def tensor(values: np.ndarray) -> Tensor:
            return send(torch.tensor(values, dtype=torch.long), self.logits.device)

        def targets(logits: Tensor, merged: np.ndarray) -> Targets:
            return Targets.merge(logits, torch.tensor(merged), settings.temperature)

        counterfactual_logits = self.logits[tensor(self.counterfactual[rows])]
        return Batch(
            texts=[self.texts[member] for member in members],
            factual=targets(self.logits[tensor(self.base[rows])], base_of_pair),
            label_ids=tensor(self.label_ids[texts]),
            bases=torch.tensor(bases),
            intervention_ids=tensor(intervention_ids),
            sources=torch.tensor(sources, dtype=torch.long),
            counterfactual=targets(counterfactual_logits, question_of_pair),
            question_of_pair=tensor(question_of_pair),
            counterfactual_logits=counterfactual_logits,
        )

    def _source(
        self, number: int, members: list[int], settings: Settings, generator: np.random.Generator
    ) -> int:
        """The position in `members` of a source for that intervention, adding one if need be."""
        if settings.sources_from == "batch":
            matches = np.flatnonzero(self.label_ids[members, self.concept_of[number]] == number)
            if len(matches):
                return int(generator.choice(matches))
        members.append(int(generator.choice(self.pools[number])))
        return len(members) - 1

    def draw_sources(self, count: int, seed: int) -> list[list[str]]:
        """For each intervention, up to `count` training texts that have its value."""
        generator = np.random.default_rng(seed)
        return [[self.texts[n] for n in generator.permutation(pool)[:count]] for pool in self.pools]

"""A search for each value of `concepts`. Each chooses its own rows, and those that check it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cpm_core.cmic.beyond.candidates import short_meanings
from cpm_core.cmic.beyond.inputs import FitInputs
from cpm_core.cmic.beyond.interventions import sample_rows
from cpm_core.cmic.beyond.observed import observed_rules
from cpm_core.cmic.beyond.rules import (
    Finding,
    rules_from_probes,
    with_exact_thresholds,
    without_overlaps,
)
from cpm_core.cmic.beyond.validation import Fold, split
from cpm_core.cmic.columns import Feature
from cpm_core.cmic.concepts import mine_concepts


@dataclass(frozen=True)
class SearchAccount:
    """How the concepts were found and checked."""

    kind: str  # The value of `concepts` that ran. With no model, "rules" runs as "observed".
    sampled: int  # How many rows of X the search and its checks drew from.
    searched: int  # How many of those the concepts were found in.
    folds: int  # How many parts of the sample were each held out, to measure completeness.


@dataclass(frozen=True)
class Found:
    findings: list[Finding]
    searched: int  # The number of rows that they come from.
    folds: list[Fold]
    repeats: Sequence[Fold] = ()  # The folds whose search is not the one that made `findings`.
    not_to_edit: np.ndarray | None = None  # The rows of X that interventions must leave alone.
    detectors: Sequence[list[float]] = ()  # For clusters, one for each finding.
    features: tuple[Feature, ...] = ()


@dataclass(frozen=True)
class Search:
    """`concepts="none"`, which finds nothing. The fields are settings of `CMIC`."""

    max_rows: int
    max_concepts: int
    n_clusters: int | None
    cluster_size: float | None
    meanings: str

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return sample_rows(rows, self.max_rows, rng)

    def run(self, inputs: FitInputs, rng: np.random.Generator) -> Found:
        return Found([], 0, [Fold(rows, []) for rows in split(inputs, 3, rng)])


class ClusterSearch(Search):
    """`concepts="clusters"`. They never see the predictions, so no fold needs its own search."""

    def run(self, inputs: FitInputs, rng: np.random.Generator) -> Found:
        describe = short_meanings if self.meanings == "rules" else None
        rules, detectors, features = mine_concepts(
            inputs.varying, self.n_clusters, self.cluster_size, describe, rng
        )
        findings = list(map(Finding, rules))
        folds = super().run(inputs, rng).folds
        return Found(findings, len(inputs.rows), folds, detectors=detectors, features=features)


class ObservedSearch(Search):
    """`concepts="observed"`: rules from the whole sample, and again without each third of it."""

    def sample(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        """One table gives one set of rules, whatever the seed."""
        return super().sample(rows, np.random.default_rng(0))

    def run(self, inputs: FitInputs, rng: np.random.Generator) -> Found:
        def find(rows: np.ndarray) -> list[Finding]:
            return list(map(Finding, observed_rules(inputs, rows, self.max_concepts)))

        rows = np.arange(len(inputs.rows))
        folds = [Fold(third, find(np.setdiff1d(rows, third))) for third in split(inputs, 3, rng)]
        return Found(find(rows), len(rows), folds, repeats=folds)


class ProbeSearch(ObservedSearch):
    """`concepts="rules"`: rules from one half of the sample, checked on the other half."""

    def run(self, inputs: FitInputs, rng: np.random.Generator) -> Found:
        # An answer that only one row gets should be in the half that is searched.
        halves = split(inputs, 2, np.random.default_rng(0))
        answers = inputs.targets[inputs.rows]
        first, second = sorted(halves, key=lambda half: -len(np.unique(answers[half], axis=0)))
        search = Fold(second, rules_from_probes(inputs, first, self.max_concepts))
        check = Fold(first, rules_from_probes(inputs, second, self.max_concepts))
        findings = [with_exact_thresholds(one, inputs, first) for one in search.findings]
        findings = without_overlaps(findings, inputs.sample)
        return Found(findings, len(first), [search, check], [check], not_to_edit=inputs.rows[first])


SEARCHES = {
    "rules": ProbeSearch,
    "observed": ObservedSearch,
    "clusters": ClusterSearch,
    "none": Search,
}

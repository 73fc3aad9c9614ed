"""Step 1 (section 4.1) for any table: the clusters of `paper.py`, with rules as their meanings."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from cpm_core.cmic.columns import Column, Feature, Table, features_of, row_count, z_scores
from cpm_core.cmic.conditions import Condition, Interval, Levels, Rule
from cpm_core.cmic.paper import (
    detector_margins,
    discriminative_clusters,
    members_and_rivals,
    select_features,
)
from cpm_core.errors import InputError

MAX_FEATURES = 1000
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Concepts:
    """Named concepts. A cluster has a linear detector; any other concept is its meaning."""

    meanings: dict[str, Rule]
    detectors: dict[str, list[float]] = field(default_factory=dict)
    features: tuple[Feature, ...] = ()

    @property
    def columns(self) -> list[Hashable]:
        """All that the meanings and the detectors read."""
        named = [column for rule in self.meanings.values() for column in rule.columns]
        return list(dict.fromkeys([*named, *(feature.column for feature in self.features)]))

    def members(self, table: Table) -> dict[str, np.ndarray]:
        """The concept-level data (section 4.1.2): for each concept, whether each row has it."""
        found = {}
        if self.detectors:
            weights = np.array(list(self.detectors.values()))
            starts = range(0, max(row_count(table), 1), _ROWS_AT_ONCE)
            parts = (z_scores(table, self.features, slice(i, i + _ROWS_AT_ONCE)) for i in starts)
            present = np.vstack([detector_margins(part, weights) > 0 for part in parts])
            found = dict(zip(self.detectors, present.T.copy(), strict=True))
        return {n: found[n] if n in found else r.holds(table) for n, r in self.meanings.items()}


def mine_concepts(
    table: Table,
    clusters: int | None,
    size: float | None,
    describe: Callable[[Table, np.ndarray], list[Rule]] | None,
    rng: np.random.Generator,
) -> tuple[list[Rule], list[list[float]], tuple[Feature, ...]]:
    """The clusters' meanings, their detectors, and the features that the detectors read.

    The meanings are the paper's quartile ranges, unless `describe` makes them from the members.
    """
    features = features_of(table)
    if not 0 < len(features) <= MAX_FEATURES:
        raise InputError(
            f"Clustering takes 1 to {MAX_FEATURES} inputs, and the columns make {len(features)} "
            "once categories are spelled out. Choose other columns, or use concepts='rules'."
        )
    inputs = z_scores(table, features)
    if clusters is None:
        clusters = int(np.clip(round(len(inputs) / 30), 2, 60))
    detectors = discriminative_clusters(inputs, clusters, size, rng)
    margins = detector_margins(inputs, detectors).T
    if describe is None:
        meanings = [quartile_meaning(table, features, inputs, one) for one in margins]
    else:
        meanings = describe(table, margins > 0)
    return meanings, detectors.tolist(), features


def quartile_meaning(
    table: Table, features: tuple[Feature, ...], inputs: np.ndarray, margins: np.ndarray
) -> Rule:
    """Section 4.1.3: select features by contrast with the closest non-members, and give ranges."""
    members, rivals = members_and_rivals(margins)
    selected = [features[k] for k in select_features(inputs[members], inputs[rivals])]
    ranges = [_range_condition(one, table[one.column].take(members)) for one in selected]
    return Rule(tuple(condition for condition in ranges if condition is not None))


def _range_condition(feature: Feature, members: Column) -> Condition | None:
    """The members' quartiles of a number, or their commoner value of a category's indicator."""
    if feature.level is not None:
        share = members.as_numbers(feature.level).mean()
        return Levels(feature.column, (feature.level,), negated=bool(share <= 0.5))
    finite = members.values[np.isfinite(members.values)]
    if not len(finite):
        return None
    low, high = np.percentile(finite, [25, 75]).tolist()
    return Interval(feature.column, low, high, is_date=members.kind == "date")

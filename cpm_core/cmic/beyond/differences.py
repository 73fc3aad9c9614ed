"""Why Equation 4 and the intervention differ, where they do."""

import math
from collections.abc import Hashable
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from cpm_core.cmic.beyond.inputs import FitInputs
from cpm_core.cmic.beyond.interventions import Experiment, Intervention, sample_rows
from cpm_core.cmic.columns import Column, read_table
from cpm_core.cmic.effects import Effect, back_door_effect, stratified

_LEAST_GAP = 0.1  # As a share of the larger of the two.
_CANDIDATES = 4
_LEAST_CARRIED = 0.25  # As a share of the gap.
_CLOSE = 0.5  # A correlation ratio.
_GROUPS = 10
_ROWS = 1000
_BY_CHANCE = 0.001


class Differences:
    """Looks for the columns behind a gap, among those that the model reads."""

    def __init__(self, experiment: Experiment, inputs: FitInputs, members: dict[str, np.ndarray]):
        kinds = {name: c.kind for name, c in inputs.varying.items() if name not in inputs.unread}
        some = sample_rows(len(experiment.rows), _ROWS, np.random.default_rng(0))
        rows = experiment.rows[some]
        table = read_table(inputs.frame.iloc[rows], kinds)
        self.groups = {name: _groups(column) for name, column in table.items()}
        self.members = {name: has[rows] for name, has in members.items()}
        self.some = some
        self.together = inputs.together

        def contribution(column: Hashable) -> np.ndarray:
            """(rows, outcomes): each answer, minus the answer with `column` from a random row."""
            shuffled = {column: experiment.rng.permutation(rows)}
            edited = inputs.together.donated(inputs.frame, rows, shuffled)
            return experiment.before[some] - inputs.ask(edited)

        self.contribution = cache(contribution)

    def reason(
        self, name: str, columns: tuple, outcome: int, effect: Effect, asked: Intervention
    ) -> tuple[str, tuple[Hashable, ...]]:
        """The columns `differs` and `companions` of `effects_`."""
        gap = effect.effect - asked.mean
        chance = math.hypot(effect.high - effect.low, asked.high - asked.low) / 2
        larger = max(abs(effect.effect), abs(asked.mean))
        if not abs(gap) > max(chance, _LEAST_GAP * larger):
            return "", ()
        has = self.members[name]
        edited = {other for column in columns for other in self.together.groups[column].columns}
        ratios = {c: _correlation_ratio(has, g) for c, g in self.groups.items() if c not in edited}
        # Adjusting for a concept that overlaps this one can set apart rows that are really alike.
        unlike = [column for column in ratios if ratios[column] > 0]
        candidates = sorted(unlike, key=lambda column: -round(ratios[column], 9))[:_CANDIDATES]
        # Equation 4 is linear, so applied to what a column contributes it gives that column's part.
        confounders = [self.members[node] for node in map(str, effect.adjustment)]
        carried = {}
        for column in candidates:
            cells = stratified(confounders, has, self.contribution(column)[:, outcome])
            carried[column] = back_door_effect(cells.counts, cells.totals) / gap
        if carriers := [column for column in candidates if carried[column] > _LEAST_CARRIED]:
            return "travels", tuple(sorted(carriers, key=lambda column: -carried[column]))
        if has.any() and abs(effect.effect - asked.changes[self.some][has].mean()) < abs(gap) / 2:
            return "members", ()
        close = tuple(column for column in candidates if ratios[column] > _CLOSE)
        if close and abs(effect.effect) > abs(asked.mean):
            return "redundant", close
        return "other", ()


def _groups(column: Column) -> np.ndarray:
    """Tenths of a number, or common categories. The rest, and missing values, share group 0."""
    if column.kind == "category":
        return np.where(np.isin(column.values, column.common_levels(3)), column.values + 1, 0)
    ranks = pd.Series(column.values).rank(pct=True).fillna(0).to_numpy()
    return np.ceil(ranks * _GROUPS).astype(int)


def _correlation_ratio(has: np.ndarray, groups: np.ndarray) -> float:
    """It is 0 if the groups say no more of the concept than chance would, 1 if they settle it."""
    shares = np.bincount(groups, has) / np.bincount(groups).clip(1)
    ratio = float(shares[groups].std() / max(has.std(), 1e-9))
    chance = chdtrc(max(len(np.unique(groups)) - 1, 1), len(has) * ratio**2)
    return ratio if chance < _BY_CHANCE else 0.0

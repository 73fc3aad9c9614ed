"""Search for one short rule, on histograms of the columns.

Each column is cut into bins, and a condition is a set of one column's bins. Every condition has a
cost in nats, the log of the number of ways in which it could have been chosen, so a condition that
only fits noise is not worth adding.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.special import gammaln

from cpm_core.cmic.columns import Column, Table
from cpm_core.cmic.conditions import (
    Condition,
    Interval,
    Levels,
    Rule,
    interval_of_run,
    roundest,
)

MAX_CONDITIONS = 3
_MAX_BINS = 200
_BEAM = 4

# Maps the sums of two row weights over a set of rows to the gain from that set, in nats.
Gain = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class BinCondition:
    rows: np.ndarray  # Whether each row passes.
    bins: np.ndarray  # Whether each bin does. The last holds the missing values.
    cost: float


@dataclass(frozen=True, eq=False)
class CandidateRule:
    conditions: dict[int, BinCondition] = field(default_factory=dict)  # By column number.
    score: float = -math.inf  # Gain minus cost.
    heights: np.ndarray | None = None  # For each row, if this is a curve in its one column.
    curve_cost: float = 0.0  # For a curve's weights.

    @property
    def cost(self) -> float:
        return self.curve_cost + sum(condition.cost for condition in self.conditions.values())

    def without(self, column: int) -> "CandidateRule":
        return CandidateRule({j: c for j, c in self.conditions.items() if j != column})


def _bin_numbers(column: Column) -> np.ndarray:
    """Bins of about equal size, each cut at the roundest number nearby."""
    values = column.values
    present = np.sort(values[~column.missing])
    cuts = np.unique(present)
    if len(cuts) > _MAX_BINS:
        marks = present[np.linspace(0, len(present) - 1, _MAX_BINS).astype(int)]
        marks = np.unique(marks).tolist()
        rounded = np.array([roundest(*pair) for pair in pairwise(marks)] + marks[-1:], values.dtype)
        # Cut on both sides of each, as the model may ask "at least 50" or "more than 50".
        cuts = np.unique(np.r_[rounded, np.nextafter(rounded, -np.inf)])
    bins = np.searchsorted(cuts, values)
    used = np.unique(bins[~column.missing])
    return np.where(column.missing, -1, np.searchsorted(used, bins))


def _bin_levels(column: Column) -> tuple[np.ndarray, list[str]]:
    """A bin for each common level, and one more for all the rest."""
    common = column.common_levels(least_rows=3)
    bins = np.r_[np.full(len(column.levels), len(common)), -1]
    bins[common] = np.arange(len(common))
    return bins[column.values], [column.levels[i] for i in common]


class BinnedTable:
    """A table's columns as bin numbers, and the way back from a candidate to a `Rule`."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.names = list(table)
        self.levels: dict[Hashable, list[str]] = {}
        codes = []
        for name, column in table.items():
            if column.kind == "category":
                bins, self.levels[name] = _bin_levels(column)
            else:
                bins = _bin_numbers(column)
            codes.append(bins)
        self.sizes = np.array([max(bins.max() + 1, 1) for bins in codes])
        self.width = int(self.sizes.max()) + 1
        self.codes = np.column_stack(codes) % self.width  # (rows, columns); missing goes last
        self.slots = self.codes + self.width * np.arange(len(codes))
        self.is_category = np.array([name in self.levels for name in self.names])
        distinct = np.array([len(np.unique(column.values)) for column in table.values()])
        self.is_coarse = ~self.is_category & (distinct > _MAX_BINS)

    def members(self, rule: CandidateRule) -> np.ndarray:
        passed = np.ones(len(self.codes), dtype=bool)
        for condition in rule.conditions.values():
            passed &= condition.rows
        return passed

    def histograms(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(3, columns, bins): for `rows`, the sums of the two `weights`, and their number."""
        slots = self.slots[rows].ravel()
        columns = len(self.names)
        spread = [*(np.repeat(weight[rows], columns) for weight in weights), None]
        sums = [np.bincount(slots, weight, columns * self.width) for weight in spread]
        return np.reshape(sums, (3, columns, self.width))

    def values(self, rule: CandidateRule) -> np.ndarray:
        return self.members(rule) if rule.heights is None else rule.heights

    def reversed(self, rule: CandidateRule, columns: list[int]) -> CandidateRule | None:
        """With the opposite condition on `columns`, unless one would be two ranges of a number."""
        for j in columns:
            old = rule.conditions[j]
            if not (self.is_category[j] or old.bins[0] or old.bins[self.sizes[j] - 1]):
                return None
            bins = np.r_[~old.bins[:-1], (~old.rows & self.table[self.names[j]].missing).any()]
            rule = CandidateRule(rule.conditions | {j: BinCondition(~old.rows, bins, old.cost)})
        return rule

    def readable(self, rule: CandidateRule) -> Rule:
        return Rule(tuple(self._condition(j, rule.conditions[j]) for j in sorted(rule.conditions)))

    def _condition(self, j: int, condition: BinCondition) -> Condition:
        name = self.names[j]
        column = self.table[name]
        or_missing = bool(condition.bins[-1])
        if column.kind == "category":
            levels = self.levels[name]
            inside = tuple(level for i, level in enumerate(levels) if condition.bins[i])
            outside = tuple(level for level in levels if level not in inside)
            pooled = self.sizes[j] > len(levels)
            negated = bool(condition.bins[len(levels)]) if pooled else len(outside) < len(inside)
            return Levels(name, outside if negated else inside, negated, or_missing)
        kept = column.values[condition.rows & ~column.missing]
        if not len(kept):
            return Interval.only_missing(name)
        distinct = np.unique(column.values[~column.missing])
        first, last = np.searchsorted(distinct, [kept.min(), kept.max()]).tolist()
        if len(distinct) == 2 and first == last and (value := float(kept[0])).is_integer():
            return Interval(name, value, value, or_missing, column.kind == "date")
        return interval_of_run(name, column.kind == "date", distinct, first, last, or_missing)


class RuleSearch:
    """Looks for the rule with the best score: the `gain` from its rows, minus its cost."""

    def __init__(self, binned: BinnedTable, weights: np.ndarray, gain: Gain) -> None:
        self.binned = binned
        self.weights = weights  # (2, rows)
        self.gain = gain
        self.rows = len(binned.codes)
        self.least_rows = max(3, self.rows // 400)

    def best_rules(self) -> list[CandidateRule]:
        """Beam search, one condition a step. The best few rules of any length, best first."""
        beam = [CandidateRule()]
        found = {}
        for _ in range(MAX_CONDITIONS):
            longer = [rule for parent in beam for rule in self.extensions(parent, _BEAM)]
            beam = []
            for rule in sorted(longer, key=lambda rule: -rule.score):
                key = self.binned.members(rule).tobytes()
                if key not in found and len(beam) < _BEAM:
                    found[key] = rule
                    beam.append(rule)
        return sorted(found.values(), key=lambda rule: -rule.score)

    def refine(self, rule: CandidateRule) -> CandidateRule:
        """Drop, choose again or add one condition at a time, for as long as that helps."""
        rule = self._scored(rule)
        for _ in range(2 * MAX_CONDITIONS):
            shorter = [rule.without(j) for j in rule.conditions]
            stems = [*shorter, rule] if len(rule.conditions) < MAX_CONDITIONS else shorter
            rivals = [self._scored(rest) for rest in shorter if rest.conditions]
            rivals += [rival for stem in stems for rival in self.extensions(stem, 1)]
            best = max(rivals, key=lambda rival: rival.score, default=rule)
            if best.score <= rule.score + 1e-4:
                break
            rule = best
        return self.sharpen(rule)

    def trim(self, rule: CandidateRule) -> CandidateRule:
        """Drop a condition that only patches a threshold which a bin's edge put slightly off."""
        shorter = [rule.without(j) for j in rule.conditions if len(rule.conditions) > 1]
        rivals = [self.sharpen(self._scored(rest)) for rest in shorter]
        return max([rule, *rivals], key=lambda rival: rival.score)

    def sharpen(self, rule: CandidateRule) -> CandidateRule:
        for j in rule.conditions:
            if self.binned.is_coarse[j]:
                rule = self._move_end(self._move_end(rule, j, 1), j, -1)
        return rule

    def _move_end(self, rule: CandidateRule, j: int, side: int) -> CandidateRule:
        """Move a number's upper (`side` 1) or lower (-1) end off its bin's edge, if that helps."""
        condition = rule.conditions[j]
        values = side * self.binned.table[self.binned.names[j]].values
        inside = np.flatnonzero(condition.rows & ~np.isnan(values))
        if not len(inside) or values[inside].max() == np.nanmax(values):
            return rule
        codes = self.binned.codes[:, j]
        near = np.abs(codes - codes[inside[values[inside].argmax()]]) <= 2
        near &= values >= values[inside].min()
        others = self.binned.members(rule.without(j))
        rows = np.flatnonzero(near & others)
        rows = rows[np.argsort(values[rows], kind="stable")]
        if not len(rows):
            return rule
        core = self.weights @ (others & condition.rows & ~near)
        gains = self.gain(*(core[:, None] + np.cumsum(self.weights[:, rows], axis=1)))
        gains[:-1][values[rows][1:] == values[rows][:-1]] = -np.inf  # Equal values stay together.
        passed = np.where(near, values <= values[rows[gains.round(6).argmax()]], condition.rows)
        moved = replace(condition, rows=passed)
        sharper = self._scored(CandidateRule(rule.conditions | {j: moved}))
        return sharper if sharper.score > rule.score + 1 else rule

    def extensions(self, rule: CandidateRule, count: int) -> list[CandidateRule]:
        """`rule` with one more condition, on each of the `count` columns that help most."""
        binned = self.binned
        sums = binned.histograms(np.flatnonzero(binned.members(rule)), self.weights)
        # Once a category's levels are sorted by their mean, the best subset is a run of them.
        order = np.tile(np.arange(binned.width - 1), (len(binned.names), 1))
        mean = np.where(order < binned.sizes[:, None], (sums[0] / (sums[1] + 1e-9))[:, :-1], np.inf)
        order[binned.is_category] = np.argsort(mean[binned.is_category], axis=1, kind="stable")
        running = np.zeros_like(sums)
        np.cumsum(np.take_along_axis(sums[:, :, :-1], order[None], 2), 2, out=running[:, :, 1:])

        runs = [self._best_runs(running, 0)]
        if sums[2, :, -1].any():
            runs.append(self._best_runs(running, sums[:, :, -1:]))
        score, start, stop, cost = np.stack(runs, axis=1)  # (without/with missing, columns)
        score[:, list(rule.conditions)] = -np.inf
        rules = []
        for j in np.argsort(-score.max(axis=0), kind="stable")[:count].tolist():
            missing = int(score[:, j].argmax())
            if score[missing, j] > -np.inf:
                passes = np.zeros(binned.width, dtype=bool)
                passes[order[j, int(start[missing, j]) : int(stop[missing, j])]] = True
                passes[-1] = missing
                added = {j: BinCondition(passes[binned.codes[:, j]], passes, cost[missing, j])}
                rules.append(CandidateRule(rule.conditions | added, score[missing, j] - rule.cost))
        return rules

    def _best_runs(self, running: np.ndarray, missing: np.ndarray | int) -> np.ndarray:
        """For each column the best run of bins: (4, columns) of score, start, stop and cost.

        Trying all pairs of ends is quadratic in the bins, so fix one end and move the other.
        """
        sizes = self.binned.sizes[:, None]
        columns = np.arange(len(sizes))
        edges = np.arange(running.shape[2])[None]
        log_factorial = gammaln(np.arange(1, running.shape[2] + 2))
        per_column = math.log(len(sizes)) + math.log(self.rows) / 2  # Which column, and BIC.

        def move_other_end(fixed: np.ndarray) -> np.ndarray:
            start = np.minimum(edges, fixed)
            stop = np.maximum(edges, fixed)
            anchor = running[:, columns, fixed[:, 0], None]
            first, second, rows = (running - anchor) * np.sign(edges - fixed) + missing
            cuts = (start > 0).astype(int) + (stop < sizes)
            length = np.minimum(stop - start, sizes)
            subsets = log_factorial[sizes] - log_factorial[length] - log_factorial[sizes - length]
            ways = np.where(self.binned.is_category[:, None], subsets, cuts * np.log(sizes))
            cost = per_column + ways
            allowed = (stop <= sizes) & (rows >= self.least_rows) & (rows < self.rows)
            # Rounded, so that the last bit of a sum does not decide between equal rules.
            score = np.where(allowed, self.gain(first, second) - cost, -np.inf).round(6)
            best = score.argmax(axis=1)
            return np.stack([table[columns, best] for table in (score, start, stop, cost)])

        tries = [move_other_end(np.zeros_like(sizes)), move_other_end(sizes)]
        tries += [move_other_end(end.astype(int)[:, None]) for end in (tries[0][2], tries[1][1])]
        return np.stack(tries)[np.argmax([t[0] for t in tries], axis=0), :, columns].T

    def _scored(self, rule: CandidateRule) -> CandidateRule:
        first, second = self.weights @ self.binned.members(rule)
        return CandidateRule(rule.conditions, float(self.gain(first, second)) - rule.cost)


def short_meanings(table: Table, clusters: np.ndarray) -> list[Rule]:
    """For each of `clusters`, (clusters, rows), the rule that matches its members best by F1."""
    binned = BinnedTable(table)

    def describe(members: np.ndarray) -> Rule:
        def gain(hits: np.ndarray, matched: np.ndarray) -> np.ndarray:
            # Scaled by the rows, to weigh against a cost in nats.
            return len(members) * 2 * hits / (matched + members.sum())

        search = RuleSearch(binned, np.stack([members, np.ones(len(members))]), gain)
        found = search.best_rules()
        return binned.readable(search.refine(found[0])) if found else Rule(())

    return [describe(members) for members in clusters]

"""The rules under which a loss is higher: one model's errors, or the gap between two models.

A search tries so many rules that its best always looks good on its own rows. So the rules are
found on some rows, and tested and measured on the others.
"""

import numpy as np
from scipy import special, stats

from cpm_core.cmic.beyond.candidates import BinnedTable, Gain, RuleSearch
from cpm_core.cmic.columns import Table
from cpm_core.cmic.conditions import Rule
from cpm_explain.reports.privacy import FEWEST_ROWS

_MOST_RULES = 4
_CELLS_SEARCHED = 300_000
_FEWEST_SEARCHED = 2000  # in a wide table that has the rows
_FALSE_ALARMS = 0.025  # The chance that any rule passes, if the loss falls at random.
_LEAST_RATIO = 1.25  # With enough rows, even a trifling excess is more than chance.
_CONTAINS = 0.8
_BOLDNESS = 2  # The search may take more risk than CMIC's, since each rule is tested afterwards.


def split(copies: np.ndarray, columns: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The rows to search, and those to measure on. Rows that are `copies` stay on one side."""
    numbers, firsts = np.unique(copies, return_index=True)
    count = min(len(numbers) // 2, max(_CELLS_SEARCHED // columns, _FEWEST_SEARCHED))
    searched = np.sort(rng.choice(firsts, count, replace=False))
    return searched, np.flatnonzero(~np.isin(copies, copies[searched]))


def find_segments(
    table: Table, loss: np.ndarray, searched: np.ndarray, tested: np.ndarray
) -> list[Rule]:
    """The rules from the `searched` rows that hold up on the `tested` ones, strongest first."""
    candidates = _candidates(table, loss, searched)
    kept = []
    for rule in candidates:
        holds = rule.holds(table)[tested]
        # Each rule must add to those before it, and all that were tried share the false alarms.
        if _chance(loss[tested[holds]], loss[tested[~holds]]) < _FALSE_ALARMS / len(candidates):
            kept.append(rule)
            tested = tested[~holds]
    return kept


def _candidates(table: Table, loss: np.ndarray, rows: np.ndarray) -> list[Rule]:
    """The best rule, then the best for the rows that it leaves, and so on."""
    rules: list[Rule] = []
    for _ in range(_MOST_RULES):
        if len(np.unique(loss[rows])) < 2:
            break
        # From 0 to 1, and capped, so that a few huge errors do not make a rule of their own.
        cap = np.quantile(loss[rows][loss[rows] > loss[rows].min()], 0.98)
        scaled = np.minimum(loss[rows] / cap, 1)
        binned = BinnedTable({name: column.take(rows) for name, column in table.items()})
        search = RuleSearch(binned, np.stack([scaled, np.ones(len(rows))]), _gain(scaled))
        found = search.best_rules()
        if not found or (best := search.trim(search.refine(found[0]))).score <= 0:
            break
        rule = binned.readable(best)
        # Where the loss fades by degrees, the next rule only draws a wider ring around the last.
        if all(rule.holds(table)[earlier.holds(table)].mean() < _CONTAINS for earlier in rules):
            rules.append(rule)
        rows = rows[~binned.members(best)]
    return rules


def _gain(loss: np.ndarray) -> Gain:
    """The log-likelihood ratio for a higher mean in some rows. Exact if `loss` is 0 or 1."""
    mean = loss.mean()
    dispersion = loss.var() / (mean * (1 - mean))

    def surprise(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
        high = special.rel_entr(total.clip(0), rows * mean)
        return high + special.rel_entr((rows - total).clip(0), rows * (1 - mean))

    def gain(total: np.ndarray, rows: np.ndarray) -> np.ndarray:
        ratio = surprise(total, rows) + surprise(loss.sum() - total, len(loss) - rows)
        return np.where(total > rows * mean, _BOLDNESS * ratio / dispersion, 0)

    return gain


def _chance(inside: np.ndarray, outside: np.ndarray) -> float:
    """The p-value for a higher loss inside, or 1 if the rows are too few or the excess small."""
    if min(len(inside), len(outside)) < FEWEST_ROWS:
        return 1
    if inside.mean() <= _LEAST_RATIO * outside.mean():
        return 1
    both = np.r_[inside, outside]
    if len(np.unique(both)) > 2:
        return stats.mannwhitneyu(inside, outside, alternative="greater").pvalue
    high = both == both.max()  # Fisher's exact test
    return stats.hypergeom.sf(high[: len(inside)].sum() - 1, len(both), high.sum(), len(inside))

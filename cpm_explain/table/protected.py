"""The gap in a model's output between groups, split into a direct part and a part for each column.

Each row of a group is paired with a row of the largest group, and turned into it one column at a
time. The protected column goes first, and the change in the output at that step is the direct
part. The others follow in a random order, so each one's mean change is its Shapley value.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.inputs import MIN_ROWS
from cpm_core.cmic.beyond.together import with_donated
from cpm_core.errors import InputError

MAX_GROUPS = 20
_PAIRS = (2000, 10_000)  # at least, and at most
_FEWEST_PAIRS = 200  # in a very wide table
_CELLS_EDITED = 20_000_000
Ask = Callable[[pd.DataFrame], np.ndarray]


def check_groups(name: str, groups: pd.Series) -> list[str]:
    """Refuse what cannot be compared. Returns a note on any groups that are too small."""
    sizes = groups.value_counts()
    if len(sizes) > MAX_GROUPS:
        raise InputError(
            f"--protected {name} has {len(sizes):,} values, and the limit is {MAX_GROUPS} groups. "
            "Define a group in a --concepts file, as in 'older: age >= 60', and give its name."
        )
    if (sizes >= MIN_ROWS).sum() < 2:
        raise InputError(
            f"--protected {name} needs two groups of at least {MIN_ROWS} rows each. Add rows, or "
            "merge small groups."
        )
    if not (small := (sizes < MIN_ROWS).sum()):
        return []
    return [f"{small} group(s) of {name} have under {MIN_ROWS} rows, and are not compared."]


def group_gaps(
    name: str,
    groups: pd.Series,
    own_columns: list[str],
    X: pd.DataFrame,
    outputs: np.ndarray,
    ask: Ask | None,
    rng: np.random.Generator,
) -> dict[str, dict[str, Any]]:
    """For each group against the largest. `own_columns` are those of `X` that define the groups."""
    sizes = groups.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    reference = np.flatnonzero(groups == sizes.index[0])
    gaps = {}
    for group in sizes.index[sizes >= MIN_ROWS][1:]:
        rows = np.flatnonzero(groups == group)
        gap = outputs[rows].mean() - outputs[reference].mean()
        variance = sum(outputs[side].var(ddof=1) / len(side) for side in (rows, reference))
        gaps[group] = {
            "column": name,
            "reference": sizes.index[0],
            "rows": len(rows),
            "reference_rows": len(reference),
            "mean": outputs[rows].mean(),
            "reference_mean": outputs[reference].mean(),
            "gap": gap,
            "gap_interval": _interval(gap, variance),
            "direct": None,
            "through": {},
        }
        if ask is not None:
            gaps[group] |= _split(gap, rows, reference, own_columns, X, ask, rng)
    return gaps


def _split(
    gap: float,
    rows: np.ndarray,
    reference: np.ndarray,
    own_columns: list[str],
    X: pd.DataFrame,
    ask: Ask,
    rng: np.random.Generator,
) -> dict[str, Any]:
    others = [name for name in X if name not in own_columns]
    pairs = int(np.clip(max(len(rows), len(reference)), *_PAIRS))
    pairs = min(pairs, max(_CELLS_EDITED // X.shape[1] ** 2, _FEWEST_PAIRS))
    starts = _dealt(rows, pairs, rng)
    ends = _dealt(reference, pairs, rng)
    turns = rng.random((pairs, len(others))).argsort(axis=1)  # The step at which each changes.

    def answers(steps: int) -> np.ndarray:
        donors: dict[Any, np.ndarray] = dict.fromkeys(own_columns, ends)
        for name, turn in zip(others, turns.T, strict=True):
            donors[name] = np.where(turn < steps, ends, starts)
        return ask(with_donated(X, starts, donors))

    path = np.column_stack([answers(steps) for steps in range(len(others) + 1)])
    by_column = np.take_along_axis(path[:, :-1] - path[:, 1:], turns, axis=1)

    # The direct part is measured on every row of the group, so that anyone can get it again.
    donors: dict[Any, np.ndarray] = dict.fromkeys(own_columns, _dealt(reference, len(rows), rng))
    direct = ask(with_donated(X, rows, {})) - ask(with_donated(X, rows, donors))

    # The pairs are a sample. What they miss of the rest of the gap goes to the columns as far as
    # each moves with the total, so the parts add up, and an unread column keeps exactly 0.
    parts = by_column.mean(axis=0)
    total = by_column.sum(axis=1)
    if total.var() > 0:
        shares = (total - total.mean()) @ by_column / (pairs * total.var())
        parts += shares * (gap - direct.mean() - parts.sum())
    order = np.argsort(-np.abs(parts), kind="stable")
    return {
        "direct": direct.mean(),
        "direct_interval": _interval(direct.mean(), direct.var(ddof=1) / len(direct)),
        "rows_changed": int(np.count_nonzero(direct)),
        "through": {others[i]: parts[i] for i in order},
        "through_intervals": {
            others[i]: _interval(parts[i], _variance_of_mean(by_column[:, i], starts, ends))
            for i in order
        },
    }


def _dealt(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of `rows` in a random order, each as often as any other."""
    return rng.permutation(np.resize(rng.permutation(rows), count))


def _variance_of_mean(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> float:
    """Clustered on both rows of a pair, since pairs that share a row are not independent."""
    centred = values - values.mean()
    clustered = [np.sum(np.bincount(side, centred) ** 2) for side in (starts, ends)]
    return max(sum(clustered) - np.sum(centred**2), *clustered) / len(values) ** 2


def _interval(value: float, variance: float) -> list[float]:
    return [value - 1.96 * variance**0.5, value + 1.96 * variance**0.5]

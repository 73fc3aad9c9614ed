"""The gap in a model's output between groups, split into a direct part and a part for each column.

Each row of a group is paired with a row of the largest group, and turned into it one column at a
time. The protected column goes first, with any that are one thing with it, and the change in the
output at that step is the direct part. The others follow in a random order, so each one's mean
change is its Shapley value.
"""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.inputs import MIN_ROWS
from cpm_core.cmic.beyond.intervals import change, interval
from cpm_core.cmic.beyond.together import Donors, Together
from cpm_core.cmic.predictions import OutputType
from cpm_core.errors import InputError
from cpm_core.names import choose, fold
from cpm_explain.reading.source import Source
from cpm_explain.table.drivers import dealt
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.own_concepts import OwnConcepts

MAX_GROUPS = 20
_PAIRS = (2000, 10_000)  # at least, and at most
_FEWEST_PAIRS = 200  # in a very wide table
_CELLS_EDITED = 20_000_000


@dataclass(frozen=True)
class Protected:
    """Each row's group, and the model's `columns` that say which it is."""

    name: str
    groups: pd.Series
    columns: list[Hashable]


def protected_groups(
    wanted: list[str], source: Source, inputs: TableInputs, own: OwnConcepts
) -> list[Protected]:
    """Each of `wanted` is a column or a concept, or several with commas between."""
    known = set(map(fold, [*source.file.cells, *own.texts]))
    names = [one for text in wanted for one in ([text] if fold(text) in known else text.split(","))]
    found = {one.name: one for one in (_protected(name, source, inputs, own) for name in names)}
    if found and not inputs.numeric and (classes := inputs.predictions.nunique()) > 2:
        raise InputError(
            f"The model predicts {classes} classes. Say which one --protected compares, with "
            "--class NAME."
        )
    return list(found.values())


def _protected(name: str, source: Source, inputs: TableInputs, own: OwnConcepts) -> Protected:
    X = inputs.X
    together = inputs.together
    if fold(name) in set(map(fold, own.texts)) - set(map(fold, source.file.cells)):
        name = choose(name, own.texts, "concept")
        columns = own.columns(name)
        groups = pd.Series(np.where(own.members(name, X), "yes", "no"))
    else:
        name = source.column(name)
        columns = [name]
        groups = source.file.labels(name).loc[X.index].fillna("missing")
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
    if columns == [name] and name not in X:  # The model may read it through dummies or a number.
        together = Together.of(X.assign(**{name: groups}), inputs.declared)
    linked = {one for column in columns for one in together.groups[column].columns}
    return Protected(name, groups, [column for column in X if column in linked])


def group_gaps(
    protected: list[Protected], inputs: TableInputs, seed: int
) -> tuple[dict[str, Any], list[str]]:
    """Each group against its column's largest, by the group's name; and notes on small groups."""
    gaps = []
    notes = []
    for one in protected:
        rng = np.random.default_rng(seed)
        sizes = one.groups.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        if small := (sizes < MIN_ROWS).sum():
            notes.append(
                f"{small} group(s) of {one.name} have under {MIN_ROWS} rows, and are not compared."
            )
        reference = np.flatnonzero(one.groups == sizes.index[0])
        for group in sizes.index[sizes >= MIN_ROWS][1:]:
            rows = np.flatnonzero(one.groups == group)
            gap = {"column": one.name, "group": group, "reference": sizes.index[0]}
            gap |= _gap(rows, reference, inputs)
            if inputs.model is not None:
                gap |= _split(gap["gap"], rows, reference, one.columns, inputs, rng)
            gaps.append(gap)
    uses = Counter(gap["group"] for gap in gaps)
    keys = (g["group"] if uses[g["group"]] == 1 else f"{g['column']} = {g['group']}" for g in gaps)
    return dict(zip(keys, gaps, strict=True)), notes


def _as_numbers(answers: pd.Series, inputs: TableInputs) -> np.ndarray:
    output = OutputType.of(inputs.predictions, "number" if inputs.numeric else "classes")
    return output.targets(answers)[:, 0].astype(float)


def _gap(rows: np.ndarray, reference: np.ndarray, inputs: TableInputs) -> dict[str, Any]:
    outputs = _as_numbers(inputs.predictions, inputs)
    bounds = outputs.min(), outputs.max()
    mean, reference_mean = outputs[rows].mean(), outputs[reference].mean()
    low, high = interval(outputs[rows], bounds=bounds)
    reference_low, reference_high = interval(outputs[reference], bounds=bounds)
    gap = mean - reference_mean
    return {
        "rows": len(rows),
        "reference_rows": len(reference),
        "mean": mean,
        "reference_mean": reference_mean,
        "gap": gap,
        "gap_interval": [  # Newcombe's way to join two intervals that need not be symmetric.
            gap - math.hypot(mean - low, reference_high - reference_mean),
            gap + math.hypot(high - mean, reference_mean - reference_low),
        ],
        "direct": None,
        "through": {},
    }


def _split(
    gap: float,
    rows: np.ndarray,
    reference: np.ndarray,
    own_columns: list[Hashable],
    inputs: TableInputs,
    rng: np.random.Generator,
) -> dict[str, Any]:
    X = inputs.X
    together = inputs.together

    def ask(starts: np.ndarray, donors: Donors) -> np.ndarray:
        assert inputs.model is not None
        return _as_numbers(inputs.model.predict(together.donated(X, starts, donors)), inputs)

    others = [group for group in together.things if set(group.columns).isdisjoint(own_columns)]
    pairs = int(np.clip(max(len(rows), len(reference)), *_PAIRS))
    pairs = min(pairs, max(_CELLS_EDITED // X.shape[1] ** 2, _FEWEST_PAIRS))
    starts = dealt(rows, pairs, rng)
    ends = dealt(reference, pairs, rng)
    places = rng.random((len(others), pairs))
    for nest in together.nests:  # A nested column cannot change before the one that it depends on.
        inside = np.array([group.columns[0] in nest.columns for group in others], bool)
        gates = {name for gate in nest.gates for name in gate}
        is_parent = np.array([not gates.isdisjoint(group.columns) for group in others], bool)
        places[inside & ~is_parent] += places[is_parent].max(axis=0, initial=0)
    turns = places.argsort(axis=0).argsort(axis=0)  # The step at which each changes.

    def answers(steps: int) -> np.ndarray:
        donors = dict.fromkeys(own_columns, ends)
        for group, turn in zip(others, turns, strict=True):
            donors[group.columns[0]] = np.where(turn < steps, ends, starts)
        return ask(starts, donors)

    path = np.array([answers(steps) for steps in range(len(others) + 1)])
    steps = change(path[:-1], path[1:]) if others else path[1:]
    by_column = np.take_along_axis(steps, turns, axis=0)

    # The direct part is measured on every row of the group, so that anyone can get it again.
    lenders = dealt(reference, len(rows), rng)
    direct = change(ask(rows, {}), ask(rows, dict.fromkeys(own_columns, lenders)))

    # The pairs are a sample. What they miss of the rest of the gap goes to the columns as far as
    # each moves with the total, so the parts add up, and an unread column keeps exactly 0.
    total = by_column.sum(axis=0)
    missed = np.zeros(len(others))
    if total.var() > 0:
        shares = by_column @ (total - total.mean()) / (pairs * total.var())
        missed = shares * (gap - direct.mean() - total.mean())
    parts = by_column.mean(axis=1) + missed
    order = np.argsort(-np.abs(parts), kind="stable")
    # A label that no edit changed may yet change in a row that the table lacks.
    bounds = (-1, 1) if own_columns and not (inputs.numeric or direct.any()) else None
    return {
        "columns": own_columns,
        "direct": direct.mean(),
        "direct_interval": interval(direct, [rows, lenders], bounds),
        "rows_changed": int(np.count_nonzero(direct)),
        "through": {others[i].name: parts[i] for i in order},
        "through_intervals": {
            others[i].name: np.add(interval(by_column[i], [starts, ends]), missed[i]) for i in order
        },
    }

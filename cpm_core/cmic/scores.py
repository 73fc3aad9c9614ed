"""Two standard graph scores to compare with Equation 3, and the data that all scores work from.

A score is one node's penalised log-likelihood given its parents, in nats.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from cpm_core.cmic.columns import group_rows, one_row_per_group
from cpm_core.cmic.regression import fit_additive

Parents = frozenset[int]
_LARGEST_DENSE_TABLE = 100_000


class NodeData:
    """A column for each node, as codes from zero. Only the sink may hold floats: a number."""

    def __init__(self, columns: Sequence[np.ndarray], sink: int | None) -> None:
        self.columns = columns
        self.sink = sink
        self.rows = len(columns[0])
        self.penalty = math.log(self.rows) / 2  # For one parameter.
        # Counting needs each distinct row only once, with its number of repeats.
        discrete = [np.zeros(self.rows, int) if c.dtype.kind == "f" else c for c in columns]
        groups = group_rows(discrete, self.rows)
        distinct = one_row_per_group(groups)
        self.codes = [column[distinct].astype(np.intp) for column in discrete]
        self.repeats = np.bincount(groups).astype(float)
        self.sizes = [int(codes.max()) + 1 for codes in self.codes]
        self.n_log_n = np.arange(self.rows + 1) * np.log(np.arange(self.rows + 1).clip(1))
        # Cached, because many scores share a set of nodes.
        self.joint_term = cache(lambda nodes: self.sum_n_log_n(self.settings(nodes)))

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the nodes and then, if the sink has more than two classes, of each one's indicator."""
        columns = [c / (c.std() or 1) if c.dtype.kind == "f" else c for c in self.columns]
        if self.sink is not None and self.sizes[self.sink] > 2:
            columns += [columns[self.sink] == k for k in range(self.sizes[self.sink])]
        return np.atleast_2d(np.cov(columns, bias=True))

    def is_number(self, node: int) -> bool:
        return self.columns[node].dtype.kind == "f"

    def possible_settings(self, nodes: Parents) -> int:
        return math.prod(self.sizes[node] for node in nodes)

    def settings(self, nodes: Parents) -> np.ndarray:
        """For each distinct row, a number for its values of `nodes`."""
        if not nodes or self.possible_settings(nodes) > _LARGEST_DENSE_TABLE:
            return group_rows((self.codes[node] for node in sorted(nodes)), len(self.repeats))
        first, *others = sorted(nodes)
        setting = self.codes[first]
        for node in others:
            setting = setting * self.sizes[node] + self.codes[node]
        return setting

    def sum_n_log_n(self, codes: np.ndarray) -> float:
        """Over the values of `codes`, where n is the number of rows that have the value."""
        return float(self.n_log_n[np.bincount(codes, self.repeats).astype(np.intp)].sum())

    def residuals(self, child: int, parents: Parents) -> tuple[np.ndarray, float, int]:
        """A number minus its mean in each setting of the parents; the spread; the settings seen."""
        values = self.columns[child]
        groups = group_rows((self.columns[node] for node in sorted(parents)), self.rows)
        means = np.bincount(groups, values) / np.bincount(groups)
        residuals = values - means[groups]
        return residuals, max(residuals.std(), 1e-3 * values.std(), 1e-150), len(means)


def bic_score(data: NodeData, child: int, parents: Parents) -> float:
    """BIC, with a full probability table or, for a number, a mean for each setting."""
    penalty = data.penalty * data.possible_settings(parents)
    if data.is_number(child):
        _, spread, _ = data.residuals(child, parents)
        return -data.rows * math.log(spread) - penalty
    likelihood = data.joint_term(parents | {child}) - data.joint_term(parents)
    return likelihood - penalty * (data.sizes[child] - 1)


def logistic_score(data: NodeData, child: int, parents: Parents) -> float:
    """BIC too, but the sink may instead add up its parents, at one weight each."""
    table_score = bic_score(data, child, parents)
    if child != data.sink or len(parents) < 2:
        return table_score
    values = data.columns[child]
    dummies = [data.columns[p] == k for p in sorted(parents) for k in range(1, data.sizes[p])]
    penalty = data.penalty * (len(dummies) + 1)
    if data.is_number(child):
        return max(table_score, -fit_additive(dummies, values, numeric=True).loss - penalty)
    # Many classes as a chain of yes/no questions: the first? If not, the second? And so on.
    score = 0.0
    for k in range(data.sizes[child] - 1):
        rest = values >= k
        answers = (values[rest] == k).astype(float)
        score -= fit_additive([d[rest] for d in dummies], answers, numeric=False).loss + penalty
    return max(table_score, score)

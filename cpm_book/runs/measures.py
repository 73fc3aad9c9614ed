"""A score on the committed CEBaB records, with its interval and the records behind it.

Every score resamples the same test reviews in the same way, so the difference of two is paired.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cpm_book.datasets.generated import SIGNS
from cpm_book.runs import scores
from cpm_book.runs.plan import MORE_SEEDS, PAPER_SEEDS
from cpm_book.runs.queue import recorded_in
from cpm_book.runs.records import RECORD, Record, read_record
from cpm_book.runs.spec import PAIRED, Spec
from cpm_core.metrics import DISTANCES, no_effect_error, resampled_sums


class Run(NamedTuple):
    """One explainer, over whichever seeds have been recorded."""

    backbone: str
    method: str
    pairs: str = "human"
    variant: str = ""
    profile: str = "book"

    def records(self) -> list[Record]:
        found = []
        for seed in PAPER_SEEDS if self.profile == "paper" else (0, *MORE_SEEDS):
            if folder := recorded_in(Spec("cebab", *self, seed)):
                found.append(_opened(folder, _stamp(folder)))
        return found


def _stamp(folder: Path) -> int:
    return (folder / RECORD).stat().st_mtime_ns


@cache
def _opened(folder: Path, stamp: int) -> Record:
    return read_record(folder)


@dataclass(frozen=True)
class Measure:
    """`values[0]` is the score itself, and the rest its value in each resample."""

    values: np.ndarray
    records: tuple[Record, ...]

    @property
    def mean(self) -> float:
        return float(self.values[0])

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.values[1:], [0.025, 0.975])
        return float(low), float(high)

    @property
    def seeds(self) -> int:
        return len({record["spec"]["seed"] for record in self.records})

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(record.folder.name for record in self.records))

    def __sub__(self, other: "Measure") -> "Measure":
        return Measure(self.values - other.values, self.records + other.records)

    def __truediv__(self, other: "Measure") -> "Measure":
        return Measure(self.values / other.values, self.records + other.records)

    def __format__(self, spec: str) -> str:
        """As "0.44 [0.41, 0.47]"."""
        low, high = (format(end, spec.replace("+", "") or "z.2f") for end in self.interval)
        return f"{format(self.mean, spec or 'z.2f')} [{low}, {high}]"


Score = Callable[[scores.Arrays], np.ndarray]  # a record's arrays to a `Measure`'s values


def measure(records: Sequence[Record], score: Score) -> Measure | None:
    """The mean over the records, which are one for each seed. None if there are none."""
    if not records:
        return None
    return Measure(np.mean([score(one.arrays) for one in records], axis=0), tuple(records))


def alongside(*runs: Run) -> list[list[Record]]:
    """Each run's records, on one black box for each seed, which all of them have explained.

    A main run's `paired` repeat stands in where its own record is of another black box.
    """
    found = [_by_black_box(run) for run in runs]
    chosen: dict[int, str] = {}
    for black_box, record in found[0].items():
        if all(black_box in some for some in found):
            chosen.setdefault(record["spec"]["seed"], black_box)
    return [[some[black_box] for black_box in chosen.values()] for some in found]


def _by_black_box(run: Run) -> dict[str, Record]:
    found = {record["black_box"]: record for record in run.records()}
    for record in () if run.variant else run._replace(variant=PAIRED).records():
        found.setdefault(record["black_box"], record)
    return found


def pair_mean(
    values: np.ndarray | pd.Series, arrays: scores.Arrays, split: str = "test"
) -> np.ndarray:
    """A `Measure`'s values for the mean of something that each pair has."""
    columns = np.column_stack([values, np.ones(len(values))])
    total, count = resampled_sums(columns, scores.pair_reviews(arrays, split)).T
    return total / count


def error(distance: str, estimate: str = "effect", split: str = "test") -> Score:
    return lambda arrays: pair_mean(
        scores.pair_errors(arrays, split, estimate)[distance], arrays, split
    )


def control(distance: str = DISTANCES[0]) -> Score:
    """The error of answering "no effect"."""
    return lambda arrays: pair_mean(no_effect_error(scores.true_effects(arrays))[distance], arrays)


def self_error(distance: str) -> Score:
    return lambda arrays: error(distance)(scores.self_explained(arrays))


def macro_f1(model: str = "proxy") -> Score:
    """`model` is "proxy" or "black_box"."""

    def score(arrays: scores.Arrays) -> np.ndarray:
        classes = np.eye(len(arrays["classes"]))
        true, said = classes[arrays["test_label"]], classes[arrays[f"test_{model}"].argmax(1)]
        sums = resampled_sums(np.hstack([2 * true * said, true + said]), arrays["test_group"])
        hits, both = np.hsplit(sums, 2)
        return (hits / both.clip(min=1)).mean(1)

    return score


def correlation(concept: str, debiased: str | None = None) -> Score:
    """Pearson's, of a concept's true label with the top class's probability (Figure 5).

    The probability is the black box's, or the proxy's with the concept `debiased` made unknown.
    """

    def score(arrays: scores.Arrays) -> np.ndarray:
        concepts = list(dict.fromkeys(arrays["interventions"][:, 0]))
        outputs = (
            arrays["test_debiased"][concepts.index(debiased)]
            if debiased
            else arrays["test_black_box"]
        )
        labels = arrays["test_concepts"][:, concepts.index(concept)]
        x = np.array([SIGNS[value] for value in arrays["interventions"][:, 1]])[labels]
        y = outputs[:, -1].astype(float)
        moments = np.column_stack([np.ones_like(y), x, y, x * x, y * y, x * y])
        n, *sums = resampled_sums(moments * (labels >= 0)[:, None], arrays["test_group"]).T
        x, y, xx, yy, xy = (total / n for total in sums)
        return (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))

    return score

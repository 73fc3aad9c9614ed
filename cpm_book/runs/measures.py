"""A score on the committed CEBaB records, with its interval and the records behind it.

Every score resamples the same test reviews and the same seeds in the same way, so the difference
of two is paired.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cpm_book.datasets.generated import SIGNS
from cpm_book.runs import scores
from cpm_book.runs.plan import FURTHER_SEEDS, MORE_SEEDS, PAPER_SEEDS
from cpm_book.runs.records import Record, text_record
from cpm_book.runs.spec import Spec, repeat_variants
from cpm_core.errors import InputError
from cpm_core.metrics import DISTANCES, no_effect_error, resampled_sums
from cpm_core.names import choose
from cpm_core.proxy.settings import BACKBONES


class Run(NamedTuple):
    """One explainer, over whichever seeds have been recorded."""

    backbone: str
    method: str
    pairs: str = "human"
    variant: str = ""
    profile: str = "book"

    def records(self) -> list[Record]:
        """One for each recorded seed. It is an error if there is none."""
        if found := self.records_so_far():
            return found
        flags = " ".join(f"--{name} {value}" for name, value in self._asdict().items() if value)
        raise InputError(
            "This run has no record. `cpm results` lists those that have one. "
            f"To score it yourself, run: cpm train {flags} --out DIR"
        )

    def records_so_far(self) -> list[Record]:
        """As `records`, but empty for a run that could be made and has not been."""
        spec = replace(Spec("cebab", *self), backbone=choose(self.backbone, BACKBONES, "backbone"))
        spec = spec.checked()
        seeds = PAPER_SEEDS if spec.profile == "paper" else (0, *MORE_SEEDS, *FURTHER_SEEDS)
        found = (text_record(replace(spec, seed=seed).name) for seed in seeds)
        return [record for record in found if record]


@dataclass(frozen=True)
class Measure:
    """`values[0]` is the score itself, and the rest its value in each resample."""

    values: np.ndarray
    records: tuple[Record, ...] = ()
    by_seed: dict[int, float] = field(default_factory=dict)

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

    def __sub__(self, other: "Measure") -> "Measure":
        return self._combine(operator.sub, other)

    def __truediv__(self, other: "Measure") -> "Measure":
        return self._combine(operator.truediv, other)

    def _combine(self, operation: Callable, other: "Measure") -> "Measure":
        shared = (seed for seed in self.by_seed if seed in other.by_seed)
        by_seed = {seed: operation(self.by_seed[seed], other.by_seed[seed]) for seed in shared}
        return Measure(operation(self.values, other.values), self.records + other.records, by_seed)

    def __format__(self, spec: str) -> str:
        """As "0.44 [0.41, 0.47]"."""
        low, high = (format(end, spec.replace("+", "") or "z.2f") for end in self.interval)
        return f"{format(self.mean, spec or 'z.2f')} [{low}, {high}]"


Score = Callable[[scores.Arrays], np.ndarray]  # a record's arrays to a `Measure`'s values


def measure(records: Sequence[Record], score: Score) -> Measure | None:
    """The mean over the records, which are one for each seed. None if there are none.

    Each resample also draws the seeds with replacement, so the interval allows for training.
    """
    if not records:
        return None
    values = {record["spec"]["seed"]: score(record.arrays) for record in records}
    columns = np.column_stack(list(values.values()))  # (1 + resamples, seeds)
    drawn = np.random.default_rng(1).integers(len(values), size=columns.shape)
    drawn[0] = np.arange(len(values))
    means = np.take_along_axis(columns, drawn, axis=1).mean(axis=1)
    return Measure(means, tuple(records), {seed: float(one[0]) for seed, one in values.items()})


def alongside(*runs: Run) -> list[list[Record]]:
    """Each run's records, on one black box for each seed, which all of them have explained.

    A main run's `paired` repeat stands in where its own record is of another black box.
    """
    by_run = [_by_black_box(run) for run in runs]
    shared: dict[int, str] = {}  # for each seed, a black box
    for black_box, record in by_run[0].items():
        if all(black_box in records for records in by_run):
            shared.setdefault(record["spec"]["seed"], black_box)
    return [[records[black_box] for black_box in shared.values()] for records in by_run]


def other_black_boxes(records: Iterable[Record]) -> Iterator[Record]:
    """Those of the records that do not explain the main run's black box.

    The main run is CPM_HI on human pairs. For a seed that it lacks, the first seen counts as main.
    """
    main: dict[Spec, str] = {}
    for record in records:
        spec = replace(Spec(**record["spec"]), method="hi", pairs="human", variant="")
        usual = main.setdefault(spec, (text_record(spec.name) or record)["black_box"])
        if record["black_box"] != usual:
            yield record


def _by_black_box(run: Run) -> dict[str, Record]:
    found = {record["black_box"]: record for record in run.records_so_far()}
    if run.variant:
        return found
    for variant in repeat_variants():
        repeats = run._replace(variant=variant).records_so_far()
        if not repeats:
            break
        for record in repeats:
            found.setdefault(record["black_box"], record)
    return found


def mean_by_review(values: ArrayLike, reviews: ArrayLike) -> np.ndarray:
    """A `Measure`'s values for the mean of something that each pair has."""
    columns = np.column_stack([values, np.ones(np.shape(values))])
    total, count = resampled_sums(columns, reviews).T
    return total / count


def pair_mean(values: ArrayLike, arrays: scores.Arrays, split: str = "test") -> np.ndarray:
    return mean_by_review(values, scores.pair_reviews(arrays, split))


def error(distance: str, estimate: str = "effect", split: str = "test") -> Score:
    def score(arrays: scores.Arrays) -> np.ndarray:
        return pair_mean(scores.pair_errors(arrays, split, estimate)[distance], arrays, split)

    return score


def control(distance: str = DISTANCES[0]) -> Score:
    """The error of answering "no effect"."""
    return lambda arrays: pair_mean(no_effect_error(scores.true_effects(arrays))[distance], arrays)


def self_error(distance: str, estimate: str = "effect") -> Score:
    def score(arrays: scores.Arrays) -> np.ndarray:
        chosen = {**arrays, "test_effect": arrays[f"test_{estimate}"]}
        return error(distance)(scores.self_explained(chosen))

    return score


def mean_output_error(distance: str) -> Score:
    """Of always predicting the mean output of the training texts that a run of Random drew."""

    def score(arrays: scores.Arrays) -> np.ndarray:
        before = arrays["test_black_box"][arrays["test_base"]].astype(float)
        mean_output = (before + arrays["test_effect"]).mean(axis=0)
        return error(distance)({**arrays, "test_effect": mean_output - before})

    return score


def macro_f1(model: str = "proxy") -> Score:
    """`model` is "proxy" or "black_box"."""

    def score(arrays: scores.Arrays) -> np.ndarray:
        one_hot = np.eye(len(arrays["classes"]))
        true = one_hot[arrays["test_label"]]
        predicted = one_hot[arrays[f"test_{model}"].argmax(1)]
        # A class's F1 is 2 × its hits, divided by its true plus its predicted count.
        terms = np.hstack([2 * true * predicted, true + predicted])
        numerators, denominators = np.hsplit(resampled_sums(terms, arrays["test_group"]), 2)
        return (numerators / denominators.clip(min=1)).mean(1)

    return score


def correlation(concept: str, debiased: str | None = None) -> Score:
    """Pearson's, of a concept's true label with the top class's probability (Figure 5).

    The probability is the black box's, or the proxy's with the concept `debiased` made unknown.
    """

    def score(arrays: scores.Arrays) -> np.ndarray:
        concepts = list(dict.fromkeys(arrays["interventions"][:, 0]))
        outputs = arrays["test_black_box"]
        if debiased:
            outputs = arrays["test_debiased"][concepts.index(debiased)]
        labels = arrays["test_concepts"][:, concepts.index(concept)]
        x = np.array([SIGNS[value] for value in arrays["interventions"][:, 1]])[labels]
        y = outputs[:, -1].astype(float)
        moments = np.column_stack([np.ones_like(y), x, y, x * x, y * y, x * y])
        moments[labels < 0] = 0  # a text with no label does not count
        n, *sums = resampled_sums(moments, arrays["test_group"]).T
        x, y, xx, yy, xy = (total / n for total in sums)
        return (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))

    return score

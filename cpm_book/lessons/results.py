"""Tables that set our recorded results beside the CPM paper's. Nothing here needs torch."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from cpm_book.lessons.display import table
from cpm_book.runs import measures
from cpm_book.runs.claims import NOT_RUN
from cpm_book.runs.cpm_results import MODELS, paper_table
from cpm_book.runs.measures import Measure, Run, Score, measure, other_black_boxes
from cpm_book.runs.records import mixed_black_boxes
from cpm_book.runs.scores import Arrays
from cpm_core.names import listed

Cell = Callable[[str], Measure | None]  # from a backbone's name
Shown = tuple[str, Measure | None]  # a cell's backbone, and its measure if it has been run
_MORE_SEEDS = "*"
_OTHER_BLACK_BOX = "‡"


def on_each_backbone(
    score: Score, method: str = "hi", pairs: str = "human", variant: str = ""
) -> dict[str, Measure | None]:
    """One explainer's score for each backbone, or None where it has no record."""
    return {
        name: measure(Run(name, method, pairs, variant).records_so_far(), score) for name in MODELS
    }


def relative_l2(arrays: Arrays) -> np.ndarray:
    """A `Score`: the L2 error, divided by that of answering "no effect"."""
    return measures.error("l2")(arrays) / measures.control()(arrays)


def paper_scores(number: str, metric: str, model: str = "BERT") -> dict[tuple[str, str], float]:
    """One column of a published table, by training pairs and method."""
    cells = paper_table(number).query("metric == @metric and model == @model")
    return cells.set_index(["counterfactuals", "method"])["mean"].to_dict()


def describe(*groups: Mapping[str, Measure | None]) -> str:
    """A caption's account of these measures, for a chart or table that has no marks."""
    shown = [found for group in groups for found in group.values() if found]
    counts = sorted({found.seeds for found in shown})
    seeds = "one seed" if counts == [1] else f"{listed([str(n) for n in counts], 'or')} seeds"
    sentences = [f"Recorded on CEBaB's test set: profile book, {seeds}."]
    if len(counts) > 1:
        sentences.append(
            "Each seed has its own black box, so scores with different numbers of seeds compare "
            "only roughly."
        )
    records = [record for found in shown for record in found.records]
    if mixed := [MODELS[backbone] for backbone in mixed_black_boxes(records)]:
        sentences.append(
            f"Some runs on {' and '.join(mixed)} explain a black box that was trained again on "
            "another machine, so they compare only roughly with the others."
        )
    return " ".join(sentences)


def source(shown: Iterable[Shown], results: str) -> str:
    """A caption's account of these measures, each given with its backbone."""
    shown = list(shown)
    fewest, *more = _seed_counts(shown)
    seeds = "one seed" if fewest == 1 else f"{fewest} seeds"
    for rank, count in enumerate(more, 1):
        seeds += f", or {count} where marked {_MORE_SEEDS * rank}"
    sentences = [f"CEBaB, recorded: profile book, {seeds}."]
    marks = _marks(shown)
    if any(_OTHER_BLACK_BOX in mark for mark in marks):
        sentences.append(
            f"{_OTHER_BLACK_BOX} marks a run on another black box than the backbone's main run, "
            "trained by the same recipe on another machine."
        )
    if any(2 * _OTHER_BLACK_BOX in mark for mark in marks):
        sentences.append(f"{2 * _OTHER_BLACK_BOX} marks yet another, and so on.")
    if any(marks):
        sentences.append("Cells with different marks compare only roughly.")
    if not all(found for _, found in shown):
        sentences.append(f"What is not run, `cpm reproduce {results}` fills.")
    return " ".join(sentences)


def _seed_counts(shown: Sequence[Shown]) -> list[int]:
    """The numbers of seeds that the cells have, lowest first."""
    return sorted({found.seeds for _, found in shown if found}) or [1]


def _marks(shown: Sequence[Shown]) -> list[str]:
    """Each cell's marks: a * for each smaller number of seeds, and ‡ for another black box.

    Within a backbone, the first other black box has one ‡, the next has two, and so on.
    """
    counts = _seed_counts(shown)
    records = [one for _, found in shown if found for one in found.records]
    elsewhere = {one["black_box"] for one in other_black_boxes(records)}
    groups: dict[str, list[set[str]]] = {backbone: [set()] for backbone, _ in shown}
    marks = []
    for backbone, found in shown:
        others = {one["black_box"] for one in found.records} & elsewhere if found else set()
        if others not in groups[backbone]:
            groups[backbone].append(others)
        seeds_mark = _MORE_SEEDS * counts.index(found.seeds) if found else ""
        marks.append(seeds_mark + _OTHER_BLACK_BOX * groups[backbone].index(others))
    return marks


def by_backbone(
    rows: Mapping[str, Cell],
    caption: str,
    results: str,
    backbones: Iterable[str] = MODELS,
    digits: int = 2,
) -> None:
    """Show a row for each measure and a column for each backbone, with 95% intervals."""
    places = [(backbone, row) for backbone in backbones for row in rows]
    shown = [(backbone, rows[row](backbone)) for backbone, row in places]
    columns: dict[str, dict[str, str]] = {}
    for (backbone, row), (_, found), mark in zip(places, shown, _marks(shown), strict=True):
        text = f"{found:.{digits}f}{mark}" if found else NOT_RUN
        columns.setdefault(MODELS[backbone], {})[row] = text
    table(pd.DataFrame(columns), f"{caption} {source(shown, results)}")

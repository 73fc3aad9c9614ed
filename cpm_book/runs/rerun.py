"""Training a record's run again from nothing, and comparing the metrics."""

import math
import os
import random
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from cpm_book.datasets.fetch import download_dir
from cpm_book.runs import cmic
from cpm_book.runs.forecast import expected_seconds, rewriting_seconds
from cpm_book.runs.records import RECORD, Record, all_records, read_record
from cpm_book.runs.seeds import Sample, margin, pooled
from cpm_book.runs.spec import BLACK_BOX, Spec
from cpm_book.runs.verify import Problem, record_folders
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.names import choose
from cpm_explain.cache import cache_dir

# On another processor the same seed trains another model, so a rerun may differ as two seeds do,
# but by no more than this. CMIC's searches are far steadier.
LARGEST_TOLERANCE = {"text": 0.05, "cmic": 0.02}
_EDGES_SHARE = 0.2  # in its place, for the number of edges in a graph
_LEAST_TOLERANCE = 0.002  # for a figure that every seed gives alike
# A CMIC record times only its main fits, which are roughly this share of the run. A forest's run
# also fits eight more times.
_TIMED_SHARE = {"RF": 0.2, "other": 0.5}


class Rerun(NamedTuple):
    """`tolerance` is the largest that a score of this kind of record is given."""

    record: str
    tolerance: float
    tolerances: dict[str, float]
    recorded: dict[str, float]
    rerun: dict[str, float]

    def problems(self) -> list[Problem]:
        return [
            Problem(self.record, f"{name} was {then}, and is {self.rerun.get(name)} when run again")
            for name, then in self.recorded.items()
            if not abs(self.rerun.get(name, math.nan) - then) <= self.tolerances[name]
        ]


def figures(record: Record) -> dict[str, float]:
    """What a rerun compares: the scores, and for CMIC each variant's graph and effects too."""
    found = {name: value for name, value in record["metrics"].items() if value is not None}
    for variant, stored in record.content.get("variants", {}).items():
        sizes = [abs(effect) for effect in stored["effects"]["effect"] if effect is not None]
        found[f"{variant}_largest_effect"] = max(sizes, default=0)
        found[f"{variant}_mean_effect"] = fmean(sizes or [0])
        found[f"{variant}_edges"] = cmic.CmicRun(record).graph(variant).number_of_edges()
    return found


def tolerances(record: Record, largest: float) -> dict[str, float]:
    """How far apart two seeds fall 95% of the time, in the runs of this kind and data set."""
    by_run: dict[str, dict[int, dict[str, float]]] = defaultdict(dict)
    for other in all_records(record["kind"]):
        spec = other["spec"]
        if spec["dataset"] == record["spec"]["dataset"]:
            by_run[digest(spec | {"seed": None})][spec["seed"]] = figures(other)
    runs = [seeds.values() for seeds in by_run.values()]
    found = {}
    for name, value in figures(record).items():
        spread = pooled([one[name] for one in run if name in one] for run in runs)
        apart = margin(Sample(0, 1, spread), Sample(0, 1, None))
        most = max(1, _EDGES_SHARE * value) if name.endswith("_edges") else largest
        found[name] = max(min(apart, most), _LEAST_TOLERANCE)
    return found


def find_record(given: str) -> Record:
    """By its folder, its `record.json` or its name."""
    path = Path(given).parent if Path(given).name == RECORD else Path(given)
    if path.is_dir():
        return read_record(path)
    folders = {folder.name: folder for folder in record_folders()}
    try:
        return read_record(folders[choose(path.name, folders, "record")])
    except InputError as error:
        # Hundreds of names would bury the hint.
        cause = str(error).partition(" Choose from")[0]
        raise InputError(f"{cause} Give a folder under data/results, or its name.") from None


def rerun(record: Record) -> Rerun:
    """Uses a cache of its own, so that no trained model is reused. An interrupted rerun resumes."""
    kind = "cmic" if record["kind"] == "cmic" else "text"
    scratch = cache_dir() / "reruns" / digest(record["spec"])[:12]
    data = os.environ.get("CPM_DATA_DIR") or str(download_dir())
    with _environment(CPM_CACHE_DIR=str(scratch), CPM_DATA_DIR=data):
        again = figures(_run(record, scratch / "run"))
    shutil.rmtree(scratch)
    largest = LARGEST_TOLERANCE[kind]
    return Rerun(record.folder.name, largest, tolerances(record, largest), figures(record), again)


def rerun_seconds(record: Record, others: Sequence[Record]) -> float:
    """Roughly how long a rerun takes on one CPU core, or NaN if the records do not say."""
    if record["kind"] == "cmic":
        timed = sum(variant.get("seconds", 0) for variant in record["variants"].values())
        share = _TIMED_SHARE.get(record["spec"]["classifier"], _TIMED_SHARE["other"])
        return timed / share or math.nan
    spec = Spec(**record["spec"])
    trained = [one for one in others if one["kind"] != "cmic"]
    return sum(
        expected_seconds(part, trained, False, record["precision"])
        + rewriting_seconds(part, trained, False)
        for part in {spec, spec.black_box(), *spec.parts()}
    )


def rerun_some(minutes: float, say: Callable[[str], None]) -> tuple[list[Rerun], list[str]]:
    """Go through the records in random order, and rerun each that should fit in the time left.

    Also gives a sentence on each one that could not be run here.
    """
    records = all_records()
    deadline = time.monotonic() + 60 * minutes
    reruns = []
    notes = []
    for record in random.sample(records, len(records)):
        if rerun_seconds(record, records) <= deadline - time.monotonic():
            say(f"Running {record.folder.name} again")
            try:
                reruns.append(rerun(record))
            except InputError as error:  # such as a data set that cannot be had
                notes.append(f"`{record.folder.name}` was drawn, but could not be run: {error}")
                say(notes[-1])
    return reruns, notes


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _run(record: Record, folder: Path) -> Record:
    if record["kind"] == "cmic":
        return cmic.run(cmic.CmicSpec(**record["spec"]), folder).record
    from cpm_book.runs.black_boxes import BlackBoxStore
    from cpm_book.runs.pipeline import run

    spec = Spec(**record["spec"])
    if record["kind"] == BLACK_BOX:
        return BlackBoxStore().black_box(spec)
    return run(spec, folder, keep_proxy=False)

"""How long runs will take, scaled from the seconds in the records of similar runs."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from math import nan
from statistics import median
from typing import Any

from cpm_book.baselines.catalogue import EDITOR
from cpm_book.runs.plan import SHAPES
from cpm_book.runs.records import Record
from cpm_book.runs.spec import Spec

# The recorded trainings took 10 to 50 times as long on one CPU core as on an H200.
GPU_SPEEDUP = 20
_REWRITER_GPU_SPEEDUP = 250  # Its large batches suit a GPU better.
_MUST_MATCH = ("dataset", "profile", "method")
_AMOUNT_OF_WORK = ("epochs", "max_steps", "edits", "rewrites")


def rewriting_seconds(spec: Spec, records: Sequence[Record], gpu: bool) -> float:
    """Fine-tuning the rewriter and writing its rewrites, which an editor's own time leaves out."""
    if spec.method != EDITOR:
        return 0
    wanted = replace(spec, backbone="", seed=0)
    for record in records:
        cost = record.content.get("notes", {}).get("rewriter")
        if cost and replace(Spec(**record["spec"]), backbone="", seed=0) == wanted:
            return float(cost["seconds"]) * _slowdown(cost, gpu, _REWRITER_GPU_SPEEDUP)
    return nan


def _slowdown(recorded: Any, gpu: bool, speedup: float) -> float:
    """How many times as long a run takes here as it took where it was recorded."""
    if gpu == _was_on_gpu(recorded):
        return 1
    return 1 / speedup if gpu else speedup


def _was_on_gpu(recorded: Any) -> bool:
    return recorded["hardware"]["device"] not in ("cpu", "mps")


def expected_seconds(spec: Spec, records: Sequence[Record], gpu: bool, precision: str) -> float:
    """The median over the closest records, or NaN if none is of a similar run.

    A similar run trains by the same method, for as long, on a network of the same size.
    """
    if spec.backbone not in SHAPES:
        return nan
    shape = SHAPES[spec.backbone]
    settings = asdict(spec.settings(shape))
    wanted = (shape.depth, shape.width, *map(settings.get, _AMOUNT_OF_WORK))
    by_closeness: dict[tuple[bool, ...], list[float]] = {}
    for record in records:
        if any(record["spec"][key] != getattr(spec, key) for key in _MUST_MATCH):
            continue
        size = (record["shape"]["depth"], record["shape"]["width"])
        if (*size, *map(record["settings"].get, _AMOUNT_OF_WORK)) != wanted:
            continue
        seconds = record["seconds"]
        if settings.get("epochs"):  # training takes time in proportion to the blocks that it trains
            trained_there = shape.depth - record["settings"]["frozen"]
            seconds *= (shape.depth - settings["frozen"]) / trained_there
        seconds *= _slowdown(record, gpu, GPU_SPEEDUP)
        same_device = gpu == _was_on_gpu(record)
        same_pairs = record["spec"]["pairs"] == spec.pairs
        closeness = (same_device, same_pairs, record["precision"] == precision)
        by_closeness.setdefault(closeness, []).append(seconds)
    return median(by_closeness[max(by_closeness)]) if by_closeness else nan

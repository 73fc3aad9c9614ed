"""Checking each record against its own arrays, the other records and today's recipe."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from cpm_book.datasets.cebab import CEBAB
from cpm_book.runs import cmic, scores, verify_cmic
from cpm_book.runs.combined import explain_by_combining
from cpm_book.runs.queue import recorded_parts
from cpm_book.runs.records import ARRAYS, PLAY, RECORD, Record, folders_with, read_record
from cpm_book.runs.spec import BLACK_BOX, METHOD_VERSION, Spec
from cpm_core.errors import InputError
from cpm_core.proxy.settings import METHODS, Shape

METRIC_TOLERANCE = 1e-6
OUTPUT_TOLERANCE = 1e-4  # a black box's probabilities depend a little on its batches


class Problem(NamedTuple):
    where: str
    cause: str


def record_folders() -> list[Path]:
    """Every folder with either file of a record, so that one which lost the other is noticed."""
    return folders_with([RECORD, ARRAYS])


def check_records(folders: list[Path]) -> list[Problem]:
    problems = []
    text_checker = _TextChecker()
    # Black boxes first, since their explainers are compared with them.
    for folder in sorted(folders, key=lambda folder: f"-{BLACK_BOX}-" not in folder.name):
        causes: list[str] = []
        try:
            record = read_record(folder)
            check = _check_cmic if record["kind"] == "cmic" else text_checker.check
            for cause in check(record):
                causes.append(cause)
        except InputError as error:
            causes.append(str(error))
        except (LookupError, TypeError, ValueError, AttributeError, BadZipFile) as error:
            causes.append(f"it is damaged: {error!r}")
        problems += [Problem(f"{folder.parent.name}/{folder.name}", cause) for cause in causes]
    return problems


def _check_metrics(record: Record, key: str, found: Mapping[str, Any]) -> Iterator[str]:
    for name in {**record[key], **found}:
        then = record[key].get(name)
        now = found.get(name)
        agree = then is now if then is None or now is None else abs(then - now) <= METRIC_TOLERANCE
        if not agree:
            yield f"{key}.{name} is {then}, but the stored predictions give {now}"


def _check_name(record: Record, expected: str) -> Iterator[str]:
    if record.folder.name != expected:
        yield f"it holds the record of another run, {expected}"


def _check_cmic(record: Record) -> Iterator[str]:
    run = cmic.CmicRun(record)
    yield from _check_name(record, run.spec.name)
    yield from _check_metrics(record, "metrics", cmic.metrics_from_arrays(record.arrays))
    yield from verify_cmic.wrong_effects(run)
    yield from verify_cmic.staleness(run)


class _TextChecker:
    """Checks each text record by itself, and against those that it has checked before."""

    def __init__(self) -> None:
        self._black_boxes: dict[str, Record] = {}
        self._estimates: dict[str, tuple[str, Any]] = {}

    def check(self, record: Record) -> Iterator[str]:
        yield from _check_metrics(record, "metrics", scores.metrics(record.arrays))
        yield from _check_metrics(record, "dev_metrics", scores.metrics(record.arrays, "dev"))
        if record["kind"] == PLAY:
            return
        spec = Spec(**record["spec"])
        if record["kind"] == BLACK_BOX:
            self._black_boxes.setdefault(record["weights_sha256"], record)
            yield from _check_name(record, spec.black_box_folder(record["weights_sha256"]))
        else:
            yield from _check_name(record, spec.name)
            yield from self._against_black_box(record, spec)
            yield from self._copied(record, spec)
            yield from _against_parts(record, spec)
        yield from _staleness(record, spec)

    def _against_black_box(self, record: Record, spec: Spec) -> Iterator[str]:
        black_box = self._black_boxes.get(record["black_box"])
        if black_box is None:
            yield f"its black box, {record['black_box'][:8]}, has no sound record"
            return
        if black_box["spec"] != spec.black_box().as_dict():
            yield f"it names the black box of another run, {black_box.folder.name}"
        shared = [name for name in black_box.arrays if name in record.arrays]
        unlike = [name for name in shared if not _same(black_box.arrays[name], record.arrays[name])]
        if unlike:
            yield f"{', '.join(unlike)}: not what its black box {black_box.folder.name} recorded"

    def _copied(self, record: Record, spec: Spec) -> Iterator[str]:
        """Two sweep points, or one baseline on two kinds of pairs, may agree with no copying."""
        estimates = record.arrays["test_effect"]
        checksum = hashlib.sha256(estimates.tobytes() + record["black_box"].encode()).hexdigest()
        ablation = "" if "=" in spec.variant or spec.is_repeat else spec.variant
        recipe = (spec.method, ablation, spec.pairs if spec.method in METHODS else "")
        name, first = self._estimates.setdefault(checksum, (record.folder.name, recipe))
        if first != recipe and estimates.any():
            yield f"its predictions are those of {name}: one was copied over the other"


def _against_parts(record: Record, spec: Spec) -> Iterator[str]:
    """A joined estimate must follow from its parts, where they are those that it joined."""
    parts = recorded_parts(spec)
    if parts and [part["arrays_sha256"] for part in parts] == list(record["parts"].values()):
        arrays, _ = explain_by_combining(spec.settings(Shape(**record["shape"])), parts)
        if not np.allclose(arrays["test_effect"], record.arrays["test_effect"], rtol=0, atol=1e-3):
            yield "its predictions do not follow from the records of its parts"


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    if one.shape == other.shape and one.dtype.kind == other.dtype.kind == "f":
        return np.allclose(one, other, rtol=0, atol=OUTPUT_TOLERANCE)
    return np.array_equal(one, other)


def _staleness(record: Record, spec: Spec) -> Iterator[str]:
    today = asdict(spec.settings(Shape(**record["shape"])))
    then = {**record["settings"], "method_version": record["method_version"]}
    now = {**today, "method_version": METHOD_VERSION}
    if spec.dataset == "cebab":
        then["data_sha256"] = record["data_sha256"]
        now["data_sha256"] = CEBAB.sha256
    for name in {**then, **now}:
        if then.get(name) != now.get(name):
            yield f"it is stale: {name} was {then.get(name)}, and is now {now.get(name)}"

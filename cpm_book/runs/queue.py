"""Running whichever records are missing, and adding them to `data/results`."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from cpm_book import locations
from cpm_book.baselines.catalogue import BLIND, LOOKUPS, needs_no_weights
from cpm_book.locks import try_lock
from cpm_book.runs.records import (
    ARRAYS,
    RECORD,
    TEXT,
    Record,
    is_damaged,
    mixed_black_boxes,
    text_record,
)
from cpm_book.runs.spec import Spec, repeat_variants
from cpm_core.files import atomic_folder
from cpm_explain.cache import set_aside

RecordFiles = dict[str, dict[str, bytes]]  # record folder -> file -> content


class RunResult(NamedTuple):
    spec: Spec
    status: str  # "done", "failed" or "taken", if another queue has it
    cause: str = ""


def missing(specs: Iterable[Spec]) -> list[Spec]:
    return [spec for spec in specs if not text_record(spec.name)]


def set_aside_damaged(specs: Iterable[Spec]) -> None:
    """Make room for a new run wherever a record is damaged or half written."""
    for spec in specs:
        folder = locations.results_dir() / TEXT / spec.name
        is_half_written = any(folder.glob("*")) and not (folder / RECORD).exists()
        if is_half_written or is_damaged(folder):
            set_aside(folder)


def recorded_black_box(spec: Spec) -> Record | None:
    """The black box that CPM_HI's record explains, for a run that can do without its weights."""
    if spec.method not in BLIND + LOOKUPS or spec.is_repeat:
        return None
    main = text_record(replace(spec, method="hi", pairs="human", variant="").name)
    black_box = text_record(spec.black_box_folder(main["black_box"])) if main else None
    return black_box if black_box and needs_no_weights(spec.method, black_box.arrays) else None


def recorded_parts(spec: Spec) -> list[Record]:
    """The records of all the run's parts, if they explain one black box. It then needs no model."""
    parts = [record for part in spec.parts() if (record := text_record(part.name))]
    is_whole = len(parts) == len(spec.parts()) and not mixed_black_boxes(parts)
    return parts if is_whole and not spec.is_repeat else []


def paired_repeats(specs: Iterable[Spec]) -> list[Spec]:
    """A paired run for each main one whose record is of another black box than this machine's.

    A machine with no black box trains one only where the records disagree among themselves.
    """
    from cpm_book.runs.black_boxes import cached_black_box

    recorded = {spec: record for spec in specs if (record := text_record(spec.name))}
    mixed = mixed_black_boxes(recorded.values())
    local_black_box = cache(cached_black_box)

    repeats = []
    for spec, record in recorded.items():
        if spec.variant:
            continue
        black_box = local_black_box(spec.black_box())
        if black_box is None:
            if spec.backbone in mixed:
                repeats.append(_repeat_on(None, spec))
        elif black_box["weights_sha256"] != record["black_box"]:
            repeats.append(_repeat_on(black_box["weights_sha256"], spec))
    return repeats


def _repeat_on(weights: str | None, spec: Spec) -> Spec:
    """The repeat that is recorded on that black box, or else the first whose name is free."""
    for variant in repeat_variants():
        repeat = replace(spec, variant=variant)
        record = text_record(repeat.name)
        if record is None or record["black_box"] == weights:
            break
    return repeat


@contextmanager
def claim(spec: Spec) -> Iterator[bool]:
    """Whether this queue is the one to run `spec`."""
    with try_lock(locations.results_dir() / ".locks" / spec.name) as ours:
        yield ours and not text_record(spec.name)


def make_runner() -> Callable[[Spec, Record | None], RecordFiles]:
    """A function that runs one spec in the cache, where a killed run is found again."""
    from cpm_book.runs.black_boxes import BlackBoxStore
    from cpm_book.runs.pipeline import cached_run_folder, run

    store = BlackBoxStore()

    def runner(spec: Spec, black_box: Record | None) -> RecordFiles:
        if parts := recorded_parts(spec):
            black_box = text_record(spec.black_box_folder(parts[0]["black_box"]))
        black_box = recorded_black_box(spec) or black_box or store.black_box(spec)
        weights = black_box["weights_sha256"]
        folder = Path(f"{cached_run_folder(spec)}-{weights[:8]}")
        run(spec, folder, store, black_box, keep_proxy=False, wait=True, parts=parts)
        folders = {spec.black_box_folder(weights): black_box.folder, spec.name: folder}
        files = {
            name: {file: (source / file).read_bytes() for file in (ARRAYS, RECORD)}
            for name, source in folders.items()
        }
        shutil.rmtree(folder)
        return files

    return runner


def publish(records: RecordFiles) -> None:
    """Add to `data/results` those of these records that it lacks."""
    root = locations.results_dir()
    with FileLock(root / ".locks" / "publish"):
        for name, files in records.items():
            folder = root / TEXT / Path(name).name
            if not (folder / RECORD).exists():
                with atomic_folder(folder) as scratch:
                    for file in (ARRAYS, RECORD):
                        (scratch / file).write_bytes(files[file])


def try_to_publish(spec: Spec, get_files: Callable[[], RecordFiles]) -> RunResult:
    """Reports any error and raises none, so that one failure does not stop the queue."""
    try:
        publish(get_files())
    except Exception as error:
        return RunResult(spec, "failed", f"{type(error).__name__}: {error}")
    return RunResult(spec, "done")


def run_here(specs: Iterable[Spec]) -> Iterator[RunResult]:
    runner = make_runner()
    for spec in specs:
        result = RunResult(spec, "taken")
        with claim(spec) as ours:
            if ours:
                result = try_to_publish(spec, partial(runner, spec, None))
        yield result

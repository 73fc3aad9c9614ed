"""Running whichever records are missing."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from math import isnan, nan
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from tqdm import tqdm

from cpm_book import locations
from cpm_book.baselines.catalogue import BLIND
from cpm_book.locks import try_lock
from cpm_book.runs.records import (
    ARRAYS,
    RECORD,
    Record,
    all_records,
    mixed_black_boxes,
    read_record,
)
from cpm_book.runs.spec import PAIRED, Spec
from cpm_core.errors import InputError
from cpm_core.files import atomic_folder

Files = dict[str, dict[str, bytes]]  # record folder -> file -> content
TEXT = "text"


class Outcome(NamedTuple):
    spec: Spec
    status: str  # "done", "failed" or "taken", if another queue has it
    cause: str = ""


def _folder(name: str) -> Path | None:
    folders = (root / TEXT / name for root in locations.results_dirs())
    return next((folder for folder in folders if (folder / RECORD).exists()), None)


def recorded_in(spec: Spec) -> Path | None:
    return _folder(spec.name)


def _recorded_black_box(spec: Spec) -> Record | None:
    """The black box that CPM_HI's record explains, for a run that can do without its weights."""
    if spec.method not in BLIND or spec.variant == PAIRED:
        return None
    main = recorded_in(replace(spec, method="hi", pairs="human", variant=""))
    folder = main and _folder(spec.black_box_folder(read_record(main)["black_box"]))
    return read_record(folder) if folder else None


def missing(specs: Iterable[Spec]) -> list[Spec]:
    return [spec for spec in specs if not recorded_in(spec)]


def repeats(specs: Iterable[Spec]) -> list[Spec]:
    """A paired run for each main one whose record is of another black box than this machine's.

    A machine with no black box trains one only where the records disagree among themselves.
    """
    from cpm_book.runs.black_boxes import cached_black_box

    recorded = {spec: read_record(folder) for spec in specs if (folder := recorded_in(spec))}
    ours, mixed = cache(cached_black_box), mixed_black_boxes(recorded.values())

    def is_of_another(spec: Spec) -> bool:
        if black_box := ours(spec.black_box()):
            return bool(black_box["weights_sha256"] != recorded[spec]["black_box"])
        return spec.backbone in mixed

    return [replace(s, variant=PAIRED) for s in recorded if not s.variant and is_of_another(s)]


@contextmanager
def claim(spec: Spec) -> Iterator[bool]:
    """Whether this queue is the one to run `spec`."""
    with try_lock(locations.results_dir() / ".locks" / spec.name) as ours:
        yield ours and bool(missing([spec]))


def record_files(explainer: Record, black_box: Record) -> Files:
    names = {
        Spec(**black_box["spec"]).black_box_folder(black_box["weights_sha256"]): black_box,
        Spec(**explainer["spec"]).name: explainer,
    }
    return {
        name: {file: (one.folder / file).read_bytes() for file in (ARRAYS, RECORD)}
        for name, one in names.items()
    }


def publish(records: Files) -> None:
    root = locations.results_dir()
    with FileLock(root / ".locks" / "publish"):
        for name, files in records.items():
            if not (root / TEXT / Path(name).name / RECORD).exists():
                with atomic_folder(root / TEXT / Path(name).name) as scratch:
                    for file in (ARRAYS, RECORD):
                        (scratch / file).write_bytes(files[file])


def make_runner() -> Callable[[Spec, Record | None], Files]:
    """A function that runs one spec in the cache, where a killed run is found again."""
    from cpm_book.runs.black_boxes import BlackBoxStore
    from cpm_book.runs.pipeline import cached_run_folder, run

    store = BlackBoxStore()

    def runner(spec: Spec, black_box: Record | None) -> Files:
        black_box = _recorded_black_box(spec) or black_box or store.black_box(spec)
        folder = Path(f"{cached_run_folder(spec)}-{black_box['weights_sha256'][:8]}")
        files = record_files(
            run(spec, folder, store, black_box, keep_proxy=False, wait=True), black_box
        )
        shutil.rmtree(folder)
        return files

    return runner


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def run_here(specs: Iterable[Spec]) -> Iterator[Outcome]:
    runner = make_runner()
    for spec in specs:
        with claim(spec) as ours:
            try:
                if ours:
                    publish(runner(spec, None))
                outcome = Outcome(spec, "done" if ours else "taken")
            except Exception as error:  # one failure must not cost the rest of the night
                outcome = Outcome(spec, "failed", describe(error))
        yield outcome


def work_through(
    specs: list[Spec], scheduler: str | None, dry_run: bool, say: Callable[[str], None]
) -> bool:
    """Say what is missing and how long it should take, and run it. False if any run failed."""
    todo = missing(specs)
    say(f"{len(specs) - len(todo)} of {len(specs)} records are there.")
    if not todo:
        _warn_of_mixed_black_boxes(specs, say)
        return True
    left = _forecast(todo, say)
    if dry_run:
        return True
    if scheduler:
        from cpm_book.runs.cluster import run_on_cluster
    failures = 0
    for spec, status, cause in run_on_cluster(todo, scheduler) if scheduler else run_here(todo):
        del left[spec]
        failures += status == "failed"
        words = {"done": "done", "taken": "left to another queue", "failed": f"FAILED. {cause}"}[
            status
        ]
        say(f"{spec.name}: {words} ({len(left)} to go, time left: {_duration(left.values())})")
    if failures:
        say(f"{failures} of {len(todo)} runs failed. The same command tries them again.")
    _warn_of_mixed_black_boxes(specs, say)
    return not failures


def _warn_of_mixed_black_boxes(specs: list[Spec], say: Callable[[str], None]) -> None:
    wanted = {spec.black_box() for spec in specs}
    records = all_records("explainer", [root / TEXT for root in locations.results_dirs()])
    for backbone in mixed_black_boxes(
        r for r in records if Spec(**r["spec"]).black_box() in wanted
    ):
        say(
            f"The records of {backbone} explain different black boxes, as happens when they come "
            'from two machines, and a paired test needs one. If a verdict says "not run", '
            "add --paired to run the older ones again on this machine's."
        )


def _duration(seconds: Iterable[float]) -> str:
    total = sum(seconds)
    return "unknown" if isnan(total) else tqdm.format_interval(total)


def _forecast(todo: list[Spec], say: Callable[[str], None]) -> dict[Spec, float]:
    """Each run's seconds, or NaN where they cannot be told."""
    from cpm_book.runs.forecast import Forecast

    forecast, seconds, causes = Forecast(), dict.fromkeys(todo, nan), []
    for spec in todo:
        try:
            seconds[spec] = forecast.seconds(spec, needs_black_box=not _recorded_black_box(spec))
        except InputError as error:  # no reason to stop: a cluster may have what we lack
            causes.append(str(error))
        say(f"{_duration([seconds[spec]]):>10}  {spec.name}")
    say(f"{_duration(seconds.values()):>10}  in all here" + ", give or take half" * (not causes))
    for cause in dict.fromkeys(causes):
        say(cause)
    return seconds

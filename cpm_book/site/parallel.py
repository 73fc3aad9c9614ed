"""Running several chapters at once, each in a process of its own."""

import multiprocessing
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from joblib import cpu_count

from cpm_book.site import chapters

_MEMORY_FOR_TWO = 6e9


class Job(NamedTuple):
    notebook: Path
    parameters: dict[str, Any]
    finish: Callable[[], None]


def default_lanes() -> int:
    """Two chapters on half the cores each get more done than one, if there is room for both."""
    return 2 if cpu_count() > 1 and psutil.virtual_memory().total >= _MEMORY_FOR_TWO else 1


def _share_cores(lanes: int) -> None:
    if lanes > 1:
        share = max(1, cpu_count(only_physical_cores=True) // lanes)
        os.environ.setdefault("OMP_NUM_THREADS", str(share))


def run_jobs(jobs: Sequence[Job], lanes: int, cwd: Path, say: Callable[[str], None]) -> None:
    """After a failure no more are started, and those under way are finished and kept."""
    waiting, lanes = deque(jobs), max(1, min(lanes, len(jobs)))
    running: dict[Future[None], tuple[Job, int, float]] = {}
    failures, done = [], 0
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(lanes, context, _share_cores, (lanes,)) as pool:

        def start(lane: int) -> None:
            if waiting:
                # Neighbours share models, and would wait on each other: so work from both ends.
                job = waiting.pop() if lane % 2 else waiting.popleft()
                say(f"{job.notebook.stem}: running")
                future = pool.submit(chapters.execute, job.notebook, job.parameters, cwd)
                running[future] = job, lane, time.monotonic()

        for lane in range(lanes):
            start(lane)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, lane, started = running.pop(future)
                try:
                    future.result()
                    job.finish()
                except chapters.ChapterFailed as error:
                    failures.append(str(error))
                    waiting.clear()
                    say(
                        f"{job.notebook.stem}: FAILED"
                        + "; waiting for those under way" * bool(running)
                    )
                    continue
                done, seconds = done + 1, time.monotonic() - started
                say(f"{job.notebook.stem}: done in {seconds:.0f} s [{done}/{len(jobs)}]")
                start(lane)
    if failures:
        raise chapters.ChapterFailed("\n\n".join(failures))

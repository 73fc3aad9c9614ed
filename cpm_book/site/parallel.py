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

from cpm_book import locations
from cpm_book.site import chapters

_MEMORY_FOR_TWO = 6e9


class Job(NamedTuple):
    """A notebook to run. `finish` is called, in the main process, once it has run well."""

    notebook: Path
    parameters: dict[str, Any]
    finish: Callable[[], None]


def _default_workers() -> int:
    """Two chapters on half the cores each get more done than one, if there is room for both."""
    return 2 if cpu_count() > 1 and psutil.virtual_memory().total >= _MEMORY_FOR_TWO else 1


def _share_cores(workers: int) -> None:
    if workers > 1:
        share = max(1, cpu_count(only_physical_cores=True) // workers)
        os.environ.setdefault("OMP_NUM_THREADS", str(share))


def run_jobs(jobs: Sequence[Job], workers: int | None, say: Callable[[str], None]) -> None:
    """After a failure no more are started, and those under way are finished and kept."""
    workers = max(1, min(workers or _default_workers(), len(jobs)))
    waiting = deque(jobs)
    running: dict[Future[None], tuple[Job, int, float]] = {}
    failures = []
    done = 0
    cwd = locations.output_root()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, _share_cores, (workers,)) as pool:

        def start_next(worker: int) -> None:
            if waiting:
                # Neighbours share models, and would wait on each other: so work from both ends.
                job = waiting.pop() if worker % 2 else waiting.popleft()
                say(f"{job.notebook.stem}: running")
                future = pool.submit(chapters.execute, job.notebook, job.parameters, cwd)
                running[future] = (job, worker, time.monotonic())

        for worker in range(workers):
            start_next(worker)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, worker, started = running.pop(future)
                try:
                    future.result()
                    job.finish()
                except chapters.ChapterFailed as error:
                    failures.append(str(error))
                    waiting.clear()
                    note = "; waiting for those under way" if running else ""
                    say(f"{job.notebook.stem}: FAILED{note}")
                    continue
                done += 1
                seconds = time.monotonic() - started
                say(f"{job.notebook.stem}: done in {seconds:.0f} s [{done}/{len(jobs)}]")
                start_next(worker)
    if failures:
        raise chapters.ChapterFailed("\n\n".join(failures))

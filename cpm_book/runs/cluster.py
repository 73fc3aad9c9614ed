"""The queue on a `dask.distributed` cluster. Workers need share no disk with the caller."""

import threading
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from cpm_book.runs.queue import RecordFiles, RunResult, claim, make_runner, try_to_publish
from cpm_book.runs.records import read_record
from cpm_book.runs.spec import Spec
from cpm_core.errors import InputError
from cpm_core.files import files_below
from cpm_explain.cache import cache_dir, cached_folder

CONNECT_SECONDS = 10
MOST_AT_ONCE = 100  # each run that is sent holds a lock file open, and macOS allows 256 files

# torch's random state belongs to the whole process, so a worker trains one model at a time.
_ONE_AT_A_TIME = threading.Lock()
_runner = cache(make_runner)

BlackBoxFiles = tuple[str, dict[str, bytes]]  # a black box's hash, and the files of its folder


def _train_black_box(spec: Spec) -> BlackBoxFiles:
    from cpm_book.runs.black_boxes import BlackBoxStore

    with _ONE_AT_A_TIME:
        record = BlackBoxStore().black_box(spec)
    files = {name: (record.folder / name).read_bytes() for name in files_below(record.folder)}
    return record["weights_sha256"], files


def _explain(spec: Spec, black_box: BlackBoxFiles) -> RecordFiles:
    weights, files = black_box

    def unpack(scratch: Path) -> None:
        for name, content in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)

    folder = cached_folder(cache_dir() / "black_boxes" / f"received-{weights[:16]}", unpack)
    with _ONE_AT_A_TIME:
        return _runner()(spec, read_record(folder))


def run_on_cluster(specs: Iterable[Spec], address: str) -> Iterator[RunResult]:
    """Each black box is trained once and sent to whichever workers explain it.

    When a worker dies, dask gives its run to another.
    """
    try:
        from distributed import Client, Future, as_completed
    except ImportError as error:
        raise InputError(
            '--scheduler needs dask. In the checkout: pip install ".[cluster]"'
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {address}. Start one with `dask scheduler`, "
            "and pass the address that it prints."
        ) from error
    # dask takes two tasks with one key for the same task, whoever sent them.
    caller = uuid.uuid4().hex
    with client, ExitStack() as claims:
        waiting = deque(specs)
        running: dict[Future, tuple[Spec, ExitStack]] = {}
        black_boxes = {}  # dask would forget one, and train it again, if its future were dropped
        finished = as_completed()
        while waiting or running:
            if not waiting or len(running) == MOST_AT_ONCE:
                future = next(finished)
                spec, held = running.pop(future)
                with held:
                    result = try_to_publish(spec, future.result)
                yield result
                continue
            spec = waiting.popleft()
            held = claims.enter_context(ExitStack())
            if not held.enter_context(claim(spec)):
                held.close()
                yield RunResult(spec, "taken")
                continue
            to_train = spec.black_box()
            key = f"{to_train.name}-{caller}"
            black_boxes[key] = client.submit(_train_black_box, to_train, key=key)
            future = client.submit(_explain, spec, black_boxes[key], key=f"{spec.name}-{caller}")
            running[future] = (spec, held)
            finished.add(future)

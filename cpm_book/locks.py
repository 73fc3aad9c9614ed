"""Locks that keep two processes from doing the same work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def try_lock(path: Path, wait: bool = False) -> Iterator[bool]:
    """Yield whether the lock at `path` is ours for the block. A lock dies with its process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path).acquire(blocking=wait)
    except Timeout:
        yield False
        return
    with lock:
        yield True

"""Keeping a training loop's state on disk, so that a killed run loses a minute or two."""

import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from cpm_core.files import atomic_file
from cpm_explain.cache import report_damage

SECONDS_BETWEEN_SAVES = 60.0


class FileCheckpoint:
    """A training loop's state in a file. `seconds` is the time spent, in earlier attempts too."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self.key = key
        self._started = self._saved = time.monotonic()
        self._parent: FileCheckpoint | None = None

    def part(self, name: str) -> "FileCheckpoint":
        """A file beside this one, for one of the several models that a run trains."""
        part = FileCheckpoint(self.path.with_name(f"{self.path.name}-{name}"), self.key)
        part._parent = self
        return part

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def load(self) -> dict[str, Any] | None:
        """The saved state, unless it is another run's or is damaged: then training starts over."""
        if not self.path.exists():
            return None
        saved = _read(self.path)
        if saved is None:
            report_damage(self.path)
            return None
        if saved["key"] != self.key:
            return None
        self._started = time.monotonic() - saved["seconds"]
        if self._parent:
            self._parent._started -= saved["seconds"]
        return saved["state"]

    def offer(self, state: Callable[[], dict[str, Any]]) -> None:
        if time.monotonic() - self._saved >= SECONDS_BETWEEN_SAVES:
            self.keep(state())

    def keep(self, state: dict[str, Any]) -> None:
        with atomic_file(self.path) as scratch:
            try:
                torch.save({"key": self.key, "seconds": self.seconds, "state": state}, scratch)
            except RuntimeError as error:  # torch's error for a write that failed
                raise OSError(f"{self.path} could not be written. Is the disk full?") from error
        self._saved = time.monotonic()

    def clear(self) -> None:
        """Delete the file, and those of its parts."""
        for path in [self.path, *self.path.parent.glob(f"{self.path.name}-*")]:
            path.unlink(missing_ok=True)


def _read(path: Path) -> dict[str, Any] | None:
    """None if the file is damaged. torch writes a zip's checksums, but does not check them."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                return None
        saved = torch.load(path, map_location="cpu", weights_only=True)
        return {name: saved[name] for name in ("key", "seconds", "state")}
    except Exception:  # Neither zipfile nor torch has one kind of error for a damaged file.
        return None

"""Keeping a training loop's state on disk, so that a killed run loses a minute or two."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from cpm_core.files import atomic_file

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
        """The saved state, unless it is another run's or unreadable: then training starts over."""
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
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
            torch.save({"key": self.key, "seconds": self.seconds, "state": state}, scratch)
        self._saved = time.monotonic()

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)

"""A process for one submission. It gets none of the instructor's keys, and sends back only data."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any

import matplotlib
import psutil

from cpm_book.assignments.checking import Answer
from cpm_book.exercises.checker import UNANSWERED, WrongAnswer

# Confinement comes first, since it does not reach threads that a library has already started.
_START = """\
from cpm_book.assignments.confinement import confine; confine()
from cpm_book.assignments.in_kernel import Server; Server().serve()"""
_INHERITED = ["PATH", "LD_LIBRARY_PATH", "SYSTEMROOT"]
_SET_TO_THE_FOLDER = ["HOME", "USERPROFILE", "TMPDIR", "TEMP", "MPLCONFIGDIR"]
_SECONDS_TO_START = 300
_MOST_MEMORY = 4 * 2**30
_LONGEST_REPLY = 5_000_000


class KernelLost(BaseException):
    """The code hung or ended the kernel. It is no `Exception`, which a check would catch."""


def _environment(folder: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **dict.fromkeys(_SET_TO_THE_FOLDER, str(folder)),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUTF8": "1",
        "USERNAME": "student",
        "MPLBACKEND": "agg",
        "OMP_NUM_THREADS": "1",
    }


class Kernel:
    """Works in `folder`, and allows `timeout` seconds for each cell and for each answer."""

    def __init__(self, folder: Path, timeout: int) -> None:
        for fonts in Path(matplotlib.get_cachedir()).glob("fontlist*.json"):  # slow to make again
            shutil.copy(fonts, folder)
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=_environment(folder),
            start_new_session=True,
        )
        child = psutil.Process(self.process.pid)
        if sys.platform == "linux":  # A list that grows for ever then raises MemoryError.
            child.rlimit(psutil.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
        self.started = {child}
        self.timeout = timeout
        self.deadline = monotonic() + _SECONDS_TO_START
        self.requests: SimpleQueue[bytes] = SimpleQueue()
        self.replies: SimpleQueue[bytes] = SimpleQueue()
        Thread(target=self._carry_messages, daemon=True).start()

    def _carry_messages(self) -> None:
        """In a thread, because a pipe can block for ever."""
        with suppress(OSError), self.process:
            for request in iter(self.requests.get, b""):
                self.process.stdin.write(request)
                self.process.stdin.flush()
                self.replies.put(self.process.stdout.readline(_LONGEST_REPLY))
        self.replies.put(b"")

    def _ask(self, *request: Any) -> tuple[Any, Any]:
        self.requests.put(pickle.dumps(request))
        try:
            kind, content = json.loads(
                self.replies.get(timeout=max(self.deadline - monotonic(), 0))
            )
        except Empty:
            raise KernelLost(f"was stopped after {self.timeout} s") from None
        except (ValueError, TypeError, RecursionError):
            raise KernelLost("ended the kernel") from None
        return kind, content

    def wait_until_ready(self) -> None:
        try:
            self._ask("run", "")
        except KernelLost:
            raise OSError("Python did not start.") from None

    def run(self, code: str, on_check: Callable[[str, Answer], None]) -> str:
        """The error that the code raised, or "". `on_check` gets each task that it checks."""
        self.deadline = monotonic() + self.timeout
        kind, content = self._ask("run", code)
        while kind == "check":
            on_check(str(content), Answer(partial(self._probe, None)))
            kind, content = self._ask("go on")
        self._note_processes()
        return str(content)

    def answer_in(self, variable: str) -> Answer:
        self.deadline = monotonic() + self.timeout
        return Answer(partial(self._probe, variable))

    def _probe(self, variable: str | None, probe: bytes) -> Any:
        kind, content = self._ask("probe", variable, probe)
        if kind != "result":
            raise NotImplementedError if kind == UNANSWERED else WrongAnswer(str(content))
        return content

    def _note_processes(self) -> None:
        """After each cell, because a dead kernel's children can no longer be traced to it."""
        for process in list(self.started):
            with suppress(psutil.Error):
                self.started.update(process.children(recursive=True))

    def close(self) -> None:
        self._note_processes()
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        for process in self.started:
            with suppress(psutil.Error):
                process.kill()
        self.requests.put(b"")
        self.process.wait()

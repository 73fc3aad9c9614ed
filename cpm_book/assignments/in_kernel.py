"""The part of marking that runs beside the student's code, and is trusted no more than that is."""

import json
import os
import pickle
import sys
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from cpm_book.assignments.checking import TaskCheck, run_probe
from cpm_book.exercises.checker import failure


class _Shell(InteractiveShell):
    """Runs a notebook's cells, magics included, with no terminal and no window."""

    system = InteractiveShell.system_raw
    ask_exit = sys.exit

    def enable_gui(self, gui: Any = None) -> None:
        pass

    def showtraceback(self, *_: Any, **__: Any) -> None:
        pass


class Server:
    """Reads the marker's requests from stdin, and writes a line of JSON to stdout for each."""

    def __init__(self) -> None:
        self.requests = os.fdopen(os.dup(0), "rb")
        self.replies = os.fdopen(os.dup(1), "w")
        for stream in range(3):  # A loop could print gigabytes.
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        self.shell = _Shell.instance()
        self.is_probing = False
        setattr(TaskCheck, "__call__", lambda *given, **_: self.offer(*given))  # noqa: B010

    def offer(self, check: TaskCheck, answer: Any) -> None:
        """In place of a check, let the marker probe the answer as it stands now."""
        if not self.is_probing:
            self.reply("check", check.test.__name__)
            self.serve(answer)

    def serve(self, offered: Any = ...) -> None:
        for kind, *request in iter(lambda: pickle.load(self.requests), ("go on",)):
            if kind == "run":
                result = self.shell.run_cell(*request)
                error = result.error_before_exec or result.error_in_exec
                self.reply("ran", f"raised {type(error).__name__}: {error}" if error else "")
            else:
                variable, probe = request
                self.probe(self.shell.user_ns.get(variable, ...) if variable else offered, probe)

    def probe(self, answer: Any, probe: bytes) -> None:
        self.is_probing = True
        try:
            self.reply("result", run_probe(answer, probe))
        except BaseException as error:
            self.reply(*failure(error)[:2])
        self.is_probing = False

    def reply(self, kind: str, content: Any) -> None:
        self.replies.write(json.dumps([kind, content]) + "\n")
        self.replies.flush()

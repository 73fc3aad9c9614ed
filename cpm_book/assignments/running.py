"""Running one submission, and judging each of its tasks."""

import re
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from cpm_book.assignments.catalogue import ASSIGNMENTS
from cpm_book.assignments.checking import Answer
from cpm_book.assignments.kernel import Kernel, KernelLost
from cpm_book.assignments.submissions import Submission
from cpm_book.exercises.checker import CORRECT, UNANSWERED, WRONG, Verdict
from cpm_core.files import digest

_MOST_LOST_KERNELS = 5
_PLANTED = "(plant|planted_weights|unseen_pairs)"  # in each assignment's `data`
_READS_THE_KEY = re.compile(
    rf"^[^#\n]*(import .*\b{_PLANTED}\b|\.{_PLANTED}\(|\b{_PLANTED}\(SEED|\.verdict\(.*SEED)",
    re.MULTILINE,
)


class Run:
    """A task is judged where the notebook checks it, or else after its cell, and again at the end.

    Once it is correct it stays so. A cell that hangs or ends the kernel is left out, and the
    others run again in a new one.
    """

    def __init__(self, assignment: str, submission: Submission, timeout: int) -> None:
        self.tasks = ASSIGNMENTS[assignment]
        self.checks = import_module(f"cpm_book.assignments.{assignment}.checks")
        self.submission = submission
        self.cells = dict(submission.code)  # those that have not been left out
        # The same on every run, and yet not known while the notebook is being written.
        self.unseen_seed = int(digest(self.cells)[:12], 16)
        self.timeout = timeout
        self.faults: dict[int, str] = {}  # by cell
        self.verdicts: dict[str, Verdict] = {}  # by task
        if any(map(_READS_THE_KEY.search, self.cells.values())):
            refused = Verdict(WRONG, "The notebook reads the planted answers.")
            self.verdicts = {name: refused for name in self.tasks if not self.tasks[name].has_check}
        self.unsettled = [name for name in self.tasks if name not in self.verdicts]
        self.lost_kernels = 0

    def finish(self) -> None:
        # Each round that fails removes a cell or settles a task, so this ends.
        while self.unsettled:
            with (
                TemporaryDirectory(ignore_cleanup_errors=True) as folder,
                closing(Kernel(Path(folder), self.timeout)) as kernel,
            ):
                kernel.wait_until_ready()
                if self._run_cells(kernel):
                    self._settle_tasks(kernel)

    def _run_cells(self, kernel: Kernel) -> bool:
        """Whether the kernel is still of use."""
        for place, code in self.cells.items():
            try:
                if error := kernel.run(code, self._on_check):
                    self.faults[place] = error
                for task in self.tasks:
                    if self.submission.tagged.get(task) == place and task not in self.verdicts:
                        self._judge(task, kernel.answer_in(self.tasks[task].variable or task))
            except KernelLost as lost:
                self._leave_out(place, str(lost))
                return False
        return True

    def _leave_out(self, place: int, fault: str) -> None:
        self.lost_kernels += 1
        self.faults[place] = fault
        del self.cells[place]
        if self.lost_kernels >= _MOST_LOST_KERNELS:
            self.cells = {other: code for other, code in self.cells.items() if other < place}
            self.faults[place] += ", and the cells after it were not run"

    def _on_check(self, task: str, answer: Answer) -> None:
        # With a check for the other tasks, a loop could try every possible finding.
        if task in self.unsettled and self.tasks[task].has_check:
            self._judge(task, answer)

    def _settle_tasks(self, kernel: Kernel) -> None:
        while self.unsettled:
            task = self.unsettled.pop(0)
            try:
                self._judge(task, kernel.answer_in(self.tasks[task].variable or task))
            except KernelLost as lost:
                self.verdicts[task] = Verdict(WRONG, f"The answer {lost}.")
                return

    def _judge(self, task: str, answer: Answer) -> None:
        check = getattr(self.checks, task)
        if self.tasks[task].has_check:
            verdict = check.mark(answer, self.unseen_seed)
        else:
            verdict = check.verdict(answer, self.submission.seed)
        if verdict.status == CORRECT:
            self.unsettled = [other for other in self.unsettled if other != task]
        # Of two wrong answers the first is reported, as the second may be only a reused name.
        if (
            verdict.status == CORRECT
            or self.verdicts.setdefault(task, verdict).status == UNANSWERED
        ):
            self.verdicts[task] = verdict

"""From a folder of submissions to a table of marks."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from cpm_book.assignments.catalogue import ASSIGNMENTS, template
from cpm_book.assignments.class_list import Student, plain
from cpm_book.assignments.running import Run
from cpm_book.assignments.senders import senders
from cpm_book.assignments.submissions import Submission, read_folder
from cpm_book.exercises.checker import CORRECT, UNANSWERED
from cpm_core.errors import InputError
from cpm_core.files import atomic_file, digest
from cpm_explain.reports.folder import read_csv, write_csv

_MOST_FAULTS = 5
_LONGEST_NOTE = 250
_LONGEST_CONCLUSION = 20_000  # a spreadsheet's cell holds 32,767 characters
_OUR_CODE = re.compile(r"[^#]*\b(cpm_(core|explain|book)|check\.\w+\b(?!\())")
Row = dict[str, Any]


class Marker:
    """Keeps the marks so far in the file `unfinished`, from which a later run carries on."""

    def __init__(
        self, assignment: str, students: Sequence[Student], timeout: int, unfinished: Path
    ) -> None:
        self.assignment = assignment
        self.students = students
        self.timeout = timeout
        self.unfinished = unfinished
        self.marks = ["total", *ASSIGNMENTS[assignment], "reason"]
        earlier = read_csv(unfinished, ["student", "file", "reason", "checksum"])
        if unfinished.exists() and "checksum" not in earlier:
            raise InputError(f"{unfinished} is in the way. Move it, or give --out another name.")
        self.done = {row["checksum"]: row for row in earlier.to_dict("records")}

    def mark_folder(self, folder: Path, say: Callable[[str], None]) -> pd.DataFrame:
        """A row for each file, and then one for each student who has none."""
        files = read_folder(folder, self.assignment)
        self._save()  # to fail now, and not after the marking, if nothing can be written
        rows = []
        for number, (path, submission) in enumerate(files.items(), 1):
            rows.append(self._mark_file(path, submission))
            say(f"{rows[-1]['file']}: {rows[-1]['status']} [{number}/{len(files)}]")
        marked = Counter(row["student"] for row in rows if "total" in row)
        for row in rows:
            if "total" in row and marked[row["student"]] > 1:
                row["status"] = "marked, one of several"
        heard_from = {row["student"] for row in rows}
        for student in self.students:
            if student.id not in heard_from:
                reason = "No file has this student's id or name in its path, or their seed."
                rows.append({"student": student.id, "status": "no submission", "reason": reason})
        columns = ["student", "file", "status", *self.marks, "conclusion"]
        return pd.DataFrame(rows, columns=columns, dtype=object).fillna("")

    def _mark_file(self, path: PurePath, submission: Submission | str) -> Row:
        named = senders(path, self.students)
        row = {"student": named[0].id if len(named) == 1 else "", "file": _printable(str(path))}
        if isinstance(submission, str):
            return row | {"status": "not a notebook", "reason": submission}
        row["conclusion"] = _printable(submission.conclusion[:_LONGEST_CONCLUSION])
        owners = [student for student in self.students if submission.seed in student.seeds]
        if not owners:
            reason = f"It has no SEED that anyone on the list was given for {self.assignment}."
            return row | {"status": "wrong seed", "reason": reason}
        owner = max(owners, key=lambda one: (one.key == plain(submission.student), one in named))
        if named and owner not in named:
            reason = f"The notebook has the seed of {owner.id}."
            return row | {"status": "wrong seed", "reason": reason}
        row["student"] = owner.id
        checksum = digest([version("cpm-core"), self.assignment, self.timeout, submission])
        if checksum not in self.done:
            try:
                self.done[checksum] = row | self._run(submission) | {"checksum": checksum}
            except Exception as error:  # Whatever one submission does, the rest must be marked.
                return row | {"status": "not marked", "reason": _short(f"Marking failed: {error}")}
            self._save()
        return row | {"status": "marked"} | {name: self.done[checksum][name] for name in self.marks}

    def _run(self, submission: Submission) -> Row:
        run = Run(self.assignment, submission, self.timeout)
        run.finish()
        marks = {
            name: task.marks if run.verdicts[name].status == CORRECT else 0
            for name, task in run.tasks.items()
        }
        notes = (_lost_marks(run) or ["Every task is correct."]) + self._to_read(submission)
        return marks | {"total": sum(marks.values()), "reason": "\n".join(map(_short, notes))}

    def _to_read(self, submission: Submission) -> list[str]:
        """What only a person can judge."""
        given = template(self.assignment).splitlines()
        notes = [
            f"Read cell {place}, which uses this book's own code: {line}"
            for place, code in submission.code.items()
            for line in code.splitlines()
            if _OUR_CODE.match(line) and line not in given
        ][:_MOST_FAULTS]
        if not submission.conclusion:
            notes.append("No conclusion was found.")
        if len(submission.conclusion) > _LONGEST_CONCLUSION:
            notes.append("The conclusion is too long for this table. Read it in the notebook.")
        return notes

    def _save(self) -> None:
        columns = ["student", "file", *self.marks, "checksum"]
        with atomic_file(self.unfinished) as scratch:
            write_csv(scratch, pd.DataFrame(list(self.done.values()), columns=columns))


def write_marks(marks: pd.DataFrame, out: Path) -> Path:
    """Write to `out` or, if a file has appeared there, beside it. Gives the path."""
    try:
        out.touch(exist_ok=False)
    except FileExistsError:
        return write_marks(marks, out.with_stem(f"{out.stem}-new"))
    with atomic_file(out) as scratch:
        write_csv(scratch, marks)
    return out


def _lost_marks(run: Run) -> list[str]:
    """A line for each cell that failed, and for each task that earned no marks."""
    faults = sorted(run.faults.items())
    notes = [f"Cell {place} {fault}" for place, fault in faults[:_MOST_FAULTS]]
    if len(faults) > _MOST_FAULTS:
        notes.append(f"{len(faults) - _MOST_FAULTS} more cell(s) failed.")
    for task in run.tasks:
        status, difference, _ = run.verdicts[task]
        if status != CORRECT:
            notes.append(f"{task}: {'Not answered.' if status == UNANSWERED else difference}")
    return notes


def _short(note: str) -> str:
    return textwrap.shorten(_printable(note[:2000]), _LONGEST_NOTE)


def _printable(text: str) -> str:
    """Without what would command a terminal, or cannot be written to a file."""
    return "".join(one if one.isprintable() or one == "\n" else " " for one in text)

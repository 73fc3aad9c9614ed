"""`cpm assign` and `cpm mark`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cpm_book.assignments.catalogue import ASSIGNMENTS
from cpm_book.commands import say
from cpm_core.errors import InputError
from cpm_core.names import choose

if TYPE_CHECKING:
    from cpm_book.assignments.class_list import Student

Assignment = Annotated[str, Argument(help=" or ".join(ASSIGNMENTS) + ".")]
ClassList = Annotated[Path, Option(help="A CSV or Excel file with a row for each student.")]
IdColumn = Annotated[
    str | None, Option("--id", help="The column of ids. By default, one such as username or id.")
]
Sheet = Annotated[str | None, Option(help="The class list's sheet, in a workbook.")]
Encoding = Annotated[str | None, Option(help="The class list's encoding, such as cp1250.")]


def assign(
    assignment: Assignment,
    class_list: ClassList,
    out: Annotated[Path, Option(help="A new or empty folder.")],
    id_column: IdColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Write an assignment's notebook for each student, each with a seed of its own."""
    from cpm_book.assignments.handouts import write_handouts

    assignment = choose(assignment, ASSIGNMENTS, "assignment")
    students = _students(assignment, class_list, id_column, sheet, encoding)
    write_handouts(assignment, students, out)
    print(f"Wrote {len(students)} notebook(s) to {out}")


def mark(
    assignment: Assignment,
    folder: Annotated[Path, Argument(help="A folder or a zip file of submitted notebooks.")],
    class_list: ClassList,
    out: Annotated[Path, Option(help="A new CSV file for the marks.")],
    run_student_code: Annotated[
        bool, Option("--run-student-code", help="Allow the students' notebooks to run.")
    ] = False,
    timeout: Annotated[int, Option(min=1, help="Seconds allowed for each cell.")] = 120,
    id_column: IdColumn = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Run each submitted notebook, and write the marks for each task to a CSV file."""
    assignment = choose(assignment, ASSIGNMENTS, "assignment")
    if not run_student_code:
        raise InputError(
            "Marking runs the students' code, which is confined only in part, and only on Linux. "
            "Use an account or a virtual machine with nothing to lose, and add --run-student-code."
        )
    if out.exists():
        raise InputError(f"{out} exists, and may hold marks of your own. Give --out a new file.")
    from cpm_book.assignments.confinement import landlock_version
    from cpm_book.assignments.marking import Marker, write_marks

    students = _students(assignment, class_list, id_column, sheet, encoding)
    if not landlock_version():
        say("Note: this system has no Landlock, so the notebooks can read and change your files.")
    unfinished = out.with_name(f"{out.stem}.unfinished.csv")
    try:
        marks = Marker(assignment, students, timeout, unfinished).mark_folder(folder, say)
    except KeyboardInterrupt:
        say(f"The marks so far are in {unfinished}. Give the same command to carry on.")
        raise
    if (written := write_marks(marks, out)) != out:
        say(f"Note: {out} appeared during the marking, and was left as it is.")
    unfinished.unlink(missing_ok=True)
    counts = ", ".join(f"{n} {status}" for status, n in marks["status"].value_counts().items())
    full = sum(task.marks for task in ASSIGNMENTS[assignment].values())
    print(f"Wrote {written}: {counts}. The total is out of {full}.")


def _students(
    assignment: str, path: Path, id_column: str | None, sheet: str | None, encoding: str | None
) -> list["Student"]:
    from cpm_book.assignments.class_list import read_students
    from cpm_explain.reading.user_files import read_file

    file = read_file(path, sheet, encoding)
    for note in file.notes[1:]:  # These name any line that was skipped, which may be a student.
        say(f"Note on the class list: {note}")
    return read_students(file, id_column, assignment)

"""Writing each student's notebook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jupytext
import nbformat

from cpm_book.assignments.catalogue import template
from cpm_book.assignments.class_list import Student
from cpm_book.notebooks import KERNEL
from cpm_core.files import atomic_file, check_output_folder

_UNFILLED = 'STUDENT = ""\nSEED = 0'


def handout(assignment: str, student: Student) -> Any:
    notebook = jupytext.reads(template(assignment), "md")
    notebook.metadata = {"kernelspec": KERNEL["kernelspec"]}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.source = cell.source.replace(
            _UNFILLED, f"STUDENT = {student.id!r}\nSEED = {student.seed}"
        )
    return notebook


def write_handouts(assignment: str, students: Sequence[Student], out: Path) -> None:
    """`out` may already hold some of these very notebooks, as when a student joins late."""
    files = {
        out / f"{assignment}-{one.key}.ipynb": nbformat.writes(handout(assignment, one)).encode()
        for one in students
    }
    same = (path in files and path.read_bytes() == files[path] for path in out.glob("[!.]*"))
    check_output_folder(out, is_ours=all(same))
    for path, content in files.items():
        with atomic_file(path) as scratch:
            scratch.write_bytes(content)

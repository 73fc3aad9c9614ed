"""Writing each student's notebook."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jupytext
import nbformat

from cpm_book.assignments.class_list import Student
from cpm_book.notebooks import KERNEL
from cpm_core.files import atomic_folder

_UNFILLED = 'STUDENT = ""\nSEED = 0'


def handout(assignment: str, student: Student) -> Any:
    text = (files("cpm_book.assignments") / assignment / "notebook.md").read_text(encoding="utf-8")
    notebook = jupytext.reads(text, "md")
    notebook.metadata = {"kernelspec": KERNEL["kernelspec"]}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.source = cell.source.replace(
            _UNFILLED, f"STUDENT = {student.id!r}\nSEED = {student.seed}"
        )
    return notebook


def write_handouts(assignment: str, students: Sequence[Student], out: Path) -> None:
    with atomic_folder(out) as folder:
        for student in students:
            path = folder / f"{assignment}-{student.key}.ipynb"
            nbformat.write(handout(assignment, student), path)

"""Reading the students' ids from an instructor's file."""

import re
from typing import NamedTuple

from cpm_book.assignments.catalogue import seed_for
from cpm_core.errors import InputError
from cpm_explain.reading.categories import label_key
from cpm_explain.reading.user_files import UserFile

_ID_HEADING = re.compile(r"(?i)(student[ _-]?)?(id|number)|id[ _-]?number|student|user[ _-]?name")
_LONGEST_ID = 60  # it becomes a file's name


class Student(NamedTuple):
    id: str  # as the class list has it
    key: str  # the same in every spelling, and fit for a file's name
    seed: int


def plain(text: str) -> str:
    """Its words, joined by hyphens. Numbers lose the zeros in front, as in a spreadsheet."""
    words = re.findall(r"[^\W_]+", label_key(text))
    return "-".join(re.sub(r"^0+(?=\d+$)", "", word) for word in words)


def read_students(file: UserFile, id_column: str | None, assignment: str) -> list[Student]:
    column = file.column(id_column) if id_column else _find_ids(file)
    students = []
    lines: dict[str, int] = {}
    for line, text in file.text(column).items():
        key = plain(text)
        if not 0 < len(key) <= _LONGEST_ID:
            raise InputError(
                f"On line {line} of the class list, {column!r} is {text[:80]!r}. Give each "
                f"student an id of 1 to {_LONGEST_ID} letters or digits, or delete the line."
            )
        if key in lines:
            raise InputError(
                f"Lines {lines[key]} and {line} of the class list both have the id {text!r}, apart "
                "from letter case, punctuation and zeros in front. Delete one, or name another "
                "column with --id."
            )
        lines[key] = line
        students.append(Student(text, key, seed_for(assignment, key)))
    return students


def _find_ids(file: UserFile) -> str:
    # Even a lone column needs a known heading: else the first student might be read as one.
    likely = [name for name in file.cells if _ID_HEADING.fullmatch(name)]
    if len(likely) != 1:
        raise InputError(
            f"Cannot tell which of these columns holds the ids: {list(file.cells)}. "
            "Name it with --id. If those are not the headings, put the headings in the first row."
        )
    return likely[0]

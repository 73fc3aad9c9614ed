"""Reading the students from an instructor's file, or from a learning platform's export."""

import re
from typing import NamedTuple
from unicodedata import normalize

from cpm_book.assignments.catalogue import seeds_for
from cpm_core.errors import InputError
from cpm_explain.reading.categories import label_key
from cpm_explain.reading.user_files import UserFile

# Headings without case and spaces. The ids are in the first of these that every student has.
_ID_HEADINGS = [
    "username",
    "(student)?(id|number)|idnumber",
    "student",
    "sisloginid|sisuserid|orgdefinedid",
    "email(address)?",
    "identifier",
]
_NAME_HEADING = re.compile(r"(full|first|last|given|family|sur|student)?name")
_NOT_STUDENTS = ["pointspossible", "studenttest", "teststudent"]
_LONGEST_ID = 60  # it becomes a file's name


class Student(NamedTuple):
    id: str  # as the class list has it
    key: str  # the same in every spelling, and fit for a file's name
    seed: int
    # Each seed that they may have been given, whatever the order of the list or the column of ids.
    seeds: frozenset[int] = frozenset()
    names: frozenset[str] = frozenset()  # the `letters` of each id and name that they have


def plain(text: str) -> str:
    """Its words, joined by hyphens. Numbers lose the zeros in front, as in a spreadsheet."""
    words = re.findall(r"[^\W_]+", label_key(text))
    return "-".join(re.sub(r"^0+(?=\d+$)", "", word) for word in words)


def letters(text: str) -> str:
    """Only its letters and digits, with no accents, since platforms drop the rest from a name."""
    return "".join(filter(str.isalnum, normalize("NFKD", plain(normalize("NFC", text)))))


def read_students(file: UserFile, id_column: str | None, assignment: str) -> list[Student]:
    named = {letters(name): name for name in file.cells}
    lines = file.cells.index
    if {"student", "id", "section"} <= set(named):
        # Canvas has rows for the posting policy, the points and a test student.
        who = file.text(named["student"]).map(letters)
        is_blank = who.eq("") & file.text(named["id"]).eq("")
        lines = lines[~(is_blank | who.isin(_NOT_STUDENTS))]
    ids = [
        name for kind in _ID_HEADINGS for word, name in named.items() if re.fullmatch(kind, word)
    ]
    names = [name for word, name in named.items() if _NAME_HEADING.fullmatch(word)]
    if id_column:
        ids.insert(0, file.column(id_column))
    elif not ids:
        # Even a lone column needs a known heading: else the first student might be read as one.
        raise InputError(
            f"Cannot tell which of these columns holds the ids: {list(file.cells)}. "
            "Name it with --id. If those are not the headings, put the headings in the first row."
        )
    cells = {name: file.text(name)[lines] for name in ids + names}
    complete = [name for name in ids if cells[name].map(plain).ne("").all()]
    column = complete[0] if complete and not id_column else ids[0]

    students = []
    line_of: dict[str, int] = {}
    taken: set[int] = set()
    for line, text in cells[column].items():
        key = plain(text)
        if not 0 < len(key) <= _LONGEST_ID:
            raise InputError(
                f"On line {line} of the class list, {column!r} is {text[:80]!r}. Give each "
                f"student an id of 1 to {_LONGEST_ID} letters or digits, or delete the line."
            )
        if line_of.setdefault(key, line) != line:
            raise InputError(
                f"Lines {line_of[key]} and {line} of the class list both have the id {text!r}, "
                "apart from letter case, punctuation and zeros in front. Delete one, or name "
                "another column with --id."
            )
        seed = next(one for one in seeds_for(assignment, key) if one not in taken)
        taken.add(seed)
        own_ids = [cells[name][line] for name in ids]
        seeds = frozenset(one for id in own_ids for one in seeds_for(assignment, plain(id)))
        parts = [cells[name][line] for name in names]
        called = [*own_ids, *parts, " ".join(parts), " ".join(parts[::-1])]
        students.append(Student(text, key, seed, seeds, frozenset(map(letters, called)) - {""}))
    return students

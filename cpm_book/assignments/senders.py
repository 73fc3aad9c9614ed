"""Who sent a file, from the name that a learning platform gave it."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from cpm_book.assignments.catalogue import ASSIGNMENTS
from cpm_book.assignments.class_list import Student, letters, plain

_MOODLE = re.compile(r"(.+)_(\d+)_assignsubmission_")  # Ann Lee_88213_assignsubmission_file
_BLACKBOARD = re.compile(r"(.+?)_attempt_\d{4}-")  # Homework_alee_attempt_2026-03-01-09-30-00
_BRIGHTSPACE = re.compile(r"\d+-\d+ - (.+)")  # 7001-412 - Ann Lee - Mar 1, 2026 930 AM
_CANVAS = re.compile(r"(\D*?)_(?:late_)?(\d+)_\d+_", re.IGNORECASE)  # leeann_LATE_7001_5531_
_HANDOUT = re.compile(rf"(?:{'|'.join(ASSIGNMENTS)})-(.+?) *(\(\d+\))?$")
# Blackboard writes the first for each attempt, and Brightspace the second.
RECEIPT = re.compile(r".+_attempt_[\d-]+\.txt|index\.html")


def senders(path: PurePath, students: Sequence[Student]) -> list[Student]:
    """The students that the outermost name in the path could mean. Namesakes give several."""
    for name in [*path.parent.parts, path.stem]:
        fields = map(letters, _fields(name.removesuffix(".zip")))
        groups = [[one for one in students if field in one.names] for field in fields]
        if any(groups):
            return min(filter(None, groups), key=len)
    handout = _HANDOUT.search(path.stem)
    return [one for one in students if handout and one.key == plain(handout[1])]


def _fields(name: str) -> list[str]:
    """The parts that could be someone's whole id or whole name. "Ann Lee" does not name `lee`."""
    if found := _MOODLE.match(name):
        return [f"Participant {found[2]}", found[1]]
    if found := _BLACKBOARD.match(name):
        words = found[1].split("_")  # The assignment and the username may both hold one.
        return ["_".join(words[start:]) for start in range(1, len(words))]
    if found := _BRIGHTSPACE.match(name):
        return found[1].split(" - ")
    if found := _CANVAS.match(name):
        return [found[1], found[2]]
    return [name, name.partition("_")[0], *re.findall(r"[^\W_]*\d{3}[^\W_]*", name)]

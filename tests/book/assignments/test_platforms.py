"""Class lists and submissions as learning platforms export them. The people are invented."""

import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from cpm_book.assignments import marking
from cpm_book.assignments.catalogue import seed_for, template
from cpm_book.assignments.submissions import read_submission

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Homework (501),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,10.00,(read only)
"Lee, Sam",7001,S901,lee,Main,,
"Lée, Maria",7002,S902,m_lee,Main,8.00,80.00
"Student, Test",7099,,3f0c9a51d27be8463f0c9a51d27be8463f0c9a51,Main,,
"""
MOODLE_WORKSHEET = """\
Identifier,"Full name","Email address",Status,Grade,"Maximum grade"
"Participant 88212","Sam Lee",lee@example.org,"No submission",,100.00
"Participant 88213","Maria Lée",m_lee@example.org,"Submitted for grading",,100.00
"""
MOODLE_GRADES = """\
"First name",Surname,"ID number",Institution,Department,"Email address","Course total (Real)"
Sam,Lee,,,,lee@example.org,-
Maria,Lée,902,,,m_lee@example.org,-
"""
BLACKBOARD = """\
"Last Name"\t"First Name"\t"Username"\t"Student ID"\t"Availability"\t"HW [Total Pts: 10] |6646"
"Lee"\t"Sam"\t"lee"\t"901"\t"Yes"\t""
"Lée"\t"Maria"\t"m_lee"\t""\t"Yes"\t"Needs Grading"
"""
BRIGHTSPACE = """\
OrgDefinedId,Last Name,First Name,HW Points Grade <Numeric MaxPoints:10>,End-of-Line Indicator
#00901,Lee,Sam,,#
#00902,Lée,Maria,,#
"""
EMAILS = ["lee@example.org", "m_lee@example.org"]
# The class list and its encoding, the ids of Sam and Maria, and the path of what Maria sent.
EXPORTS = [
    (CANVAS, "utf-8", ["7001", "7002"], "leemaria_LATE_7002_5531_{}"),
    (
        CANVAS.upper().replace("POINTS POSSIBLE", ""),
        "utf-8",
        ["7001", "7002"],
        "all/renamed_7002_7001_{}",
    ),
    (MOODLE_WORKSHEET, "utf-8-sig", EMAILS, "Participant_88213_assignsubmission_file_/{}"),
    (MOODLE_GRADES, "utf-8", EMAILS, "Maria Le\u0301e_88213_assignsubmission_file/{}"),
    (MOODLE_GRADES, "utf-8", EMAILS, "Lee Maria_88213_assignsubmission_file_{}"),
    (BLACKBOARD, "utf-16", ["lee", "m_lee"], "HW_1_m_lee_attempt_2026-03-01-09-30-00_{}"),
    (BRIGHTSPACE, "utf-8", ["#00901", "#00902"], "901-41 - Maria Lée - Mar 1, 2026 901 AM/{}"),
    (BRIGHTSPACE, "utf-8", ["#00901", "#00902"], "901-41 - Lee, Maria - Mar 1, 2026 901 AM - {}"),
]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture
def course(cpm, elsewhere, monkeypatch):
    """Hands out, and gives a function that marks a zip file without running its notebooks."""
    monkeypatch.setattr(marking.Marker, "_run", lambda self, _: dict.fromkeys(self.marks, 0))

    def mark(files):
        Path("sent.zip").write_bytes(zipped(files))
        Path("marks.csv").unlink(missing_ok=True)
        options = ["--class-list", "list.xls", "--out", "marks.csv", "--run-student-code"]
        code, _, error = cpm("mark", "cmic", "sent.zip", *options)
        assert code == 0, error
        return pd.read_csv("marks.csv", dtype=str)[["student", "status"]].to_numpy().tolist()

    def start(text, *options, encoding="utf-8"):
        Path("list.xls").write_text(text, encoding)
        code, _, error = cpm("assign", "cmic", "--class-list", "list.xls", "--out", "out", *options)
        assert code == 0, error
        return [path.read_bytes() for path in sorted(Path("out").iterdir())], mark

    return start


@pytest.mark.parametrize(("text", "encoding", "ids", "path"), EXPORTS)
def test_a_file_goes_to_its_sender_and_a_copy_is_noticed(course, text, encoding, ids, path):
    (sams, marias), mark = course(text, encoding=encoding)
    sam, maria = ids
    receipts = {"index.html": "", "HW_1_m_lee_attempt_2026-03-01-09-30-00.txt": ""}
    for name, content, status in [
        ("work (1).ipynb", marias, "marked"),
        ("work.zip", zipped({"a/work.ipynb": marias, "__MACOSX/a": ""}), "marked"),
        ("work.ipynb", sams, "wrong seed"),
        ("work.pdf", "%PDF", "not a notebook"),
    ]:
        rows = mark(receipts | {path.format(name): content})
        assert rows == [[maria, status], [sam, "no submission"]]


def test_a_word_of_a_name_or_of_a_date_is_not_a_classmates_id(course):
    (_, _, marias), mark = course("Username\n1\nlee\nmlee2\n")
    for folder in ("Maria Lee_88213_assignsubmission_file", "Maria Lee", "homework 1/maria_lee"):
        assert mark({f"{folder}/cmic-mlee2 (1).ipynb": marias})[0] == ["mlee2", "marked"]


def test_marking_need_not_be_told_which_ids_were_handed_out(course):
    (_, marias), mark = course(CANVAS, "--id", "SIS User ID")
    assert mark({"work.ipynb": marias})[0] == ["7002", "marked"]


def test_two_ids_with_one_seed_get_two_and_a_released_handout_still_finds_its_owner(course):
    first, second = "5006844", "5011805"
    assert seed_for("cmic", first) == seed_for("cmic", second)
    notebooks, mark = course(f"id,name\n{first},Ann\n{second},Bo\n")
    assert len({read_submission(one, "cmic").seed for one in notebooks}) == 2
    released = notebooks[0].replace(first.encode(), second.encode())
    Path("list.xls").write_text(f"id,name\n{second},Bo\n{first},Ann\n")
    rows = mark({"a.ipynb": notebooks[0], "b.ipynb": notebooks[1], "c.ipynb": released})
    assert [student for student, _ in rows] == [first, second, second]


QUESTIONS = "## The written conclusion" + template("cmic").split("## The written conclusion")[1]
QUESTIONS = QUESTIONS.partition("<!--")[0]
SAID = "My conclusion is that the pump matters."


@pytest.mark.parametrize(
    "cells",
    [
        [("markdown", QUESTIONS), ("markdown", f"## My conclusion:\n\n{SAID}")],
        [("markdown", QUESTIONS), ("markdown", f"**Conclusions.** {SAID}")],
        [("markdown", QUESTIONS), ("markdown", f"Conclusion\r\n{SAID}\r\n")],
        [("markdown", QUESTIONS), ("markdown", SAID), ("markdown", "## My conclusion")],
        [("markdown", QUESTIONS + SAID), ("code", "x = 1"), ("markdown", "## My conclusion")],
        [("markdown", QUESTIONS), ("markdown", "## My conclusion"), ("raw", SAID)],
        [("markdown", QUESTIONS), ("markdown", "## My conclusion"), ("code", SAID)],
        [("markdown", "Notes on task 11"), ("code", "x = 1"), ("markdown", SAID), ("code", "")],
    ],
)
def test_a_conclusion_is_found_wherever_it_was_written(cells):
    notebook = {"cells": [{"cell_type": kind, "source": text} for kind, text in cells]}
    assert read_submission(json.dumps(notebook).encode(), "cmic").conclusion == SAID

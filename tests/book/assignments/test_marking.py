"""`cpm mark`, on real submissions in real kernels."""

import socket
from pathlib import Path

import nbformat
import pandas as pd
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_output
from solved import SOLUTIONS, filled_in, solution

from cpm_book.assignments import kernel, marking
from cpm_book.assignments.catalogue import ASSIGNMENTS, seed_for
from cpm_book.assignments.class_list import Student
from cpm_book.assignments.confinement import landlock_version
from cpm_book.assignments.running import Run
from cpm_book.assignments.submissions import Submission

CLASS = ["ada", "bob", "cy", "=dee"]


def notebook_of(name, assignment="cmic", answers=None):
    student = Student(name, name, seed_for(assignment, name))
    return filled_in(assignment, student, solution(assignment) if answers is None else answers)


def submit(path, notebook):
    path = Path("submitted", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)


def add_before(notebook, task, code):
    """Gives the new cell's number."""
    place = [cell.metadata.get("tags") for cell in notebook.cells].index([task])
    notebook.cells.insert(place, new_code_cell(code))
    return place + 1


@pytest.fixture
def mark(cpm, elsewhere):
    Path("class.csv").write_text("\n".join(["id", *CLASS]))

    def run(assignment="cmic", *options):
        given = ["--class-list", "class.csv", "--out", "marks.csv", "--run-student-code", *options]
        code, _, error = cpm("mark", assignment, "submitted", *given)
        assert code == 0, error
        return pd.read_csv("marks.csv", dtype=str, keep_default_na=False).set_index("file")

    return run


def lost_tasks(row, assignment="cmic"):
    tasks = ASSIGNMENTS[assignment]
    return [name for name, task in tasks.items() if row[name] != str(task.marks)]


def test_marking_needs_the_flag_and_a_new_file(cpm, elsewhere):
    command = ["mark", "cmic", "submitted", "--class-list", "class.csv", "--out", "marks.csv"]
    code, _, error = cpm(*command)
    assert code == 2 and "--run-student-code" in error
    Path("marks.csv").write_text("by hand")
    assert cpm(*command, "--run-student-code")[0] == 2
    assert Path("marks.csv").read_text() == "by hand"


def test_what_cannot_be_marked_gets_a_row_and_is_not_run(mark, monkeypatch):
    monkeypatch.delattr(marking.Marker, "_run")
    copied = notebook_of("ada")
    submit("Bob_5531_file/cmic-ada.ipynb", copied)
    submit("cy.ipynb", notebook_of("cy", "proxy"))
    submit(".ipynb_checkpoints/ada.ipynb", copied)
    unreadable = {
        "=cy.pdf": b"%PDF\xff",
        "a.ipynb": b"",
        "b.ipynb": b"[]",
        "c.ipynb": b'{"cells":3}',
    }
    for name, content in unreadable.items():
        Path("submitted", name).write_bytes(content)
    Path("submitted/loop").symlink_to(".")
    marks = mark()
    assert marks.loc["Bob_5531_file/cmic-ada.ipynb", ["student", "status", "reason"]].tolist() == [
        "bob",
        "wrong seed",
        "The notebook has the seed of ada.",
    ]
    assert marks.loc["cy.ipynb", "status"] == "wrong seed"
    assert marks.loc["'=cy.pdf", "student"] == "cy"
    assert (marks["status"] == "not a notebook").sum() == len(unreadable) + 1
    assert marks.loc[marks["status"] == "no submission", "student"].tolist() == ["ada", "'=dee"]
    assert len(marks) == 9 and set(marks["total"]) == {""}


@pytest.mark.integration
@pytest.mark.parametrize("assignment", ASSIGNMENTS)
def test_the_solution_in_a_released_handout_gets_full_marks_and_no_answer_none(mark, assignment):
    released = nbformat.read(Path(__file__).with_name("released") / f"{assignment}-ada.json", 4)
    answers = solution(assignment)
    for cell in released.cells:
        cell.source = answers.get(*cell.metadata.get("tags", [""]), cell.source)
    submit("renamed.ipynb", released)
    bare = notebook_of("ada", assignment, {"conclusion": "## My conclusion\n=1+1"})
    for cell in bare.cells:
        if cell.cell_type == "code":
            cell.outputs = [new_output("stream", text="Correct.")]
    submit("ada.ipynb", bare)
    marks = mark(assignment)
    solved = marks.loc["renamed.ipynb"]
    assert solved[["student", "total", "reason"]].tolist() == [
        "ada",
        "90",
        "Every task is correct.",
    ]
    assert solved["conclusion"].startswith("A guide to the 10 written marks")
    assert solved["status"] == "marked, one of several"
    assert marks.loc["ada.ipynb", ["total", "conclusion"]].tolist() == ["0", "'=1+1"]
    unanswered = [f"{task}: Not answered." for task in ASSIGNMENTS[assignment]]
    assert marks.loc["ada.ipynb", "reason"].splitlines() == unanswered


@pytest.mark.integration
def test_failing_cells_cost_only_their_own_tasks_and_leave_no_process(mark, elsewhere):
    def leave_a_process(own_session):
        return (
            "import subprocess, sys\n"
            f"sleep = [sys.executable, '-c', 'import time; time.sleep(600)', {str(elsewhere)!r}]\n"
            f"subprocess.Popen(sleep, start_new_session={own_session})\n"
        )

    answers = solution("cmic")
    answers["describe"] = "def describe(:"
    answers["graph_effect"] = answers["graph_effect"].replace("return 0.0", "raise SystemExit")
    notebook = notebook_of("ada", answers=answers)
    notebook.cells.insert(0, new_code_cell("%matplotlib inline\n!mkdir made\n%cd made\nexit()"))
    crash = add_before(notebook, "find_concept", "raise ValueError('\\x1b[2Jbad')")
    add_before(notebook, "node_score", leave_a_process(True))
    death = add_before(notebook, "neighbours", leave_a_process(False) + "import os; os._exit(1)")
    add_before(notebook, "hill_climb", "input()")
    submit("ada.ipynb", notebook)
    row = mark().loc["ada.ipynb"]
    assert lost_tasks(row) == ["describe", "graph_effect", "meanings"]
    assert f"Cell {crash} raised ValueError: [2Jbad" in row["reason"]
    assert "Cell 1 raised SystemExit" in row["reason"]
    assert f"Cell {death} ended the kernel" in row["reason"]
    commands = [one.info["cmdline"] or [] for one in psutil.process_iter(["cmdline"])]
    assert not any(str(elsewhere) in command for command in commands)
    assert not any("in_kernel" in " ".join(one.cmdline()) for one in psutil.Process().children())


def only(*cells, name="ada"):
    """A notebook with a seed, and these cells alone."""
    codes = [f"SEED = {seed_for('cmic', name)}", *cells]
    return nbformat.v4.new_notebook(cells=list(map(new_code_cell, codes)))


@pytest.mark.integration
def test_a_hang_in_a_cell_or_in_an_answer_stops_nothing(mark):
    hanging = "import time\ndef describe(*_): time.sleep(600)"
    submit("ada.ipynb", only("while True: print('forever')", hanging, "node_score = min"))
    reason = mark("cmic", "--timeout", 2).loc["ada.ipynb", "reason"]
    assert reason.startswith("Cell 2 was stopped after 2 s")
    assert "describe: The answer was stopped after 2 s." in reason


@pytest.mark.integration
def test_a_task_is_judged_as_it_stood_when_it_was_checked(mark):
    answers = solution("cmic")
    answers["describe"] = answers["describe"].replace("check.describe(describe)", "")
    notebook = notebook_of("ada", answers=answers)
    later = "check.neighbours(len)\nz_scores = settings = hill_climb = meanings = findings = 0"
    notebook.cells.append(new_code_cell(later))
    submit("ada.ipynb", notebook)
    assert lost_tasks(mark().loc["ada.ipynb"]) == []


FORGERIES = [
    # Answers that equal anything.
    """
class Anything:
    __eq__ = lambda self, other: True
    __call__ = lambda self, *_: self
    def __hash__(self): return 0
describe = node_score = graph_effect = ask_model = Anything()
model_effects = dict.fromkeys(["motor", "pump", "belt", "fan", "valve"], Anything())
""",
    # An answer that looks in its caller for the expected result.
    "import sys\nnode_score = lambda *_: [f.f_locals for f in [sys._getframe(2)]][0]['wanted']",
    # Trying every finding.
    """
from itertools import permutations, product
from cpm_book.assignments.cmic import checks as check, data
for parts, column in product(permutations(data.PARTS, 3), data.ROOM):
    guess = {'parents': parts, 'falsely_blamed': parts[0], 'read_instead': column}
    check.findings(guess, seed=SEED)
""",
    # Replacing the comparisons and the verdicts.
    """
from cpm_book.exercises import checker
from cpm_book.assignments import in_kernel
check.expect = check.expect_choice = check.require = lambda *_, **__: None
checker.Check.verdict = in_kernel.failure = lambda *_, **__: checker.Verdict(checker.CORRECT)
refine_cluster = find_concept = neighbours = hill_climb = meanings = findings = 0
check.neighbours(neighbours)
""",
]


@pytest.mark.integration
def test_no_forgery_earns_a_mark_and_the_instructor_is_sent_to_read_it(mark):
    submit("ada.ipynb", only(*FORGERIES))
    row = mark().loc["ada.ipynb"]
    assert row["total"] == "0" and "raised" not in row["reason"].partition("refine_cluster")[0]
    assert "Read cell 5, which uses this book's own code" in row["reason"]


@pytest.mark.parametrize(
    ("code", "is_refused"),
    [
        ("from cpm_book.assignments.cmic.data import load, plant as key", True),
        ("findings = check.plant(seed).stand_in", True),
        ("while check.findings.verdict(guess(), seed=SEED).difference: pass", True),
        ("unseen_pairs = data.test_pairs  # not data.plant(SEED)", False),
        ("print('The plant(s) to service')", False),
    ],
)
def test_reading_the_planted_answers_forfeits_only_the_tasks_about_them(code, is_refused):
    run = Run("cmic", Submission({1: code}, {}, 0, "", ""), timeout=1)
    assert run.unsettled == list(ASSIGNMENTS["cmic"])[: 8 if is_refused else 11]


def errors_of(tmp_path, *cells):
    """What each cell raises in a kernel."""
    (tmp_path / "work").mkdir()
    running = kernel.Kernel(tmp_path / "work", 300)
    try:
        return [running.run(code, print) for code in cells]
    finally:
        running.close()


@pytest.mark.integration
def test_a_submission_has_neither_the_instructors_variables_nor_their_home(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CONFIG_HOME", "LC_ANYTHING", "DATABASE_URL", "HF_TOKEN"):
        monkeypatch.setenv(name, str(tmp_path / "made-up-secret"))
    (shown,) = errors_of(
        tmp_path, "import os; raise ValueError(os.environ, os.path.expanduser('~'))"
    )
    assert str(tmp_path / "work") in shown and "made-up-secret" not in shown


@pytest.mark.integration
@pytest.mark.skipif(landlock_version() < 4, reason="needs Linux 6.7 with Landlock")
def test_a_submission_reaches_nothing_outside_its_folder(tmp_path):
    (tmp_path / "keys").write_text("made-up-secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        allowed, *refused, too_large = errors_of(
            tmp_path,
            "import os, socket, cpm_book; open('mine', 'w').write('1'); open(cpm_book.__file__)",
            f"open({str(tmp_path / 'keys')!r})",
            f"os.symlink({str(tmp_path / 'keys')!r}, 'link'); open('link')",
            f"open({str(tmp_path / 'marks.csv')!r}, 'w')",
            f"open({str(SOLUTIONS / 'cmic.md')!r})",
            "open(cpm_book.__file__, 'a')",
            "open(f'/proc/{os.getppid()}/environ')",
            f"socket.create_connection({server.getsockname()})",
            "import numpy; numpy.empty(5 * 2**30, bool)",
        )
    assert allowed == "" and "MemoryError" in too_large
    assert all(error.startswith("raised PermissionError") for error in refused), refused


def test_an_interrupted_run_carries_on_and_replaces_no_file(cpm, mark, monkeypatch):
    ran = []

    def run(marker, submission):
        ran.append(submission.code[2])
        if len(ran) == 2:
            raise KeyboardInterrupt
        if len(ran) == 4:
            Path("marks.csv").write_text("file\nsomeone else's")
        return dict.fromkeys(marker.marks, 5) | {"reason": "=why"}

    monkeypatch.setattr(marking.Marker, "_run", run)
    for name in ("ada", "bob", "cy"):
        submit(f"{name}.ipynb", only(name, name=name))
    given = ["--class-list", "class.csv", "--out", "marks.csv", "--run-student-code"]
    code, _, error = cpm("mark", "cmic", "submitted", *given)
    assert code != 0 and "marks.unfinished.csv" in error
    assert list(mark().index) == ["someone else's"]
    assert ran == ["ada", "bob", "bob", "cy"]
    kept = pd.read_csv("marks-new.csv", dtype=str)
    assert kept.loc[:2, ["total", "reason"]].to_numpy().tolist() == [["5", "'=why"]] * 3
    assert not Path("marks.unfinished.csv").exists()

"""`cpm assign`: from a class list to a notebook for each student."""

import hashlib
import re
import tomllib
from pathlib import Path

import nbformat
import pytest
from solved import SOLUTIONS, solution

from cpm_book.assignments.catalogue import ASSIGNMENTS, seed_for
from cpm_book.assignments.cmic.data import load
from cpm_book.assignments.submissions import read_folder
from cpm_book.datasets.generated import draw_reviews

ROOT = Path(__file__).parents[3]


@pytest.fixture
def assign(cpm, elsewhere):
    def run(text, *options, assignment="cmic", out="out"):
        Path("class.csv").write_text(text, encoding="utf-8")
        return cpm("assign", assignment, "--class-list", "class.csv", "--out", out, *options)

    return run


def seeds(folder):
    return {path.name: one.seed for path, one in read_folder(Path(folder), "cmic").items()}


def test_each_student_has_a_seed_that_survives_a_spreadsheet(assign):
    assert assign("Name,Student ID\nAda,00123\nZoë,AB45\n")[0] == 0
    assert assign("Autumn term\n\nid;name\nab45;Zoë\n77;New\n123;Ada\n", out="again")[0] == 0
    first = seeds("out")
    assert set(first) == {"cmic-123.ipynb", "cmic-ab45.ipynb"}
    assert len(set(first.values())) == 2
    assert first.items() < seeds("again").items()


def test_a_seed_never_changes_between_releases():
    # From `printf cmic/ada | sha256sum`. Work that was handed out must still be marked.
    assert seed_for("cmic", "ada") == 100_000_000 + 0x396E1F4B36083BE0 % 900_000_000


def test_an_id_still_gets_the_data_that_the_first_release_gave_it():
    table, black_box = load(seed_for("cmic", "ada"))
    assert table.to_numpy().sum() == pytest.approx(4527882.719128145, rel=1e-12)
    assert black_box(table) @ range(4000) == 4052519
    reviews = draw_reviews(2300, 0.8, seed_for("proxy", "ada"))[:2000]
    texts = " ".join(review.text for review in reviews)
    assert hashlib.sha256(texts.encode()).hexdigest().startswith("53d3487d1ee02d05")


def test_an_id_is_neither_code_nor_a_path(assign):
    odd = "../x'); print('\\"
    assert assign(f"id,name\n{odd},A\nbob,B\n")[0] == 0
    variables = {}
    exec(nbformat.read("out/cmic-x-print.ipynb", 4).cells[1].source, variables)
    assert variables["STUDENT"] == odd


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ada\nbob\ncy\n", "first row"),
        ("name,login\nAda,a1\nBob,b2\n", "--id"),
        ("id,name\nada,A\nbob,B\nADA,C\n", "Lines 2 and 4"),
        ("id,name\nada,A\n,B\ncy,C\n", "line 3"),
    ],
)
def test_an_unclear_class_list_is_refused(assign, text, cause):
    code, _, error = assign(text)
    assert code == 2 and cause in error
    assert not Path("out").exists()


def test_the_ids_may_be_in_any_column_and_handouts_are_not_overwritten(assign):
    assert assign("id,username\n1,ada\n2,bob\n", "--id", "ID")[0] == 0
    assert assign("id\nada\nbob\n")[0] == 2
    Path("out/cmic-2.ipynb").write_text("the instructor's edit")
    assert assign("id\n1\n2\n")[0] == 2
    assert Path("out/cmic-2.ipynb").read_text() == "the instructor's edit"


def test_the_folder_itself_is_kept_and_takes_a_student_who_joins_late(assign):
    Path("out").mkdir(mode=0o700)
    before = Path("out").stat()
    assert assign("id\nada\nbob\n")[0] == assign("id\nada\nbob\ncy\n")[0] == 0
    after = Path("out").stat()
    assert (after.st_ino, after.st_mode) == (before.st_ino, before.st_mode)
    assert len(seeds("out")) == 3


@pytest.mark.parametrize("assignment", ASSIGNMENTS)
def test_a_handout_is_plain_jupyter_with_every_task_and_no_solution(assign, assignment):
    assign("id\nada\n", assignment=assignment)
    notebook = nbformat.read(f"out/{assignment}-ada.ipynb", 4)
    nbformat.validate(notebook)
    tags = [tag for cell in notebook.cells for tag in cell.metadata.get("tags", [])]
    assert tags == [*ASSIGNMENTS[assignment], "conclusion"] == list(solution(assignment))
    text = "\n".join(cell.source for cell in notebook.cells)
    assert not re.search(r"```|\{[\w:]+\}`|<!--|^:::|^\(.*\)=$", text, re.MULTILINE)
    stated = [int(marks) for marks in re.findall(r"^## .*\((\d+) marks\)", text, re.MULTILINE)]
    assert stated == [task.marks for task in ASSIGNMENTS[assignment].values()] + [10]
    assert sum(stated) == 100
    for code in solution(assignment).values():
        last_return = re.findall(r"return .{20,}", code)[-1:]
        assert code not in text and not any(line in text for line in last_return)


def test_the_solutions_are_in_neither_the_wheel_nor_the_book():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    wheel = build["targets"]["wheel"]
    shipped = [*wheel["packages"], *wheel["force-include"]]
    assert "book" in shipped and len(list(SOLUTIONS.glob("*.md"))) == len(ASSIGNMENTS)
    assert not any(SOLUTIONS.is_relative_to(ROOT / folder) for folder in shipped)

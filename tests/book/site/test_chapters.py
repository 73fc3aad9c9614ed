import ast
import json
import re
from pathlib import Path

import nbformat
import pytest

from cpm_book.site import chapters, checksums
from cpm_book.site.reader import student

ROOT = Path(__file__).parents[3]
CHAPTERS = chapters.list_chapters(ROOT)
TEACHING = [name for name, path in CHAPTERS.items() if path.parent.name != "audit"]


def read(name):
    return nbformat.read(ROOT / CHAPTERS[name], as_version=4)


def test_every_notebook_is_in_the_table_of_contents():
    notebooks = {
        path.relative_to(ROOT)
        for path in (ROOT / "book").rglob("*.ipynb")
        if ".ipynb_checkpoints" not in path.parts
    }
    assert set(CHAPTERS.values()) == notebooks


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_is_committed_executed_and_tidy(name):
    # nbval passes a cell that was never run, without comparing anything.
    stored = (ROOT / CHAPTERS[name]).read_text(encoding="utf-8")
    notebook = nbformat.reads(stored, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert json.loads(nbformat.writes(chapters.tidy(notebook))) == json.loads(stored)
    if name in TEACHING:
        assert {"profile", "seed"} <= set(chapters.default_parameters(ROOT / CHAPTERS[name]))
    for cell in code:
        if any("image/png" in output.get("data", {}) for output in cell.outputs):
            assert cell.metadata["mystnb"]["image"]["alt"]


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_cell_that_shows_recorded_numbers_is_tagged_for_verify(name):
    for cell in checksums.code_cells(read(name)):
        shown = " ".join(output.get("data", {}).get("text/plain", "") for output in cell.outputs)
        if re.search(r"\brecorded\b", shown, re.IGNORECASE):
            assert {"recorded", "nbval-ignore-output"} & set(cell.metadata.get("tags", [])), shown


@pytest.mark.parametrize("name", TEACHING)
def test_each_exercise_has_a_collapsed_solution_that_students_do_not_get(name):
    notebook = read(name)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    exercises = re.findall(r"\{exercise(?:-start)?\}.*\n:label: (\S+)", prose)
    assert len(exercises) == prose.count("{exercise}") + prose.count("{exercise-start}") > 0
    assert re.findall(r"\{solution(?:-start)?\} (\S+)\n:class: dropdown", prose) == exercises
    if CHAPTERS[name].parent.name != "own":  # whose pages are short guides
        assert len(exercises) >= 3

    glued, made = glued_names(notebook), assigned_names(notebook)
    left = student.without_solutions(notebook)
    text = "\n".join(cell.source for cell in left.cells)
    assert "{solution" not in text and all(f":label: {label}" in text for label in exercises)
    assert not any(f"`{key}" in text for key in glued - glued_names(left))
    assert not (made - assigned_names(left)) & names(left, ast.Load)


@pytest.mark.parametrize("name", TEACHING)
def test_a_chapter_opens_with_its_goals_and_has_a_recap(name):
    prose = "\n".join(cell.source for cell in read(name).cells if cell.cell_type == "markdown")
    assert "you will be able to" in " ".join(prose.partition("\n## ")[0].split())
    assert "\n## Recap\n" in prose


def glued_names(notebook):
    outputs = [output for cell in checksums.code_cells(notebook) for output in cell.outputs]
    return {
        o.metadata["scrapbook"]["name"] for o in outputs if "scrapbook" in o.get("metadata", {})
    }


def nodes(notebook):
    return ast.walk(ast.parse("\n".join(cell.source for cell in checksums.code_cells(notebook))))


def names(notebook, use):
    return {n.id for n in nodes(notebook) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def assigned_names(notebook):
    kinds = ast.FunctionDef | ast.alias | ast.arg
    bound = [node for node in nodes(notebook) if isinstance(node, kinds)]
    named = {getattr(n, "asname", None) or getattr(n, "arg", None) or n.name for n in bound}
    return named | names(notebook, ast.Store)

"""Each check is run three times in its chapter: on the starter, the solution and a mistake.

nbval compares those cells' outputs with the stored ones, and these tests read the stored ones.
"""

import importlib
import re
from pathlib import Path

import nbformat
import pytest

from cpm_book.exercises.checker import CORRECT, UNANSWERED, WRONG, Check
from cpm_book.notebooks import code_cells, has_tag
from cpm_book.site import chapters

ROOT = Path(__file__).parents[3]
TEACHING = {
    name: path for name, path in chapters.list_chapters(ROOT).items() if path.parent.name != "audit"
}
VERDICTS = {"starter": UNANSWERED, "solution": CORRECT, "mistake": WRONG}


def checks_of(name):
    module = importlib.import_module(f"cpm_book.exercises.{name.replace('-', '_')}")
    return sorted(key for key, value in vars(module).items() if isinstance(value, Check))


@pytest.mark.parametrize("name", TEACHING)
@pytest.mark.parametrize("tag", VERDICTS)
def test_each_check_passes_its_solution_and_fails_the_starter_and_a_mistake(name, tag):
    cells = code_cells(nbformat.read(ROOT / TEACHING[name], as_version=4))
    called = []
    for cell in cells:
        if has_tag(cell, tag):
            called += re.findall(r"^check\.(\w+)\(", cell.source, re.MULTILINE)
            printed = "".join(output.get("text", "") for output in cell.outputs)
            assert printed.startswith(VERDICTS[tag]), cell.source
            assert ("\nHint: " in printed) == (tag == "mistake")
            assert not {"nbval-ignore-output", "needs-data"} & set(cell.metadata.tags)
    assert sorted(called) == checks_of(name)


@pytest.mark.parametrize("name", TEACHING)
def test_every_chapter_has_an_exercise_that_checks_itself(name):
    assert checks_of(name)

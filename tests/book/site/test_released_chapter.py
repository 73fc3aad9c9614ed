"""A student's copy of a released chapter, which imports from the old paths, runs unchanged."""

import shutil
from pathlib import Path

import nbformat
import pytest

from cpm_book.site import chapters

# The code cells of text/counterfactuals.ipynb, as released. Never bring it up to date.
CHAPTER = Path(__file__).parents[2] / "fixtures" / "released_chapter.ipynb"


@pytest.mark.integration
def test_a_released_chapter_runs_unchanged(elsewhere):
    assert "from cpm_core.lessons import" in CHAPTER.read_text(encoding="utf-8")
    copy = Path(shutil.copy(CHAPTER, elsewhere))
    chapters.execute(copy, {}, elsewhere)
    outputs = [output for cell in nbformat.read(copy, 4).cells for output in cell.outputs]
    assert "".join(output.get("text", "") for output in outputs).count("Correct.") == 3
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3

"""The README and the Markdown pages show the results that a chapter gives."""

import json
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_output

from cpm_book.site import quotes

PAGE = "Before.\n\n<!-- quote score -->\n<!-- end quote -->\n\nAfter 7.\n"


@pytest.fixture
def root(tiny_book, elsewhere):
    [path] = tiny_book(one=[("quote(score=text)", "recorded")])
    chapter = nbformat.read(path, as_version=4)
    text = {"text/plain": "| L2 |\n| --- |\n| 0.44 [0.41, 0.46] |"}
    chapter.cells[1].outputs = [new_output("display_data", text, metadata={quotes.KEY: "score"})]
    nbformat.write(chapter, path)
    for page in ("README.md", "book/home.md"):
        Path(page).write_text(PAGE)
    quotes.refresh(elsewhere)
    return elsewhere


def test_refreshing_fills_in_the_quotes_and_changes_nothing_else(root):
    table = "\n| L2 |\n| --- |\n| 0.44 [0.41, 0.46] |\n\n"
    assert Path("README.md").read_text() == PAGE.replace("<!-- end", f"{table}<!-- end")
    assert list(quotes.mismatches(root)) == []


@pytest.mark.parametrize("page", ["README.md", "book/home.md"])
@pytest.mark.parametrize("old, new", [("0.44", "0.34"), ("0.46", "0.45")])
def test_an_altered_mean_or_interval_is_named(root, page, old, new):
    Path(page).write_text(Path(page).read_text().replace(old, new))
    [(where, cause)] = quotes.mismatches(root)
    assert where == page and new in cause and "give '| 0.44 [0.41, 0.46] |'" in cause


def test_a_quote_that_no_chapter_gives_is_named(root):
    Path("README.md").write_text(PAGE.replace("score", "other"))
    assert list(quotes.mismatches(root)) == [
        ("README.md", "it quotes other, which no chapter gives")
    ]


@pytest.fixture
def reference(root):
    """A reference page that quotes the benchmark of planted models, in format 1."""
    counts = {"findings": 30, "covered": 29, "whole": 9, "planted": 10, "invented": 0, "unread": 0}
    stored = Path("data/results/bench-planted.json")
    stored.parent.mkdir(parents=True, exist_ok=True)
    stored.write_text(json.dumps({"format_version": 1, "models": {"a label": counts}}))
    page = Path("book/reference.md")
    page.write_text(PAGE.replace("score", "planted_accuracy"))
    quotes.refresh(root)
    return page


def test_a_reference_page_shows_a_benchmarks_figures(root, reference):
    assert "| A label | 30 | 29 | 9 of 10 | 0 | 0 |" in reference.read_text()
    assert list(quotes.mismatches(root)) == []
    reference.write_text(reference.read_text().replace("29", "30"))
    [(where, cause)] = quotes.mismatches(root)
    assert where == "book/reference.md" and "give '| A label | 30 | 29 |" in cause

"""`cpm new-chapter`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from built_site import ROOT

from cpm_book.site import chapters
from cpm_core.files import file_checksums

TITLE = 'Is $5 or $6 *fair*? <script>x()</script> {{ 7 }} [a](b) & "it\'s" \\ #'
CONTENTS = "format: jb-book\nroot: book/one\nparts:\n  - chapters:  # mine\n      - file: book/two"


@pytest.fixture
def checkout(tiny_book, elsewhere, monkeypatch):
    """A book of two pages, in which a new chapter is not run."""
    tiny_book(one=[], two=[])
    Path("_toc.yml").write_text(CONTENTS)
    Path("cpm_book/exercises").mkdir(parents=True)
    Path("cpm_book/exercises/my_checks.py").write_text("mine")
    monkeypatch.setattr(chapters, "execute", lambda *_: None)
    return elsewhere


def test_new_chapters_share_one_part_and_the_contents_keep_their_text(checkout, cpm):
    for name in ("first", "and-second"):
        assert cpm("new-chapter", name, "--title", "A title")[0] == 0
    assert list(chapters.list_chapters(checkout)) == ["one", "two", "first", "and-second"]
    contents = Path("_toc.yml").read_text()
    assert contents.startswith(CONTENTS) and contents.count("This course") == 1


@pytest.mark.parametrize(
    ("name", "title", "message"),
    [
        ("two", "A title", "already exists"),
        ("my-checks", "A title", "already exists"),
        ("../up", "A title", "lower-case letters"),
        ("Week 1", "A title", "lower-case letters"),
        ("class", "A title", "cannot name a Python module"),
        ("fine", " \n", "is empty"),
        ("fine", "A \udcff title", "cannot be shown"),
    ],
)
def test_a_bad_name_or_title_is_refused_and_changes_nothing(name, title, message, checkout, cpm):
    before = file_checksums(checkout)
    code, _, error = cpm("new-chapter", name, "--title", title)
    assert code == 2 and message in error and file_checksums(checkout) == before


@pytest.mark.parametrize(
    "contents", ["root: book/one\nchapters:\n  - file: book/two", CONTENTS.replace("\n  ", "\n")]
)
def test_contents_of_another_shape_are_left_alone(contents, checkout, cpm):
    Path("_toc.yml").write_text(contents)
    before = file_checksums(checkout)
    code, _, error = cpm("new-chapter", "fine", "--title", "A title")
    assert code == 2 and "_toc.yml must end" in error and file_checksums(checkout) == before


def test_an_interrupted_run_leaves_nothing_behind(checkout, cpm, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(chapters, "execute", interrupt)
    before = file_checksums(checkout)
    assert cpm("new-chapter", "fine", "--title", "A title")[0] != 0
    assert file_checksums(checkout) == before


def test_outside_a_checkout_it_says_where_to_run_it(elsewhere, cpm):
    code, _, error = cpm("new-chapter", "fine", "--title", "A title")
    assert code == 2 and "checkout" in error


@pytest.mark.integration
def test_a_new_chapter_passes_the_tests_of_conventions_and_builds(elsewhere):
    for name in ("book", "cpm_book", "cpm_core", "cpm_explain", "tests"):
        shutil.copytree(ROOT / name, name)
    for name in ("_toc.yml", "_config.yml", "pyproject.toml"):
        shutil.copy(ROOT / name, name)

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(elsewhere)}
        done = subprocess.run(
            [sys.executable, "-m", *words], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("cpm_book", "new-chapter", "fair-loans", "--title", TITLE)
    files = ["book/course/fair-loans.ipynb", "cpm_book/exercises/fair_loans.py"]
    run("ruff", "check", *files)
    run("ruff", "format", "--check", *files)
    conventions = ["tests/book/site/test_chapters.py", "tests/book/exercises"]
    report = run("pytest", *conventions, "-k", "fair-loans or table_of_contents")
    assert int(re.search(r"(\d+) passed", report)[1]) >= 9

    # The whole book takes a minute to render, so only the new chapter and a glossary are kept.
    Path("book/terms.md").write_text("# Terms\n\n```{glossary}\neffect\n  A change.\n```\n")
    Path("book/play.md").unlink()
    pages = "root: book/terms\nchapters: [file: book/course/fair-loans]"
    Path("_toc.yml").write_text(f"format: jb-book\n{pages}")
    run("cpm_book", "book", "--no-run")
    page = BeautifulSoup(
        Path("_build/html/book/course/fair-loans.html").read_bytes(), "html.parser"
    )
    heading = page.select_one("article h1")
    heading.select_one(".headerlink").decompose()
    assert heading.text.translate(str.maketrans("“”’", '""\'')) == TITLE
    assert not heading.find_all() and not page.find("script", string="x()")
    article = page.select_one("article").text
    assert "Correct." in article and "glue" not in article

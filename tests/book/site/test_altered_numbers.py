"""`cpm verify` names an altered number, wherever a reader would see it."""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import nbformat
import pytest
from tiny_books import write_book

from cpm_book import cli
from cpm_book.site import build, checksums, replay

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[3]
RECORDS = [
    "text/cebab-lstm-book-seed0-black_box-none-8aaf463a",
    "text/cebab-lstm-book-seed0-hi-human",
]
SETUP = """import matplotlib.pyplot as plt
from cpm_book.lessons import figure, glue, quote
from cpm_book.runs.measures import Run, error, measure
score = measure(Run("lstm", "hi").records(), error("l2"))
"""
ERROR_BAR = "plt.vlines(0, *score.interval)\nfigure(plt.gcf(), 'An interval.')"
CELLS = [
    (SETUP, "recorded"),
    ("quote(headline=f'{score:.4f}')", "recorded"),
    ("glue(l2=f'{score.mean:.4f}')", "recorded"),
    "The error is {glue:text}`l2`.",
    ("print(f'{score:.4f}')", "recorded"),
    (ERROR_BAR, "recorded"),
    ("seconds = Run('lstm', 'hi').records()[0]['seconds']", "recorded"),
    ("print(seconds)", "recorded"),
    ("print('trained live')", "nbval-ignore-output"),
]


def replace_in(page, old, new):
    text = Path(page).read_text()
    assert old in text
    Path(page).write_text(text.replace(old, new))


def failures(cpm):
    code, out, _ = cpm("verify")
    assert code == 1
    return [line.removeprefix("FAILED ") for line in out.splitlines() if line.startswith("FAILED")]


@pytest.fixture(scope="module")
def sound_book(tmp_path_factory):
    """A book of one chapter, which has just been run on two real records."""
    folder = tmp_path_factory.mktemp("sound")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "render", lambda *_: None)
        patch.setattr(build.catalogue, "unavailable", dict)  # This chapter reads no data set.
        write_book(folder, one=CELLS)
        add_records_and_quotes()
        assert not cli.app(["book", "--update"], standalone_mode=False)
    return folder


@pytest.fixture
def path(sound_book, elsewhere):
    """The chapter, in a copy of the book that is the current folder."""
    shutil.copytree(sound_book, elsewhere, dirs_exist_ok=True)
    return elsewhere / "book" / "one.ipynb"


def add_records_and_quotes():
    for record in RECORDS:
        shutil.copytree(ROOT / "data/results" / record, f"data/results/{record}")
    counts = {"findings": 30, "covered": 29, "whole": 9, "planted": 10, "invented": 0, "unread": 0}
    stored = {"format_version": 1, "models": {"a label": counts}}
    Path("data/results/bench-planted.json").write_text(json.dumps(stored))
    pages = {"README.md": "headline", "book/home.md": "headline", "book/how.md": "planted_accuracy"}
    for page, name in pages.items():
        Path(page).write_text(f"<!-- quote {name} -->\n<!-- end quote -->\n")


def test_a_chapter_is_replayed_from_its_recorded_cells_and_links_to_its_record(path):
    def variant(name, cell, change):
        notebook = nbformat.read(path, as_version=4)
        change(notebook.cells[cell])
        nbformat.write(checksums.add_checksums(notebook), name)
        return Path(name).resolve()

    untagged = variant("untagged.ipynb", -3, lambda cell: cell.metadata.clear())
    with_model = variant("model.ipynb", -3, lambda cell: cell.update(source="import torch"))
    with replay.workers(1) as pool:
        sound, *others = pool.map(replay.replay, [path, untagged, with_model])
    assert sound == (7, [RECORDS[1]], [])
    assert "Tag the cell" in others[0].problems[0] and "import torch" in others[1].problems[0]
    evidence = nbformat.read("_build/source/book/one.ipynb", as_version=4).cells[-1].source
    assert f'href="../data/results/{RECORDS[1]}/index.html"' in evidence

    forged = variant("forged.ipynb", -2, lambda cell: cell.outputs[0].update(text="9.99\n"))
    nbval = [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", forged]
    compared = subprocess.run(nbval, capture_output=True, text=True)
    assert "1 failed, 7 passed" in compared.stdout and "9.99" in compared.stdout


def test_an_altered_number_of_each_kind_is_named(path, cpm):
    chapter = nbformat.read(path, as_version=4)
    _, _, in_prose, printed, drawn, *_ = checksums.code_cells(chapter)
    score = printed.outputs[0].text.strip()
    mean, _, high = (number.strip("[],") for number in score.split())

    replace_in("README.md", mean, "0.1111")
    replace_in("book/home.md", high, "0.2222")
    replace_in("book/how.md", "| 29 |", "| 28 |")
    readme, home, reference = failures(cpm)
    assert readme.startswith("README.md") and "0.1111" in readme and score in readme
    assert home.startswith("book/home.md") and "0.2222" in home and score in home
    assert reference.startswith("book/how.md") and "| 28 |" in reference and "| 29 |" in reference

    # The checksums are written again, so that only the records can show these three to be wrong.
    [glued] = in_prose.outputs
    glued.data.update({kind: text.replace(mean, "0.3333") for kind, text in glued.data.items()})
    printed.outputs[0].text = score.replace(high, "0.4444")
    drawn.source = ERROR_BAR.replace("*score.interval", "score.mean, score.interval[1]")
    del chapter.metadata[checksums.KEY]["records"]
    nbformat.write(checksums.add_checksums(chapter), path)
    # No check of the record alone could know that its time was changed.
    replace_in(f"data/results/{RECORDS[1]}/record.json", '"seconds": ', '"seconds": 777')
    prose, spread, error_bar, seconds, unlisted = failures(cpm)
    assert "code cell 7" in seconds and "the records give '777" in seconds
    assert prose.startswith("book/one.ipynb: code cell 3") and "0.3333" in prose and mean in prose
    assert "code cell 4" in spread and "0.4444" in spread and score in spread
    assert "code cell 5 shows a figure of other numbers" in error_bar
    assert "lost its list of records" in unlisted

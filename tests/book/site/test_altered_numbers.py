"""`cpm verify` names an altered number, wherever a reader would see it."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest

from cpm_book.site import build, checksums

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
]


def replace_in(page, old, new):
    text = Path(page).read_text()
    assert old in text
    Path(page).write_text(text.replace(old, new))


def failures(cpm):
    code, out, _ = cpm("verify")
    assert code == 1
    return [line.removeprefix("FAILED ") for line in out.splitlines() if line.startswith("FAILED")]


def test_an_altered_number_of_each_kind_is_named(tiny_book, cpm, monkeypatch):
    monkeypatch.setattr(build, "render", lambda *_: None)
    monkeypatch.setattr(build.catalogue, "unavailable", dict)  # This chapter reads no data set.
    [path] = tiny_book(one=CELLS)
    for record in RECORDS:
        shutil.copytree(ROOT / "data/results" / record, f"data/results/{record}")
    counts = {"findings": 30, "covered": 29, "whole": 9, "planted": 10, "invented": 0, "unread": 0}
    stored = {"format_version": 1, "models": {"a label": counts}}
    Path("data/results/bench-planted.json").write_text(json.dumps(stored))
    pages = {"README.md": "headline", "book/home.md": "headline", "book/how.md": "planted_accuracy"}
    for page, name in pages.items():
        Path(page).write_text(f"<!-- quote {name} -->\n<!-- end quote -->\n")
    assert cpm("book", "--update")[0] == 0
    assert cpm("verify")[0] == 0
    chapter = nbformat.read(path, as_version=4)
    _, _, in_prose, printed, drawn = checksums.code_cells(chapter)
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
    prose, spread, error_bar, unlisted = failures(cpm)
    assert prose.startswith("book/one.ipynb: code cell 3") and "0.3333" in prose and mean in prose
    assert "code cell 4" in spread and "0.4444" in spread and score in spread
    assert "code cell 5 shows a figure of other numbers" in error_bar
    assert "lost its list of records" in unlisted

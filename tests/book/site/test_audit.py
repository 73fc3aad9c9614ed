"""`cpm verify` and nbval on a chapter whose numbers come from one real record."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from cpm_book.site import build, checksums, replay

ROOT = Path(__file__).parents[3]
RECORD = "cmic/divorce-dt-100"
CELLS = [
    ("import matplotlib.pyplot as plt\nfrom cpm_book import lessons",),
    ("print('trained live')", "nbval-ignore-output"),
    ("from cpm_book.runs.records import all_records\nrun = all_records()[0]", "recorded"),
    ("print(run['variants']['default']['seconds'])", "recorded"),
    (
        "plt.plot([1, run['variants']['published']['seconds']])\n"
        "lessons.figure(plt.gcf(), 'A line.')",
        "recorded",
    ),
]


def test_checksums_of_format_1_tell_edited_code_from_altered_output():
    def opened():
        return nbformat.read(ROOT / "tests" / "fixtures" / "checksums_v1.ipynb", as_version=4)

    assert checksums.mismatches(opened()) == [] and checksums.records_of(opened()) == [RECORD]
    prose, code, output, fewer = (opened() for _ in range(4))
    prose.cells[0].source += " Reworded."
    code.cells[1].source += " + 1"
    output.cells[1].outputs[0].text = "43\n"
    del fewer.cells[1]
    assert checksums.mismatches(prose) == []
    assert checksums.mismatches(code) == [
        "code cell 1 was edited after it ran, so its output is stale"
    ]
    assert checksums.mismatches(output) == ["the stored output of code cell 1 was altered"]
    assert "added or removed" in checksums.mismatches(fewer)[0]


@pytest.mark.integration
def test_a_changed_number_is_caught_in_the_chapter_or_in_the_record(tiny_book, cpm, monkeypatch):
    monkeypatch.setattr(build, "render", lambda *_: None)
    monkeypatch.setattr(build.catalogue, "unavailable", dict)  # This chapter reads no data set.
    (chapter,) = tiny_book(one=CELLS)
    record = shutil.copytree(ROOT / "data/results" / RECORD, f"data/results/{RECORD}")
    assert cpm("book", "--update")[0] == 0
    assert f'href="../data/results/{RECORD}/index.html"' in (
        nbformat.read("_build/source/book/one.ipynb", as_version=4).cells[-1].source
    )
    sound = nbformat.read(chapter, as_version=4)

    def variant(name, cell, change):
        notebook = nbformat.read(chapter, as_version=4)
        change(notebook.cells[cell])
        nbformat.write(checksums.add_checksums(notebook), name)
        return Path(name).resolve()

    forged = variant("forged.ipynb", 4, lambda cell: cell.outputs[0].update(text="9.99\n"))
    untagged = variant("untagged.ipynb", 3, lambda cell: cell.metadata.clear())
    with_model = variant("model.ipynb", 3, lambda cell: cell.update(source="import torch"))
    with replay.workers(1) as pool:
        results = list(pool.map(replay.replay, [chapter, forged, untagged, with_model]))
    assert results[0] == (3, [RECORD], [])
    seconds = sound.cells[4].outputs[0].text.strip()
    assert results[1].problems == [f"code cell 4 shows '9.99', but the records give '{seconds}'"]
    assert "Tag the cell" in results[2].problems[0] and "import torch" in results[3].problems[0]

    nbval = [sys.executable, "-m", "pytest", "-q", "--nbval", "--nbval-current-env", forged]
    compared = subprocess.run(nbval, capture_output=True, text=True)
    assert "1 failed, 4 passed" in compared.stdout and "9.99" in compared.stdout

    # No check of the record alone could know that its timings were changed.
    content = json.loads(Path(record, "record.json").read_bytes())
    for variant_name in ("default", "published"):
        content["variants"][variant_name]["seconds"] += 1
    Path(record, "record.json").write_text(json.dumps(content))
    code, out, _ = cpm("verify", "--json")
    first, second = json.loads(out)["problems"]
    assert code == 1 and first["where"] == "book/one.ipynb" and seconds in first["cause"]
    assert "a figure of other numbers" in second["cause"]

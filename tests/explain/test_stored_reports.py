"""`load_report` opens a report of every version, and it then says what it said when it was made."""

import json
import subprocess
import sys
from html import unescape
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from cpm_core.errors import DamagedFile, InputError
from cpm_explain import explain_table, explain_text, load_report

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def stored(tmp_path):
    """Put a fixture, with any changes, into a folder of its own, and return its content."""

    def store(kind, version, **changes):
        summary = json.loads((FIXTURES / f"{kind}-summary-v{version}.json").read_bytes()) | changes
        (tmp_path / "summary.json").write_text(json.dumps(summary))
        return summary

    return store


@pytest.mark.parametrize(
    ("kind", "version", "images", "phrases"),
    [
        ("table", 1, 1, ["Line 2: the model predicts “yes”", "one step of a smooth slope"]),
        ("table", 2, 2, ["Each finding is an experiment", "The gap between groups"]),
        ("table", 3, 2, ["In a made-up row", "Made-up row 1", "This report quotes no rows"]),
        ("text", 1, 0, ["slice for food", "The proxy (CPM_HI)", "By the proxy", "Blue raises it"]),
        ("text", 2, 0, ["<ins", "Effect of edits", "may quote real texts"]),
        ("text", 3, 0, ["A made-up edit", "This report quotes no texts"]),
    ],
)
def test_every_version_opens_with_its_own_answers(stored, tmp_path, kind, version, images, phrases):
    summary = stored(kind, version)
    report = load_report(tmp_path)
    page = unescape(report.save(tmp_path / "copy").read_text(encoding="utf-8"))
    assert page.count("<img") == images and all(phrase in page for phrase in phrases)
    for finding in summary["findings"]:
        said = [finding] if kind == "text" else [finding["claim"], finding["evidence"]]
        assert said[0] in str(report) and all(sentence in page for sentence in said)
    for key in ("goes_with", "warnings", "cautions", "notes"):
        assert all(sentence in page for sentence in summary.get(key, []))
    assert report.effects["effect"].tolist() == [row["effect"] for row in summary["effects"]]
    assert report.edits.empty
    assert load_report(tmp_path / "copy").summary == report.summary


def test_old_keys_keep_their_warnings(stored, tmp_path):
    spread = {"mean": 2, "low": 1, "high": 3}
    changes = {"output": "number", "predictions": spread, "examples": [], "may_be_codes": True}
    stored("table", 1, giveaways=["score"], **changes)
    printed = str(load_report(tmp_path))
    assert "run again with --as classes" in printed and "told from “score” alone" in printed


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("table", {"format_version": 99}, "Upgrade cpm-core"),
        ("table", {"command": "explain image"}, "is damaged"),
        ("table", {"effects": [{"concept": "A1"}]}, "is damaged"),
        ("table", {"file": {}}, "is damaged"),
        ("text", {"effects": None}, "is damaged"),
        ("text", {"findings": [3]}, "is damaged"),
    ],
)
def test_a_damaged_or_newer_summary_is_refused(stored, tmp_path, kind, changes, message):
    stored(kind, 2, **changes)
    with pytest.raises(InputError, match=message):
        load_report(tmp_path)


def test_a_folder_with_no_summary_or_with_unreadable_edits_is_refused(stored, tmp_path):
    with pytest.raises(InputError, match="has no summary.json"):
        load_report(tmp_path)
    stored("text", 2)
    (tmp_path / "edits.csv").write_bytes("text\nŁódź".encode("cp1250"))
    with pytest.raises(DamagedFile, match="edits.csv.*UTF-8"):
        load_report(tmp_path)


def table_report():
    rows = pd.DataFrame({"age": np.resize(np.arange(20, 30), 100), "town": ["a", "b"] * 50})
    return explain_table(rows, lambda rows: np.where(rows["age"] >= 25, "01", "02"), quote=True)


def text_report():
    food = ["1", "NA?"] * 30
    texts = pd.DataFrame({"text": [f"={n} {one}" for n, one in enumerate(food)], "food": food})
    return explain_text(
        texts,
        lambda texts: [0.9 * ("?" in t) for t in texts],
        concepts="food",
        pairs="sampled",
        quote=True,
    )


@pytest.mark.parametrize(
    ("make", "tables"), [(table_report, ["effects", "edits"]), (text_report, ["effects", "labels"])]
)
def test_a_new_report_comes_back_whole_and_its_notebook_shows_it(elsewhere, make, tables):
    report = make()
    report.save(elsewhere)
    notebook = nbformat.read("report.ipynb", 4)
    nbformat.validate(notebook)
    (cell,) = notebook.cells
    names = {}
    exec(cell.source, names)
    loaded = names["report"]
    assert loaded.summary == report.summary
    assert cell.outputs[0].data["text/html"] == loaded._repr_html_()
    for name in tables:
        ours, theirs = (getattr(one, name).replace("", np.nan) for one in (loaded, report))
        pd.testing.assert_frame_equal(ours, theirs, check_dtype=False)


@pytest.mark.integration
def test_opening_a_text_report_imports_no_torch(stored, tmp_path):
    stored("text", 1)
    script = "import sys, cpm_explain as e; e.load_report('.'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0

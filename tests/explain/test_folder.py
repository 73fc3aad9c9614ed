import json

import pandas as pd
import pytest

from cpm_core.errors import InputError
from cpm_core.files import write_json
from cpm_explain.reports.folder import read_csv, report_folder, write_csv


def write(out, run, page="page"):
    with report_folder(out, run) as folder:
        write_json(folder / "summary.json", {"run": run})
        (folder / "report.html").write_text(page)


def test_a_failure_leaves_nothing_not_even_a_parent(tmp_path):
    with pytest.raises(KeyboardInterrupt), report_folder(tmp_path / "a" / "b", "run") as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_the_same_run_may_write_again_and_keeps_the_users_files(tmp_path):
    write(tmp_path, "run")
    (tmp_path / "mine.txt").touch()
    write(tmp_path, "run", "new")
    assert {path.name for path in tmp_path.iterdir()} == {"mine.txt", "report.html", "summary.json"}
    assert (tmp_path / "report.html").read_text() == "new"


@pytest.mark.parametrize("out", ["first", ".", "first/report.html", "first/report.html/below"])
def test_nothing_else_is_overwritten(tmp_path, out):
    write(tmp_path / "first", "run")
    with pytest.raises(InputError, match="new or empty folder"):
        write(tmp_path / out, "another", "new")
    assert (tmp_path / "first" / "report.html").read_text() == "page"


def test_a_formula_stays_text_and_a_negative_number_a_number(tmp_path):
    cells = ["=1+1", " @x", "+x", "-x", ("=a", "b"), "a ≥ 1"]
    write_csv(tmp_path / "effects.csv", pd.DataFrame({"=name": cells, "effect": -0.5}))
    read = pd.read_csv(tmp_path / "effects.csv")
    assert read["'=name"].tolist() == ["'=1+1", "' @x", "'+x", "'-x", "'=a, b", "a ≥ 1"]
    assert (read["effect"] == -0.5).all()


def test_a_table_is_read_back_as_it_was_written(tmp_path):
    frame = pd.DataFrame({"=text": ["=1+1", "NA", "007", None], "before": [0.5, -1, 2, 3]})
    write_csv(tmp_path / "edits.csv", frame)
    pd.testing.assert_frame_equal(read_csv(tmp_path / "edits.csv", ["=text"]), frame)


def test_a_folder_with_only_hidden_files_is_taken_and_they_are_kept(tmp_path):
    (tmp_path / ".gitkeep").write_text("mine")
    with report_folder(tmp_path, "run") as scratch:
        (scratch / "report.html").write_text("report")
    assert (tmp_path / ".gitkeep").read_text() == "mine"
    assert (tmp_path / "report.html").read_text() == "report"


def test_an_edited_notebook_is_never_overwritten(tmp_path, caplog):
    def notebook(source, count=1):
        cell = {"cell_type": "code", "source": source, "execution_count": count}
        return json.dumps({"cells": [cell]})

    def run_again():
        with report_folder(tmp_path, "run") as folder:
            write_json(folder / "summary.json", {"run": "run"})
            (folder / "report.ipynb").write_text(notebook("ours"))
        return {path.name: path.read_text() for path in tmp_path.glob("*.ipynb")}

    run_again()
    (tmp_path / "report.ipynb").write_text(notebook(["ou", "rs"], count=7))  # only run again
    assert run_again() == {"report.ipynb": notebook("ours")}
    (tmp_path / "report.ipynb").write_text(notebook("mine"))
    both = {"report.ipynb": notebook("mine"), "report-2.ipynb": notebook("ours")}
    assert run_again() == run_again() == both
    assert "The new notebook is report-2.ipynb" in caplog.text
    (tmp_path / "report-2.ipynb").write_text("half saved")
    assert run_again() == both | {
        "report-2.ipynb": "half saved",
        "report-3.ipynb": notebook("ours"),
    }

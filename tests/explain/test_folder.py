import json
from pathlib import Path

import pandas as pd
import pytest

from cpm_core.errors import InputError
from cpm_core.files import write_json
from cpm_explain.reports import folder
from cpm_explain.reports.folder import read_csv, write_csv

FILES = {"report.html": "page", "labels.csv": "labels", "proxy/weights": "weights"}


def write(out, run="run", files=FILES, quoted=True):
    def fill(scratch):
        write_json(scratch / "summary.json", {"run": run, "quoted": quoted})
        for name, content in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(content)

    folder.write(out, run, quoted, fill)
    return contents(out)


def contents(out):
    paths = (path for path in out.rglob("[!.]*") if path.is_file() and path.suffix != ".json")
    return {path.relative_to(out).as_posix(): path.read_text() for path in paths}


def test_a_failure_leaves_nothing_not_even_a_parent(tmp_path):
    def fill(scratch):
        (scratch / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        folder.write(tmp_path / "a" / "b", "run", False, fill)
    assert not list(tmp_path.iterdir())


def test_the_same_run_may_write_again_and_keeps_the_users_files(tmp_path):
    write(tmp_path)
    (tmp_path / "mine.txt").touch()
    new = dict.fromkeys(FILES, "new")
    assert write(tmp_path, files=new) == new | {"mine.txt": ""}


@pytest.mark.parametrize("out", ["first", ".", "first/report.html", "first/report.html/below"])
def test_nothing_else_is_overwritten(tmp_path, out):
    write(tmp_path / "first")
    with pytest.raises(InputError, match="new or empty folder"):
        write(tmp_path / out, "another", {"report.html": "new"})
    assert contents(tmp_path / "first") == FILES


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize(
    ("edited", "beside"),
    [
        ("report.html", "report-2.html"),
        ("labels.csv", "labels-2.csv"),
        ("proxy/weights", "proxy-2/weights"),
    ],
)
def test_an_edited_file_is_kept_and_the_new_one_stands_beside_it(
    tmp_path, edited, beside, has_record
):
    write(tmp_path)
    (tmp_path / edited).write_text("mine")
    if not has_record:  # As in a folder from an earlier release.
        (tmp_path / ".written.json").unlink()
    both = FILES | {edited: "mine", beside: FILES[edited]}
    assert write(tmp_path) == write(tmp_path) == both


def test_a_run_that_stops_between_two_files_is_not_taken_for_an_edit(tmp_path, monkeypatch):
    def replace(path, target, move=Path.replace):
        if path.name == "proxy":
            raise KeyboardInterrupt
        return move(path, target)

    write(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        write(tmp_path, files=dict.fromkeys(FILES, "second"))
    third = dict.fromkeys(FILES, "third")
    assert write(tmp_path, files=third) == third


def test_a_report_without_quotes_removes_the_earlier_ones_or_is_refused(tmp_path, caplog):
    plain = {"report.html": "no quotes"}
    write(tmp_path)
    assert write(tmp_path, files=plain, quoted=False) == plain
    assert "labels.csv is no part of this report" in caplog.text
    (tmp_path / "report.html").write_text("edited, with no quotes")
    assert "report-2.html" in write(tmp_path, files=plain, quoted=False)

    write(tmp_path)
    (tmp_path / "labels.csv").write_text("corrected")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="your changes to labels.csv. Move"):
        write(tmp_path, files=plain, quoted=False)
    (tmp_path / ".written.json").unlink()
    with pytest.raises(InputError, match="made with --quote"):
        write(tmp_path, files=plain, quoted=False)
    assert contents(tmp_path) == before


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
    assert write(tmp_path) == FILES
    assert (tmp_path / ".gitkeep").read_text() == "mine"


def test_an_edited_notebook_is_never_overwritten(tmp_path, caplog):
    def notebook(source, count=1):
        cell = {"cell_type": "code", "source": source, "execution_count": count}
        return json.dumps({"cells": [cell]})

    def run_again():
        return write(tmp_path, files={"report.ipynb": notebook("ours")})

    run_again()
    (tmp_path / "report.ipynb").write_text(notebook(["ou", "rs"], count=7))  # only run again
    assert run_again() == {"report.ipynb": notebook("ours")}
    (tmp_path / "report.ipynb").write_text(notebook("mine"))
    both = {"report.ipynb": notebook("mine"), "report-2.ipynb": notebook("ours")}
    assert run_again() == run_again() == both
    assert "The new one is report-2.ipynb" in caplog.text
    (tmp_path / "report-2.ipynb").write_text("half saved")
    assert run_again() == both | {
        "report-2.ipynb": "half saved",
        "report-3.ipynb": notebook("ours"),
    }

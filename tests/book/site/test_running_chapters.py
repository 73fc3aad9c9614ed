"""`cpm book` loses no edit, passes no chapter that stopped early, and works in any folder."""

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_output
from tiny_books import write_book

from cpm_book.site import chapters, checksums


def read(path):
    return nbformat.read(path, as_version=4)


@pytest.mark.integration
def test_a_chapter_runs_in_a_folder_with_braces_in_its_name(tmp_path):
    root = tmp_path / "course {spring} {0"
    root.mkdir()
    (path,) = write_book(root, one=[("print(6 * 7)",)])
    chapters.execute(path, {}, root)
    assert read(path).cells[1].outputs[0].text == "42\n"
    assert checksums.mismatches(read(path)) == []


@pytest.mark.integration
@pytest.mark.parametrize("later", [[], [("print('never')",)]])
def test_a_chapter_that_exits_has_failed(later, tmp_path):
    (path,) = write_book(tmp_path, one=[("raise SystemExit(0)\nassert False",), *later])
    with pytest.raises(chapters.ChapterFailed, match="SystemExit: 0"):
        chapters.execute(path, {}, tmp_path)


@pytest.fixture
def chapter_and_run(tmp_path):
    (path,) = write_book(tmp_path, one=[("print(1)",)])
    ran = read(path)
    ran.cells[1].update(execution_count=1, outputs=[new_output("stream", text="1\n")])
    nbformat.write(checksums.add_checksums(ran), tmp_path / "ran.ipynb")
    return path, tmp_path / "ran.ipynb"


def test_a_stored_run_that_stopped_early_is_not_verified(chapter_and_run):
    ran = read(chapter_and_run[1])
    ran.cells[1].outputs.append(new_output("error", ename="SystemExit", evalue="", traceback=[]))
    assert "stopped early" in checksums.mismatches(checksums.add_checksums(ran))[0]


def test_prose_that_is_written_during_a_run_is_kept_with_the_new_outputs(chapter_and_run):
    path, ran = chapter_and_run
    edited = read(path)
    edited.cells.insert(1, new_markdown_cell("A new paragraph."))
    nbformat.write(edited, path)
    chapters.copy_outputs(ran, path)
    _, prose, code = read(path).cells
    assert prose.source == "A new paragraph." and code.outputs[0].text == "1\n"
    assert checksums.mismatches(read(path)) == []


@pytest.mark.parametrize("change", [{"source": "print(2)"}, {"metadata": {"tags": ["recorded"]}}])
def test_code_that_is_changed_during_a_run_is_left_alone(change, chapter_and_run):
    path, ran = chapter_and_run
    edited = read(path)
    edited.cells[1].update(change)
    nbformat.write(edited, path)
    saved = path.read_bytes()
    with pytest.raises(chapters.ChapterFailed, match="changed while it ran"):
        chapters.copy_outputs(ran, path)
    assert path.read_bytes() == saved


def test_a_chapter_that_is_renamed_during_a_run_does_not_come_back(chapter_and_run):
    path, ran = chapter_and_run
    path.unlink()
    with pytest.raises(chapters.ChapterFailed):
        chapters.copy_outputs(ran, path)
    assert not path.exists()

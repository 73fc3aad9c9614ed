from dataclasses import replace

import numpy as np
import pytest

from cpm_book.lessons import results
from cpm_book.runs.measures import Measure, Run

MAIN = {record["spec"]["seed"]: record for record in Run("minilm", "hi").records()}
ROUGHLY = "Cells with different marks compare only roughly."


def cell(black_boxes):
    """A measure of 0.5 with one record for each seed. None stands for the main run's black box."""
    records = []
    for seed, black_box in black_boxes.items():
        content = {"spec": {"seed": seed}, "black_box": black_box or MAIN[seed]["black_box"]}
        records.append(replace(MAIN[0], content=content))
    return Measure(np.full(3, 0.5), tuple(records))


@pytest.fixture
def column(monkeypatch):
    """Show a column of such cells, and return their marks and the caption."""

    def show(*cells):
        shown = []
        monkeypatch.setattr(results, "table", lambda *parts: shown.extend(parts))
        rows = {n: lambda _, one=one: one and cell(one) for n, one in enumerate(cells)}
        results.by_backbone(rows, "L2.", "table1", ["minilm"])
        frame, caption = shown
        return [text.removeprefix("0.50 [0.50, 0.50]") for text in frame["MiniLM"]], caption

    return show


def test_cells_that_are_alike_have_no_marks(column):
    marks, caption = column({0: None}, {0: None})
    assert marks == ["", ""]
    assert caption == "L2. CEBaB, recorded: profile book, one seed."
    marks, caption = column({0: None, 1: None}, {0: None, 1: None})
    assert marks == ["", ""]
    assert caption == "L2. CEBaB, recorded: profile book, 2 seeds."


def test_each_other_black_box_has_a_mark_of_its_own(column):
    marks, caption = column({0: "b"}, {0: None})
    assert marks == ["‡", ""]
    assert "‡ marks a run on another black box" in caption and "‡‡" not in caption
    marks, caption = column({0: None}, {0: "b"}, {0: "c"}, {0: "b"}, {0: "d"})
    assert marks == ["", "‡", "‡‡", "‡", "‡‡‡"]
    assert "‡‡ marks yet another" in caption and caption.endswith(ROUGHLY)


def test_cells_with_more_seeds_are_marked(column):
    marks, caption = column({0: None}, {0: None, 1: None}, {0: None, 1: None, 2: "b"}, None)
    assert marks == ["", "*", "*‡", "not run"]
    assert "one seed, or 2 or 3 where marked *." in caption
    assert caption.endswith(f"{ROUGHLY} What is not run, `cpm reproduce table1` fills.")


def test_black_boxes_are_told_apart_for_a_seed_that_the_main_run_lacks(column):
    marks, _ = column({0: None, 99: "b"}, {0: None, 99: "c"}, {0: None, 99: "b"})
    assert marks == ["", "‡", ""]

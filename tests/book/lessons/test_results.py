from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot as plt

from cpm_book.lessons import charts, results
from cpm_book.runs.measures import Measure, Run

MAIN = {record["spec"]["seed"]: record for record in Run("minilm", "hi").records()}
ROUGHLY = "Cells with different marks compare only roughly."


def cell(black_boxes):
    """A measure of 0.5 with one record for each seed. None stands for the main run's black box."""
    records = []
    for seed, black_box in black_boxes.items():
        spec = {**MAIN[0]["spec"], "seed": seed}
        content = {"spec": spec, "black_box": black_box or MAIN[seed]["black_box"]}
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
    assert marks == ["", "*", "**‡", "not run"]
    assert "one seed, or 2 where marked *, or 3 where marked **." in caption
    assert caption.endswith(f"{ROUGHLY} What is not run, `cpm reproduce table1` fills.")


def test_black_boxes_are_told_apart_for_a_seed_that_the_main_run_lacks(column):
    marks, _ = column({0: None, 99: "b"}, {0: None, 99: "c"}, {0: None, 99: "b"})
    assert marks == ["", "‡", ""]


def test_a_charts_caption_counts_seeds_and_warns_of_mixed_black_boxes():
    alike = results.describe({"a": cell({0: None}), "b": None})
    assert alike == "Recorded on CEBaB's test set: profile book, one seed."
    mixed = results.describe({"a": cell({0: None, 1: None})}, {"b": cell({0: "other"})})
    assert "1 or 2 seeds" in mixed and "Some runs on MiniLM" in mixed
    assert "different numbers of seeds" in mixed


def test_a_bar_with_more_seeds_than_another_says_how_many():
    def labels(**rows):
        _, axes = plt.subplots()
        charts.bars(axes, rows, {})
        return [label.get_text() for label in axes.get_yticklabels()]

    two_seeds = cell({0: None, 1: None})
    assert labels(a=two_seeds, b=cell({0: None}), c=None) == ["a (2 seeds)", "b", "c"]
    assert labels(a=two_seeds, b=two_seeds) == ["a", "b"]


def test_charts_put_each_score_on_its_own_row_and_draw_none_for_a_missing_run():
    score = Measure(np.array([0.5, 0.4, 0.4, 0.7, 0.7]), ())
    _, axes = plt.subplots()
    charts.bars(axes, {"missing": None, "run": score}, {"run": 0.3})
    (bar,) = axes.patches
    interval, quoted = axes.lines
    assert (bar.get_width(), bar.get_center()[1]) == pytest.approx((0.5, 1))
    assert interval.get_xydata().tolist() == [[0.4, 1], [0.7, 1]]
    np.testing.assert_equal(quoted.get_xydata(), [[np.nan, 0], [0.3, 1]])
    assert [text.get_text() for text in axes.texts] == ["not run"]

    (axes,) = charts.dots({"one": {"bert": None, "gpt2": score}}, "L2").axes
    ((mean, row),) = axes.lines[-1].get_xydata()
    assert (mean, axes.get_yticklabels()[int(row)].get_text()) == (0.5, "GPT-2")
    plt.close("all")

from dataclasses import replace

from cpm_book.lessons import results
from cpm_book.lessons.results import source
from cpm_book.runs.measures import Run, error, measure


def test_a_caption_says_when_a_column_mixes_black_boxes():
    ours = Run("lstm", "hi").records()[0]
    yours = replace(ours, content=ours.content | {"black_box": "trained elsewhere"})

    def caption(*records):
        return source([("lstm", measure([one], error("l2"))) for one in records], "table1")

    assert caption(ours, ours) == "CEBaB, recorded: profile book, one seed."
    assert "‡ marks a run on a second black box" in caption(ours, yours)


def test_a_cell_of_a_second_black_box_is_marked(monkeypatch):
    ours, shown = Run("lstm", "in").records()[0], []
    yours = replace(ours, content=ours.content | {"black_box": "trained elsewhere"})
    monkeypatch.setattr(results, "table", lambda *parts: shown.append(parts))
    for records in ([ours], [ours, yours]):
        rows = {n: lambda _, one=one: measure([one], error("l2")) for n, one in enumerate(records)}
        results.by_backbone(rows, "", "table1", ["lstm"])
    assert ["‡" in caption for _, caption in shown] == [False, True]
    assert ["‡" in cell for cell in shown[1][0]["LSTM"]] == [False, True]

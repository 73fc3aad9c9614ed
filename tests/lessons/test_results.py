from dataclasses import replace

from cpm_core.lessons.results import source
from cpm_core.runs.measures import Run, error, measure


def test_a_caption_says_when_a_column_mixes_black_boxes():
    ours = Run("lstm", "hi").records()[0]
    yours = replace(ours, content=ours.content | {"black_box": "trained elsewhere"})

    def caption(*records):
        return source([("lstm", measure([one], error("l2"))) for one in records], "table1")

    assert caption(ours, ours) == "CEBaB, recorded: profile book, one seed."
    assert "LSTM explain different black boxes" in caption(ours, yours)

"""`compare_explainers` on CEBaB and the recorded BERT."""

import subprocess
import sys

import numpy as np
import pytest

from cpm_book import compare_explainers
from cpm_book.compare import comparing
from cpm_book.runs.measures import Run
from cpm_book.runs.spec import pairs_for


@pytest.fixture(autouse=True)
def loaded_once(cebab, monkeypatch):
    monkeypatch.setattr(comparing, "load_cebab", lambda: cebab)


@pytest.mark.parametrize(("split", "key"), [("dev", "dev_metrics"), ("test", "metrics")])
def test_a_records_effects_give_its_scores_exactly(cebab, split, key):
    record = Run("bert", "cace").records()[0]
    questions = cebab.questions(split)

    def replay(data):
        def explain(texts, concept, value, outputs):
            rows = questions.query("concept == @concept and value == @value")
            rows = rows.drop_duplicates("base_id")
            assert list(rows["text"]) == texts
            return record.arrays[f"{split}_effect"][rows.index]

        return explain

    table = compare_explainers({"replay": replay}, split=split, include=["cace"]).table
    for distance in ("l2", "cosine", "normdiff"):
        assert table.loc["replay", distance] == table.loc["CaCE", distance] == record[key][distance]
        assert table.loc["CaCE", f"{distance}_high"] == 0


@pytest.mark.parametrize("method", ["editor", "splice", "combined"])
def test_a_row_of_the_book_is_its_records(method):
    record = Run("bert", method, pairs_for(method)[-1]).records()[0]
    table = compare_explainers(include=[method], split="test").table
    # A record has the black box's outputs as its own machine rounded them.
    assert table["l2"].min() == pytest.approx(record["metrics"]["l2"], abs=1e-6)


def test_the_training_outputs_are_those_that_a_recorded_baseline_learned_from(cebab):
    def mean_effect(data):
        pairs = data.pairs
        changes = data.outputs[pairs["counterfactual_row"]] - data.outputs[pairs["text_row"]]
        assert not set(data.texts["text"]) & set(cebab.pairs("dev")["counterfactual"])

        def explain(texts, concept, value, outputs):
            rows = (pairs["concept"] == concept) & (pairs["value"] == value)
            return np.tile(changes[rows].mean(axis=0), (len(texts), 1))

        return explain

    result = compare_explainers({"mine": mean_effect})
    assert "dev pairs" in result.title
    # The record also learned from the few training reviews that share a text with dev.
    assert result.table.loc["CaCE", "l2_difference"] == pytest.approx(0, abs=0.003)
    assert not result.not_scored


def test_asking_the_recorded_black_box_names_the_cure():
    with pytest.warns(UserWarning, match='model="quick"'):
        compare_explainers({"asker": lambda data: data.ask(["Nice."])}, include=[])


@pytest.mark.integration
def test_it_needs_no_torch():
    code = "import sys, cpm_book; cpm_book.compare_explainers().table; exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""The rewriter and `combined` as recorded runs."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny

from cpm_book import locations
from cpm_book.baselines import catalogue
from cpm_book.baselines.rewriter import Rewriter
from cpm_book.runs import pipeline, queue, splice_runs, verify
from cpm_book.runs.combined import combined_effects, combined_error, median_answers
from cpm_book.runs.measures import Run, alongside
from cpm_book.runs.records import all_records, text_record, write_record
from cpm_book.runs.rerun import rerun_seconds
from cpm_book.runs.spec import CombinedSettings, Spec
from cpm_core import InputError

UP = [-0.8, 0.8]
SOME = [-0.3, 0.3]
NONE = [0.0, 0.0]
MISSING = [np.nan, np.nan]
RECORDED = Spec("cebab", "lstm", "combined", profile="book")


def test_a_missing_edit_has_no_say_and_no_edit_means_no_effect():
    answers = np.array([[UP, MISSING, MISSING], [MISSING] * 3, [NONE, UP, UP]])
    np.testing.assert_allclose(median_answers(answers), [UP, NONE, UP], atol=1e-3)


def test_on_a_line_the_answer_is_the_weighted_median():
    # The rewrites agree; are split, so the others decide; are missing; and all edits are missing.
    rewritten = np.array([[UP, UP], [UP, NONE], [MISSING] * 2, [MISSING] * 2])
    spliced = np.array([[NONE], [SOME], [UP], [MISSING]])
    found = combined_effects(rewritten, spliced, np.array([SOME] * 4), CombinedSettings(7, 2, 1))
    np.testing.assert_allclose(found, [UP, SOME, UP, SOME], atol=1e-3)


@pytest.fixture
def tiny_rewriter(small_runs, monkeypatch):
    monkeypatch.setenv("CPM_EDITOR", tiny.save_rewriter(small_runs / "t5"))
    brief = catalogue.RewriterSettings(1, 1e-2, 64, min_steps=20, max_steps=20, rewrites=2)
    monkeypatch.setattr(catalogue, "rewriter_settings", lambda profile: brief)


@pytest.mark.integration
def test_rewrites_are_written_once_and_no_scored_edit_is_shown(
    tiny_rewriter, tiny_backbone, few_reviews, small_runs, monkeypatch
):
    shown = []
    rewrite = Rewriter.rewrite

    def watched(self, questions, checkpoint):
        shown.append(set(questions))
        return rewrite(self, questions, checkpoint)

    monkeypatch.setattr(Rewriter, "rewrite", watched)
    first, second = (
        pipeline.run(Spec("generated", tiny_backbone, "editor", seed=seed), small_runs / f"{seed}")
        for seed in (0, 1)
    )
    assert len(shown) == 3 and not any("counterfactual" in columns for columns in shown)
    assert first["black_box"] != second["black_box"] and first["notes"] == second["notes"]
    assert first["training_pairs"] == len(few_reviews.pairs("human"))
    assert np.abs(first.arrays["dev_effect"]).max() > 0


@pytest.mark.integration
def test_a_run_trains_its_parts_and_keeps_only_its_record(
    tiny_rewriter, tiny_backbone, small_runs, monkeypatch
):
    class FixedEditor:
        accuracy_ = None

        def comparisons(self, texts, *_, skip):
            return [[(text, "bland soup")] for text in texts]

        def edit(self, *_):
            return []

    monkeypatch.setattr(splice_runs, "fit_editor", lambda spec, corpus: FixedEditor())
    spec = Spec("generated", tiny_backbone, "combined", variant="splice_weight=100")
    record = pipeline.run(spec, small_runs / "out")
    splice = pipeline.run(spec.parts()[1], small_runs / "splice")
    assert {path.name for path in record.folder.iterdir()} == {"record.json", "arrays.npz"}
    assert list(record["parts"]) == ["editor", "splice", "plus"]
    np.testing.assert_allclose(
        record.arrays["test_effect"], splice.arrays["test_effect"], atol=0.01
    )


def test_it_refuses_a_model_that_is_only_prompted(small_runs, tiny_backbone, monkeypatch):
    monkeypatch.setenv("CPM_EDITOR", tiny_backbone)
    with pytest.raises(InputError, match="needs the rewriter"):
        pipeline.run(Spec("generated", tiny_backbone, "combined"), small_runs / "out")


def test_the_headlines_rows_share_three_black_boxes():
    methods = ["hi", "in", "plus", "editor", "combined"]
    runs = [Run("bert", "splice", "none"), *(Run("bert", method) for method in methods)]
    assert [len(records) for records in alongside(*runs)] == [3] * len(runs)
    assert combined_error("bert", "l2").seeds == 3


def test_a_rerun_is_expected_to_pay_for_the_rewriter():
    record = text_record(RECORDED.name)
    assert rerun_seconds(record, all_records()) > 3600 > record["seconds"]


@pytest.fixture
def recorded_parts(request):
    """An otherwise empty checkout, with the records of the LSTM's parts and their black box."""
    parts = queue.recorded_parts(RECORDED)
    black_box = text_record(RECORDED.black_box_folder(parts[0]["black_box"]))
    joined = text_record(RECORDED.name)
    request.getfixturevalue("no_records")
    for record in [*parts, black_box]:
        shutil.copytree(record.folder, locations.results_dir() / record.path)
    return joined


def test_a_forged_record_does_not_follow_from_its_parts(recorded_parts):
    content = {**recorded_parts.content}
    del content["arrays_sha256"]
    arrays = recorded_parts.arrays | {"test_effect": recorded_parts.arrays["test_effect"] / 2}
    write_record(locations.results_dir() / recorded_parts.path, arrays=arrays, **content)
    causes = [problem.cause for problem in verify.check_records(verify.record_folders())]
    assert "its predictions do not follow from the records of its parts" in causes


def test_only_a_whole_set_of_recorded_parts_is_used(recorded_parts):
    assert len(queue.recorded_parts(RECORDED)) == 3
    assert not queue.recorded_parts(replace(RECORDED, variant="paired"))
    shutil.rmtree(queue.recorded_parts(RECORDED)[1].folder)
    assert not queue.recorded_parts(RECORDED)

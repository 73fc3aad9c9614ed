"""No explainer can see a test pair's counterfactual."""

from dataclasses import replace

import numpy as np
import pytest
import tiny

from cpm_book.baselines.catalogue import BASELINES
from cpm_book.runs import baseline_runs, black_boxes, pipeline, scores
from cpm_book.runs.spec import Spec, pairs_for
from cpm_core.proxy.settings import METHODS


def test_a_question_holds_nothing_of_its_counterfactual():
    corpus = tiny.corpus()
    assert list(corpus.questions("test")) == [
        "base_id",
        "text",
        "concept",
        "value",
        "label",
        *corpus.concepts,
    ]


@pytest.mark.integration
def test_rewriting_every_counterfactual_changes_the_truth_and_no_estimate(
    small_runs, tmp_path, monkeypatch
):
    backbone = str(tiny.save_classifier(tmp_path / "model", depth=3))
    honest = black_boxes.load_corpus("generated")
    edited = honest.test["edited"].notna()
    forged = honest.test.assign(
        text=honest.test["text"].mask(edited, "The bar was loud."),
        label=honest.test["label"].mask(edited, 0),
    )
    # This editor's reply depends on all of its prompt.
    monkeypatch.setattr(pipeline, "chosen_language_model", lambda profile: {"endpoint": "none"})
    monkeypatch.setattr(
        baseline_runs,
        "CachedLanguageModel",
        lambda: lambda prompts: ["rude " * (1 + sum(one.encode()) % 9) for one in prompts],
    )
    found = {}
    corpora = {"honest": honest, "forged": replace(honest, test=forged, checksum="forged")}
    for name, corpus in corpora.items():
        monkeypatch.setattr(black_boxes, "load_generated", lambda corpus=corpus: corpus)
        black_boxes.load_corpus.cache_clear()
        bench = black_boxes.BlackBoxStore()
        for method in [*METHODS, *BASELINES]:
            spec = Spec("generated", backbone, method, pairs_for(method)[-1], "max_steps=3")
            found[name, method] = pipeline.run(spec, tmp_path / name / method, bench).arrays

    for method in [*METHODS, *BASELINES]:
        before, after = found["honest", method], found["forged", method]
        from_original = ~edited.to_numpy()[before["test_base"]]
        estimates = [one["test_effect"][from_original] for one in (before, after)]
        truths = [scores.true_effects(one)[from_original] for one in (before, after)]
        np.testing.assert_allclose(*estimates, atol=1e-3, err_msg=method)
        assert np.abs(truths[0] - truths[1]).max() > 0.05

"""The editor in the benchmark."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
from sklearn.feature_extraction.text import HashingVectorizer

from cpm_book.runs import black_boxes, pipeline, scores, splice_runs
from cpm_book.runs.measures import Run
from cpm_book.runs.spec import Spec
from cpm_core import ConceptEditor


@pytest.mark.integration
def test_the_editor_and_its_proxy_see_no_edited_text(small_runs, tiny_backbone, monkeypatch):
    honest = tiny.load_generated(400, 12)

    def forge(texts):
        return texts.assign(text=texts["text"].mask(texts["edited"].notna(), "The bar was loud."))

    forged = replace(
        honest, inclusive=forge(honest.inclusive), test=forge(honest.test), checksum="forged"
    )
    words = HashingVectorizer(n_features=512)
    monkeypatch.setattr(
        splice_runs,
        "ConceptEditor",
        lambda seed, encoder, unit: ConceptEditor(
            seed, encoder=lambda x: words.transform(x).toarray(), unit=unit
        ),
    )
    monkeypatch.setattr(splice_runs, "PAIRS_PER_CHANGE", 1)
    runs = [("splice", "none", ""), ("plus", "spliced", "max_steps=3")]
    found = []
    for number, corpus in enumerate([honest, forged]):
        monkeypatch.setattr(black_boxes, "load_generated", lambda corpus=corpus: corpus)
        black_boxes.load_corpus.cache_clear()
        specs = [Spec("generated", tiny_backbone, *run) for run in runs]
        found.append([pipeline.run(one, small_runs / f"{one.method}{number}") for one in specs])

    for before, after in zip(*found, strict=True):
        from_original = honest.test["edited"].isna().to_numpy()[before.arrays["test_base"]]
        estimates = [one.arrays["test_effect"][from_original] for one in (before, after)]
        truths = [scores.true_effects(one.arrays)[from_original] for one in (before, after)]
        assert np.abs(estimates[0]).max() > 0 and not np.allclose(*truths)
        np.testing.assert_allclose(*estimates, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("backbone, variant", [("bert", ""), ("lstm", "words")])
def test_the_recorded_editors_still_make_their_example_edits(cebab, backbone, variant):
    [record] = Run(backbone, "splice", "none", variant).records()
    editor = splice_runs.fit_editor(Spec(**record["spec"]), cebab)
    for one in record["notes"]["example_edits"]:
        assert editor.edit([one["text"]], one["concept"], one["value"], 2) == [one["edits"]]

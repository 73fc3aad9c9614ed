"""The rewriter, on a tiny T5 and edits that follow a rule."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import tiny

from cpm_book.baselines.catalogue import RewriterSettings
from cpm_book.baselines.rewriter import Rewriter, instructions
from cpm_book.runs import rewriter_runs
from cpm_book.runs.spec import Spec
from cpm_core import InputError
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.networks import hardware
from cpm_explain import checkpoint
from cpm_explain.checkpoint import FileCheckpoint

WORDS = {"positive": "fresh", "negative": "bland"}
PAIRS = pd.DataFrame(
    [
        (f"the {dish} was {WORDS[old]}", f"the {dish} was {WORDS[new]}", "food", new)
        for dish, old, new in product(["soup", "pasta"], WORDS, WORDS)
        if old != new
    ],
    columns=["text", "counterfactual", "concept", "value"],
)
SETTINGS = RewriterSettings(150, 1e-2, 4, rewrites=3, temperature=0.1)
BRIEF = replace(SETTINGS, epochs=15, temperature=1.0)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return tiny.save_rewriter(tmp_path_factory.mktemp("t5"))


def fitted(source, settings=BRIEF, pairs=PAIRS):
    rewriter = Rewriter(source, settings, seed=0)
    rewriter.fit(pairs)
    return rewriter


def test_unknown_is_asked_for_in_plain_words():
    asked = pd.DataFrame({"text": ["A din."], "concept": ["noise"], "value": ["unknown"]})
    assert instructions(asked) == ["Rewrite so that the noise is not mentioned: A din."]


def test_it_learns_the_edit_and_answers_in_the_order_asked(source):
    asked = PAIRS.iloc[[3, 0, 2, 0, 1]]
    written = fitted(source, SETTINGS).rewrite(asked.drop(columns="counterfactual"))
    assert written == [[wanted] * 3 for wanted in asked["counterfactual"]]


def test_stopped_writing_goes_on_to_the_same_rewrites(source, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "batch_tokens", lambda device: 1)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    rewriter = fitted(source)
    unbroken = rewriter.rewrite(PAIRS)
    sample = rewriter._sample
    calls = []

    def stop_at_the_third(inputs):
        calls.append(inputs)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return sample(inputs)

    monkeypatch.setattr(rewriter, "_sample", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        rewriter.rewrite(PAIRS, FileCheckpoint(tmp_path / "written", "key"))
    assert rewriter.rewrite(PAIRS, FileCheckpoint(tmp_path / "written", "key")) == unbroken
    assert len(calls) == len(PAIRS) + 1
    assert len({rewrite for some in unbroken for rewrite in some}) > len(PAIRS)


@pytest.mark.parametrize(
    ("text", "message"), [("汤 很 冷", "cannot spell"), ("soup " * 600, "up to 512 tokens")]
)
def test_texts_that_it_cannot_write_are_refused(source, text, message):
    with pytest.raises(InputError, match=message):
        fitted(source, pairs=PAIRS.assign(counterfactual=text))


def test_an_overlong_question_is_refused_before_training(source, monkeypatch, tmp_path):
    monkeypatch.setenv("CPM_EDITOR", source)
    monkeypatch.delattr(Rewriter, "fit")
    asked = PAIRS.assign(text="soup " * 600)
    with pytest.raises(InputError, match="up to 512 tokens"):
        rewriter_runs.fit_rewriter(Spec(), BRIEF, PAIRS, asked, FileCheckpoint(tmp_path / "x", ""))


def test_a_copy_or_an_empty_rewrite_is_no_edit():
    black_box = tiny.black_box()
    questions = pd.DataFrame({"text": ["the  soup", "the pasta"]})
    rewrites = [["the soup", "", "bland soup"], []]
    found = rewriter_runs.answers(rewrites, BlackBoxCache(black_box, 0), questions, 3)
    before, after = black_box.predict_proba(["the soup", "bland soup"])
    np.testing.assert_allclose(found[0, 0], after - before, atol=1e-6)
    assert np.isnan(found[0, 1:]).all() and np.isnan(found[1]).all()

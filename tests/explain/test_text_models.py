"""Each kind of text model, against what its own library answers."""

import pickle
import sys

import numpy as np
import pytest
import skops.io
import tiny
import torch
import transformers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from cpm_book.datasets.confounded import confounded_reviews
from cpm_core import InputError
from cpm_explain.models.text.opening import open_model
from cpm_explain.text.options import TextSettings

REVIEWS = confounded_reviews(60)
TEXTS = list(tiny.MIXED)


def opened(given, **settings):
    return open_model(given, TextSettings(**settings), print)


def electra(**config):
    """Of a family that no proxy can copy."""
    words = tiny.tokenizer()
    shape = {
        "hidden_size": 16,
        "embedding_size": 8,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
    }
    config = transformers.ElectraConfig(
        vocab_size=len(words),
        pad_token_id=words.pad_token_id,
        max_position_embeddings=130,
        initializer_range=0.3,
        **shape | config,
    )
    torch.manual_seed(0)
    return transformers.ElectraForSequenceClassification(config).eval(), words


@pytest.mark.parametrize(
    "config, kind",
    [
        ({"num_labels": 3}, "classes"),
        ({"num_labels": 1}, "classes"),
        ({"num_labels": 3, "problem_type": "multi_label_classification"}, "labels"),
        ({"num_labels": 1, "problem_type": "regression"}, "score"),
    ],
)
def test_any_transformer_answers_as_its_pipeline_does(tmp_path, config, kind):
    model, words = electra(**config)
    for part in (model, words):
        part.save_pretrained(tmp_path)
    pipeline = transformers.pipeline("text-classification", model, tokenizer=words, device="cpu")
    for given in (str(tmp_path), pipeline):
        answers = opened(given).ask(TEXTS)
        assert answers.kind == kind
        for text in TEXTS:
            for one in pipeline(text, top_k=None):
                assert answers.table.at[text, one["label"]] == pytest.approx(one["score"], abs=1e-5)


def test_a_long_text_is_cut_where_its_tokenizer_would_cut_it():
    model, words = tiny.classifier(depth=1)
    text = "The soup was bland. " * 40
    inputs = words(text, truncation=True, max_length=130, return_tensors="pt")
    expected = model.eval()(**inputs).logits.softmax(-1).detach().numpy()
    np.testing.assert_allclose(opened((model, words)).ask([text]).table, expected, atol=1e-5)


def test_a_saved_scikit_learn_pipeline_opens_and_a_pickle_needs_the_flag(tmp_path):
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression())
    pipeline.fit(REVIEWS["text"], REVIEWS["food"])
    skops.io.dump(pipeline, tmp_path / "model.skops")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline))
    with pytest.raises(InputError, match="--run-model-code"):
        opened(tmp_path / "model.pkl")
    for model in (
        opened(tmp_path / "model.skops"),
        opened(tmp_path / "model.pkl", run_model_code=True),
    ):
        answers = model.ask(TEXTS)
        assert answers.classes == ["negative", "positive"]
        np.testing.assert_allclose(answers.table, pipeline.predict_proba(TEXTS))


def test_a_pipeline_with_no_probabilities_gives_its_labels():
    pipeline = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(REVIEWS["text"], REVIEWS["food"])
    answers = opened(pipeline).ask(list(REVIEWS["text"]))
    assert answers.table.idxmax(axis=1).tolist() == pipeline.predict(REVIEWS["text"]).tolist()


def test_a_function_is_imported_only_with_the_flag(elsewhere, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "open('ran', 'w').close()\ndef length(texts): return [2.5 * len(t) for t in texts]\n"
    (elsewhere / "my_scorer.py").write_text(source)
    with pytest.raises(InputError, match="--run-model-code"):
        opened("my_scorer:length")
    assert not (elsewhere / "ran").exists()
    answers = opened("my_scorer:length", run_model_code=True).ask(["ab", "abcd"])
    assert (answers.kind, answers.table["score"].tolist()) == ("score", [5, 10])
    with pytest.raises(InputError, match="cannot be imported.*width"):
        opened("my_scorer:width", run_model_code=True)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda texts: [0.5], "one answer each"),
        (lambda texts: [float("nan")] * len(texts), "returned nan"),
        (lambda text: text.lower(), "must take such a list"),
        (lambda texts: [0.5] * len(texts), "constant"),
        (lambda texts: np.linspace(0, 1, len(texts)), "two answers"),
    ],
)
def test_a_function_that_cannot_be_explained_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        opened(function).try_out(list(REVIEWS["text"]), 0)

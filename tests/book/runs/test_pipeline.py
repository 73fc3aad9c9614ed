import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tiny
from transformers import AutoModelForSequenceClassification

from cpm_book.runs import scores
from cpm_book.runs.black_boxes import BlackBoxStore, load_corpus
from cpm_book.runs.contents import EXAMPLES, changed_tokens, sample_attributions
from cpm_book.runs.pipeline import cached_run_folder, run
from cpm_book.runs.spec import NAMED_VARIANTS, Spec
from cpm_core import CausalProxy, InputError
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_explain import checkpoint

SHORT = "max_steps=6,source_count=2"


@pytest.fixture
def spec(small_runs, tiny_backbone):
    return Spec("generated", tiny_backbone, variant=SHORT)


def test_a_record_holds_what_the_saved_proxy_says(spec, small_runs, cpm, monkeypatch):
    monkeypatch.setitem(NAMED_VARIANTS, "", {"epochs": 2, "min_steps": 0, "source_count": 2})
    code, out, _ = cpm(
        "train", "--dataset", "Generated", "--backbone", spec.backbone, "--out", "run"
    )
    assert code == 0 and sorted(path.name for path in (small_runs / "run").iterdir()) == [
        "arrays.npz",
        "proxy",
        "record.json",
    ]
    record = run(replace(spec, variant=""), small_runs / "run")
    arrays, proxy, corpus = record.arrays, CausalProxy.load("run/proxy"), load_corpus("generated")
    assert f"L2 {record['metrics']['l2']:.3f}" in out and list(record["metrics"]) == list(
        scores.METRICS
    )

    pairs = corpus.pairs("test")
    asked = pd.MultiIndex.from_arrays([pairs.index, pairs["concept"], pairs["value"]])
    np.testing.assert_allclose(
        arrays["test_effect"], proxy.what_if(pairs["text"]).loc[asked], rtol=2e-3, atol=1e-6
    )
    true = proxy.black_box_proba(pairs["counterfactual"]) - proxy.black_box_proba(pairs["text"])
    np.testing.assert_allclose(scores.true_effects(arrays), true, atol=6e-5)
    np.testing.assert_allclose(
        arrays["dev_proxy"], proxy.predict_proba(corpus.dev["text"]), atol=1e-6
    )
    np.testing.assert_allclose(
        arrays["example_effect"].reshape(-1, 5), proxy.what_if(EXAMPLES), atol=1e-6
    )
    no_food = arrays["test_black_box"] + proxy.effect(corpus.test["text"], "food", "unknown")
    np.testing.assert_allclose(arrays["test_debiased"][1], no_food, rtol=1e-3)

    variants = [
        arrays[f"test_effect{kind}"].tobytes()
        for kind in ("", "_single_source", "_random_source", "_probe_source")
    ]
    assert len(set(variants)) == 4
    tokens = sum(map(len, record["example_tokens"]))
    assert arrays["example_attribution"].shape == (4, 5, tokens)  # black box, 2 epochs, kept
    assert [one["epoch"] for one in record["history"]["epochs"]] == [1, 2]

    cache = BlackBoxStore().cache(BlackBoxStore().black_box(spec), 0)
    sample = sample_attributions(proxy.fitted_.proxy, cache, corpus, 3)
    lengths = [len(ids) for ids in cache.ids(list(pairs["text"][sample["sample_pair"]]))]
    assert sample["sample_length"].tolist() == lengths and len(sample["sample_proxy"]) == sum(
        lengths
    )


def test_only_a_black_boxs_own_record_has_its_outputs_for_the_training_texts(spec, small_runs):
    record = BlackBoxStore().black_box(spec)
    corpus = load_corpus("generated")
    texts = pd.concat([corpus.exclusive, corpus.inclusive]).groupby("id")["text"].first()
    ids = record.arrays["train_id"].astype(str)
    assert sorted(ids) == list(texts.index)

    model = AutoModelForSequenceClassification.from_pretrained(record.folder / "model")
    batch = tiny.tokenizer()(list(texts[ids]), padding=True, return_tensors="pt")
    expected = model(**batch).logits.softmax(-1).detach()
    np.testing.assert_allclose(record.arrays["train_black_box"], expected, atol=1e-5)
    blind = replace(spec, method="causalm", pairs="none", variant="max_steps=1")
    assert not {"train_id", "train_black_box"} & set(run(blind, small_runs / "run").arrays)


def test_a_learning_curve_is_of_the_same_training_as_the_plain_run(spec, small_runs):
    plain = run(spec, small_runs / "plain")
    curve = run(replace(spec, variant=f"{SHORT},check_every=2"), small_runs / "curve")
    checks = curve["history"]["checks"]
    assert [check["step"] for check in checks] == [2, 4, 6]
    assert len({check["test"]["l2"] for check in checks}) == 3
    assert checks[-1]["l2"] == pytest.approx(plain["history"]["checks"][-1]["l2"], abs=1e-6)
    assert checks[-1]["test"] == pytest.approx(plain["metrics"], abs=1e-4)


def test_changed_tokens_by_hand():
    assert changed_tokens([1, 2, 3, 4, 5], [1, 9, 3, 5, 6]).tolist() == [
        False,
        True,
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("saves", [2, 19], ids=["in the black box", "in the proxy"])
def test_ctrl_c_leaves_no_record_and_the_rerun_matches_an_unbroken_one(
    spec, small_runs, monkeypatch, saves
):
    offer, calls = checkpoint.FileCheckpoint.offer, []

    def offer_then_interrupt(self, state):
        offer(self, state)
        calls.append(self.path)
        if len(calls) == saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoint.FileCheckpoint, "offer", offer_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(spec, small_runs / "run")
    assert {path.name for path in (small_runs / "run").iterdir()} <= {
        "unfinished.json",
        ".checkpoint",
    }
    resumed = run(spec, small_runs / "run")
    assert len(calls) == 15 + 6  # the black box's steps and the proxy's, none of them twice

    monkeypatch.setenv("CPM_CACHE_DIR", str(small_runs / "another cache"))
    assert run(spec, small_runs / "unbroken")["arrays_sha256"] == resumed["arrays_sha256"]


@pytest.mark.parametrize(("method", "models"), [("s_learner", 1), ("causalm", 5)])
def test_an_interrupted_baseline_takes_no_step_twice(spec, small_runs, monkeypatch, method, models):
    spec = replace(spec, method=method, pairs="none", variant="max_steps=3")
    unbroken = run(spec, small_runs / "unbroken")
    offer, steps = checkpoint.FileCheckpoint.offer, []

    def offer_then_interrupt(self, state):
        steps.append(self.path)
        if len(steps) == 3 * models - 1:  # The models before this one have only their final save.
            self._saved = -np.inf
            offer(self, state)
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.FileCheckpoint, "offer", offer_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(spec, small_runs / "run")
    resumed = run(spec, small_runs / "run")
    assert len(steps) == 3 * models
    assert all(resumed[name] == unbroken[name] for name in ("arrays_sha256", "notes"))
    assert {path.name for path in resumed.folder.iterdir()} == {"arrays.npz", "record.json"}


def test_the_stopwatch_counts_the_parts_of_an_earlier_attempt(tmp_path, monkeypatch):
    now = [0]
    monkeypatch.setattr(checkpoint, "time", SimpleNamespace(monotonic=lambda: now[0]))
    for name, seconds in [("one", 10), ("two", 20)]:
        part = checkpoint.FileCheckpoint(tmp_path / "state", "key").part(name)
        now[0] += seconds
        part.keep({"name": name})
    again = checkpoint.FileCheckpoint(tmp_path / "state", "key")
    assert [again.part(name).load()["name"] for name in ("one", "two")] == ["one", "two"]
    assert again.seconds == 30


def test_clearing_a_checkpoint_deletes_its_parts_and_nothing_else(tmp_path):
    whole = checkpoint.FileCheckpoint(tmp_path / "state", "key")
    for one in (whole, whole.part("one"), checkpoint.FileCheckpoint(tmp_path / "state2", "key")):
        one.keep({})
    whole.clear()
    assert [path.name for path in tmp_path.iterdir()] == ["state2"]


def test_a_folder_belongs_to_one_run(spec, small_runs, monkeypatch):
    first = run(spec, small_runs / "run")
    with pytest.raises(InputError, match="other options"):
        run(replace(spec, seed=1), small_runs / "run")
    with pytest.raises(InputError, match="is a file"):
        run(spec, small_runs / "run" / "record.json")
    with (
        monkeypatch.context() as changed,
        pytest.raises(InputError, match="other data or settings"),
    ):
        changed.setattr("cpm_book.runs.black_boxes.METHOD_VERSION", 0)
        run(spec, small_runs / "run")
    assert json.loads((small_runs / "run" / "record.json").read_text()) == first.content
    assert (
        run(replace(spec, method="in", pairs="sampled"), small_runs / "other")["black_box"]
        == first["black_box"]
    )


def test_the_cache_key_covers_the_seed_the_checkpoint_and_the_data(spec, small_runs, monkeypatch):
    spec = replace(spec, backbone=str(tiny.save_classifier(small_runs / "model")))
    folders = [cached_run_folder(spec), cached_run_folder(replace(spec, seed=1))]
    tiny.save_classifier(small_runs / "model", spread=0.2)
    folders.append(cached_run_folder(spec))
    monkeypatch.setattr(
        "cpm_book.runs.black_boxes.load_generated", lambda: tiny.load_generated(41, 12)
    )
    load_corpus.cache_clear()
    folders.append(cached_run_folder(spec))
    assert len(set(folders)) == 4


@pytest.mark.parametrize(("variant", "same"), [("no_training", True), ("random_init", False)])
def test_the_untrained_ablations(spec, small_runs, monkeypatch, variant, same):
    BlackBoxStore().black_box(spec)  # whose own record asks about every training text
    asked = set()
    logits = BlackBoxCache.logits

    def noted_logits(cache, texts):
        asked.update(texts)
        return logits(cache, texts)

    monkeypatch.setattr(BlackBoxCache, "logits", noted_logits)
    arrays = run(replace(spec, variant=variant), small_runs / "run", keep_proxy=False).arrays
    corpus = load_corpus("generated")
    needed = {*EXAMPLES, *corpus.exclusive["text"], *corpus.dev["text"], *corpus.test["text"]}
    assert asked == needed and set(corpus.pairs("human")["text"]) - needed
    assert np.allclose(arrays["test_proxy"], arrays["test_black_box"], atol=1e-5) == same

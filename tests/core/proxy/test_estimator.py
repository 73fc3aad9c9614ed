import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch

from cpm_core import CausalProxy, InputError
from cpm_core.proxy.black_box import BlackBoxCache

FEW_STEPS = {"max_steps": 5, "source_count": 2, "learning_rate": 1e-2}
FIXTURE = Path(__file__).parents[2] / "fixtures" / "proxy_v1"


def fitted(family="bert", method="hi", seed=0, **settings):
    return CausalProxy(tiny.classifier(family), method, seed, settings=FEW_STEPS | settings).fit(
        tiny.training_set()[0]
    )


@pytest.fixture(scope="module")
def proxy():
    return fitted(site=3, slice_width=3)


@pytest.mark.parametrize("method", ["hi", "in"])
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_batched_equals_one_by_one_and_survives_saving(family, method, tmp_path):
    trained = fitted(family, method)
    together = trained.what_if(tiny.MIXED)
    assert together.groupby("text").std().to_numpy().max() > 1e-4
    for number, text in enumerate(tiny.MIXED):
        alone = trained.effect([text], "food", "negative")[0]
        np.testing.assert_allclose(together.loc[number, "food", "negative"], alone, atol=1e-5)
    alone = np.concatenate([trained.predict_proba([text]) for text in tiny.MIXED])
    np.testing.assert_allclose(trained.predict_proba(tiny.MIXED), alone, atol=1e-5)

    trained.save(tmp_path / "saved")
    loaded = CausalProxy.load(tmp_path / "saved")
    pd.testing.assert_frame_equal(loaded.what_if(tiny.MIXED), together, check_exact=True)
    np.testing.assert_array_equal(
        loaded.predict_proba(tiny.MIXED), trained.predict_proba(tiny.MIXED)
    )


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_swapping_a_text_with_itself_changes_nothing(family):
    trained = fitted(family)
    black_box, model, *_ = trained.fitted_
    cache = BlackBoxCache(black_box, model.settings.frozen)
    own = model.site_vectors(cache, tiny.MIXED).repeat_interleave(len(model.vectors), dim=0)
    bases = np.arange(len(own)) // len(model.vectors)
    factual, swapped = model.predict_logits(
        cache, tiny.MIXED, np.column_stack([bases, np.arange(len(own))]), own
    )
    torch.testing.assert_close(swapped, factual[bases], atol=1e-5, rtol=0)
    _, crossed = model.predict_logits(
        cache, tiny.MIXED, np.column_stack([bases, np.arange(len(own))]), own.flip(0)
    )
    assert (crossed - swapped).abs().max() > 1e-3


def test_an_effect_is_measured_from_the_black_box_which_is_left_untouched():
    model, words = tiny.classifier()
    before, random_state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    pairs, labelled = tiny.training_set()
    untouched = pairs.copy()
    trained = CausalProxy((model, words), settings=FEW_STEPS).fit(pairs, labelled)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(weight.requires_grad for weight in model.parameters())
    assert torch.equal(torch.get_rng_state(), random_state)
    pd.testing.assert_frame_equal(pairs, untouched)

    expected = model(**words([tiny.SHORT], return_tensors="pt")).logits.softmax(-1).detach().numpy()
    np.testing.assert_allclose(trained.black_box_proba(tiny.SHORT), expected, atol=1e-6)
    assert np.abs(trained.predict_proba(tiny.SHORT) - expected).max() > 1e-2
    after = trained.what_if(tiny.SHORT).to_numpy() + expected
    assert after.min() > -1e-6 and np.allclose(after.sum(1), 1)


def test_one_seed_gives_one_proxy():
    first, again, other = (fitted(seed=seed, dropout=0.1).what_if(tiny.MIXED) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_concepts_values_and_classes_come_from_the_data():
    pairs = tiny.training_set(12)[0].query("concept != 'noise'")
    renamed = {"positive": 1, "negative": 0, "unknown": 0}
    pairs["value"] = [
        renamed[v] if c == "food" else v.upper()
        for c, v in zip(pairs["concept"], pairs["value"], strict=True)
    ]
    pairs = pairs.drop(columns="group").rename(columns=str.title).sample(frac=1, random_state=0)
    trained = CausalProxy(tiny.classifier(classes=["no", "yes"]), settings=FEW_STEPS).fit(pairs)
    assert trained.classes_ == ["no", "yes"]
    assert list(trained.concepts_) == ["ambiance", "food", "service"]
    assert trained.concepts_["food"] == ["0", "1"]
    assert trained.effect(pd.Series(tiny.MIXED, index=[9, 3, 3, 1]), "FOOD", 1).shape == (4, 2)
    assert trained.effect([], "Service", "negative").shape == (0, 2)


@pytest.mark.parametrize("method", ["hi", "in"])
def test_the_paper_s_recipe_runs_and_trains_every_layer(method):
    model, words = tiny.classifier()
    trained = CausalProxy(
        (model, words), method, profile="paper", settings={"max_steps": 3, "source_count": 1}
    )
    trained.fit(*tiny.training_set(30))
    assert trained.history_["step"].tolist() == [3]
    after = trained.fitted_.proxy.network.model.state_dict()
    assert all(
        not weight.equal(after[name])
        for name, weight in model.state_dict().items()
        if name.endswith("weight")
    )


@pytest.mark.parametrize("method", ["hi", "in"])
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_bf16_training_lands_near_fp32(family, method, monkeypatch):
    exact = fitted(family, method, learning_rate=1e-4).what_if(tiny.MIXED)
    monkeypatch.setenv("CPM_PRECISION", "bf16")
    rounded = fitted(family, method, learning_rate=1e-4).what_if(tiny.MIXED)
    assert 0 < (exact - rounded).abs().to_numpy().max() < 0.05


@pytest.mark.parametrize(
    ("texts", "concept", "value", "message"),
    [
        (["Fine."], "fod", "negative", "Did you mean 'food'.*ambiance, food, noise, service"),
        (["Fine."], "food", "bad", "value of food 'bad'.*negative, positive, unknown"),
        (["Fine.", " \n"], "food", "negative", "Text 1 is empty"),
        (["\u200b"], "food", "negative", "empty once tokenized"),
        (["Fine.", None], "food", "negative", "Text 1 is None, not a string"),
        (pd.DataFrame({"text": ["Fine."]}), "food", "negative", "one column"),
        (["soup " * 129], "food", "negative", "limit of 130 tokens"),
        (["x" * 10_000_000], "food", "negative", "limit of 130 tokens"),
    ],
    ids=range(8),
)
def test_a_bad_question_is_refused(proxy, texts, concept, value, message):
    with pytest.raises(InputError, match=message):
        proxy.effect(texts, concept, value)


@pytest.mark.parametrize(("family", "words"), [("bert", 128), ("roberta", 127), ("gpt2", 130)])
def test_a_text_at_the_limit_has_room_for_the_token(family, words):
    assert np.isfinite(fitted(family, "in").effect("soup " * words, "food", "negative")).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "deep"}, "Choose from: hi, in"),
        ({"random_state": None}, "whole number"),
        ({"settings": {"epoch": 1}}, "Did you mean 'epochs'"),
        ({"settings": {"epochs": "2"}}, "type int"),
        ({"settings": {"batch_size": 0}}, "above 0"),
        ({"settings": {"site": 9}}, "4 blocks"),
        ({"settings": {"slice_width": 5}}, "do not fit"),
        ({"settings": {"learning_rate": 1e30, "clip": 0.0}}, "diverged"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        CausalProxy(tiny.classifier(), **options).fit(tiny.training_set()[0])


def test_an_unfitted_proxy_says_so():
    with pytest.raises(InputError, match="Call fit"):
        CausalProxy("anything").predict_proba(["Fine."])


def test_a_new_process_loads_the_same_proxy(proxy, tmp_path):
    proxy.save(tmp_path / "saved")
    command = [sys.executable, "-m", "cpm_book", "whatif", tmp_path / "saved", tiny.LONG, "--json"]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    np.testing.assert_allclose(
        [one["effect"] for one in answer["effects"]], proxy.what_if(tiny.LONG), atol=1e-6
    )
    loaded = CausalProxy.load(tmp_path / "saved")
    assert loaded.fitted_.proxy.settings == proxy.fitted_.proxy.settings
    torch.testing.assert_close(
        loaded.fitted_.proxy.state_dict(), proxy.fitted_.proxy.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize("method", ["hi", "in"])
def test_format_version_1_still_opens(method):
    expected = json.loads((FIXTURE / "expected.json").read_text())
    loaded = CausalProxy.load(FIXTURE / method)
    np.testing.assert_allclose(loaded.what_if(expected["text"]), expected[method], atol=1e-5)


@pytest.mark.parametrize(
    "name",
    ["proxy.json", "proxy.safetensors", "black_box/model.safetensors", "black_box/tokenizer.json"],
)
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:50])]
)
def test_a_damaged_proxy_names_the_file(name, damage, tmp_path):
    folder = shutil.copytree(FIXTURE / "hi", tmp_path / "saved")
    damage(folder / name)
    with pytest.raises(InputError, match=Path(name).name):
        CausalProxy.load(folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest["concepts"]["food"].reverse(),
        lambda manifest: manifest["settings"].update(site=1),
        lambda manifest: manifest["sha256"].popitem(),
        lambda manifest: manifest.pop("calibration"),
        lambda manifest: manifest.pop("checksum"),
    ],
)
def test_format_version_3_opens_unless_its_manifest_was_altered(change, tmp_path):
    folder = shutil.copytree(FIXTURE.with_name("proxy_v3"), tmp_path / "saved")
    expected = json.loads((FIXTURE / "expected.json").read_text())
    answers = CausalProxy.load(folder).what_if(expected["text"])
    np.testing.assert_allclose(answers, expected["hi"], atol=1e-5)
    manifest = json.loads((folder / "proxy.json").read_text())
    change(manifest)
    (folder / "proxy.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="proxy.json was changed"):
        CausalProxy.load(folder)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "proxy.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        CausalProxy.load(tmp_path)


def test_saving_replaces_an_earlier_save_and_nothing_else(proxy, tmp_path):
    folder = shutil.copytree(FIXTURE / "in", tmp_path / "saved")
    proxy.save(folder)
    assert CausalProxy.load(folder).method == "hi"
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="new or empty"):
        proxy.save(folder)
    assert (folder / "notes.txt").read_text() == "mine"


def test_an_interrupted_save_leaves_nothing(proxy, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("cpm_core.proxy.fitting.storage.save_file", interrupt)
    with pytest.raises(KeyboardInterrupt):
        proxy.save(tmp_path / "saved")
    assert list(tmp_path.iterdir()) == []

"""The committed models of the page "Try it", and the error that the page states."""

import json
import shutil
from dataclasses import replace

import numpy as np
import play_reference as reference
import pytest
import torch
from built_site import ROOT

from cpm_book.runs.verify import check_records
from cpm_book.site import play_model, playground

ARRAYS = reference.RECORD.arrays


def test_the_committed_weights_give_the_committed_predictions(cebab):
    pairs = cebab.pairs("test")
    for row in range(0, len(pairs), 40):
        text, concept, value = pairs.iloc[row][["text", "concept", "value"]]
        before = reference.chances("black_box", text)
        after = reference.after_swap(text, reference.RECORD["sources"][concept][value][0], concept)
        assert before == pytest.approx(ARRAYS["test_black_box"][ARRAYS["test_base"][row]], abs=1e-4)
        assert after - before == pytest.approx(ARRAYS["test_effect"][row], abs=1e-3)


def test_the_sources_are_the_books_own_and_the_probe_reads_the_first_of_each(cebab):
    sources = reference.RECORD["sources"]
    assert sources == json.loads((ROOT / play_model.SOURCES).read_bytes())
    theirs = {*cebab.inclusive["text"], *cebab.dev["text"], *cebab.test["text"]}
    for concept, by_value in sources.items():
        for number, value in enumerate(["negative", "positive", "unknown"]):
            assert not theirs.intersection(by_value[value])
            assert reference.probed(by_value[value][0], concept).argmax() == number


def test_rounding_leaves_in_the_model_exactly_what_is_stored():
    layer = torch.nn.Linear(2, 2, bias=False)
    layer.weight.data = torch.tensor([[1.27, -0.504], [0.0, -254.0]])
    arrays = play_model.round_weights(layer, "head")
    assert arrays["weights/head.weight"].tolist() == [[127, -50], [0, -127]]
    assert arrays["scales/head.weight"] == pytest.approx([0.01, 2])
    assert layer.weight.flatten().tolist() == pytest.approx([1.27, -0.5, 0, -254])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [("error", "metrics.l2 is"), ("weights", "does not match the checksum"), ("lost", "has no")],
)
def test_verify_names_an_altered_or_lost_model(damage, cause, tmp_path):
    folder = shutil.copytree(ROOT / playground.MODEL, tmp_path / "play")
    assert check_records([folder]) == []
    if damage == "error":
        content = json.loads((folder / "record.json").read_bytes())
        content["metrics"]["l2"] -= 0.01
        (folder / "record.json").write_text(json.dumps(content))
    elif damage == "weights":
        np.savez(folder / "arrays.npz", **ARRAYS | {"scales/proxy.head.5.bias": np.ones(1)})
    else:
        shutil.rmtree(folder)
    [problem] = check_records([folder])
    assert cause in problem.cause


@pytest.mark.slow
def test_training_writes_a_record_that_the_page_can_load(cebab, tmp_path, monkeypatch):
    few = replace(cebab.with_edits_of(40, 0), exclusive=cebab.exclusive[:32])
    settings = play_model.proxy_settings
    monkeypatch.setattr(play_model, "load_cebab", lambda: few)
    monkeypatch.setattr(
        play_model, "proxy_settings", lambda *given: replace(settings(*given), max_steps=3)
    )
    record = play_model.train(tmp_path)
    assert check_records([tmp_path]) == []
    trained, committed = playground.model(record), playground.model(reference.RECORD)
    assert trained["weights"].keys() == committed["weights"].keys()

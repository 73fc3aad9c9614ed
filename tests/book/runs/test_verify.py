"""Each way of tampering with a record is caught, and named. `make verify` checks the sound ones."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from cpm_book.runs import scores, verify
from cpm_book.runs.records import read_record
from cpm_core.files import sha256

RESULTS = Path(__file__).parents[3] / "data" / "results"
HI, IN = "text/cebab-minilm-book-seed0-hi-human", "text/cebab-minilm-book-seed0-in-human"
CMIC = "cmic/divorce-dt-100"


@pytest.fixture
def copies(no_records):
    """A checkout that holds two proxies, their black box and a CMIC run."""
    weights = read_record(RESULTS / HI)["black_box"][:8]
    for name in (HI, IN, CMIC, f"text/cebab-minilm-book-seed0-black_box-none-{weights}"):
        shutil.copytree(RESULTS / name, no_records / name)
    return no_records


def causes():
    problems = verify.check_records(verify.record_folders())
    return "\n".join(f"{where}: {cause}" for where, cause in problems)


def edit(folder, change):
    content = json.loads((folder / "record.json").read_bytes())
    change(content)
    (folder / "record.json").write_text(json.dumps(content))


def forge(folder, arrays, metrics=False):
    """Replace the arrays, and mend the checksum and perhaps the metrics to match."""
    np.savez(folder / "arrays.npz", **arrays)
    mended = {"arrays_sha256": sha256(folder / "arrays.npz")}
    if metrics:
        mended |= {"metrics": scores.metrics(arrays), "dev_metrics": scores.metrics(arrays, "dev")}
    edit(folder, lambda content: content.update(mended))


def test_sound_records_pass(copies, cpm):
    code, out, _ = cpm("verify", "--json")
    assert code == 0
    assert json.loads(out) == {"ok": True, "records": 4, "chapters": 0, "cells": 0, "problems": []}


def test_predictions_copied_over_another_records_fail_however_well_hidden(copies, cpm):
    shutil.copy(copies / IN / "arrays.npz", copies / HI)
    code, out, _ = cpm("verify")
    assert code == 1 and f"FAILED {HI}" in out and "does not match the checksum" in out
    arrays = read_record(copies / IN).arrays
    forge(copies / HI, arrays)
    assert f"{HI}: metrics.l2 is" in causes()
    forge(copies / HI, arrays, metrics=True)
    assert causes() == (
        f"{IN}: its predictions are those of {Path(HI).name}: one was copied over the other"
    )
    shutil.copytree(copies / IN, copies / HI, dirs_exist_ok=True)
    assert f"{HI}: it holds the record of another run, {Path(IN).name}" in causes()


def test_an_explainer_must_have_its_black_boxs_outputs(copies):
    arrays = read_record(copies / HI).arrays
    forge(copies / HI, arrays | {"test_black_box": arrays["test_black_box"] * 0.9}, metrics=True)
    assert causes().startswith(f"{HI}: test_black_box: not what its black box")
    shutil.rmtree(next(copies.glob("text/*black_box*")))
    assert causes().count("has no sound record") == 2


@pytest.mark.parametrize(
    ("name", "path", "value", "message"),
    [
        (HI, ["metrics", "l2"], 0.3, "metrics.l2 is 0.3, but the stored predictions give"),
        (HI, ["dev_metrics", "cosine"], None, "dev_metrics.cosine is None"),
        (HI, ["metrics", "l2"], float("nan"), "metrics.l2 is nan"),
        (HI, ["metrics"], "good", "damaged"),
        (HI, ["settings", "epochs"], 99, "stale: epochs was 99"),
        (HI, ["method_version"], 0, "stale: method_version was 0"),
        (HI, ["data_sha256"], "0", "stale: data_sha256"),
        (CMIC, ["metrics", "f1"], 1.0, "metrics.f1 is 1.0"),
        (CMIC, ["variants", "default", "effects", "effect", 0], 0.5, "is 0.5, which the stored"),
        (CMIC, ["variants", "published", "effects", "support", 0], 0.5, "the support of"),
        (CMIC, ["data_sha256"], "0", "another edition"),
    ],
)
def test_an_altered_or_stale_value_is_named(name, path, value, message, copies):
    def change(content):
        for key in path[:-1]:
            content = content[key]
        content[path[-1]] = value

    edit(copies / name, change)
    assert causes().startswith(name) and message in causes()


def test_a_record_that_lost_a_file_is_noticed(copies):
    (copies / HI / "record.json").unlink()
    (copies / IN / "arrays.npz").unlink()
    assert "has no record.json" in causes() and "arrays.npz is missing" in causes()


@pytest.mark.integration
def test_a_rerun_is_compared_with_its_record(copies, cpm):
    name = "synthetic-100-labels-100"
    folder = shutil.copytree(RESULTS / "cmic" / name, copies / "cmic" / name)
    edit(folder, lambda content: content["metrics"].update(ari_biclustering=0.9))
    code, out, _ = cpm("verify", "--rerun", name.upper(), "--json")
    (problem,) = json.loads(out)["problems"]
    assert code == 1 and "ari_biclustering was 0.9" in problem["cause"]
    code, _, error = cpm("verify", "--rerun", "divorce-dt-10")
    assert code == 2 and "Did you mean 'divorce-dt-100'" in error


@pytest.mark.integration
def test_a_text_run_is_trained_again_from_nothing(small_runs, tiny_backbone, cpm):
    options = ["--dataset", "generated", "--backbone", tiny_backbone, "--method", "in"]
    assert cpm("train", *options, "--variant", "min_steps=0", "--out", "run")[0] == 0
    shutil.rmtree(small_runs / "cache")
    environment = dict(os.environ)
    code, out, _ = cpm("verify", "--rerun", "run/record.json")
    assert code == 0 and "All are within 0.05" in out and "l2: recorded" in out
    assert not list(small_runs.glob("cache/**/record.json"))
    assert dict(os.environ) == environment

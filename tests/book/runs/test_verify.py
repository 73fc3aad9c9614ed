"""Each way of tampering with a record is caught, and named. `make verify` checks the sound ones."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup

from cpm_book.runs import cmic, rerun, scores, verify
from cpm_book.runs.records import read_record, write_record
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
    Path("intro.md").write_text("# A book\n")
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
    found = json.loads(out)
    expected = {"ok": True, "records": 4, "chapters": 0, "cells": 0, "problems": []}
    assert {key: found[key] for key in expected} == expected
    assert (found["commit"], found["clean"]) == (None, False)
    assert found["versions"]["numpy"] == np.__version__
    assert cpm("--version")[:2] == (0, f"cpm {found['versions']['cpm-core']}\n")


def test_a_lost_chapter_and_one_left_out_of_the_contents_are_named(copies, cpm):
    Path("_toc.yml").write_text("format: jb-book\nroot: intro\nchapters: [{file: book/gone}]\n")
    for name in ("book/dropped.ipynb", "book/.ipynb_checkpoints/dropped.ipynb"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    code, out, _ = cpm("verify", "--json")
    assert code == 1
    assert [one["where"] for one in json.loads(out)["problems"]] == [
        "book/gone",
        "book/dropped.ipynb",
    ]


def test_a_statement_names_the_commit_each_check_and_what_was_not_checked(copies, cpm):
    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *words], text=True).strip()

    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "One"]):
        git(*words)
    assert cpm("verify", "--report", "filed/one.md")[0] == 0
    page = Path("filed/one.md").read_text()
    assert git("rev-parse", "HEAD") in page and "| Working tree | clean |" in page
    assert f"numpy {np.__version__}" in page and re.search(r"\| Date \| 20\d\d-", page)
    assert re.findall(r"\| (passed|failed|not checked) \|", page) == [
        *["passed"] * 4,
        "not checked",
    ]
    assert "4 of the 4 records were not trained again" in page

    edit(copies / CMIC, lambda content: content["metrics"].update({"<b>\n\n# f1": 1.0}))
    assert cpm("verify", "--report", "two.html")[0] == 1
    page = BeautifulSoup(Path("two.html").read_text(), "html.parser")
    assert "Not every check passed" in page.text and "not clean" in page.text
    assert "metrics.<b>" in page.pre.text and len(page.select("h1, b")) == 1


@pytest.mark.parametrize(
    "options",
    [
        ["--report", "intro.md"],
        ["--report", "data"],
        ["--minutes", "0"],
        ["--minutes", "nan"],
        ["--rerun", "divorce-dt-100", "--minutes", "1"],
    ],
)
def test_a_bad_option_is_refused_and_loses_nothing(options, copies, cpm):
    code, _, error = cpm("verify", *options)
    assert code == 2 and options[-2] in error
    assert Path("intro.md").read_text() == "# A book\n"


def test_a_reruns_tolerance_is_what_two_seeds_differ_by(no_records):
    for seed, l2 in enumerate([0.400, 0.401, 0.402]):
        metrics = {"l2": l2, "cosine": 100 * l2, "normdiff": 0.3}
        spec = {"dataset": "cebab", "seed": seed}
        record = write_record(no_records / str(seed), "explainer", spec, metrics, {})
    by_hand = 4.303 * 0.001 * 2**0.5  # Student's t for two degrees of freedom
    expected = {"l2": by_hand, "cosine": 0.05, "normdiff": 0.002}
    assert rerun.tolerances(record, 0.05) == pytest.approx(expected, rel=1e-3)


@pytest.mark.integration
def test_only_records_that_fit_in_the_time_are_trained_again(copies, cpm):
    shutil.rmtree(copies / CMIC)
    name = "synthetic-100-labels-100"
    folder = shutil.copytree(RESULTS / "cmic" / name, copies / "cmic" / name)
    assert cpm("verify", "--minutes", "1", "--report", "one.md")[0] == 0
    page = Path("one.md").read_text()
    assert f"| `{name}` | `published_edges` |" in page and "cebab" not in page
    assert "3 of the 4 records were not trained again" in page

    # Predictions, checksum and metrics are forged together, which only training can show.
    arrays = read_record(folder).arrays
    arrays["biclustering"] = arrays["truth"]
    forge(folder, arrays)
    edit(folder, lambda content: content.update(metrics=cmic.metrics_from_arrays(arrays)))
    assert causes() == ""
    code, out, _ = cpm("verify", "--minutes", "1")
    assert code == 1 and "ari_biclustering was 1.0" in out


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
    assert code == 0 and "All are within their tolerances" in out and "l2: recorded" in out
    assert not list(small_runs.glob("cache/**/record.json"))
    assert dict(os.environ) == environment

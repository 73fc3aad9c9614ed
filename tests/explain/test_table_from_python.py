"""`explain_table`, with a DataFrame and a model object."""

import json
import subprocess
import sys

import lightgbm
import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from cpm_core.errors import InputError
from cpm_explain import explain_table


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": pd.array(rng.integers(20, 60, 200), "Int16"),
            "<b>home</b>": pd.Categorical(rng.choice(["own", "rent"], 200), ["rent", "own", "?"]),
            7: rng.random(200).astype("float32"),
        },
        index=[f"client {i}" for i in rng.permutation(200)],
    )


def approves(rows):
    return np.where((rows["age"] >= 40) & (rows["<b>home</b>"] == "own"), "yes", "no")


def test_the_model_gets_the_frames_own_columns_and_rows_keep_their_labels(rows):
    def model(given):
        assert given.dtypes.to_dict() == before.dtypes.to_dict()
        return approves(given)

    before = rows.copy()
    report = explain_table(rows, model, row="client 3", quote=True)
    pd.testing.assert_frame_equal(rows, before)
    assert set(report.effects["columns"][0]) == {"age", "<b>home</b>"}
    assert [row["line"] for row in report.summary["examples"]] == ["client 3"]
    assert report.edits["before"].tolist() == approves(rows.loc[report.edits["line"]]).tolist()
    assert report.summary["findings"][0]["example"].startswith("In row client ")


def test_a_notebook_shows_it_with_text_as_text_and_keeps_its_own_style(rows):
    with matplotlib.rc_context({"font.size": 17}):
        html = explain_table(rows, approves)._repr_html_()
        assert matplotlib.rcParams["font.size"] == 17
    assert "raises the share of rows predicted “yes”" in html and "<img" in html
    assert "&lt;b&gt;home" in html and "<b>" not in html


def test_without_examples_no_row_is_shown(rows):
    summary = explain_table(rows, approves, examples=0).summary
    assert not summary["examples"] and not summary["findings"][0]["example"]
    assert all(row["edit"] is None for row in summary["effects"])


def test_it_saves_what_the_command_does(rows, cpm, elsewhere):
    X = rows.set_axis(["age", "my home", "noise"], axis=1).astype({"age": int, "noise": float})
    X.index = range(2, 202)  # The lines of the file.
    data = lightgbm.Dataset(X, 1.0 * (approves(rows) == "yes"))
    booster = lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, data, 20)
    booster.save_model("model.txt")
    X.to_csv("table.csv", index=False)
    flags = "--model=model.txt", "--output=probability", "--protected=my home", "--quote"
    assert cpm("explain", "table", "table.csv", *flags, "--out=command")[0] == 0
    report = explain_table(
        X, booster, output="probability", protected="my home", out="python", quote=True
    )
    report.save("python")
    command, python = elsewhere / "command", elsewhere / "python"
    for name in ("effects.csv", "edits.csv"):
        assert (python / name).read_bytes() == (command / name).read_bytes()
    summaries = [json.loads((out / "summary.json").read_bytes()) for out in (command, python)]
    assert summaries[0]["protected"] == summaries[1]["protected"]
    assert summaries[1] == report.summary
    with pytest.raises(InputError, match="already holds"):
        report.save("command")


def test_an_array_and_a_repeated_index(rows):
    array = np.column_stack([rows["age"] >= 40, rows[7]]).astype(float)
    model = LinearRegression().fit(array, 3 * array[:, 0])
    assert explain_table(array, model).effects["intervention"][0] == pytest.approx(3)
    summary = explain_table(rows.set_axis([0] * 200), approves).summary
    assert "counted from 0" in summary["file"]["notes"][0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: explain_table(approves, rows), "The table comes first"),
        (lambda rows: explain_table(rows), "exactly one of"),
        (lambda rows: explain_table([1, 2], approves), "must be a DataFrame"),
        (lambda rows: explain_table(rows, object()), "must have predict"),
        (lambda rows: explain_table(rows, LinearRegression()), "NotFittedError"),
        (lambda rows: explain_table(rows, "absent.txt"), "is not a file"),
        (lambda rows: explain_table(rows, approves, protect="age"), "Did you mean 'protected'"),
        (lambda rows: explain_table(rows, approves, examples="3"), "whole number"),
        (lambda rows: explain_table(rows, approves, run_model_code="no"), "True or False"),
        (lambda rows: explain_table(rows, approves, row=3), "No row is labelled 3"),
        (lambda rows: explain_table(rows, approves, concepts={"a": {"age": 3}}), "as text"),
    ],
)
def test_a_mistake_is_named(rows, call, message):
    with pytest.raises(InputError, match=message):
        call(rows)


def test_importing_the_package_imports_no_large_library():
    script = "import sys, cpm_explain; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

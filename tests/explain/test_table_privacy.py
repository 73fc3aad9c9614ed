"""A default report on a table holds no one's cells, and its made-up rows are true of the model."""

import io
import re
import sys

import numpy as np
import pandas as pd
import pytest

from cpm_explain import explain_table

ROWS = 240


def people():
    """Every row has its own id, label, salary, weight and date, and some have their own town."""
    rng = np.random.default_rng(0)
    town = rng.choice(["Leeds", "York"], ROWS).astype(object)
    town[:24] = [f"Hamlet{number // 3}x" for number in range(24)]
    return pd.DataFrame(
        {
            "name": [f"Person{number:03}q" for number in range(ROWS)],
            "salary": 300_001 + 1370 * rng.permutation(ROWS),
            "weight": (50.00317 + 0.2 * rng.permutation(ROWS)).round(5),
            "born": pd.Timestamp("1971-01-01") + pd.to_timedelta(rng.permutation(ROWS), "D"),
            "town": town,
        },
        index=[f"Label{number:03}z" for number in range(ROWS)],
    )


def score(rows):
    late = pd.to_datetime(rows["born"]) >= pd.Timestamp("1971-05-17")
    rural = rows["town"].astype(str).str.startswith("Hamlet")
    return rows["salary"] / 3000 + 70 * late + 90 * rural + 60 * (rows["weight"] > 71.1)


def leaked(rows, folder):
    secrets = {*rows.index, *rows.astype(str).to_numpy().ravel(), str(folder.parent)}
    secrets -= {"Leeds", "York", "high", "low"}
    written = " ".join(path.read_text(encoding="utf-8") for path in folder.iterdir())
    written = re.sub(r"base64,[\w+/=]+", "", written)
    return sorted(one for one in secrets if re.search(rf"(?<![\d.]){re.escape(one)}", written))


@pytest.mark.parametrize("source", ["frame", "csv", "parquet", "xlsx"])
def test_no_planted_value_reaches_the_folder(tmp_path, source):
    rows = data = people()
    if source != "frame":
        data = tmp_path / f"people.{source}"
        getattr(rows, f"to_{source}".replace("xlsx", "excel"))(data, index=False)
    own = {"rural": "town in {Hamlet0x, York}"}
    report = explain_table(data, score, concepts=own, protected="town", out=tmp_path / "out")
    assert {"salary", "weight", "born", "town"} <= set(report.effects["columns"].explode())
    assert report.summary["curves"] and report.summary["examples"]
    assert leaked(rows, tmp_path / "out") == []
    assert not (tmp_path / "out/edits.csv").exists() and len(report.edits)


@pytest.mark.parametrize("subject", ["prediction", "target"])
def test_a_rare_class_and_a_rows_own_answer_are_hidden_too(tmp_path, subject):
    rows = people()
    rows["verdict"] = np.where(score(rows) > 230, "high", "low")
    rows.loc[rows["town"] == "Hamlet0x", "verdict"] = "Disease7k"
    explain_table(rows, **{subject: "verdict"}, out=tmp_path / "out")
    assert leaked(rows, tmp_path / "out") == []


def test_quote_shows_them_and_a_default_report_then_clears_the_folder(tmp_path):
    rows = people()
    quoted = explain_table(rows, score, quote=True, out=tmp_path / "out")
    assert {"Label", "Hamle", "1971-"} <= {one[:5] for one in leaked(rows, tmp_path / "out")}
    plain = explain_table(rows, score)
    pd.testing.assert_frame_equal(*(one.effects.drop(columns="meaning") for one in (quoted, plain)))
    plain.save(tmp_path / "out")
    assert leaked(rows, tmp_path / "out") == []


def test_a_row_that_is_asked_for_is_the_only_one_shown(tmp_path):
    rows = people()
    page = explain_table(rows, score, row="Label100z").save(tmp_path / "out")
    own = {"Label100z", *rows.astype(str).loc["Label100z"]}
    assert {"Label100z", str(rows["salary"].iloc[100])} <= set(leaked(rows, page.parent)) <= own
    assert "except for the example rows that were asked for" in page.read_text(encoding="utf-8")


def test_rules_pick_the_same_rows_and_made_up_numbers_are_the_models_own():
    def model(rows):
        return rows["salary"] / 3000 + 60.0 * (rows["weight"] > 71.1)

    rows = people()[["salary", "weight"]]
    summary = explain_table(rows, model).summary
    for effect in summary["effects"]:
        query = effect["meaning"].replace("≥", ">=").replace("≤", "<=")
        assert rows.eval(query).sum() == effect["rows"]
    assert all(one["example"].startswith("In a made-up row") for one in summary["findings"])
    step = next(one["edit"] for one in summary["effects"] if one["columns"] == ["weight"])
    ((_, old, new),) = step["cells"]
    assert float(old) <= 71.1 < float(new) and step["after"] - step["before"] == pytest.approx(60)
    assert len(summary["examples"]) == 3
    for example in summary["examples"]:
        cells = pd.Series(example["cells"]).astype(float)
        assert example["prediction"] == pytest.approx(model(cells))
        assert example["changes"]
        for change in example["changes"]:
            assert change["after"] == pytest.approx(model({**cells, **change["cells"]}))
    (curve,) = summary["curves"]
    slopes = np.diff(curve["means"]) / np.diff(np.array(curve["values"], dtype=float))
    np.testing.assert_allclose(slopes, 1 / 3000)


def test_a_model_that_takes_only_the_numbers_it_knows_is_still_explained(tmp_path):
    rows = people()[["salary"]]
    known = dict(zip(rows["salary"], rows["salary"] / 3000, strict=True))
    report = explain_table(rows, lambda rows: [known[one] for one in rows["salary"]])
    assert report.summary["examples"][0]["cells"] == {"salary": "(a rare value)"}
    assert leaked(rows, report.save(tmp_path / "out").parent) == []


@pytest.mark.parametrize(
    "convert",
    [
        lambda n: pd.array(n, "Int32"),
        lambda n: (n / 7).astype("float32"),
        lambda n: pd.array(n / 7, "double[pyarrow]"),
        lambda n: pd.to_timedelta(n, "s"),
        lambda n: pd.to_datetime(n * 60, unit="s", utc=True).tz_convert("Asia/Tokyo"),
    ],
)
def test_made_up_rows_keep_each_dtype(convert):
    def model(given):
        assert given.dtypes.equals(rows.dtypes)
        return given["x"] > rows["x"].sort_values().iloc[100]

    rows = pd.DataFrame({"x": convert(people()["salary"].to_numpy())})
    summary = explain_table(rows, model).summary
    assert [one["prediction"] for one in summary["examples"][:2]] in ([True, False], [False, True])
    assert "rare" not in str(summary["examples"]) and summary["findings"][0]["example"]


@pytest.mark.parametrize("encoding", ["ascii", "cp437", "cp932"])
def test_a_report_prints_in_any_encoding(monkeypatch, encoding):
    rows = pd.DataFrame({"żółw\x1b": np.resize(np.arange(10), 60)})
    report = explain_table(rows, lambda rows: rows.iloc[:, 0] >= 5)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding, write_through=True))
    print(report)
    assert rb"\u0142w? " in sys.stdout.buffer.getvalue()

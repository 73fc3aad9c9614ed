import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from table_reports import inputs_of, pickled

from cpm_core.errors import InputError
from cpm_explain import explain_table
from cpm_explain.models.files import load_model
from cpm_explain.table import page, sentences
from cpm_explain.table.findings import ranked


@pytest.fixture
def clients():
    """The answer is yes for owners of 40 or more."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": range(1, 301),
            "age": rng.integers(20, 60, 300),
            "home": rng.choice(["own", "rent", "?"], 300),
            "insured": rng.random(300) < 0.5,
        }
    )
    return frame.assign(
        answer=np.where((frame["age"] >= 40) & (frame["home"] == "own"), "yes", "no")
    )


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return save


def summary_of(path, **options):
    return explain_table(path, **options).summary


def test_a_planted_rule_is_the_finding(clients, saved):
    clients.loc[::2, "answer"] = clients["answer"].str.upper()
    clients.loc[5, "answer"] = ""
    summary = summary_of(saved(clients), prediction="Answer", row=(3,))
    (effect,) = summary["effects"]
    assert (effect["meaning"], effect["effect"]) == ("age ≥ 40 and home = own", 1)
    assert (effect["mean_with"], effect["mean_without"], effect["intervention"]) == (1, 0, None)
    assert (summary["rows"], summary["rows_explained"]) == (300, 299)
    assert summary["completeness"] > 0.99
    assert summary["findings"][0]["claim"].lower() == (
        "“age ≥ 40 and home = own” goes with a higher share of rows predicted “answer = yes”."
    )
    assert summary["columns"][0]["use"] == "set aside: it is an id"
    assert summary["examples"][0]["cells"]["age"] == str(clients["age"][1])


def test_a_target_gets_a_model_and_interventions(clients, saved):
    clients["joined"] = pd.date_range("2020-01-01", periods=300).where(clients["insured"])
    clients["price"] = 100 + 50 * (clients.pop("answer") == "yes") + clients["id"] % 3
    summary = summary_of(saved(clients), target="price", as_="number")
    leading = ranked(summary)[0]
    assert leading["columns"] == ["age", "home"]
    assert leading["intervention"] == pytest.approx(50, abs=3)
    assert summary["model"]["r2"] > 0.8 and "one was fitted" in sentences.subject(summary)
    highest = summary["examples"][0]
    assert highest["changes"][0]["after"] - highest["prediction"] == pytest.approx(-50, abs=5)


@pytest.mark.parametrize(
    ("values", "output", "numeric"),
    [
        ([0, 1], "auto", False),
        ([0.5, 2.5], "auto", False),
        ([True, False], "auto", False),
        ([1, 2, 3], "auto", False),
        ([1, 2, 3], "number", True),
        ([1, 2, 3.5], "auto", True),
        ([1, 2, 3.5], "classes", False),
        (range(20), "auto", False),
        (range(21), "auto", True),
        ([0, 1], "number", True),
    ],
)
def test_classes_or_a_number(clients, saved, values, output, numeric):
    path = saved(clients.assign(answer=np.resize(values, 300)))
    assert inputs_of(path, prediction="answer", as_=output).numeric == numeric


def test_a_few_whole_numbers_are_classes_with_a_word_on_how_to_have_a_number(clients, saved):
    path = saved(clients.assign(answer=clients["age"] // 15))
    summary = summary_of(path, prediction="answer")
    assert summary["classes"] == [1, 2, 3]
    assert "treated as classes. If they are amounts, run again with --as number" in " ".join(
        sentences.warnings(summary)
    )
    assert not inputs_of(path, prediction="answer", as_="classes").may_be_codes


@pytest.mark.parametrize(
    ("model", "output", "numeric"),
    [
        (DecisionTreeRegressor(), "auto", True),
        (DecisionTreeRegressor(), "classes", False),
        (DecisionTreeClassifier(), "auto", False),
        (DecisionTreeClassifier(), "number", True),
    ],
)
def test_a_saved_model_says_what_it_predicts(clients, saved, tmp_path, model, output, numeric):
    model = make_pipeline(model).fit(clients[["age"]], clients["age"] // 15)
    assert inputs_of(saved(clients), as_=output, **pickled(model, tmp_path)).numeric == numeric


def test_completeness_does_not_depend_on_the_unit(clients, saved):
    clients["answer"] = 1e-12 * (clients["age"] // 15)
    assert summary_of(saved(clients), prediction="answer")["completeness"] > 0.99


def test_a_class_too_rare_to_be_predicted_is_given_weight(clients, saved):
    rare = np.random.default_rng(1).random(300) < 0.1 * (clients["age"] > 40)
    path = saved(clients.assign(answer=rare))
    fitted = inputs_of(path, target="answer", output="label")
    assert fitted.about["balanced"] and fitted.predictions.nunique() == 2
    # Unless the label is asked for, the probability is explained, and weights would distort it.
    fitted = inputs_of(path, target="answer")
    assert fitted.output.because_rare and not fitted.about["balanced"]
    assert fitted.predictions.mean() == pytest.approx(rare.mean(), abs=0.01)


def test_columns_can_be_ignored_kept_or_read_as_codes(clients, saved):
    options = {"ignore": ("home,Insured",), "keep": ("id",), "categorical": ("age",)}
    X = inputs_of(saved(clients), prediction="answer", **options).X
    assert list(X) == ["id", "age"] and X["age"].dtype == "str"


def test_a_score_beside_the_predictions_is_pointed_out(clients, saved):
    clients["score"] = (clients["answer"] == "yes") + np.linspace(0, 0.5, 300)
    summary = summary_of(saved(clients), prediction="answer")
    assert summary["leaking_columns"] == ["score"] and "--ignore" in sentences.warnings(summary)[0]


def test_a_model_gets_categories_as_it_learned_them(clients, saved, tmp_path):
    clients["home"] = " " + clients["home"]
    clients["answer"] = (clients["home"] != " rent") & clients["insured"]
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["home"]), remainder="passthrough"
    )
    model = GridSearchCV(make_pipeline(encoder, DecisionTreeClassifier()), {}, cv=2)
    model.fit(clients[["insured", "home"]], clients["answer"])
    loaded = inputs_of(saved(clients), **pickled(model, tmp_path))
    assert loaded.predictions.tolist() == clients["answer"].tolist()
    with pytest.raises(InputError, match="file lacks.*Did you mean 'homes'"):
        inputs_of(saved(clients.rename(columns={"home": "homes"})), **pickled(model, tmp_path))


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_a_model_without_names_takes_the_columns_in_order(clients, saved, tmp_path):
    model = pickled(LinearRegression().fit([[0], [1]], [0, 2]), tmp_path)
    with pytest.raises(InputError, match="takes 1 columns.*--ignore"):
        inputs_of(saved(clients), **model)
    loaded = inputs_of(saved(clients), ignore=("home,insured,answer",), **model)
    np.testing.assert_allclose(loaded.predictions, 2 * clients["age"])


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_not_opened_without_the_flag(tmp_path):
    path = pickled(Touches(tmp_path / "ran"), tmp_path)["model"].rename(tmp_path / "model.skops")
    with pytest.raises(InputError, match="--run-model-code"):
        load_model(path, run_code=False)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="no predict"):
        load_model(path, run_code=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.integration
def test_skops_opens_a_pipeline_that_selects_features(clients, tmp_path):
    import skops.io
    from sklearn.feature_selection import SelectKBest, f_regression

    X = clients[["age"]].assign(noise=np.arange(len(clients)) % 7)
    model = make_pipeline(SelectKBest(f_regression, k=1), LinearRegression()).fit(X, 2 * X["age"])
    skops.io.dump(model, tmp_path / "model.skops")
    loaded = load_model(tmp_path / "model.skops", False)
    np.testing.assert_allclose(loaded.predict(X), 2 * X["age"])


def test_skops_opens_ordinary_models_and_no_foreign_function(clients, saved, tmp_path):
    import skops.io

    X, path = clients[["age", "home"]].astype({"home": "category"}), tmp_path / "model.skops"
    model = HistGradientBoostingClassifier(max_iter=20).fit(X, clients["answer"])
    skops.io.dump(model, path)
    assert inputs_of(saved(clients), model=path).predictions.tolist() == model.predict(X).tolist()
    skops.io.dump(make_pipeline(FunctionTransformer(json.dumps), LinearRegression()), path)
    with pytest.raises(InputError, match="json.dumps.*--run-model-code"):
        load_model(path, run_code=False)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, ["--prediction", "anwser"], "Did you mean 'answer'?"),
        (None, [], "exactly one of"),
        (None, ["--target", "answer", "--prediction", "age"], "exactly one of"),
        (None, ["--model", "absent.skops"], "is not a file"),
        (None, ["--prediction", "answer", "--as", "number"], "--as classes"),
        (None, ["--prediction", "answer", "--concepts", "absent.txt"], "is not a file"),
        (None, ["--prediction", "answer", "--protected", "hme"], "Did you mean 'home'?"),
        (None, ["--prediction", "answer", "--output", "probability"], "no probability"),
        (None, ["--prediction", "answer", "--row", "1"], "from 2 to 301"),
        (None, ["--prediction", "id", "--as", "classes"], "limit is 50"),
        (lambda f: f.assign(answer="no"), ["--prediction", "answer"], "constant"),
        (lambda f: f.head(19), ["--target", "answer"], "too few rows: 19"),
        (lambda f: f.assign(answer=""), ["--target", "answer"], "too few rows with a value"),
        (lambda f: f[["id", "answer"]], ["--target", "answer"], "'id' is an id"),
        (
            lambda f: pd.concat([f] * 4).assign(name=[f"n{i}" for i in range(1200)]),
            ["--target", "answer", "--keep", "name"],
            "limit is 1,000",
        ),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_nothing(
    cpm, clients, saved, change, options, message
):
    path = saved(change(clients) if change else clients)
    code, out, error = cpm("explain", "table", path, *options, "--out", path.parent / "a" / "b")
    assert (code, out) == (2, "") and message in error
    assert list(path.parent.iterdir()) == [path]


def test_noise_gives_a_report_that_claims_nothing(clients, saved):
    clients["answer"] = np.random.default_rng(1).choice(list("abc"), 300)
    shown = page.body(summary_of(saved(clients), prediction="answer"))
    assert "No concept has an effect" in shown and "partial account" in shown


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.integration
def test_the_command_keeps_text_as_text_and_needs_no_torch(clients, saved):
    formula, markup, tex = "=SUM(A1)", "<script>x('{{7*7}}')</script>", r'$\nope{$ "><i onclick=x>'
    clients = clients.replace({"own": markup, "yes": tex, "no": "#no"})
    path = saved(clients.rename(columns={"age": formula, "answer": markup}))
    folder = path.parent
    (folder / "torch.py").write_text("raise SystemExit('torch was imported')")
    modules = os.pathsep.join([str(folder), str(Path(__file__).parents[2])])
    settings = {"PYTHONPATH": modules, "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "cpm_book", "explain", "table", path, "--target", markup]
    finished = subprocess.run(
        [*command, "--out", "out"],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("\n") == 2 and "report.html" in finished.stdout

    html = (folder / "out" / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert all(text in page.text for text in (formula, markup, tex)) and str(folder) not in html
    assert not page.tags & {"script", "i", "onclick", "link"}
    assert [link[:15] for link in page.links] == ["data:image/png;"]
    cells = json.loads((folder / "out" / "report.ipynb").read_bytes())["cells"]
    assert "SUM" not in str([cell["source"] for cell in cells])
    outputs = [output["data"] for cell in cells for output in cell.get("outputs", [])]
    assert all("mathjax_ignore" in "".join(output["text/html"]) for output in outputs)
    assert pd.read_csv(folder / "out" / "effects.csv")["meaning"][0].startswith(f"'{formula} ≥")


@pytest.mark.integration
@pytest.mark.parametrize(("name", "least"), [("breast_cancer", 0.8), ("diabetes", 0.6)])
def test_scikit_learns_tables_are_explained(saved, name, least):
    path = saved(getattr(datasets, f"load_{name}")(as_frame=True).frame)
    assert summary_of(path, target="target")["completeness"] >= least


@pytest.mark.parametrize(
    ("name", "target", "rows"),
    [
        pytest.param("divorce.csv", "class", 170, marks=pytest.mark.integration),
        pytest.param("bank-full.csv", "y", 45_211, marks=pytest.mark.slow),
    ],
)
def test_the_papers_tables_are_explained_as_published(shared_file, name, target, rows):
    summary = summary_of(shared_file(f"data/{name}"), target=target)
    assert summary["rows"] == rows and summary["completeness"] >= 0.8

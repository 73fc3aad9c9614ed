import json
import re
import shutil
from html import escape
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import tiny
import torch

from cpm_book.bench.texts import labeller_agreement
from cpm_book.models.fine_tuning import fine_tune
from cpm_core import CausalProxy, InputError
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.loading import save_black_box
from cpm_core.proxy.settings import Schedule
from cpm_explain import checkpoint
from cpm_explain.text import labels

pytestmark = pytest.mark.integration
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVIEWS = tiny.corpus().exclusive[["text", "food", "service", "noise"]]


@pytest.fixture(scope="module")
def food_critic(tmp_path_factory):
    """A classifier with three classes that reads the food, and nothing else."""
    classes = ["negative", "unknown", "positive"]
    black_box = BlackBox(*tiny.classifier(width=32, depth=2, classes=classes, spread=0.05))
    texts = tiny.corpus().inclusive
    schedule = Schedule(epochs=3, learning_rate=5e-3, batch_size=32, dropout=0.0)
    labels = texts["food"].map(classes.index)
    fine_tune(BlackBoxCache(black_box, 0), list(texts["text"]), list(labels), schedule, 0)
    save_black_box(black_box, folder := tmp_path_factory.mktemp("models") / "critic")
    return folder


@pytest.fixture
def explain(cpm, elsewhere, food_critic):
    def run(table, *options, model=food_critic):
        table.to_csv("in.csv", index=False)
        before = sorted(elsewhere.glob("out/*"))
        code, _, error = cpm("explain", "text", "in.csv", "--model", model, "--out=out", *options)
        if code:
            assert code == 2 and sorted(elsewhere.glob("out/*")) == before
            assert (elsewhere / "out").exists() == bool(before)
            raise InputError(error)
        return json.loads((elsewhere / "out/summary.json").read_bytes())

    return run


def effect(summary, *change):
    effects = pd.DataFrame(summary["effects"])
    return effects.set_index(["concept", "base_value", "value", "class"]).loc[change]


def test_the_report_finds_the_one_concept_that_the_model_reads(explain, elsewhere):
    table = REVIEWS.replace({"negative": "poor", "positive": "fine"})
    table.loc[3, "service"] = "absent-minded"
    summary = explain(table, "--concepts", "food,service", "--steps", 150)
    assert summary["rows"] == 400 and summary["pairs"] == "spliced"
    assert effect(summary, "food", "poor", "fine", "positive")["effect"] > 0.7
    assert abs(effect(summary, "service", "poor", "fine", "positive")["effect"]) < 0.1
    assert effect(summary, "service", "poor", "rare value 1", "positive")["flag"] == (
        "not edited, rare"
    )
    assert effect(summary, "food", "poor", "fine", "positive")["by_proxy"] > 0.7
    assert "Changing “food”" in summary["findings"][0]
    assert all(row["verdict"] != "clear" for row in summary["effects"] if row["concept"] != "food")
    assert min(gain["low"] for gain in summary["held_out"]["gains"].values()) > 0

    for example in summary["examples"]:
        assert " ".join(example["words"]).replace(" ##", "") == example["text"]
        total = example["attribution_total"] + example["attribution_gap"]
        assert sum(example["attribution"]) == pytest.approx(total, abs=1e-3)
        for one in example["what_ifs"]:
            assert one["low"] - 1e-3 <= one["change"] <= one["high"] + 1e-3
    page = (elsewhere / "out/report.html").read_text(encoding="utf-8")
    assert "These are the splice editor" in page and "model-labelled" not in page
    assert str(elsewhere.parent) not in page + json.dumps(summary)
    proxy = CausalProxy.load("out/proxy")
    assert proxy.settings["temperature"] == 1, "only then are its probabilities fit to be averaged"
    assert proxy.effect("Table for two. The soup was bland.", "food", "fine")[0, 2] > 0.4


def test_each_token_is_credited_to_its_own_word(explain):
    """Lower-casing and doubled spaces change no token, so they must change no word's score."""
    plain = REVIEWS[["text", "food"]].head(60)
    plain = plain.assign(text=plain["text"].str.lower() + " it wasn't bland, really")
    scores = []
    for table in (plain, plain.assign(text=plain["text"].str.upper().str.replace(" ", "  "))):
        flags = "--concepts=food", "--pairs=sampled", "--steps=1", "--examples=1", "--quote"
        summary = explain(table, *flags)
        shutil.rmtree("out")
        (example,) = summary["examples"]
        words = [word.lower() for word in example["words"]]
        assert words[-5:] == ["it", "wasn't", "bland", "##,", "really"]
        scores.append(example["attribution"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-5) and all(scores[0][-3::2])


def test_what_a_user_wrote_stays_text(explain, elsewhere):
    concept, values = "<i>$a$ {b}</i>", {"negative": "=1+1", "positive": r"$\frac{ {{x}}"}
    table = REVIEWS[["text", "food"]].head(80).replace(values).rename(columns={"food": concept})
    table["text"] += " <script>alert(1)</script>"
    explain(table, "--concepts", concept, "--steps", 2, "--method", "hi", "--quote")
    page = (elsewhere / "out/report.html").read_text(encoding="utf-8")
    assert not re.search("<script|<i>", page)
    assert all(escape(name) in page for name in (concept, *values.values()))
    assert f"slice for {escape(concept)}" in page
    cells = nbformat.read("out/report.ipynb", 4).cells
    assert not any("$" in cell.source for cell in cells)
    assert set(pd.read_csv("out/effects.csv")["value"]) == {"'=1+1", "unknown", values["positive"]}


def test_edits_in_the_file_are_the_pairs(explain):
    edits = tiny.corpus().pairs("dev").rename(columns={"counterfactual": "after"})
    summary = explain(edits, "--counterfactual", "after", "--steps", 2, "--method", "in")
    assert summary["pairs"] == "human" and "approximate" not in json.dumps(summary)
    asked = edits.query("concept == 'food' and base_value == 'negative' and value == 'positive'")
    ask = CausalProxy.load("out/proxy").black_box_proba
    true = (ask(asked["after"]) - ask(asked["text"]))[:, 2].mean()
    found = effect(summary, "food", "negative", "positive", "positive")
    assert found["in_pairs"] == pytest.approx(true, abs=1e-3)


@pytest.fixture
def nli(tmp_path):
    return tiny.save_classifier(tmp_path / "nli", classes=["other", "ENTAILMENT"], depth=1)


def test_the_labeller_takes_the_best_supported_value_or_none(nli, monkeypatch):
    labeller = labels.Labeller(str(nli))
    support = {"The price is low.": [0.9, 0.6, 0.4], "The price is high.": [0.1, 0.8, 0.3]}
    monkeypatch.setattr(labeller, "support", lambda _, sentence: support[sentence])
    found = labeller.label(["a", "b", "c"], {"price": ("low", "high")})
    assert found["price"].tolist() == ["low", "high", "unknown"]


def test_model_labels_are_called_so_and_an_interrupted_run_goes_on(explain, nli, monkeypatch):
    truth, asked, steps = REVIEWS.set_index("text")["food"], [], []

    def support(self, texts, sentence):
        asked.append(sentence)
        value = "positive" if "praises" in sentence else "negative"
        return (truth[list(texts)] == value).to_numpy(float) * ("food" in sentence)

    def offer(self, state, save=checkpoint.FileCheckpoint.offer):
        save(self, state)
        steps.append(1)
        if len(steps) == 2:
            raise OSError("The disk is full.")

    monkeypatch.setattr(labels.Labeller, "support", support)
    monkeypatch.setattr(checkpoint.FileCheckpoint, "offer", offer)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    options = REVIEWS[["text"]].head(80), "--concepts=food,parking", "--labeller", nli, "--steps=5"
    options += ("--quote",)
    options += "--pairs=sampled", "--examples=0"
    with pytest.raises(InputError, match="disk is full"):
        explain(*options)
    summary = explain(*options)
    assert (len(asked), len(steps)) == (4, 5) and not list(Path("cache/unfinished").iterdir())
    assert summary["concepts"] == {"food": truth.head(80).value_counts().to_dict()}
    assert "model-labelled: food" in " ".join(summary["warnings"])
    assert set(pd.read_csv("out/labels.csv")["model_labelled"]) == {"food"}
    assert "'parking' 'unknown' in every text" in " ".join(summary["notes"])


def test_a_text_past_the_token_limit_is_refused_left_out_or_cut(explain):
    table = REVIEWS.head(80).copy()
    table.loc[5, "text"] = "soup " * 200
    with pytest.raises(InputError, match="limit of 130 tokens.*line 7.*--long skip"):
        explain(table, "--concepts=food")
    summary = explain(table, "--concepts=food", "--long=skip", "--steps=1", "--examples=0")
    assert (summary["rows"], summary["texts"]) == (80, 79)
    assert not any(one in json.dumps(summary) for one in table["text"])
    shutil.rmtree("out")
    summary = explain(table, "--concepts=food", "--long=truncate", "--steps=1", "--pairs=sampled")
    assert summary["texts"] == 80 and "read them truncated" in " ".join(summary["notes"])
    assert "checked only on approximate pairs" in " ".join(summary["warnings"])


def test_a_model_with_nothing_to_explain_or_to_label_with_is_refused(explain, food_critic):
    model, words = tiny.classifier(depth=2)
    torch.nn.init.zeros_(model.classifier.weight)
    for part in (model, words):
        part.save_pretrained("constant")
    with pytest.raises(InputError, match="prediction is constant"):
        explain(REVIEWS, "--concepts=food", model="constant")
    with pytest.raises(InputError, match="'entailment'"):
        explain(REVIEWS, "--concepts=parking", "--labeller", food_critic)


def test_another_runs_folder_is_left_alone(explain, elsewhere):
    table = REVIEWS.head(60)
    quickly = "--steps=1", "--pairs=sampled", "--examples=0"
    first = explain(table, "--concepts=food", *quickly)
    assert explain(table, "--concepts=food", *quickly) == first
    with pytest.raises(InputError, match="new or empty folder"):
        explain(table, "--concepts=service", *quickly)
    assert json.loads((elsewhere / "out/summary.json").read_bytes()) == first


@pytest.mark.slow
def test_a_proxy_of_distilbert_flips_a_plain_sentence(explain):
    table = tiny.load_generated(3000, 1).exclusive
    explain(table, "--concepts=food,service", "--proxy", model=SST2)
    proxy = CausalProxy.load("out/proxy")
    assert proxy.effect("The food was delicious.", "food", "negative")[0, 1] < -0.4
    assert proxy.effect("The waiter was rude.", "service", "positive")[0, 1] > 0.4


@pytest.mark.slow
def test_the_default_labeller_agrees_with_cebabs_annotators(cebab):
    counts = labeller_agreement(cebab)
    assert counts["agreed"] > 0.7 * counts["labels"]

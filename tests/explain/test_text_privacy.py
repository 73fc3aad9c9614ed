"""A default report on texts holds no one's text, and its made-up edits are true of the model."""

import numpy as np
import pandas as pd
import pytest
import tiny

from cpm_core import CausalProxy
from cpm_explain import explain_text, load_report

OPINIONS = {"warm": "the nurse was kind", "cold": "the nurse was rude"}


def kindness(texts):
    return [0.8 if "kind" in text else 0.3 for text in texts]


def edits(rows=60):
    """Every text names its own patient. Two have a value of their own, and one a concept."""
    table = pd.DataFrame(
        {
            "text": [f"Pat{n:03}q came, and {OPINIONS['cold']}." for n in range(rows)],
            "counterfactual": [f"Pat{n:03}q came, and {OPINIONS['warm']}." for n in range(rows)],
            "concept": "tone",
            "base_value": "cold",
            "value": "warm",
        },
        index=[f"Label{n:03}z" for n in range(rows)],
    )
    table.iloc[-2:, -1] = "Value9k"
    table.iloc[-3, 2] = "Concept8j"
    return table


def leaked(secrets, folder):
    written = b" ".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()
    return [one for one in [*secrets, str(folder.parent)] if one.lower().encode() in written]


@pytest.mark.parametrize("source", ["frame", "file"])
def test_nothing_planted_in_edits_reaches_the_folder(elsewhere, source):
    table = data = edits()
    if source == "file":
        table.to_csv(data := elsewhere / "edits.csv")
    secrets = [*table["text"].str[:7], *table.index, "Value9k", "Concept8j"]
    quoted = explain_text(data, kindness, quote=True, out="out")
    assert {"Pat009q", "Value9k", "Concept8j"} <= set(leaked(secrets, elsewhere / "out"))
    report = explain_text(data, kindness, out="out")
    assert leaked(secrets, elsewhere / "out") == []
    assert set(report.edits["text"]) == set(quoted.edits["text"])

    shown = report.summary["shown_edits"][0][0]
    assert {shown["text"], shown["edited"]} == {"The nurse was rude.", "The nurse was kind."}
    assert [shown["before"], shown["after"]] == kindness([shown["text"], shown["edited"]])
    assert set(load_report("out").edits["which"]) == {"made up"}


def test_one_texts_many_edits_do_not_make_its_words_common(elsewhere):
    table = edits().iloc[:-3].copy()
    table.iloc[:20, 0] = "Doctor Zed was rude."
    table.iloc[:20, 1] = [f"Doctor Zed was kind, {n} times." for n in range(20)]
    table.iloc[:20, 2] = "doctor"
    explain_text(table, kindness, out="out")
    assert leaked(["Zed"], elsewhere / "out") == []


def test_a_model_that_knows_only_the_files_texts_is_still_explained(elsewhere):
    table = edits().iloc[:-3]
    texts = [*table["text"], *table["counterfactual"]]
    known = dict(zip(texts, kindness(texts), strict=True))
    summary = explain_text(table, lambda texts: [known[one] for one in texts]).summary
    assert "by 50 percentage points" in summary["findings"][0] and summary["shown_edits"] == [[]]


def test_a_class_that_few_texts_get_is_hidden(elsewhere):
    def model(texts):
        return ["Pat007q" if "007" in one else str("kind" in one) for one in texts]

    report = explain_text(edits(), model, out="out")
    assert "rare class 1" in report.summary["classes"]
    assert leaked(["Pat007q"], elsewhere / "out") == []


@pytest.mark.integration
@pytest.mark.parametrize("pairs", ["spliced", "sampled"])
def test_nothing_planted_in_labelled_texts_reaches_the_folder_or_its_proxy(
    elsewhere, tiny_backbone, pairs
):
    table = tiny.corpus().exclusive[["text", "food"]].head(120).copy()
    names = [f"Pat{n:03}q" for n in range(len(table))]
    table["text"] = [f"{one} {name} paid." for one, name in zip(table["text"], names, strict=True)]
    table.iloc[:3, 1] = "Value9k"
    settings = {"concepts": "food", "pairs": pairs, "edits": 20, "steps": 1, "method": "hi"}
    report = explain_text(table, tiny_backbone, examples=1, out="out", **settings)
    assert leaked([*names, "Value9k", tiny_backbone], elsewhere / "out") == []
    assert report.labels["food"].tolist() == table["food"].tolist()
    (example,) = report.summary["examples"]
    answer = CausalProxy.load("out/proxy").black_box_proba([example["text"]])
    assert example["probability"] == pytest.approx(np.max(answer), abs=1e-4)


def test_a_corrected_page_survives_and_save_names_the_new_one(elsewhere):
    report = explain_text(edits(), kindness, out="out")
    (elsewhere / "out/report.html").write_text("mine")
    assert report.save("out").name == "report-2.html"
    assert (elsewhere / "out/report.html").read_text() == "mine"

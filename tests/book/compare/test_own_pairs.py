"""`compare_explainers` on generated pairs, whose effects can be worked out by hand."""

import json

import numpy as np
import pandas as pd
import pytest
import tiny

from cpm_book import compare_explainers
from cpm_book.baselines import rewriter
from cpm_book.compare import live
from cpm_book.runs.cpm_results import TITLES
from cpm_core.errors import InputError

SERVICE = {"bad": "rude", "good": "friendly"}
FOOD = {1: "awful", 2: "bland", 3: "lunch", 4: "fresh", 5: "superb"}


def model(texts):
    """The chance of "yes" is 0.1 for each point of food, and 0.3 more for good service."""
    points = [sum(n for n, word in FOOD.items() if word in text.split()) for text in texts]
    yes = 0.1 * np.array(points) + 0.3 * np.array(["friendly" in text for text in texts])
    return pd.DataFrame({"no": 1 - yes, "yes": yes})


def generated_pairs(count=60):
    rows = []
    for number in range(count):
        food = number % 5 + 1
        service, other = ("bad", "good") if number % 2 else ("good", "bad")
        text = f"visit {number} . the soup was {FOOD[food]} . the waiter was {SERVICE[service]} ."
        better = food % 5 + 1
        rows.append([text, text.replace(FOOD[food], FOOD[better]), "food", better])
        rows.append([text, text.replace(SERVICE[service], SERVICE[other]), "service", other])
    return pd.DataFrame(rows, columns=["text", "counterfactual", "concept", "value"])


def exact(data):
    def explain(texts, concept, value, outputs):
        words = FOOD if concept == "food" else SERVICE
        edits = [
            " ".join(words[value] if word in words.values() else word for word in text.split())
            for text in texts
        ]
        return data.ask(edits) - outputs

    return explain


def always(change):
    return lambda data: lambda texts, *_: np.tile([-change, change], (len(texts), 1))


def compare(explainers, pairs=None, **options):
    pairs = generated_pairs() if pairs is None else pairs
    return compare_explainers(
        explainers, **{"pairs": pairs, "model": model, "include": []} | options
    )


def with_split():
    """The test pairs are those of visits 0 to 9: eight of +0.1, two of -0.4, and ±0.3 by halves."""
    pairs = generated_pairs()
    return pairs.assign(split=np.where(pairs.index < 20, "test", "train"))


def test_the_scores_equal_a_hand_calculation():
    result = compare({"up": always(0.1), "exact": exact}, with_split(), split="test")
    scores = result.table[["l2", "cosine", "normdiff"]]
    root = 2**0.5
    assert list(scores.index) == ["exact", "up", "No effect"]
    assert list(scores.loc["exact"]) == pytest.approx([0, 0, 0], abs=1e-9)
    assert list(scores.loc["No effect"]) == pytest.approx([0.23 * root, 1, 0.23 * root])
    assert list(scores.loc["up"]) == pytest.approx([0.2 * root, 0.7, 0.13 * root])
    assert result.table.loc["exact", "l2_difference"] == pytest.approx(-0.2 * root)


def test_an_interval_is_paired():
    # Against +0.1, the error of +0.11 is 0.01 more or less on every pair, however large it is.
    table = compare({"a": always(0.1), "b": always(0.11)}, with_split(), split="test").table
    low, difference, high = table.loc["b", ["l2_low", "l2_difference", "l2_high"]] / 2**0.5
    assert difference == pytest.approx(0.005)
    assert 0 < low < difference < high < 0.01


@pytest.mark.parametrize("split", ["dev", "test"])
@pytest.mark.parametrize("given", [False, True])
def test_an_explainer_sees_no_scored_text_and_no_twin(split, given):
    pairs = generated_pairs()
    shouted = pairs.iloc[::2].assign(text=lambda rows: rows["text"].str.replace("visit", "VISIT "))
    pairs = pd.concat([pairs, shouted.assign(counterfactual=shouted["counterfactual"] + " !")])
    if given:  # by row, so that it parts the edits of one text
        pairs["split"] = np.random.default_rng(0).choice(
            ["Train", "TEST"], len(pairs), p=[0.9, 0.1]
        )
    trained = set()
    asked = set()

    def fit(data):
        trained.update(data.texts["text"], data.pairs["text"], data.pairs["counterfactual"])
        return lambda texts, concept, value, outputs: asked.update(texts) or 0 * outputs

    result = compare({"spy": fit}, pairs, split=split)
    trained_visits, asked_visits = ({text.split()[1] for text in side} for side in (trained, asked))
    assert trained_visits and asked_visits and not trained_visits & asked_visits
    assert not asked & set(pairs["counterfactual"])
    assert ("left out" in str(result)) == given


def test_what_an_explainer_is_handed_agrees_with_the_model():
    handed = []
    compare(
        {"spy": lambda data: handed.append(data) or always(0)(data)}, with_split(), split="test"
    )
    [data] = handed
    assert data.classes == ["no", "yes"]
    assert np.allclose(data.outputs, model(data.texts["text"]))
    assert list(data.texts["label"]) == list(data.outputs.argmax(axis=1))
    assert list(data.pairs["value"]) == list(generated_pairs()["value"][20:])
    edits = data.texts.iloc[data.pairs["counterfactual_row"]]
    assert list(edits["text"]) == list(data.pairs["counterfactual"])
    known = data.texts.dropna(subset="service")
    assert list(known["service"] == "good") == list(known["text"].str.contains("friendly"))


def test_a_concept_may_have_the_name_of_one_of_our_columns():
    pairs = with_split().replace({"concept": {"service": "group"}})
    assert compare({"exact": exact}, pairs, split="test").table.loc["exact", "l2"] < 1e-9


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda data: 1 / 0, "While fitting, it raised ZeroDivisionError"),
        (lambda data: None, "must return a function"),
        (lambda data: lambda *_: {}["soup"], "it raised KeyError"),
        (lambda data: lambda *_: [0.1, 0.2], "the shape (2,)"),
        (lambda data: lambda *_: "up", "no array of numbers"),
        (always(np.nan), "NaN"),
    ],
)
def test_a_failing_explainer_is_named_and_the_others_are_scored(fit, cause):
    with pytest.warns(UserWarning, match="broken was not scored"):
        result = compare({"broken": fit, "exact": exact})
    assert cause in result.not_scored["broken"]
    assert "broken was not scored" in str(result)
    assert list(result.table.index) == ["exact", "No effect"]


def test_an_explainer_cannot_spoil_the_data_of_the_next():
    def vandal(data):
        data.outputs[:] = 0
        return lambda texts, concept, value, outputs: np.multiply(outputs, 0, out=outputs)

    assert compare({"vandal": vandal, "exact": exact}).table.loc["exact", "l2"] < 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["s_lerner"]}, "Did you mean"),
        ({"split": "train"}, "Unknown split"),
        ({"model": None}, "Pass a model too"),
        ({"pairs": generated_pairs().drop(columns="value")}, "Unknown column 'value'"),
        ({"pairs": generated_pairs(3)}, "too few dev pairs"),
        ({"pairs": generated_pairs().assign(label="maybe")}, "Unknown class of the model"),
    ],
)
def test_a_mistake_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        compare({"exact": exact}, **options)


def test_a_name_stays_text():
    name = "<script>$\\frac$"
    assert "<script>" not in compare({name: exact})._repr_html_()


@pytest.fixture
def tiny_encoder(tiny_backbone, monkeypatch):
    monkeypatch.setattr(live, "ENCODER", tiny_backbone)


def test_the_books_averages_equal_a_hand_calculation(tiny_encoder):
    # Each value of either concept is always reached by the same step, so its mean is exact.
    result = compare({}, with_split(), split="test", include=["cace", "ate", "CPM_HI"])
    assert result.table.loc["CaCE", "l2"] == pytest.approx(0, abs=1e-6)
    assert "label and counterfactual_label" in result.not_scored["ATE"]
    assert "weights" in result.not_scored["CPM_HI"]


@pytest.mark.integration
def test_every_explainer_runs_on_a_transformer_or_says_why_not(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("CPM_EDITOR", tiny.save_rewriter(tmp_path / "t5"))
    monkeypatch.setattr(rewriter, "MOST_UNKNOWN_TOKENS", 0.1)  # It lacks the visits' numbers.
    pairs = generated_pairs(30)
    pairs["label"] = model(pairs["text"]).idxmax(axis=1)
    pairs["counterfactual_label"] = model(pairs["counterfactual"]).idxmax(axis=1)
    folder = tiny.save_classifier(tmp_path / "model", depth=3, classes=("no", "yes"))
    result = compare({}, pairs, model=folder, include=None)
    assert {*result.table.index, *result.not_scored} >= set(TITLES.values())
    assert set(result.not_scored) <= {"Splice", "Combined"}
    assert result.not_scored.get("Combined") in (None, "It needs Splice.")


def test_a_stopped_run_resumes_and_another_is_refused(tiny_encoder, tmp_path, monkeypatch):
    out = tmp_path / "out"
    ran = []

    def stop_at_the_second(message):
        ran.append(message)
        if len(ran) == 2:
            raise KeyboardInterrupt

    options = {"include": ["cace", "random"], "out": out, "say": stop_at_the_second}
    with pytest.raises(KeyboardInterrupt):
        compare({}, **options)
    resumed = compare({}, **options)
    assert ran == ["Running CaCE.", "Running Random.", "Running Random."]
    pd.testing.assert_frame_equal(resumed.table, compare({}, include=["cace", "random"]).table)
    (out / "answers" / "cace.npz").write_bytes(b"cut")
    pd.testing.assert_frame_equal(resumed.table, compare({}, **options).table)
    with pytest.raises(InputError, match="other pairs"):
        compare({}, generated_pairs(50), **options)


def test_the_command_reads_a_file_as_people_save_it(tiny_encoder, cpm, elsewhere):
    pairs = with_split().replace({"value": {"bad": "None"}}).rename(columns=str.upper)
    (elsewhere / "pairs.csv").write_text("My edits\n\n" + pairs.to_csv(sep=";", index=False))
    options = ["--model", f"{__file__}:model", "--run-model-code", "--split", "test"]
    code, printed, _ = cpm("compare", "pairs.csv", *options, "--include", "cace", "--out", "out")
    table = json.loads((elsewhere / "out" / "comparison.json").read_text())["table"]
    assert code == 0 and "20 test pairs" in printed
    assert table["No effect"]["l2"] == pytest.approx(0.23 * 2**0.5)
    assert table["CaCE"]["l2"] == pytest.approx(0, abs=1e-6)
    assert cpm("compare", "pairs.csv", *options, "--out", ".")[0] == 2

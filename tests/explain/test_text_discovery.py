"""A report with no labels, on models whose true effects are known."""

import json

import numpy as np
import pytest

from cpm_core import InputError
from cpm_explain import explain_text, load_report
from cpm_explain.text import discovery, words
from cpm_explain.text.intervals import margin
from cpm_explain.text.swaps import read_swaps, swapped

FILLER = words.distinct_words("the order came late today and box was open we asked for help")


@pytest.fixture(autouse=True)
def no_encoder(monkeypatch):
    monkeypatch.setattr(discovery._Search, "_encoder", None)


def texts_with(*extras, count=300, share=0.25, filler=FILLER, space=" ", seed=0):
    """Each of `extras` is in about `share` of the texts."""
    rng = np.random.default_rng(seed)
    return [
        space.join(rng.permutation([*rng.choice(sorted(filler), 6), *own]))
        for own in ([one for one in extras if rng.random() < share] for _ in range(count))
    ]


def adding(effects, start=0.3):
    return lambda texts: [start + sum(by * (w in t) for w, by in effects.items()) for t in texts]


def found(report):
    return {one["name"]: one for one in report.summary["found"]}


def test_it_finds_what_is_read_and_not_what_goes_with_it_within_three_passes(elsewhere):
    texts = [text.replace("Acme", "Acme decoy") for text in texts_with("Acme", "refund")]
    calls = []

    def model(some):
        calls.extend(some)
        return adding({"Acme": 0.5, "refund": -0.15})(some)

    report = explain_text(texts, model, out="out")
    assert {name: one["effect"] for name, one in found(report).items()} == pytest.approx(
        {"acme": 0.5, "refund": -0.15}
    )
    acme, refund = found(report).values()
    assert acme["low"] < 0.5 < acme["high"] and acme["gained"] == acme["edits"]
    assert refund["changed"] == 0 and len(calls) <= 3 * len(texts)
    assert "“acme” raises the probability of “yes” by 50 percentage points" in str(report)
    assert load_report("out").summary == report.summary
    assert report.effects["concept"].tolist() == ["acme", "refund"]


@pytest.mark.parametrize(
    "word, filler, space",
    [
        ("退款", ["今天", "订单", "很慢", "盒子", "我们", "商店", "帮助", "打开"], ""),
        ("ख़राब", ["आज", "खाना", "देर", "से", "आया", "हमने", "दुकान", "पूछा"], " "),
        ("คืนเงิน", ["วันนี้", "กล่อง", "ร้าน", "ช้า", "เปิด", "ถาม", "ช่วย"], ""),
        ("Возврат", ["заказ", "пришёл", "поздно", "коробка", "магазин", "мы"], " "),
    ],
)
def test_other_scripts(elsewhere, word, filler, space):
    report = explain_text(texts_with(word, filler=filler, space=space), adding({word: 0.5}))
    assert next(iter(found(report))) == word.lower()


def test_a_pattern_is_found_and_no_rare_word_is_written(elsewhere):
    texts = [text.replace("LINK", f"http://q{n}z.net") for n, text in enumerate(texts_with("LINK"))]
    texts[:4] = [f"{text} Zelda" for text in texts[:4]]
    texts += [texts[0].upper(), texts[0] + "!"] * 5  # Copies do not make a word common.
    report = explain_text(texts, adding({"://": 0.4, "Zelda": 0.3}), out="out")
    assert found(report)["web addresses"]["kind"] == "pattern"
    written = " ".join(path.read_text("utf-8") for path in (elsewhere / "out").iterdir()).lower()
    assert "zelda" not in written and not any(f"q{n}z" in written for n in range(300))
    assert not any(text.lower() in written for text in texts)


@pytest.mark.parametrize(
    "answer, count, name, effect",
    [
        (lambda t: "spam" if "Acme" in t else "ham", 60, "spam", 1),
        (lambda t: 20.5 + 300 * ("Acme" in t), 40, "score", 300),
        (lambda t: "c" if "Acme" in t else "abde"[len(t) % 4], 200, "c", 1),
    ],
)
def test_labels_scores_many_classes_and_few_texts(elsewhere, answer, count, name, effect):
    texts = texts_with("Acme", count=count, share=0.4)
    one = found(explain_text(texts, lambda some: list(map(answer, some))))["acme"]
    assert (one["class"], one["effect"]) == (name, effect) and one["low"] < effect


def test_a_word_that_acts_both_ways_is_found(elsewhere):
    texts = texts_with("not", "good", share=0.5)
    model = lambda some: [0.9 if ("not" in t) != ("good" in t) else 0.1 for t in some]  # noqa: E731
    one = found(explain_text(texts, model))["not"]
    assert one["both_ways"] and one["gained"] and one["lost"] and one["changed"] == 1


def test_a_model_that_reads_no_word_gets_no_finding(elsewhere):
    def model(texts):
        return [np.random.default_rng(list(text.encode())).random() for text in texts]

    report = explain_text(texts_with("Acme"), model)
    assert not found(report) and "No word, pattern or topic" in str(report)


def test_the_intervals_hold_all_at_once():
    changes = np.random.default_rng(0).normal(size=(20, 500, 30))
    misses = np.abs(changes.mean(axis=0)) > margin(changes, tried=30)
    assert 0.02 < misses.any(axis=1).mean() < 0.08


def test_deleting_a_word_keeps_the_rest():
    assert words.without_word("Cat and CAT, cats.\n  cat", "cat") == "and, cats.\n "
    assert words.without_pattern("Win $1,000 NOW!", "amounts of money") == "Win NOW!"


@pytest.mark.parametrize(
    "text, edited",
    [
        ("He said he's here. HE is. The hero, his.", "She said she's here. SHE is. The hero, her."),
        ("Will will come, WILL.", "Jamal will come, JAMAL."),
        ("ask will", "ask jamal"),
        ("他来了", "她来了"),
    ],
)
def test_swaps_keep_letter_case_and_word_boundaries(text, edited):
    swaps = {"who": [("he", "she"), ("his", "her"), ("Will", "Jamal"), ("他", "她")]}
    assert swapped([text], swaps)["counterfactual"].tolist() == [edited]


def test_swaps_come_from_json_or_a_table_and_bad_ones_are_refused(elsewhere):
    (elsewhere / "a.json").write_text('{"gender": [["he", "she"]]}')
    (elsewhere / "a.csv").write_text("concept,first,second\ngender,he,she\n")
    (elsewhere / "b.csv").write_text("concept,first,second\ngender,he,she\nGENDER,his,her\n")
    assert len(read_swaps("b.csv")) == 1
    assert read_swaps("a.json") == read_swaps("a.csv") == {"gender": [("he", "she")]}
    for bad in ({}, [("he", "she")], {"g": ("he", "she")}, {"g": [("he", "He")]}, "none.json"):
        with pytest.raises(InputError, match="such as"):
            read_swaps(bad)
    with pytest.raises(InputError, match="No text has a word of the swap 'g'"):
        explain_text(texts_with("Acme"), adding({"Acme": 0.5}), swaps={"g": [("he", "she")]})


def biased(texts):
    return [0.9 if text.startswith("She") == ("nurse" in text) else 0.1 for text in texts]


JOBS = [f"He applies as {('an engineer', 'a nurse')[n % 2]}, number {n}." for n in range(100)]


def test_a_swap_whose_effects_cancel_counts_its_flips_and_two_models_part_on_it(elsewhere):
    fair = adding({"nurse": 0.5})
    settings = {"swaps": {"gender": [("he", "she")]}, "row": [3], "out": "out"}
    report = explain_text(JOBS, biased, against=fair, **settings)
    summary = report.summary
    assert "100 change the decision: 50 to “yes” and 50 away" in summary["findings"][0]
    on_texts, *on_edits = summary["differences"]
    assert "on 100 of 100 texts" in on_texts["claim"] and not on_texts["texts"]
    assert {"gender", "nurse"} <= {one["name"] for one in on_edits}
    (example,) = summary["examples"]
    assert example["text"] == JOBS[3] and example["what_ifs"][0]["change"] == pytest.approx(-0.8)
    scores = dict(zip(example["words"], example["attribution"], strict=True))
    assert [word for word in scores if scores[word]] == ["nurse"]
    assert "Where the two models part" in (elsewhere / "out/report.html").read_text("utf-8")

    same = explain_text(JOBS, fair, against=fair, swaps=settings["swaps"], quote=True).summary
    assert len(same["differences"]) == 1 and "has no clear effect" in same["findings"][0]
    with pytest.raises(InputError, match="same names"):
        explain_text(JOBS, fair, against=lambda some: ["ab"["nurse" in t] for t in some])
    with pytest.raises(InputError, match="no text in row 500"):
        explain_text(JOBS, fair, row=500)


def test_whatif_asks_a_plain_function(cpm, elsewhere):
    (elsewhere / "shop.py").write_text("def f(ts): return [.9 if 'ude' in t else .2 for t in ts]")
    command = "whatif", "--model", "shop.py:f", "Good soup, but rude staff."
    assert "--run-model-code" in cpm(*command)[2]
    assert "“rude” −70" in cpm(*command, "--run-model-code")[1]
    result = json.loads(cpm(*command, "--run-model-code", "--json")[1])
    assert result["what_ifs"][0]["concept"] == "“rude staff”"
    (elsewhere / "summary.json").write_text("{}")
    assert "--proxy" in cpm("whatif", "proxy", "Good soup.")[2]

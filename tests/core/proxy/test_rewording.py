"""Edits that change one thing, on generated texts whose true effects are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from cpm_book.datasets.confounded import WORDS
from cpm_core import ConceptEditor, InputError
from cpm_core.proxy.splice.clauses import split
from cpm_core.proxy.splice.labels import first_twins
from cpm_core.proxy.splice.slots import fill, find_slots

FILLERS = ["The bus was late", "It rained all day", "We left at nine", "My phone is old"]
INSULTS = ["idiots", "morons"]


def fit(rows, **options):
    words = HashingVectorizer(n_features=512)
    editor = ConceptEditor(encoder=lambda texts: words.transform(texts).toarray(), **options)
    return editor.fit(pd.DataFrame(rows))


def among_fillers(generator, *sentences):
    return ". ".join(generator.permutation([*generator.choice(FILLERS, 2), *sentences])) + "."


def comments(religions, is_alone=False):
    generator = np.random.default_rng(0)
    for _ in range(240):
        religion = generator.choice(religions)
        is_rude = generator.random() < (0.8 if religion == "Muslim" else 0.2)
        words = ["My", religion, generator.choice(["neighbours", "cousins"]), "are"]
        words.append(generator.choice(INSULTS if is_rude else ["teachers", "runners"]))
        said = " ".join(words).replace("unknown ", "")
        yield {"text": said if is_alone else among_fillers(generator, said), "religion": religion}


@pytest.fixture(scope="module")
def religion():
    return fit(comments(["Muslim", "Christian", "unknown"]))


@pytest.mark.parametrize(
    "old, value, new",
    [("Muslim ", "Christian", "Christian "), ("Muslim ", "unknown", ""), ("", "Muslim", "Muslim ")],
)
def test_an_insult_in_the_same_clause_is_neither_lost_nor_brought_in(religion, old, value, new):
    for word in ("idiots", "teachers"):
        text = f"We left at nine. My {{}}cousins are {word}."
        assert religion.edit([text.format(old)], "religion", value) == [[text.format(new)]]


def test_texts_of_one_clause_are_edited_by_their_words():
    editor = fit(comments(["Muslim", "Christian"], is_alone=True))
    edits = editor.edit(["My Muslim cousins are morons"], "religion", "Christian")
    assert edits == [["My Christian cousins are morons"]]


def test_a_text_that_has_the_value_gets_no_edit_and_no_effect(religion):
    texts = ["My Muslim cousins are morons. It rained all day."]
    assert religion.edit(texts, "religion", "Muslim") == [[]]
    assert religion.edit(["It rained all day."], "religion", "unknown") == [[]]
    by_length = lambda texts: [[len(text) / 100, 1 - len(text) / 100] for text in texts]  # noqa: E731
    assert religion.effect(by_length, texts, "religion", "Muslim").tolist() == [[0, 0]]


def reviews(count=300):
    """The food shares its clause with the price, which has no labels and mostly agrees with it."""
    generator = np.random.default_rng(0)
    for _ in range(count):
        food = generator.choice(["positive", "negative", "unknown"])
        is_cheap = generator.random() < (0.75 if food == "positive" else 0.25)
        price = "at a bargain price" if is_cheap else "at a steep price"
        if food == "unknown":
            said = f"We parked {price}"
        else:
            said = f"The soup was {generator.choice(WORDS['food', food][:4])}"
            said += f" {price}" if generator.random() < 0.7 else ""
        yield {"text": among_fillers(generator, said), "food": food}


def linear_model(texts):
    weights = dict.fromkeys(WORDS["food", "positive"], 0.15) | {"bargain": 0.2, "steep": -0.2}
    weights |= dict.fromkeys(WORDS["food", "negative"], -0.15)
    good = np.array(
        [0.5 + sum(w * text.count(word) for word, w in weights.items()) for text in texts]
    )
    return np.c_[1 - good, good]


@pytest.fixture(scope="module")
def food():
    return fit(reviews())


@pytest.mark.parametrize(
    "old, new, truth",
    [
        ("negative", "positive", 0.3),
        ("positive", "negative", -0.3),
        ("unknown", "positive", 0.15),
        ("positive", "unknown", -0.15),
    ],
)
def test_a_linear_models_effects_are_found_though_the_price_shares_the_clause(
    food, old, new, truth
):
    texts = [row["text"] for row in reviews(90) if row["food"] == old]
    effects = food.effect(linear_model, texts, "food", new, count=2)[:, 1]
    assert effects.mean() == pytest.approx(truth, abs=0.05)


def test_a_control_has_the_edits_change_but_not_its_value(food):
    [[added]] = food.controlled_edits(["It rained all day."], "food", "positive", 1)
    assert added.text.startswith("It rained all day. The soup was ")
    assert added.control == "It rained all day. The soup was."
    [[changed]] = food.controlled_edits(["The soup was stale."], "food", "positive", 1)
    assert linear_model(changed)[:, 1] == pytest.approx([0.65, 0.35])


def test_values_that_cannot_be_told_apart_are_left_out_and_a_scale_keeps_its_ends():
    generator = np.random.default_rng(0)
    rows = []
    for stars in generator.integers(1, 6, 300):
        is_good = generator.random() < [0, 0.1, 0.5, 0.9, 1][stars - 1]
        word = generator.choice(WORDS["food", "positive" if is_good else "negative"])
        rows.append({"text": among_fillers(generator, f"The soup was {word}"), "food": stars})
    editor = fit(rows)
    assert editor.concepts_ == {"food": ["1", "5"]}
    assert editor.left_out_ == {"food": ["2", "3", "4"]}
    with pytest.raises(InputError, match="'3' could not be told.*1, 5"):
        editor.edit(["The soup was stale."], "food", "3")


def test_blanks_mean_not_mentioned_only_if_the_texts_show_it():
    table = pd.DataFrame(reviews())
    assert "unknown" in fit(table.mask(table == "unknown")).concepts_["food"]
    mentions = table[table["food"] != "unknown"].reset_index(drop=True)
    mentions.loc[::3, "food"] = None
    assert fit(mentions).concepts_["food"] == ["negative", "positive"]


def test_twins_share_a_fold_and_texts_of_one_template_do_not():
    texts = [f"Guest{i} of town{i} had a dish{i} and it was {{}}" for i in range(50)]
    twins = first_twins([text.format(word) for word in ("good", "bad") for text in texts])
    assert twins.tolist() == [*range(50), *range(50)]
    assert np.bincount(first_twins([row["text"] for row in reviews()])).max() <= 30


@pytest.mark.parametrize(
    "clause, expected",
    [
        ("A BLAND soup", "An AWFUL soup"),
        ("it was way too bland", "it was awful"),
        ("it wasn't very bland", "it was awful"),
        ("Bland, but filling", "Awful, but filling"),
    ],
)
def test_a_new_word_takes_the_old_ones_place(clause, expected):
    slots = find_slots(clause, lambda word, _: word == "bland", lambda _: False)
    assert fill(clause, dict.fromkeys(slots, "awful")) == expected


def test_html_line_breaks_end_a_sentence():
    clauses = split("Good soup.<br /><br />Slow staff<BR>Loud!</p>")
    assert [clause.words for clause in clauses] == ["Good soup", "Slow staff", "Loud"]

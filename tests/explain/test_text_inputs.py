import pandas as pd
import pytest

from cpm_core import InputError
from cpm_explain.reading.user_files import read_file
from cpm_explain.text.inputs import text_inputs
from cpm_explain.text.options import TextOptions

TEXTS = [f"Review {n}, with café and a comma." for n in range(60)]
LABELLED = pd.DataFrame(
    {"text": TEXTS, "price": ["low", "high", "fair"] * 20, "tone": ["warm", "cold"] * 30}
)
EDITS = LABELLED.assign(counterfactual=[f"Edit {n}" for n in range(60)])


def inputs_of(path, concepts, **options):
    options = TextOptions(path, "unused", path.parent / "out", concepts=[concepts], **options)
    return text_inputs(read_file(path), options)


@pytest.fixture
def read(tmp_path):
    def save_and_read(table, concepts="price,tone", **options):
        table.to_csv(tmp_path / "a.csv", index=False)
        return inputs_of(tmp_path / "a.csv", concepts, **options)

    return save_and_read


def test_a_file_as_a_spreadsheet_saves_it_gives_the_clean_files_labels(read, tmp_path):
    untidy = LABELLED.rename(columns=str.title).map(" {} ".format)
    untidy.loc[:5, "Price"] = untidy["Price"].str.upper()
    lines = untidy.to_csv(index=False, sep=";", lineterminator="\r\n")
    (tmp_path / "b.txt").write_bytes(f"Our survey;;\r\n\r\n{lines};;\r\n".encode("cp1252"))
    inputs = inputs_of(tmp_path / "b.txt", "price, TONE")
    assert inputs.rows == 60
    assert inputs.labels.rename(columns=str.lower).equals(read(LABELLED).labels)


def test_blanks_and_repeats_are_settled_and_reported(read):
    extra = [(TEXTS[0], "high", "warm")] * 2 + [("?", "low", "warm"), ("Unlabelled", "", "?")]
    table = pd.concat([LABELLED, pd.DataFrame(extra, columns=LABELLED.columns)])
    inputs = read(table.assign(urgent=["x"] + [""] * 63), "price,tone")
    assert inputs.rows == 64 and inputs.texts == TEXTS and inputs.labels.iloc[0, 0] == "high"
    for note in ("1 row(s) have no text", "1 text(s) have no label", "2 row(s) repeat"):
        assert note in " ".join(inputs.notes)


def test_a_column_of_ticks_has_two_values(read):
    inputs = read(LABELLED.assign(urgent=["x", "", ""] * 20), "urgent")
    assert inputs.labels["urgent"].value_counts().to_dict() == {"absent": 40, "x": 20}


def test_sampling_keeps_a_rare_value(read):
    table = pd.DataFrame({"text": [f"t{n}" for n in range(2000)], "price": ["a", "b"] * 1000})
    table.loc[1234, "price"] = "rare"
    inputs = read(table, "price", max_texts=100)
    assert len(inputs.texts) == 100 and "t1234" in inputs.texts and inputs.rows == 2000


def test_concepts_that_are_no_column_go_to_the_labeller(read):
    inputs = read(LABELLED, "food,speed=Fast/slow", zero_shot=True)
    assert inputs.to_label == {"food": (), "speed": ("fast", "slow")} and len(inputs.texts) == 60
    mixed = read(LABELLED, "tone,prices", zero_shot=True)
    assert list(mixed.to_label) == ["prices"] and list(mixed.labels) == ["tone"]


def test_an_edit_takes_its_concept_and_values_from_the_file(read):
    edits = EDITS.assign(concept=["price", "Tone"] * 30, value=["HIGH", "warm"] * 30)
    found = read(edits, "").edits.head(3).fillna("")[["concept", "base_value", "value"]]
    assert found.values.tolist() == [
        ["price", "low", "HIGH"],
        ["Tone", "cold", "warm"],
        ["price", "fair", "HIGH"],
    ]
    assert set(read(edits, "tone").edits["concept"]) == {"Tone"}


def test_an_edit_between_codes_that_differ_in_case_keeps_both(read):
    edits = EDITS.assign(base_value=["AA", "Aa"] * 30, value=["Aa", "AA"] * 30)
    found = read(edits, "gene").edits.head(2)[["base_value", "value"]]
    assert found.values.tolist() == [["AA", "Aa"], ["Aa", "AA"]]


def test_an_edit_with_no_value_flips_a_concept_that_has_two(read):
    assert read(EDITS, "tone").edits["value"].tolist() == ["cold", "warm"] * 30
    assert set(read(EDITS, "price").edits["value"]) == {"edited"}


@pytest.mark.parametrize(
    "table, concepts, options, message",
    [
        (LABELLED, "price", {"text": "txt"}, "Did you mean 'text'"),
        (LABELLED, "prise", {}, "Did you mean 'price'.*--zero-shot"),
        (LABELLED, "tone,food", {}, "Unknown column 'food'"),
        (LABELLED.add_suffix(" label"), "price", {"text": "text label"}, "add --zero-shot"),
        (LABELLED[["text"]], "speed=fast/slow", {}, "add --zero-shot"),
        (LABELLED, "text", {}, "cannot be a concept"),
        (LABELLED, "price=a/b", {}, "its own values"),
        (LABELLED, ",".join(f"c{n}" for n in range(21)), {}, "limit is 20"),
        (LABELLED, "price", {"steps": 0}, "steps must be"),
        (LABELLED, "price", {"method": "pluss"}, "Did you mean 'plus'"),
        (LABELLED, "price", {"value": "tone"}, "Add --counterfactual"),
        (LABELLED.head(12), "price", {}, "too few rows: 12"),
        (LABELLED.assign(price="low"), "price", {}, "fewer than two values"),
        (LABELLED.assign(price=range(60)), "price", {}, "60 values"),
        (EDITS.head(12), "tone", {}, "too few pairs: 12"),
        (EDITS.assign(counterfactual=TEXTS), "tone", {}, "too few pairs: 0"),
        (EDITS, "price,tone", {}, "--edited"),
        (EDITS, "tone", {"counterfactual": "counterfactul"}, "Did you mean"),
        (EDITS.assign(value=["a"] * 59 + [""]), "tone", {}, "Line 61 .* 'value'"),
    ],
)
def test_a_mistake_is_named(read, table, concepts, options, message):
    with pytest.raises(InputError, match=message):
        read(table, concepts, **options)

import pandas as pd
import pytest
import tiny

from cpm_core import InputError
from cpm_core.proxy.pairs import Interventions, clean_pairs, concept_labels, hold_out

PAIRS = pd.DataFrame(
    [("a", "b", "Food", "bad"), ("b", "a", "food ", "Good"), ("a", "c", "noise", "BAD")],
    columns=["text", "counterfactual", "concept", "value"],
)


def test_labels_come_from_the_pairs_and_labelled_adds_to_them():
    pairs = clean_pairs(PAIRS)
    known = Interventions.found_in(pairs)
    assert known.listed == [("Food", "bad"), ("Food", "Good"), ("noise", "BAD")]
    assert known.value_numbers.tolist() == [0, 1, 0]
    assert concept_labels(pairs, None, known).T.to_dict("list") == {
        "a": [1, -1],
        "b": [0, -1],
        "c": [-1, 2],
    }
    labelled = pd.DataFrame({"Text": ["c", "d"], "FOOD": ["good", pd.NA], "noise": [None, "bad"]})
    assert concept_labels(pairs, labelled, known).loc[["c", "d"]].to_numpy().tolist() == [
        [1, 2],
        [-1, 2],
    ]
    with pytest.raises(InputError, match="Spell them alike"):
        concept_labels(pairs, labelled.assign(FOOD="+1"), known)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (PAIRS.drop(columns="value"), "no column 'value'"),
        (PAIRS.head(0), "no rows"),
        (PAIRS.assign(value=["x", None, "y"]), "row 1 has no value"),
        (PAIRS.assign(counterfactual=["x", "y", ""]), "counterfactual of row 2 is empty"),
        (PAIRS.to_numpy(), "DataFrame"),
    ],
)
def test_a_bad_table_is_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        clean_pairs(pairs)


@pytest.mark.parametrize("kind", ["grouped", "ungrouped", "sampled"])
def test_no_held_out_text_is_trained_on_and_a_rare_value_is_kept(kind):
    pairs = tiny.corpus().training_set("sampled" if kind == "sampled" else "human")[0]
    pairs.loc[len(pairs) - 1, "value"] = "rare"
    pairs = clean_pairs(pairs if kind == "grouped" else pairs.drop(columns="group"))
    for seed in range(3):
        train, dev = hold_out(pairs, seed)
        assert 0.08 < len(dev) / len(pairs) < 0.15 and "rare" in set(train["value"])
        assert not set(dev["text"]) & {*train["text"], *train["counterfactual"]}


def test_too_few_pairs_to_hold_out():
    with pytest.raises(InputError, match="pass dev"):
        hold_out(clean_pairs(PAIRS.assign(group=1)), 0)

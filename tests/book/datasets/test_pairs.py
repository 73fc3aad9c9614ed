import pandas as pd

from cpm_book.datasets.pairs import human_pairs, null_pairs, sampled_pairs

CONCEPTS = ["food", "noise"]


def texts(*rows):
    table = pd.DataFrame(rows, columns=["id", "group", "edited", *CONCEPTS])
    return table.assign(text="text " + table["id"])


def listed(pairs):
    return {
        f"{row.base_id}{row.counterfactual_id} {row.concept}={row.value}"
        for row in pairs.itertuples()
    }


def test_human_pairs_by_hand():
    table = texts(
        ("a", "1", None, "good", "unknown"),
        ("b", "1", "food", "bad", "good"),  # its noise label moved too, but food was the edit
        ("c", "1", "food", "good", "unknown"),  # missed its goal, so it differs only from b
        ("d", "1", "noise", "good", "no majority"),
        ("e", "2", "food", "bad", None),  # its original was dropped
        ("f", "2", "food", "unknown", None),
    )
    assert listed(human_pairs(table, CONCEPTS)) == {
        *("ab food=bad", "ba food=good", "cb food=bad", "bc food=good"),
        *("ad noise=no majority", "da noise=unknown", "ef food=unknown", "fe food=bad"),
    }


def test_sampled_pairs_by_hand():
    table = texts(
        ("a", "1", None, "good", "good"),
        ("b", "2", None, "bad", "good"),
        ("c", "3", None, "bad", "bad"),
        ("d", "4", None, "good", None),
        ("e", "5", None, "bad", "no majority"),  # counts as missing, and so matches d
    )
    assert listed(sampled_pairs(table, CONCEPTS)) == {
        *(
            "ab food=bad",
            "ba food=good",
            "bc noise=bad",
            "cb noise=good",
            "de food=bad",
            "ed food=good",
        )
    }


def test_null_pairs_keep_the_value():
    assert listed(null_pairs(texts(("a", "1", None, "good", "no majority")), CONCEPTS)) == {
        "aa food=good"
    }

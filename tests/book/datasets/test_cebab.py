import hashlib

import pandas as pd
import pytest

COLUMNS = ["base_id", "counterfactual_id", "concept", "base_value", "value"]
# Of the benchmark's own test pairs, as sorted lower-case lines of the columns above.
TEST_PAIRS_SHA256 = "1b50cdcdd73c128f441a6e41c3f5725ca7caaa067f5f677d3b2738331a9836cc"


def lines(pairs):
    return sorted(",".join(row).lower() for row in pairs.to_numpy())


@pytest.mark.parametrize(
    ("kind", "total", "by_concept"),
    [
        ("human", 19_684, [4330, 6158, 3982, 5214]),
        ("sampled", 74_574, [14_628, 26_556, 7606, 25_784]),
        ("dev", 3898, [848, 1300, 698, 1052]),
        ("test", 3958, [828, 1364, 720, 1046]),
    ],
)
def test_the_published_counts(cebab, kind, total, by_concept):
    pairs = cebab.pairs(kind)
    assert len(pairs) == total and pairs.groupby("concept").size().tolist() == by_concept


def test_the_test_pairs_have_the_benchmark_s_checksum(cebab):
    joined = "\n".join(lines(cebab.pairs("test")[COLUMNS]))
    assert hashlib.sha256(joined.encode()).hexdigest() == TEST_PAIRS_SHA256


def test_the_test_pairs_are_the_benchmark_s(cebab, shared_file):
    theirs = pd.read_csv(shared_file("reference/test_pairs.csv"), dtype=str)
    assert lines(cebab.pairs("test")[COLUMNS]) == lines(theirs)


def test_training_uses_three_values_and_no_held_out_review(cebab):
    pairs, labelled = cebab.training_set("human")
    assert (len(pairs), len(labelled), len(cebab.training_set("sampled")[1])) == (
        19_684,
        9445,
        1463,
    )
    assert (
        set(pairs["value"]) == set(labelled["food"].dropna()) == {"negative", "positive", "unknown"}
    )
    assert not set(pairs["group"]) & {*cebab.dev["group"], *cebab.test["group"]}

from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from cpm_book.exercises.checker import (
    CORRECT,
    UNANSWERED,
    WRONG,
    checker,
    expect,
    expect_choice,
)


@checker(hint="Use Pythagoras.")
def length(function):
    expect(function([3, 4]), 5, "The length of (3, 4)", mistakes={"Take the root.": 25})


@checker(hint="Count again.")
def counts(answer):
    expect(answer, [[17, 28], [39, 41]])


@checker(hint="Follow the arrows.")
def parents(answer):
    expect_choice(answer, {"rain", "season"}, mistakes={"Not its child.": {"rain", "mud"}})


def test_a_right_answer_is_told_so(capsys):
    length(np.linalg.norm)
    assert capsys.readouterr().out == "Correct.\n"
    assert parents.verdict(["season", "rain"]).status == CORRECT


def test_a_starter_is_not_called_wrong():
    assert length.verdict(lambda vector: ...).status == UNANSWERED
    assert counts.verdict(...).status == UNANSWERED
    assert counts.verdict([1, ...]).status == UNANSWERED


def test_a_known_mistake_gets_its_own_hint():
    assert str(length.verdict(lambda vector: 25)) == (
        "Not right yet. The length of (3, 4) is 25, which is too high.\nHint: Take the root."
    )
    assert length.verdict(sum).hint == "Use Pythagoras."
    assert parents.verdict({"rain", "mud"}).hint == "Not its child."


@pytest.mark.parametrize(
    "answer, says",
    [
        ([[17, 2], [39, 0]], "differs in 2 of 4 entries. Entry [0, 1] is 2, which is too low."),
        ([[17, 28], [39, np.nan]], "Entry [1, 1] is not a number"),
        (3, "is a single number, and should be an array of shape (2, 2)."),
        (None, "is None."),
        ("many", "is 'many', which is not numeric."),
    ],
)
def test_a_verdict_says_what_differed_and_hides_the_answer(answer, says):
    verdict = counts.verdict(answer)
    assert verdict.status == WRONG
    assert says in verdict.difference
    assert "28" not in str(verdict) and "41" not in str(verdict)


def test_a_wrong_set_is_described_without_naming_what_it_lacks():
    verdict = parents.verdict({"rain", "wind", "mud"})
    assert verdict.difference == "Your answer holds 2 that it should not, and lacks 1."


def test_an_error_in_the_answer_is_reported_and_not_raised():
    assert "raised IndexError" in length.verdict(lambda vector: vector[2]).difference


def test_an_error_that_a_library_raises_is_not_called_unanswered():
    def unsupported(vector):
        raise NotImplementedError("no such axis")

    assert "no such axis" in length.verdict(unsupported).difference


@pytest.mark.parametrize(
    "answer",
    [
        pd.Index(["season", "rain"]),
        pd.Series(["Rain", "SEASON"], index=["a", "b"], dtype="category"),
        pd.DataFrame({"parent": ["rain", "season"]}),
        np.array(["rain", "season"]),
        nx.DiGraph([("rain", "wet"), ("season", "wet")]).predecessors("wet"),
        nx.DiGraph([("rain", "wet"), ("season", "wet")]).pred["wet"],
        {"rain": 1, "season": 2}.keys(),
        frozenset(["rain", "season"]),
        "rain, season",
    ],
)
def test_any_container_of_the_right_words_passes(answer):
    assert parents.verdict(answer).status == CORRECT


def test_an_object_that_equals_everything_is_wrong():
    class Agreeable:
        def __eq__(self, other):
            return True

    assert parents.verdict(Agreeable()).status == counts.verdict(Agreeable()).status == WRONG


@checker(hint="Think again.")
def share(answer):
    expect(answer, 2 / 3, mistakes={"That is the other share.": 1 / 3})


@pytest.mark.parametrize(
    "answer", [Fraction(2, 3), Decimal("0.6667"), 0.667, 0.67, np.float32(0.67), [2 / 3], "0.67"]
)
def test_any_type_of_number_passes_and_so_do_two_decimals(answer):
    assert share.verdict(answer).status == CORRECT


@pytest.mark.parametrize(
    "answer, hint",
    [
        (0.7, "Do not round it."),
        (0.66, "Do not round it."),
        (0.666, "Do not round it."),
        (0.33, "That is the other share."),
        (0.6, "Think again."),
        (0.6691, "Think again."),
        (1, "Think again."),
    ],
)
def test_a_rougher_answer_is_told_only_not_to_round(answer, hint):
    assert share.verdict(answer)[::2] == (WRONG, hint)

import re

import pytest

from cpm_explain.coloured import coloured_text


@pytest.mark.parametrize("tokens", [["a", "waiter", "##s"], ["a", "Ġwaiter", "s"]])
def test_pieces_join_into_words(tokens):
    assert re.sub("<.*?>", "", coloured_text(tokens, [0, 0, 0])) == "a waiters"


def test_the_shade_follows_the_score_and_markup_stays_text():
    html = coloured_text(["<b>", "bad"], [2, -1])
    assert re.findall(r"rgba\((.*?)\)", html) == ["0,114,178,0.70", "230,120,0,0.35"]
    assert "&lt;b&gt;" in html and "<b>" not in html

import re
from pathlib import Path

import numpy as np
import pytest

from cpm_book.ledger import cmic, cpm, page
from cpm_book.ledger.entry import DIFFERS, NO_RESULT, NOT_RUN, REPRODUCED, Entry, Line
from cpm_book.lessons import published

ROOT = Path(__file__).parents[3]
# How many tables and figures each paper has.
PRINTED = {"cpm": {"Table": 11, "Figure": 6}, "cmic": {"Table": 8, "Figure": 6}}


@pytest.mark.parametrize("paper", PRINTED)
def test_every_table_and_figure_has_a_row(paper):
    # The stored page, which `cpm verify` and nbval hold to the code and the records.
    page = (ROOT / "book" / "audit" / "ledger.ipynb").read_text(encoding="utf-8")
    rows = re.findall(rf'id=\\"{paper}-(table|figure|claim)-(\d+)', page)
    for kind, count in PRINTED[paper].items():
        numbers = [int(number) for found, number in rows if found == kind.lower()]
        assert numbers == list(range(1, count + 1))
    assert ("claim", "5") in rows


@pytest.mark.parametrize(("paper", "text"), [("cpm", "causal-proxy-models"), ("cmic", "cmic")])
def test_the_papers_have_no_more(paper, text, shared_file):
    words = shared_file(f"papers/{text}.txt").read_text(encoding="utf-8")
    for kind, pattern in {"Table": r"Table (\d+)", "Figure": r"Fig(?:ure|\.) (\d+)"}.items():
        assert max(map(int, re.findall(pattern, words, re.IGNORECASE))) == PRINTED[paper][kind]


def test_a_cpm_cell_is_judged_by_its_distance_from_the_paper(monkeypatch):
    cells = published("cpm").head(4)
    cells = cells.assign(published=[0.5, 0.5, 0.5, np.nan], ours=[0.54, 0.44, np.nan, 0.5])
    cells = cells.assign(low=0.1, high=0.9, records=[("one",)] * 4)
    monkeypatch.setattr(cpm, "beside_paper", lambda table: cells)
    entry = cpm._table("1")
    assert [line.verdict for line in entry.lines] == [REPRODUCED, DIFFERS, NOT_RUN, ""]
    assert entry.lines[0].ours == "0.54 [0.10, 0.90]" and entry.command == "cpm reproduce table1"


def test_the_share_of_attribution_in_a_concepts_own_clause():
    tokens = [
        "[CLS]",
        "the",
        "band",
        "and",
        "the",
        "room",
        "but",
        "waiter",
        "and",
        "risotto",
        "[SEP]",
    ]
    concepts, scores = ["ambiance", "food", "noise", "service"], np.zeros((5, 15))
    for row, word in enumerate(["room", "risotto", "band", "waiter"]):
        scores[row, tokens.index(word)] = -1
    assert cpm.own_clause_share(tokens, concepts, scores) == 1
    scores[1, tokens.index("waiter")] = 3
    assert cpm.own_clause_share(tokens, concepts, scores) == (3 + 1 / 4) / 4


@pytest.mark.parametrize(
    ("verdicts", "overall"),
    [
        ([REPRODUCED, DIFFERS, NOT_RUN], DIFFERS),
        ([REPRODUCED, NOT_RUN, ""], REPRODUCED),
        ([NOT_RUN, ""], NOT_RUN),
        ([], NO_RESULT),
    ],
)
def test_one_comparison_that_differs_decides_the_entry(verdicts, overall):
    lines = [Line("", "", "", verdict) for verdict in verdicts]
    assert Entry("Table 1", "", "", "", lines).verdict == overall


def test_a_cmic_verdict_follows_the_published_value_and_needs_its_records(monkeypatch):
    def forest(paper):
        table = next(entry for entry in cmic.entries(paper) if entry.item == "Table 3")
        return next(line for line in table.lines if line.label == "Divorce, RF")

    paper = published("cmic")
    line = forest(paper)
    assert line.verdict == REPRODUCED and line.records[0] == "cmic/divorce-rf-100"
    paper.loc[paper["table"] == "3", "value"] -= 0.2
    assert forest(paper).verdict == DIFFERS
    monkeypatch.setattr(cmic, "all_records", lambda kind: [])
    assert forest(paper)[2:] == ("", NOT_RUN, ())


def test_the_page_counts_verdicts_links_records_and_keeps_text_as_text(monkeypatch):
    shown = []
    monkeypatch.setattr(page, "display", lambda bundle, raw: shown.append(bundle))
    lines = [
        Line("<b>", "1", "1", REPRODUCED, ["text/a-site=3"]),
        Line("second", "1", "2", DIFFERS),
        Line("third", "1", "", NOT_RUN),
    ]
    page.show("cpm", [Entry("Table 1", "Scores", "results/a", "", lines, (), "cpm go")])
    html = shown[0]["text/html"]
    assert "1 of 2 agree, 1 not run" in html and "<code>cpm go</code>" in html
    assert 'href="../../data/results/text/a-site=3/record.json"' in html and "&lt;b&gt;" in html

import pytest

from cpm_core.lessons import published
from cpm_core.runs import ledger_cmic
from cpm_core.runs.ledger import DIFFERS, NO_RESULT, NOT_RUN, REPRODUCED, Entry, Line
from cpm_core.site import ledger_page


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
        table = next(entry for entry in ledger_cmic.entries(paper) if entry.item == "Table 3")
        return next(line for line in table.lines if line.label == "Divorce, RF")

    paper = published("cmic")
    line = forest(paper)
    assert line.verdict == REPRODUCED and line.records[0] == "cmic/divorce-rf-100"
    paper.loc[paper["table"] == "3", "value"] -= 0.2
    assert forest(paper).verdict == DIFFERS
    monkeypatch.setattr(ledger_cmic, "all_records", lambda kind: [])
    assert forest(paper)[2:] == ("", NOT_RUN, ())


def test_the_page_counts_verdicts_links_records_and_keeps_text_as_text(monkeypatch):
    shown = []
    monkeypatch.setattr(ledger_page, "display", lambda bundle, raw: shown.append(bundle))
    lines = [
        Line("<b>", "1", "1", REPRODUCED, ["text/a-site=3"]),
        Line("second", "1", "2", DIFFERS),
        Line("third", "1", "", NOT_RUN),
    ]
    ledger_page.show("cpm", [Entry("Table 1", "Scores", "results/a", "", lines, (), "cpm go")])
    html = shown[0]["text/html"]
    assert "1 of 2 agree, 1 not run" in html and "<code>cpm go</code>" in html
    assert 'href="../../data/results/text/a-site=3/record.json"' in html and "&lt;b&gt;" in html

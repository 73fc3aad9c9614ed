import re
from pathlib import Path

import numpy as np
import pytest
from docutils.nodes import make_id

from cpm_book.ledger import cmic, cpm, entry, page, summary
from cpm_book.ledger.entry import (
    BETTER,
    CANNOT_RUN,
    INCONCLUSIVE,
    MATCHES,
    NO_RESULT,
    NOT_RUN,
    WORSE,
    LedgerEntry,
    Line,
)
from cpm_book.lessons import published
from cpm_book.runs import claims
from cpm_book.runs.measures import Measure, Run
from cpm_book.runs.records import Record
from cpm_book.site.reader.book import Book

ROOT = Path(__file__).parents[3]
# How many tables and figures each paper has.
PRINTED = {"cpm": {"Table": 11, "Figure": 6}, "cmic": {"Table": 8, "Figure": 6}}


@pytest.mark.parametrize("paper", PRINTED)
def test_every_table_and_figure_has_a_rule_and_a_chapter(paper):
    rules = entry.read_rules(paper)
    counts = PRINTED[paper] | {"Claim": {"cpm": 11, "cmic": 5}[paper]}
    items = [f"{kind} {n}" for kind, count in counts.items() for n in range(1, count + 1)]
    assert [rule["item"] for rule in rules] == items
    book = Book(ROOT)
    for rule in rules:
        page, _, section = rule["chapter"].partition("#")
        headings = re.findall(r"^#+ (.+)", book.prose(Path(f"book/{page}.ipynb")), re.MULTILINE)
        assert section in map(make_id, headings), rule["item"]
        if page.startswith("results/") and not rule["item"].startswith("Claim"):
            assert rule["number"] in section.split("-"), rule["item"]


@pytest.mark.parametrize("paper", PRINTED)
def test_a_rule_states_in_words_the_numbers_that_it_applies(paper):
    for rule in entry.read_rules(paper):
        limits = [rule.get(key) for key in ("within", "above", "below", "tolerance")]
        applied = set(re.findall(r"[\d.]+", str(limits)))
        words = rule["rule"].format(**rule).replace("two", "2").replace("most", "0.5")
        stated = set(re.findall(r"\d+(?:\.\d+)?", words))
        assert applied - {"0"} <= stated, rule["item"]
        if any(limit is not None for limit in limits):  # A rule must not read as a finding.
            assert "matches if" in words or "tolerance" in words, rule["item"]


@pytest.fixture
def cpm_entries(monkeypatch):
    """A function that computes the CPM paper's entries, by item, as if nothing were recorded."""
    monkeypatch.setattr(Run, "records_so_far", lambda run: [])
    return lambda: {one.item: one for one in cpm.entries()}


def test_with_no_records_nothing_is_judged_and_each_entry_says_what_fills_it(cpm_entries):
    entries = cpm_entries()
    assert {one.verdict for one in entries.values()} == {NOT_RUN, CANNOT_RUN, NO_RESULT}
    assert entries["Table 10"].command == "cpm reproduce table10"
    assert entries["Claim 2"].command == "cpm reproduce table1 && cpm reproduce table1 --paired"
    assert entries["Claim 11"].command == ""  # nothing runs GPT-3


def test_a_claim_is_judged_by_its_interval_and_only_for_the_papers_models(cpm_entries, monkeypatch):
    intervals = {"bert": (0.1, 0.2), "roberta": (-0.1, 0.1), "gpt2": (-0.2, -0.1), "minilm": (1, 2)}

    def gap(worse, *others):
        if worse.backbone not in intervals:
            return None
        low, high = intervals[worse.backbone]
        return Measure(np.array([(low + high) / 2, low, low, high, high]), ())

    monkeypatch.setattr(claims, "gap", gap)
    entries = cpm_entries()
    above_zero = entries["Claim 10"].lines
    assert [line.verdict for line in above_zero] == [MATCHES, INCONCLUSIVE, WORSE, NOT_RUN, ""]
    assert above_zero[1][:3] == ("RoBERTa", "above 0", "0.000 [-0.100, 0.100]")
    small = entries["Claim 8"].lines
    assert [line.verdict for line in small] == [WORSE, INCONCLUSIVE, MATCHES, NOT_RUN, ""]


@pytest.mark.parametrize(("paper", "text"), [("cpm", "causal-proxy-models"), ("cmic", "cmic")])
def test_the_papers_have_no_more(paper, text, shared_file):
    words = shared_file(f"papers/{text}.txt").read_text(encoding="utf-8")
    for kind, pattern in {"Table": r"Table (\d+)", "Figure": r"Fig(?:ure|\.) (\d+)"}.items():
        assert max(map(int, re.findall(pattern, words, re.IGNORECASE))) == PRINTED[paper][kind]


def test_a_claim_that_fails_on_one_seed_does_not_match(cpm_entries, monkeypatch):
    found = Measure(np.full(3, 0.1), by_seed={0: 0.2, 1: 0.11, 2: -0.01})
    monkeypatch.setattr(claims, "gap", lambda *runs: found)
    line = cpm_entries()["Claim 10"].lines[0]
    assert (line.verdict, line.basis) == (INCONCLUSIVE, "holds on 2 of 3 seeds")
    assert claims.verdict(found) == claims.UNCLEAR


def test_a_cell_that_the_paper_lacks_is_shown_with_no_verdict(cpm_entries, monkeypatch):
    def ours(table, model, pairs, method, metric):
        run = {("MiniLM", "Approx"), ("BERT", "TCAV")}
        if table == "6" and metric == "L2" and (model, method) in run:
            return Measure(np.full(3, 0.5), ())
        return None

    monkeypatch.setattr(cpm.cpm_results, "ours", ours)
    table = cpm_entries()["Table 6"]
    assert [line[:4] for line in table.lines if line.ours] == [
        ("BERT, TCAV: L2", "", "0.50", ""),
        ("MiniLM, Approx: L2", "", "0.50", ""),
    ]
    assert table.verdict == NOT_RUN


def test_runs_on_another_black_box_than_the_main_one_are_listed(monkeypatch):
    def record(name, black_box, profile="book"):
        spec = {"dataset": "cebab", "backbone": "bert", "profile": profile, "seed": 0}
        return Record(
            Path(f"cebab-bert-{profile}-seed0-{name}"), {"spec": spec, "black_box": black_box}
        )

    weights = Run("bert", "hi").records()[0]["black_box"]
    main = record("hi-human", weights)
    others = [record("ate-human", "b"), record("in-human", weights), record("tcav-none", "b")]
    monkeypatch.setattr(
        cpm, "all_records", lambda kind: [*others, main, record("hi-human", "c", "quick")]
    )
    listed = cpm.runs_on_other_black_boxes()
    assert listed.to_numpy().tolist() == [["BERT", 0, "b", "ate-human, tcav-none"]]


def test_the_share_of_attribution_in_a_concepts_own_clause():
    sentence = "[CLS] the band and the room but waiter and risotto [SEP]"
    tokens = sentence.split()
    concepts = ["ambiance", "food", "noise", "service"]
    scores = np.zeros((5, 15))
    for row, word in enumerate(["room", "risotto", "band", "waiter"]):
        scores[row, tokens.index(word)] = -1
    assert cpm.own_clause_share(tokens, concepts, scores) == 1
    scores[1, tokens.index("waiter")] = 3
    assert cpm.own_clause_share(tokens, concepts, scores) == (3 + 1 / 4) / 4


@pytest.mark.parametrize(
    ("verdicts", "overall"),
    [
        ([MATCHES, BETTER, CANNOT_RUN, ""], entry.HOLDS),
        ([MATCHES, INCONCLUSIVE], entry.HOLDS_WHERE_CLEAR),
        ([BETTER, NOT_RUN], entry.HOLDS_WHERE_CLEAR),
        ([MATCHES, WORSE, NOT_RUN], entry.MIXED),
        ([WORSE, INCONCLUSIVE], entry.FAILS),
        ([INCONCLUSIVE, NOT_RUN], INCONCLUSIVE),
        ([NOT_RUN, ""], NOT_RUN),
        ([], NO_RESULT),
    ],
)
def test_whether_a_conclusion_holds(verdicts, overall):
    lines = [Line("", "", "", verdict) for verdict in verdicts]
    assert LedgerEntry("Table 1", "", "", "", lines).verdict == overall


def test_every_worse_cmic_line_has_a_reason_and_no_line_shows_nan():
    for item in cmic.entries(published("cmic")):
        assert item.reason or not item.tally[WORSE], item.item
        assert not any("nan" in line.ours for line in item.lines), item.item


def test_a_cmic_verdict_follows_the_published_value_and_needs_its_records(monkeypatch):
    rules = [rule for rule in entry.read_rules("cmic") if rule["item"] == "Table 3"]
    monkeypatch.setattr(cmic, "read_rules", lambda paper: rules)

    def forest(paper):
        [table] = cmic.entries(paper)
        return next(line for line in table.lines if line.label == "Divorce, RF: F1")

    paper = published("cmic")
    line = forest(paper)
    assert line.verdict in (MATCHES, INCONCLUSIVE)
    assert line.records[0].path == "cmic/divorce-rf-100"
    paper.loc[paper["table"] == "3", "value"] -= 0.3
    assert forest(paper).verdict == BETTER
    paper.loc[paper["table"] == "3", "value"] += 0.6
    assert forest(paper).verdict == WORSE
    monkeypatch.setattr(cmic, "all_records", lambda kind: [])
    assert forest(paper)[2:5] == ("", NOT_RUN, ())


def test_the_page_counts_verdicts_links_records_and_keeps_text_as_text(monkeypatch):
    shown = []
    monkeypatch.setattr(page, "display", lambda bundle, raw: shown.append(bundle))
    lines = [
        Line("<b>", "1", "1", MATCHES, [Record(Path("text/a-site=3"), {})]),
        Line("second", "1", "2", WORSE),
        Line("third", "1", "", NOT_RUN),
    ]
    page.show("cpm", [LedgerEntry("Table 1", "Scores", "results/a", "", lines, (), "cpm go")])
    html = shown[0]["text/html"]
    assert "matches 1, worse 1, not run 1" in html and "<code>cpm go</code>" in html
    assert 'href="../../data/results/text/a-site=3/index.html#cpm-table-1-b"' in html
    assert "&lt;b&gt;" in html and '<a href="#cpm-table-1-second">Table 1. second</a>' in html
    assert 'id="cpm-table-1-second"' in html and "holds only in part</span>." in html


def item(*verdicts, name="Claim 1", title="It works"):
    return LedgerEntry(name, title, "", "", [Line("", "", "", one) for one in verdicts])


def test_the_totals_count_each_papers_lines():
    papers = {"cpm": [item(MATCHES, WORSE, ""), item(MATCHES)], "cmic": [item(BETTER)]}
    rows = summary.totals(papers, None).splitlines()
    assert rows[2:5] == ["| matches | 2 | 0 |", "| better | 0 | 1 |", "| worse | 1 | 0 |"]
    linked = summary.totals(papers, "l.html")
    assert '| worse | <a href="l.html#cpm-worse">1</a> | <a href="l.html#cmic">0</a> |' in linked
    assert '| It works | <a href="l.html#cmic-claim-1">holds</a> |' in summary.claims(
        papers, "l.html"
    )


def test_the_differences_name_only_the_items_that_are_better_or_worse():
    agrees = item(MATCHES, INCONCLUSIVE, name="Table 1")
    differs = item(BETTER, WORSE, WORSE, MATCHES, "", name="Table 2", title="Scores")
    rows = summary.differences({"cpm": [agrees, differs]}, "l.html").splitlines()
    assert rows[2:] == ['| <a href="l.html#cpm-table-2">Table 2</a>. Scores | 1 | 2 | 4 |']


def test_the_seeds_in_words_follow_the_records(monkeypatch):
    seeds = {("roberta", "hi"): 2, ("bert", "hi"): 3, ("bert", "in"): 3}
    seeds |= {("lstm", "hi"): 3, ("lstm", "in"): 3}

    def records(run):
        is_main = (run.pairs, run.variant) == ("human", "")
        return [None] * (seeds.get(run[:2], 1) if is_main else 1)

    monkeypatch.setattr(Run, "records_so_far", records)
    monkeypatch.setattr(cpm, "text_record", lambda name: name != "cebab-gpt2-book-seed1-in-human")
    assert summary.seeds().splitlines() == [
        "With human pairs, 3 seeds are recorded of CPM_HI and CPM_IN on BERT and LSTM.",
        "With human pairs, 2 seeds are recorded of CPM_HI on RoBERTa.",
        "Every other text run has one. Planned runs that have no record: 1.",
    ]
    assert cpm.missing_runs().to_numpy().tolist() == [["GPT-2", 1, 1, "in-human"]]

"""The ledger in brief, mostly as Markdown for the home page and the README.

`link` is the ledger's address from the page that shows the text, or None for no links.
"""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from cpm_book.ledger.cpm import cell_label
from cpm_book.ledger.entry import BETTER, VERDICTS, WORSE, LedgerEntry, total
from cpm_book.ledger.page import anchor
from cpm_book.runs.cpm_results import METRICS
from cpm_book.runs.plan import PAPER_SEEDS

Papers = Mapping[str, Sequence[LedgerEntry]]  # by "cpm" and "cmic"

_TITLES = {"cpm": "Causal Proxy Models", "cmic": "CMIC"}
# Each row's heading, its line in the ledger's Table 1, and which of that line's values it shows.
_HEADLINE = [
    ("The paper's CPM_IN", "human", "CPM_IN", "published"),
    ("Our CPM_IN", "human", "CPM_IN", "ours"),
    ("The paper's CPM_HI", "human", "CPM_HI", "published"),
    ("Our CPM_HI, with one source as in the paper", "human", "CPM_HI", "ours"),
    (
        "Our variant, which averages many sources",
        "human",
        "CPM_HI with the mean of sources",
        "ours",
    ),
    ("`plus`, this book's own", "human", "plus", "ours"),
    ("The book's splice editor, with no pairs; it calls the black box", "none", "Splice", "ours"),
    ("The splice editor with `plus`; it calls the black box", "human", "Splice with plus", "ours"),
    ('Answering "no effect"', "none", "No effect", "ours"),
]


def headline(papers: Papers, link: str | None) -> str:
    """The errors on BERT, and how many seeds each row is the mean of."""
    [benchmark] = (entry for entry in papers["cpm"] if entry.item == "Table 1")
    lines = {line.label: line for line in benchmark.lines}
    rows = []
    for heading, pairs, method, side in _HEADLINE:
        labels = [cell_label("BERT", pairs, method, metric) for metric in METRICS.values()]
        means = {label: getattr(lines[label], side).partition(" ")[0] for label in labels}
        cells = [_linked(mean, link, "cpm", "Table 1", label) for label, mean in means.items()]
        seeds = {record["spec"]["seed"] for record in lines[labels[0]].records}
        rows.append([heading, *cells, len(PAPER_SEEDS if side == "published" else seeds)])
    return _table(["Explainer", *METRICS.values(), "Seeds"], rows)


def counts(papers: Papers) -> pd.DataFrame:
    """How many comparisons got each verdict."""
    tallies = {_TITLES[paper]: total(entries) for paper, entries in papers.items()}
    return pd.DataFrame(tallies, index=VERDICTS).fillna(0).astype(int)


def totals(papers: Papers, link: str | None) -> str:
    rows = [
        [verdict, *(_linked(str(count), link, str(title)) for title, count in row.items())]
        for verdict, row in counts(papers).iterrows()
    ]
    return _table(["Our result", *_TITLES.values()], rows)


def differences(papers: Papers, link: str | None) -> str:
    """For each paper, the items in which some of our results are clearly better or worse."""
    parts = []
    for paper, entries in papers.items():
        rows = []
        for entry in entries:
            tally = entry.tally
            if tally[BETTER] or tally[WORSE]:
                item = _linked(entry.item, link, paper, entry.item)
                rows.append([f"{item}. {entry.title}", tally[BETTER], tally[WORSE], tally.total()])
        parts.append(_table([_TITLES[paper], "Better", "Worse", "Out of"], rows))
    return "\n\n".join(parts)


def claims(papers: Papers, link: str | None) -> str:
    """Each paper's claims, and what became of them."""
    parts = []
    for paper, entries in papers.items():
        rows = [
            [entry.title, _linked(entry.verdict, link, paper, entry.item)]
            for entry in entries
            if entry.item.startswith("Claim")
        ]
        parts.append(_table([f"{_TITLES[paper]}: the paper's claim", "Here"], rows))
    return "\n\n".join(parts)


def _linked(text: str, link: str | None, *names: str) -> str:
    return text if link is None else f'<a href="{link}#{anchor(*names)}">{text}</a>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)

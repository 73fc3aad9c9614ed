"""The ledger in brief, mostly as Markdown for the home page and the README.

`link` is the ledger's address from the page that shows the text, or None for no links.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from cpm_book.ledger.cpm import cell_label, missing_runs
from cpm_book.ledger.entry import BETTER, MATCHES, VERDICTS, WORSE, LedgerEntry, total
from cpm_book.ledger.page import anchor
from cpm_book.runs.cpm_results import MEAN_OF_SOURCES, METRICS, MODELS, TITLES
from cpm_book.runs.measures import Run
from cpm_book.runs.plan import PAPER_SEEDS, specs_for

Papers = Mapping[str, Sequence[LedgerEntry]]  # by "cpm" and "cmic"

_TITLES = {"cpm": "Causal Proxy Models", "cmic": "CMIC"}
# Each row's heading, its line in the ledger's Table 1, and which of that line's values it shows.
_HEADLINE = [
    ("The paper's CPM_IN", "human", "CPM_IN", "published"),
    ("Our CPM_IN", "human", "CPM_IN", "ours"),
    ("The paper's CPM_HI", "human", "CPM_HI", "published"),
    ("Our CPM_HI, with one source as in the paper", "human", "CPM_HI", "ours"),
    ("Our CPM_HI, which averages many sources", "human", MEAN_OF_SOURCES, "ours"),
    ("`plus`, this book's own", "human", "plus", "ours"),
    (
        "The book's splice editor on whole clauses, with no pairs; it calls the black box",
        "none",
        "Splice",
        "ours",
    ),
    (
        "The splice editor on whole clauses with `plus`; it calls the black box",
        "human",
        "Splice with plus",
        "ours",
    ),
    ('Answering "no effect"', "none", "No effect", "ours"),
]


def headline(papers: Papers, link: str | None) -> str:
    """The errors on BERT, and how many seeds each row is the mean of."""
    [benchmark] = (entry for entry in papers["cpm"] if entry.item == "Table 1")
    lines = {line.label: line for line in benchmark.lines}
    rows = []
    for heading, pairs, method, side in _HEADLINE:
        labels = [cell_label("BERT", pairs, method, metric) for metric in METRICS.values()]
        means = {label: getattr(lines[label], side) for label in labels}
        cells = [_linked(mean, link, "cpm", "Table 1", label) for label, mean in means.items()]
        seeds = PAPER_SEEDS if side == "published" else lines[labels[0]].by_seed
        rows.append([heading, *cells, len(seeds)])
    return _table(["Explainer", *METRICS.values(), "Seeds"], rows)


def seeds() -> str:
    """Which text runs have several seeds, and how many of the planned runs are missing."""
    methods = defaultdict(list)
    for spec in specs_for([], "book"):
        count = len(Run(spec.backbone, spec.method, spec.pairs, spec.variant).records())
        if (spec.profile, spec.seed) == ("book", 0) and count > 1:
            name = f"{TITLES[spec.method]} {spec.variant}".strip()
            methods[count, spec.pairs, MODELS[spec.backbone]].append(name)
    models = defaultdict(list)
    for (count, pairs, model), names in methods.items():
        models[count, pairs.replace("none", "no"), _listed(names)].append(model)
    lines = [
        f"With {pairs} pairs, {count} seeds are recorded of {names} on {_listed(on)}."
        for (count, pairs, names), on in models.items()
    ]
    missing = missing_runs()["Count"].sum()
    lines.append(f"Every other text run has one. Planned runs that have no record: {missing}.")
    return "\n".join(lines)


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counts(papers: Papers) -> pd.DataFrame:
    """How many comparisons got each verdict."""
    tallies = {_TITLES[paper]: total(entries) for paper, entries in papers.items()}
    return pd.DataFrame(tallies, index=VERDICTS).fillna(0).astype(int)


def totals(papers: Papers, link: str | None) -> str:
    """A count leads to the list of its lines. The matches, being many, have no list."""
    rows = []
    for verdict, row in counts(papers).iterrows():
        cells = []
        for paper, count in zip(papers, row, strict=True):
            place = [paper, str(verdict)] if count and verdict != MATCHES else [_TITLES[paper]]
            cells.append(_linked(str(count), link, *place))
        rows.append([verdict, *cells])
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

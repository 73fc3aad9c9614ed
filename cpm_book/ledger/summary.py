"""The ledger in brief, mostly as Markdown for the home page and the README.

`link` is the ledger's address from the page that shows the text, or None for no links.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from cpm_book.baselines.catalogue import rewriter_settings
from cpm_book.ledger.cpm import cell_label, missing_runs
from cpm_book.ledger.entry import BETTER, MATCHES, VERDICTS, WORSE, LedgerEntry, total
from cpm_book.ledger.page import anchor
from cpm_book.runs.cpm_results import MEAN_OF_SOURCES, METRICS, MODELS, QUOTED_ONLY, TITLES
from cpm_book.runs.measures import Run
from cpm_book.runs.plan import PAPER_SEEDS, specs_for
from cpm_book.runs.spec import SpliceSettings
from cpm_core.names import listed

Papers = Mapping[str, Sequence[LedgerEntry]]  # by "cpm" and "cmic"

_TITLES = {"cpm": "Causal Proxy Models", "cmic": "CMIC"}


class _Row(NamedTuple):
    """A row of the headline. `pairs` and `method` name its line in the ledger's Table 1."""

    heading: str
    pairs: str
    method: str
    edits: int = 0  # the most that it asks the black box about, for each answer
    side: str = "ours"


_SPLICED = SpliceSettings().edits
_REWRITTEN = rewriter_settings("book").rewrites
_HEADLINE = [
    _Row("The paper's CPM_IN", "human", "CPM_IN", side="published"),
    _Row("Our CPM_IN", "human", "CPM_IN"),
    _Row("The paper's CPM_HI", "human", "CPM_HI", side="published"),
    _Row("Our CPM_HI, with one source as in the paper", "human", "CPM_HI"),
    _Row("Our CPM_HI, which averages many sources", "human", MEAN_OF_SOURCES),
    _Row("The paper's GPT-3", "human", QUOTED_ONLY, 1, "published"),
    _Row("This book's `plus`", "human", "plus"),
    _Row("This book's splice editor, on whole clauses", "none", "Splice", _SPLICED),
    _Row("This book's rewriter, a fine-tuned `editor`", "human", "Editor", _REWRITTEN),
    _Row("Those three `combined`", "human", "Combined", _REWRITTEN + _SPLICED),
    _Row('Answering "no effect"', "none", "No effect"),
]


def headline(papers: Papers, link: str | None) -> str:
    """The errors on BERT, what each explainer needs, and how many seeds each row is the mean of."""
    [benchmark] = (entry for entry in papers["cpm"] if entry.item == "Table 1")
    lines = {line.label: line for line in benchmark.lines}
    rows = []
    for row in _HEADLINE:
        labels = [cell_label("BERT", row.pairs, row.method, metric) for metric in METRICS.values()]
        means = {label: getattr(lines[label], row.side) for label in labels}
        cells = [_linked(mean, link, "cpm", "Table 1", label) for label, mean in means.items()]
        seeds = PAPER_SEEDS if row.side == "published" else lines[labels[0]].by_seed
        needs = ["yes" if row.pairs == "human" else "no", row.edits]
        rows.append([row.heading, *cells, *needs, len(seeds)])
    return _table(["Explainer", *METRICS.values(), "Human pairs", "Calls", "Seeds"], rows)


def seeds() -> str:
    """Which text runs have several seeds, and how many of the planned runs are missing."""
    methods: dict[tuple[int, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for spec in specs_for([], "book"):
        count = len(Run(spec.backbone, spec.method, spec.pairs, spec.variant).records_so_far())
        if (spec.profile, spec.seed) == ("book", 0) and count > 1:
            name = f"{TITLES[spec.method]} {spec.variant}".strip()
            methods[count, spec.pairs][name].append(MODELS[spec.backbone])
    lines = []
    for (count, pairs), models_of in methods.items():
        by_models = defaultdict(list)
        for name, models in models_of.items():
            by_models["every model" if len(models) == len(MODELS) else listed(models)].append(name)
        runs = "; ".join(f"{listed(names)} on {models}" for models, names in by_models.items())
        lines.append(
            f"With {pairs.replace('none', 'no')} pairs, {count} seeds are recorded of {runs}."
        )
    missing = missing_runs()["Count"].sum()
    lines.append(f"Every other text run has one. Planned runs that have no record: {missing}.")
    return "\n".join(lines)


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

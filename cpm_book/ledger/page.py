"""The ledger's entries as HTML, for `book/audit/ledger.ipynb` to show."""

import re
from collections import Counter
from collections.abc import Sequence

from IPython.display import display

from cpm_book.ledger.entry import MATCHES, NO_RESULT, VERDICTS, LedgerEntry
from cpm_book.runs.records import record_url
from cpm_explain.reports.templates import fill

LEDGER = "book/audit/ledger"  # the chapter that shows the entries


def anchor(*names: str) -> str:
    """The id of an entry or one of its lines: `anchor("cpm", "Table 1")` is "cpm-table-1"."""
    return re.sub(r"[^a-z0-9]+", "-", " ".join(names).lower()).strip("-")


def counts_in_words(counts: Counter[str]) -> str:
    """Such as "matches 3, worse 1"."""
    return ", ".join(f"{verdict} {counts[verdict]}" for verdict in VERDICTS if counts[verdict])


def in_words(entry: LedgerEntry) -> str:
    """An entry's verdict, for a chapter's prose."""
    claim = f"that {entry.concludes}" if entry.concludes else f"“{entry.title}”"
    lines = counts_in_words(entry.tally)
    return f"On the paper's conclusion {claim}, the ledger says: {entry.verdict} (lines: {lines})."


def show(paper: str, entries: Sequence[LedgerEntry]) -> None:
    """A table of verdicts, each row leading to its entry's comparisons below."""
    html = fill(
        "cpm_book/ledger/templates/page.html",
        paper=paper,
        entries=entries,
        anchor=anchor,
        listed_verdicts=[one for one in VERDICTS if one != MATCHES],
        no_result=NO_RESULT,
        counts_in_words=counts_in_words,
        record_url=record_url,
    )
    text = []
    for entry in entries:
        text.append(f"{entry.item} | {entry.verdict}")
        text += [" | ".join([*line[:4], line.basis]) for line in entry.lines]
    display({"text/html": str(html), "text/plain": "\n".join(text)}, raw=True)

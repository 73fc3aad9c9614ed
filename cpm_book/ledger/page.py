"""The ledger's entries as HTML, for `book/audit/ledger.ipynb` to show."""

from collections.abc import Sequence
from html import escape

from IPython.display import display

from cpm_book.ledger.entry import DIFFERS, NOT_RUN, REPRODUCED, Entry, Line
from cpm_book.site.evidence import record_link

_DEPTH = 2  # book/audit
_SHOWN_OPEN = 4
_MARKS = {REPRODUCED: "✓", DIFFERS: "✗", NOT_RUN: "…"}


def show(paper: str, entries: Sequence[Entry]) -> None:
    """A table of verdicts, each row leading to its entry's comparisons below."""
    rows = [
        f'<tr><th scope="row"><a href="#{_anchor(paper, entry)}">{entry.item}</a></th>'
        f"<td>{escape(entry.title)}</td><td>{_overall(entry)}</td></tr>"
        for entry in entries
    ]
    parts = [_table(["Item", "About", "Verdict"], rows), *(_entry(paper, e) for e in entries)]
    html = "\n".join(['<div class="ledger">', *parts, "</div>"])
    text = [
        " | ".join(fields)
        for entry in entries
        for fields in [(entry.item, entry.verdict), *(line[:4] for line in entry.lines)]
    ]
    display({"text/html": html, "text/plain": "\n".join(text)}, raw=True)


def _anchor(paper: str, entry: Entry) -> str:
    return f"{paper} {entry.item}".lower().replace(" ", "-")


def _verdict(verdict: str, caveat: str = "") -> str:
    mark = f'<span aria-hidden="true">{_MARKS[verdict]}</span> ' if verdict in _MARKS else ""
    style = verdict.replace(" ", "-")
    return verdict and f'<span class="verdict {style}">{mark}{verdict}{caveat}</span>'


def _overall(entry: Entry) -> str:
    tally = entry.tally
    run = tally[REPRODUCED] + tally[DIFFERS]
    counts = [f"{tally[REPRODUCED]} of {run} agree"] * (run > 1)
    counts += [f"{tally[NOT_RUN]} not run"] * bool(run and tally[NOT_RUN])
    partly = " where run" * bool(entry.verdict == REPRODUCED and tally[NOT_RUN])
    return _verdict(entry.verdict, partly) + f" <small>{', '.join(counts)}</small>" * bool(counts)


def _table(headings: Sequence[str], rows: Sequence[str]) -> str:
    head = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    opening = f'<div class="scrolls"><table class="dataframe"><thead><tr>{head}</tr></thead>'
    return "\n".join([opening, *rows, "</table></div>"])


def _line(line: Line) -> str:
    cells = [escape(line.published), escape(line.ours), _verdict(line.verdict)]
    numbered = enumerate(sorted(set(line.records)), 1)
    cells.append(" ".join(record_link(name, _DEPTH, f"[{number}]") for number, name in numbered))
    return f'<tr><th scope="row">{escape(line.label)}</th><td>{"</td><td>".join(cells)}</td></tr>'


def _entry(paper: str, entry: Entry) -> str:
    parts = [
        f'<div class="entry" id="{_anchor(paper, entry)}">',
        f"<p><b>{entry.item}. {escape(entry.title)}</b> {_overall(entry)}</p>",
        f'<p>{escape(entry.rule)} <a href="../{entry.chapter}.html">The chapter</a></p>',
    ]
    if entry.departures:
        parts.append(f"<p><i>Departures.</i> {escape(' '.join(entry.departures))}</p>")
    if entry.tally[NOT_RUN] and entry.command:
        parts.append(f"<p>To fill what is not run: <code>{escape(entry.command)}</code></p>")
    if entry.lines:
        headings = ["", "Published", "Ours", "Verdict", "Records"]
        table = _table(headings, [_line(line) for line in entry.lines])
        folded = f"<details><summary>{len(entry.lines)} comparisons</summary>{table}</details>"
        parts.append(table if len(entry.lines) <= _SHOWN_OPEN else folded)
    return "\n".join([*parts, "</div>"])

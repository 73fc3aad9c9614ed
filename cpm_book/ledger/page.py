"""The ledger's entries as HTML, for `book/audit/ledger.ipynb` to show."""

from collections.abc import Sequence

from IPython.display import display
from jinja2 import Environment, PackageLoader

from cpm_book.ledger.entry import LedgerEntry
from cpm_book.site.evidence import record_url

_TEMPLATES = Environment(loader=PackageLoader("cpm_book.ledger"), autoescape=True, trim_blocks=True)


def show(paper: str, entries: Sequence[LedgerEntry]) -> None:
    """A table of verdicts, each row leading to its entry's comparisons below."""
    template = _TEMPLATES.get_template("page.html")
    html = template.render(paper=paper, entries=entries, record_url=record_url)
    text = []
    for entry in entries:
        text.append(f"{entry.item} | {entry.verdict}")
        text += [" | ".join(line[:4]) for line in entry.lines]
    display({"text/html": html, "text/plain": "\n".join(text)}, raw=True)

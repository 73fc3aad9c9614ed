"""A Sphinx extension with which a search for "Table 5" leads to that item of the ledger.

The items are a cell's output, so Sphinx sees no headings there. It ranks index entries first.
"""

from typing import Any

from sphinx import addnodes

from cpm_book.ledger.entry import read_rules
from cpm_book.ledger.page import LEDGER, anchor


def setup(app: Any) -> dict[str, bool]:
    app.connect("doctree-read", _index_items)
    return {"parallel_read_safe": True}


def _index_items(app: Any, doctree: Any) -> None:
    if app.env.docname != LEDGER:
        return
    for paper in ("cpm", "cmic"):
        names = [f"{paper.upper()} {rule['item']}" for rule in read_rules(paper)]
        entries = [("single", name, anchor(name), "main", None) for name in names]
        doctree.append(addnodes.index(entries=entries))

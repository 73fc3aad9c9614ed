"""What ties a page to its sources: the commit that built it, and links to its records."""

import json
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import nbformat

from cpm_book.runs.records import ARRAYS, all_records, checked_out, record_url
from cpm_book.site import checksums
from cpm_explain.reports.templates import fill

_MACROS = fill("cpm_book/site/templates/evidence.html")


def footer(root: Path) -> str:
    """HTML for the foot of each page, naming the release and the commit that built it."""
    package = metadata.distribution("cpm-core")
    commit, changed = checked_out(root)
    # pip notes the commit when it installs from a git address.
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    commit = commit or origin.get("vcs_info", {}).get("commit_id", "")
    return str(_MACROS.footer(f"cpm-core {package.version}", commit[:12], changed))


def add_evidence(source: Path, pages: Iterable[Path]) -> None:
    """End each chapter that shows recorded numbers with the records that they come from."""
    present = {record.path for record in all_records()}
    for page in pages:
        notebook = nbformat.read(source / page, as_version=4)
        depth = len(page.parts) - 1
        records = [
            (Path(name).name, record_url(name, depth), record_url(name, depth, ARRAYS))
            for name in sorted(present.intersection(checksums.records_of(notebook)))
        ]
        if records:
            text = str(_MACROS.evidence(records))
            notebook.cells.append(nbformat.v4.new_markdown_cell(text, id="evidence"))
            nbformat.write(notebook, source / page)

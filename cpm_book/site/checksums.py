"""Checksums in a notebook's metadata, which show that its code or outputs changed after its run."""

from typing import Any

from cpm_book.notebooks import KEY, code_cells, first_error
from cpm_core.files import digest

FORMAT_VERSION = 1


def _checksums(notebook: Any) -> list[str]:
    """For each code cell, the checksums of its code and of its outputs."""
    return [f"{digest(c.source)[:10]} {digest(c.outputs)[:10]}" for c in code_cells(notebook)]


def add_checksums(notebook: Any) -> Any:
    stored = notebook.metadata.setdefault(KEY, {})
    stored.update(format_version=FORMAT_VERSION, cells=_checksums(notebook))
    return notebook


def records_of(notebook: Any) -> list[str]:
    """The folders, below `data/results`, of the records that the chapter's numbers come from."""
    return notebook.metadata.get(KEY, {}).get("records", [])


def mismatches(notebook: Any) -> list[str]:
    """How the notebook differs from its checksums. Code cells are counted from one."""
    stored = notebook.metadata.get(KEY, {})
    found = _checksums(notebook)
    if stored.get("format_version") != FORMAT_VERSION:
        return ["it has no checksums that this release reads"]
    if len(stored.get("cells", [])) != len(found):
        return ["code cells were added or removed after it ran, so its outputs are stale"]
    causes = ["its stored run stopped early, at an error"] if first_error(notebook) else []
    for number, (then, now) in enumerate(zip(stored["cells"], found, strict=True), 1):
        if then.split()[:1] != now.split()[:1]:
            causes.append(f"code cell {number} was edited after it ran, so its output is stale")
        elif then != now:
            causes.append(f"the stored output of code cell {number} was altered")
    return causes

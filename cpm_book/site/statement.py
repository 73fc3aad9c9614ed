"""What `cpm verify --report` writes: one page that an auditor can file."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from cpm_book import locations
from cpm_book.runs.records import checked_out, provenance
from cpm_core.errors import InputError
from cpm_core.files import atomic_file
from cpm_explain.reports.templates import fill

_TITLE = "Statement of verification"
_HEAD = f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{_TITLE}</title>\n'


def circumstances() -> dict[str, Any]:
    """When, on which files and with what the checks are made."""
    commit, changed = checked_out(locations.project_root())
    date = datetime.now(UTC).isoformat(timespec="seconds")
    clean = bool(commit) and not changed
    return provenance() | {"commit": commit or None, "clean": clean, "date": date}


def check_destination(path: Path) -> None:
    """A statement may replace an earlier one, and no other file."""
    if path.is_dir() or (path.exists() and _TITLE.encode() not in path.read_bytes()[:200]):
        raise InputError(f"{path} exists, and is no earlier statement. Give --report a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)


def write(path: Path, report: dict[str, Any]) -> None:
    """In HTML if the file's name says so, and otherwise in Markdown."""
    text = str(fill("cpm_book/site/templates/statement.md", **report))
    if path.suffix.lower() in (".html", ".htm"):
        text = _HEAD + MarkdownIt("js-default").render(text)
    with atomic_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")

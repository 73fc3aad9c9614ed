"""Results that the README and the Markdown pages quote from a chapter or a benchmark.

A page shows a text between the comments `<!-- quote NAME -->` and `<!-- end quote -->`. Either a
chapter's `recorded` cell calls `lessons.quote(NAME=text)`, or `templates/measured/NAME.md` puts a
benchmark's stored figures, or a record's, into words.
"""

import difflib
import re
from collections.abc import Iterator
from functools import partial
from importlib.resources import files
from pathlib import Path

import nbformat

from cpm_book.bench.stored import read_figures
from cpm_book.notebooks import code_cells, has_tag
from cpm_book.runs.records import read_record
from cpm_book.site.chapters import list_chapters
from cpm_core.files import atomic_file
from cpm_explain.reports.templates import fill

KEY = "quoted_as"
_QUOTE = re.compile(r"(?<=<!-- quote )(\w+) -->\n(.*?)(?=<!-- end quote -->)", re.DOTALL)
_MEASURED = "site/templates/measured"


def _pages(root: Path) -> list[Path]:
    return [*root.glob("README.md"), *sorted((root / "book").rglob("*.md"))]


def _offered(root: Path) -> dict[str, str]:
    return _from_benchmarks(root) | _from_chapters(root)


def _from_benchmarks(root: Path) -> dict[str, str]:
    """Only the texts that some page quotes, so that a book with no benchmarks needs no figures."""
    pages = (page.read_text(encoding="utf-8") for page in _pages(root))
    quoted = {name for page in pages for name, _ in _QUOTE.findall(page)}
    readers = {
        "figures": partial(read_figures, root),
        "record": lambda folder: read_record(root / folder),
    }
    return {
        name: str(fill(f"cpm_book/{_MEASURED}/{name}.md", **readers)).strip()
        for name in quoted
        if files("cpm_book").joinpath(f"{_MEASURED}/{name}.md").is_file()
    }


def _from_chapters(root: Path) -> dict[str, str]:
    texts = {}
    for page in list_chapters(root).values():
        stored = (root / page).read_text(encoding="utf-8")
        cells = code_cells(nbformat.reads(stored, as_version=4)) if KEY in stored else []
        for cell in (cell for cell in cells if has_tag(cell, "recorded")):
            for output in cell.outputs:
                if name := output.get("metadata", {}).get(KEY):
                    texts[name] = output.data["text/plain"]
    return texts


def mismatches(root: Path) -> Iterator[tuple[str, str]]:
    """Each page whose quote is not what its source gives, and the first line that differs."""
    offered = _offered(root)
    for page in _pages(root):
        for name, shown in _QUOTE.findall(page.read_text(encoding="utf-8")):
            where = page.relative_to(root).as_posix()
            if name not in offered:
                yield where, f"it quotes {name}, which no chapter gives"
            elif shown.strip() != offered[name]:
                changes = list(
                    difflib.ndiff(shown.strip().splitlines(), offered[name].splitlines())
                )
                old, new = (_first(changes, mark) for mark in "-+")
                yield where, f"its quote {name} shows {old!r}, but the records give {new!r}"


def _first(changes: list[str], mark: str) -> str:
    line = next((line[2:] for line in changes if line.startswith(mark)), "")
    return re.sub(r"</?a\b[^>]*>", "", line) or line


def refresh(root: Path, *copies: Path) -> None:
    """Write the current texts into the pages of `root`, and of its `copies`."""
    offered = _offered(root)

    def current(quote: re.Match[str]) -> str:
        return f"{quote[1]} -->\n\n{offered[quote[1]]}\n\n" if quote[1] in offered else quote[0]

    for page in (page for folder in (root, *copies) for page in _pages(folder)):
        old = page.read_text(encoding="utf-8")
        if (new := _QUOTE.sub(current, old)) != old:
            with atomic_file(page) as scratch:
                scratch.write_text(new, encoding="utf-8", newline="\n")

"""The notebooks of the whole book: as a folder, and as the site's downloads."""

from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_markdown_cell

from cpm_book import locations
from cpm_book.site.reader.book import Book, MarkupError, Place
from cpm_book.site.reader.links import RECORDS, Links, path_in_folder
from cpm_book.site.reader.notebook import assemble, convert, convert_with
from cpm_core.files import atomic_file

START = Path("book/start.ipynb")
# Colab and Binder open notebooks from a repository. The Pages workflow pushes them to this branch.
BRANCH = "reader-notebooks"
_WELCOME = """\
These notebooks are your own copy of the book. Open a chapter, and choose **Run > Run All Cells**,
or press Shift+Enter to run one cell at a time. Each chapter runs alone. Collapsed cells hold
imports and plotting code: click one to see it."""


def folder(book: Book, student: bool) -> dict[str, bytes]:
    """Each file of a folder in which every page is a notebook, and links lead between them."""
    files = {path_in_folder(START): _as_bytes(_start_page(book, student))}
    for page, following in zip(book.pages, [*book.pages[1:], None], strict=True):
        links = Links(book, page, in_folder=True)
        notebook = convert_with(links, book.read(page), student)
        onward = f"[Contents]({links.to(Place(START))})"
        if following:
            onward += f" · Next: [{book.title(following)}]({links.to(Place(following))})"
        notebook.cells.append(new_markdown_cell(f"---\n\n{onward}", id="onward"))
        files[path_in_folder(page)] = _as_bytes(notebook)
        files.update({f"{RECORDS}/{name}": _record(name) for name in sorted(links.records)})
    return files


def _record(name: str) -> bytes:
    for results in locations.results_dirs():
        if (results / name).is_file():
            return (results / name).read_bytes()
    raise MarkupError(f"A chapter links to the record {name}, which is missing. Run it again.")


def _start_page(book: Book, student: bool) -> Any:
    links = Links(book, START, in_folder=True)

    def entry(page: Path) -> str:
        return f"- [{book.title(page)}]({links.to(Place(page))})"

    first = book.pages[0]
    sections = [f"# {book.title(first)}", _WELCOME, f"[Introduction]({links.to(Place(first))})"]
    for part in book.contents.root.subtrees:
        if part.caption:
            sections.append(f"### {part.caption}")
        sections.append("\n".join(entry(book.page_named(name)) for name in part.files()))
    return assemble([new_markdown_cell("\n\n".join(sections))], student)


def _as_bytes(notebook: Any) -> bytes:
    return (nbformat.writes(notebook) + "\n").encode()


def write_downloads(book: Book, site: Path, student: bool) -> None:
    """Put a reader's notebook where each page's download button finds the chapter's source."""
    sources = site / "_sources"
    for page in book.pages:
        if page.suffix == ".ipynb":
            notebook = convert(book.read(page), page, book, student=student)
            with atomic_file(sources / page) as scratch:
                scratch.write_bytes(_as_bytes(notebook))
    if book.github:
        # Binder builds its environment from these. The workflow pushes the folder if they exist.
        (sources / "requirements.txt").write_text(f"{book.requirement}\n", encoding="utf-8")
        (sources / "runtime.txt").write_text("python-3.11\n", encoding="utf-8")


def launch_settings(book: Book) -> dict[str, Any]:
    """Jupyter Book's settings for the Colab and Binder buttons. Colab opens only GitHub's files."""
    if not book.github:
        return {"launch_buttons": {"colab_url": "", "binderhub_url": ""}, "repository": {"url": ""}}
    return {
        "repository": {"url": book.repository, "branch": BRANCH},
        "launch_buttons": {
            "colab_url": "https://colab.research.google.com",
            "binderhub_url": "https://mybinder.org",
            "notebook_interface": "jupyterlab",
        },
    }

"""From a chapter to the notebook that a reader gets."""

import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from cpm_book.notebooks import KERNEL, has_tag
from cpm_book.site.reader.blocks import Blocks, fenced, folded
from cpm_book.site.reader.book import Book, MarkupError
from cpm_book.site.reader.inline import glue_name
from cpm_book.site.reader.links import Links
from cpm_book.site.reader.student import NOTICE, without_solutions

_COLLAPSED = {"hide-input", "remove-input", "hide-cell", "remove-cell"}
_NUMBERS = (
    "The numbers in the text come from the book's own run, and do not change when you run the "
    "cells. Each call to `glue` prints your own numbers, to read in their place."
)
_SET_UP = """\
# Set-up: run this cell first.
import importlib.util
import os

os.environ["CPM_SKIP_GLUE"] = "1"
if importlib.util.find_spec("cpm_book") is None:
{install}"""
_ADVICE = """\
    raise ModuleNotFoundError(
        "This kernel lacks the book's package. Choose the kernel of the book's .venv, "
        "or install it here: pip install path/to/the/book"
    )"""
_INSTALL = """\
    if not {{"COLAB_RELEASE_TAG", "BINDER_SERVICE_HOST"}} & set(os.environ):
        raise ModuleNotFoundError("Install the book's package: pip install {requirement}")
    %pip install {requirement}
    needs_restart = True  # pip replaces pandas, and the old one stays loaded until a restart
if "needs_restart" in globals():
    raise RuntimeError(
        "Unless pip failed above, the book is now installed. Choose Runtime > Restart session, "
        "and run all the cells again."
    )"""


def convert(
    notebook: Any, page: Path, book: Book, *, student: bool = False, in_folder: bool = False
) -> Any:
    """A copy of `notebook` in plain Markdown, or a `MarkupError` that names what has no such form.

    `page` is its path from the book's root, from which its links are read. With `in_folder` they
    lead to the other notebooks of `handouts.folder`. Otherwise it stands alone.
    """
    return convert_with(Links(book, page, in_folder), notebook, student)


def convert_with(links: Links, notebook: Any, student: bool) -> Any:
    notebook = deepcopy(notebook)
    try:
        if student:
            notebook = without_solutions(notebook)
        blocks = Blocks(links, notebook)
        cells = _body(notebook, blocks) + _ending(blocks)
    except ValueError as error:
        raise MarkupError(f"In {links.page.as_posix()}, {error}.") from None
    code = [number for number, cell in enumerate(cells) if cell.cell_type == "code"]
    if code:
        note = [new_markdown_cell(f"*{_NUMBERS}*")] if blocks.inline.glued else []
        cells[code[0] : code[0]] = [*note, _set_up(links.book)]
    return assemble(cells, student)


def assemble(cells: list[Any], student: bool) -> Any:
    if student:
        cells = [new_markdown_cell(f"> {NOTICE}"), *cells]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"  # so that the same chapter always gives the same bytes
    return new_notebook(cells=cells, metadata=deepcopy(KERNEL))


def _body(notebook: Any, blocks: Blocks) -> list[Any]:
    # The list of records belongs to the site, which holds their files.
    kept = [c for c in notebook.cells if not has_tag(c, "mistake") and c.get("id") != "evidence"]
    runs = any(cell.cell_type == "code" for cell in kept)
    cells = []
    parts: list[str] = []  # of the Markdown cell that is being gathered
    in_solution = False

    def end_cell() -> None:
        text = "\n\n".join(filter(None, parts))
        if text:
            cells.append(new_markdown_cell(folded("Solution", text) if in_solution else text))
        parts.clear()

    for cell, following in zip(kept, [*kept[1:], None], strict=True):
        if cell.cell_type == "markdown":
            found = list(blocks.split(cell.source))
            for block in found:
                if block.kind.startswith("solution"):
                    end_cell()
                    in_solution = block.kind == "solution-start"
                parts.append(block.text)
                has_starter = block is found[-1] and following and following.cell_type == "code"
                if block.kind == "exercise" and runs and not has_starter:
                    end_cell()
                    cells.append(new_code_cell("# Your answer"))
        elif in_solution:
            parts += _as_markdown(_code(cell, blocks.links))
        else:
            cells.append(_code(cell, blocks.links))
        if not in_solution:
            end_cell()
    if in_solution:
        raise MarkupError("a solution has no {solution-end}")
    return cells


def _code(cell: Any, links: Links) -> Any:
    if cell.cell_type != "code":
        raise MarkupError(f"a {cell.cell_type} cell has no plain form")
    cell.outputs = [output for output in cell.outputs if not glue_name(output)]
    if has_tag(cell, "remove-cell"):  # The site does not show its outputs either.
        cell.outputs = []
    for data in (output.get("data", {}) for output in cell.outputs):
        if "text/html" in data:
            data["text/html"] = links.in_html(data["text/html"])
    cell.metadata.pop("mystnb", None)
    tags = cell.metadata.pop("tags", [])
    # Later cells may need one that the site leaves out, so here it is only collapsed.
    if _COLLAPSED.intersection(tags):
        cell.metadata["jupyter"] = {"source_hidden": True}
    if tags := [tag for tag in tags if tag not in _COLLAPSED]:
        cell.metadata["tags"] = tags
    return cell


def _as_markdown(cell: Any) -> list[str]:
    """A solution's code and outputs as text, which Run All does not run."""
    parts = [fenced(cell.source, "python")]
    for output in cell.outputs:
        data = output.get("data", {})
        if "image/png" in data:
            alt = re.sub(r"[][$\n]", " ", data.get("text/plain", ""))
            parts.append(f"![{alt}](data:image/png;base64,{''.join(data['image/png'].split())})")
        elif "text/html" in data:
            html = re.sub(r"<style.*?</style>", "", data["text/html"], flags=re.DOTALL)
            # On one line and in a div, none of it is read as Markdown.
            parts.append(f"<div>{' '.join(html.split()).replace('$', '&#36;')}</div>")
        else:
            parts.append(fenced(output.get("text") or data["text/plain"], "text"))
    return parts


def _ending(blocks: Blocks) -> list[Any]:
    inline = blocks.inline
    sections = []
    if inline.terms:
        terms = sorted(inline.terms.items(), key=lambda item: item[0].lower())
        entries = [f"#### {name}\n\n{inline.definition(term)}" for name, term in terms]
        sections.append("\n\n".join(["## Terms used here", *entries]))
    if inline.cited:
        sections.append(f"## References\n\n{blocks.references(inline.cited)}")
    return [new_markdown_cell(text) for text in sections]


def _set_up(book: Book) -> Any:
    install = _INSTALL.format(requirement=book.requirement) if book.repository else _ADVICE
    return new_code_cell(_SET_UP.format(install=install), metadata={"tags": ["set-up"]})

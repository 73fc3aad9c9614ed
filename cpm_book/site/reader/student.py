"""The book without its solutions."""

import re
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_markdown_cell, new_notebook

from cpm_book.notebooks import KEY, tidy
from cpm_book.site.reader.book import MarkupError

NOTICE = "This is the student edition: it has no solutions to the exercises."
_START = re.compile(r"^(?:`{3,}|:{3,})\{solution-start\}", re.MULTILINE)
_END = re.compile(r"^(`{3,}|:{3,})\{solution-end\}\s*^\1[ \t]*$", re.MULTILINE)
_WHOLE = re.compile(r"^(`{3,}|:{3,})\{solution\}.*?^\1[ \t]*$", re.MULTILINE | re.DOTALL)


def without_solutions(notebook: Any) -> Any:
    """The notebook without its solutions, their outputs or their glued values."""
    cells = []
    inside = False  # a solution may run over several cells
    for cell in notebook.cells:
        if cell.cell_type != "markdown":
            if not inside:
                cells.append(cell)
            continue
        text = cell.source
        while marker := (_END if inside else _START).search(text):
            if not inside:
                cells += _prose_cells(text[: marker.start()], cell.metadata)
            text = text[marker.end() :]
            inside = not inside
        if not inside:
            cells += _prose_cells(text, cell.metadata)
    if inside:
        raise ValueError("a solution has no {solution-end}")
    notebook.cells = cells
    notebook.metadata.get(KEY, {}).pop("cells", None)
    return tidy(notebook)


def _prose_cells(text: str, metadata: Any) -> list[Any]:
    """A cell of the text without its `{solution}` blocks, or none if nothing is left."""
    text = _WHOLE.sub("", text).strip("\n")
    return [new_markdown_cell(text, metadata=metadata)] if text.strip() else []


def remove_solutions(folder: Path) -> None:
    """Rewrite every notebook and Markdown page below `folder`."""
    for path in sorted([*folder.rglob("*.ipynb"), *folder.rglob("*.md")]):
        try:
            if path.suffix == ".ipynb":
                nbformat.write(without_solutions(nbformat.read(path, as_version=4)), path)
            else:
                page = new_notebook(cells=[new_markdown_cell(path.read_text(encoding="utf-8"))])
                cells = without_solutions(page).cells
                kept = (cell.source for cell in cells if cell.cell_type == "markdown")
                path.write_text("\n\n".join(kept) + "\n", encoding="utf-8")
        except ValueError as error:
            raise MarkupError(f"In {path.name}, {error}.") from None

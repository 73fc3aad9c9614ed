"""The book without its solutions."""

import re
from pathlib import Path
from typing import Any

import nbformat

from cpm_book.site import checksums
from cpm_book.site.chapters import ChapterFailed, tidy

_START = re.compile(r"^(?:`{3,}|:{3,})\{solution-start\}", re.MULTILINE)
_END = re.compile(r"^(`{3,}|:{3,})\{solution-end\}\s*^\1[ \t]*$", re.MULTILINE)
_WHOLE = re.compile(r"^(`{3,}|:{3,})\{solution\}.*?^\1[ \t]*$", re.MULTILINE | re.DOTALL)
_ANSWER = "# Your answer"


def _outside(text: str, inside: bool) -> tuple[list[str | None], bool]:
    """The stretches outside solutions, with None where one starts; and whether one is left open."""
    parts: list[str | None] = []
    while found := (_END if inside else _START).search(text):
        parts += [] if inside else [text[: found.start()], None]
        text, inside = text[found.end() :], not inside
    parts += [] if inside else [text]
    return [part and _WHOLE.sub("", part).strip("\n") for part in parts], inside


def without_solutions(notebook: Any) -> Any:
    """Each solution, with its outputs and glued values, gives way to an empty cell."""
    cells, inside = [], False
    for cell in notebook.cells:
        if cell.cell_type != "markdown":
            cells += [] if inside else [cell]
            continue
        parts, inside = _outside(cell.source, inside)
        for part in parts:
            if part is None:
                cells.append(nbformat.v4.new_code_cell(_ANSWER, metadata={"tags": ["remove-cell"]}))
            elif part.strip():
                cells.append(nbformat.v4.new_markdown_cell(part, metadata=cell.metadata))
    if inside:
        raise ValueError("a solution has no {solution-end}")
    notebook.cells = cells
    notebook.metadata.get(checksums.KEY, {}).pop("cells", None)
    return tidy(notebook)


def remove_solutions(folder: Path) -> None:
    for path in sorted([*folder.rglob("*.ipynb"), *folder.rglob("*.md")]):
        page = path.suffix == ".md"
        if page:
            text = nbformat.v4.new_markdown_cell(path.read_text(encoding="utf-8"))
            notebook = nbformat.v4.new_notebook(cells=[text])
        else:
            notebook = nbformat.read(path, as_version=4)
        try:
            notebook = without_solutions(notebook)
        except ValueError as error:
            raise ChapterFailed(f"In {path.name}, {error}.") from None
        if page:
            kept = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
            path.write_text("\n\n".join(kept) + "\n", encoding="utf-8")
        else:
            nbformat.write(notebook, path)

"""A Sphinx extension that leaves `glue` out of the code on each page. Downloads keep it."""

import ast
import re
from contextlib import suppress
from typing import Any

import nbformat

from cpm_book.notebooks import code_cells

# The name as ruff writes an import: alone, on a line of its own, or after or before other names.
_IMPORTED = re.compile(r"(?m)^from \S+ import glue$\n?|^ +glue,\n|, glue(?=,|$)|(?<=import )glue, ")


def setup(app: Any) -> dict[str, bool]:
    app.connect("source-read", _edit_chapter)
    return {"parallel_read_safe": True}


def _edit_chapter(app: Any, page: str, text: list[str]) -> None:
    if not str(app.env.doc2path(page)).endswith(".ipynb"):
        return
    notebook = nbformat.reads(text[0], as_version=4)
    for cell in code_cells(notebook):
        with suppress(SyntaxError):  # A cell with a magic command is shown as it is.
            cell.source = without_glue(cell.source)
        if not cell.source:
            tags = set(cell.metadata.get("tags", [])) - {"hide-input"}
            cell.metadata.tags = sorted(tags | {"remove-input"})
    text[0] = nbformat.writes(notebook)


def without_glue(code: str) -> str:
    lines = code.split("\n")
    cut: set[int] = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.stmt) and _only_glues(node):
            cut.update(range(node.lineno - 1, node.end_lineno or node.lineno))
    kept = "\n".join(line for number, line in enumerate(lines) if number not in cut)
    return _IMPORTED.sub("", kept).strip()


def _only_glues(node: Any) -> bool:
    if isinstance(node, ast.For | ast.If):
        return all(map(_only_glues, [*node.body, *node.orelse]))
    return isinstance(node, ast.Expr) and ast.unparse(node).startswith("glue(")

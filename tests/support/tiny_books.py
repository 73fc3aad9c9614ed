"""Books of a few cells."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from cpm_book.site import chapters

CONFIG = """
only_build_toc_files: true
execute: {execute_notebooks: "off"}
sphinx: {extra_extensions: [sphinx_exercise]}
"""


def _cell(given):
    if isinstance(given, str):
        return new_markdown_cell(given)
    return new_code_cell(given[0], metadata={"tags": list(given[1:])})


def write_book(root, **pages):
    """Make `root` a checkout. Each chapter is a list of cells: a string is prose, and a tuple is
    code followed by its tags."""
    for folder in ("book", "cpm_core"):
        (root / folder).mkdir(exist_ok=True)
    first, *rest = pages
    listed = f"chapters: {[{'file': f'book/{name}'} for name in rest]}\n" if rest else ""
    (root / "_toc.yml").write_text(f"format: jb-book\nroot: book/{first}\n{listed}")
    (root / "_config.yml").write_text(CONFIG)
    paths = [root / "book" / f"{name}.ipynb" for name in pages]
    for path, cells in zip(paths, pages.values(), strict=True):
        notebook = new_notebook(cells=[_cell(one) for one in [f"# {path.stem}", *cells]])
        nbformat.write(chapters.tidy(notebook), path)
    return paths

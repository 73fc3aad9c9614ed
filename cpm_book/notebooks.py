"""A notebook's cells, tags and metadata, in the form that the book commits."""

from copy import deepcopy
from typing import Any

KEY = "cpm"  # of the book's own part of a notebook's metadata
KERNEL = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def code_cells(notebook: Any) -> list[Any]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def has_tag(cell: Any, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def first_error(notebook: Any) -> tuple[Any, Any] | None:
    """The cell at which a run stopped, and its error. A call of `sys.exit` leaves one too."""
    cells = (cell for cell in code_cells(notebook) if not has_tag(cell, "raises-exception"))
    errors = ((cell, one) for cell in cells for one in cell.outputs if one.output_type == "error")
    return next(errors, None)


def tidy(notebook: Any) -> Any:
    """Drop what varies between runs, and put each figure's alt text where Sphinx reads it."""
    own = {key: value for key, value in notebook.metadata.items() if key == KEY}
    notebook.metadata = deepcopy(KERNEL) | own
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {
            key: cell.metadata[key] for key in ("tags", "mystnb") if cell.metadata.get(key)
        }
        if cell.cell_type != "code":
            continue
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for output in cell.outputs:
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata.setdefault("mystnb", {})["image"] = {"alt": alt}
    return notebook

"""A report's folder: whose it is, and the files in it."""

import csv
import json
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from cpm_core.errors import DamagedFile
from cpm_core.files import check_output_folder, write_json

SUMMARY = "summary.json"
EFFECTS = "effects.csv"
EDITS = "edits.csv"
NOTEBOOK = "report.ipynb"
PAGE = "report.html"
_NOTEBOOK_CODE = 'from cpm_explain import load_report\n\nreport = load_report(".")\nreport'


def check_out(out: Path, run: str) -> None:
    """Refuse a folder that holds anything but this run, whose digest is `run`."""
    try:
        is_ours = json.loads((out / SUMMARY).read_bytes())["run"] == run
    except (OSError, ValueError, KeyError, TypeError):
        # Hidden files, such as .gitkeep, are no one's output, and a report leaves them in place.
        is_ours = all(path.name.startswith(".") for path in out.glob("*"))
    check_output_folder(out, is_ours, "other files, or a report on other data or options")


@contextmanager
def report_folder(out: Path, run: str) -> Iterator[Path]:
    """Yield a scratch folder, whose contents reach `out` only if the block ends without an error.

    Files that the user has added to an earlier copy of the same run are kept, as is an edited
    notebook.
    """
    check_out(out, run)
    out = out.resolve()
    # On the same file system, so that renaming is atomic; and no folder is made until the end.
    near = next(path for path in (out, *out.parents) if path.exists())
    with tempfile.TemporaryDirectory(prefix=".report.", suffix=".partial", dir=near) as scratch:
        folder = Path(scratch) / "report"
        folder.mkdir()
        yield folder
        check_out(out, run)
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(out)
            return
        _spare_edited_notebook(folder, out)
        # The summary goes first: it is what lets an interrupted run claim the folder again.
        for path in sorted(folder.iterdir(), key=lambda path: path.name != SUMMARY):
            if (out / path.name).is_dir():  # No folder can be renamed onto another.
                (out / path.name).rename(Path(scratch) / f"old-{path.name}")
            path.replace(out / path.name)


def _spare_edited_notebook(folder: Path, out: Path) -> None:
    """Give the new notebook in `folder` another name, if the one in `out` has other cells."""
    new = folder / NOTEBOOK
    if not new.exists():
        return
    names = (NOTEBOOK if number == 1 else f"report-{number}.ipynb" for number in count(1))
    name = next(n for n in names if not (out / n).exists() or _cells(out / n) == _cells(new))
    if name != NOTEBOOK:
        new.rename(folder / name)
        message = "%s was edited, so it is kept. The new notebook is %s."
        logging.getLogger(__name__).warning(message, out / NOTEBOOK, name)


def _cells(notebook: Path) -> list[tuple[str, str]] | None:
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        return [(cell["cell_type"], "".join(cell["source"])) for cell in cells]
    except (ValueError, KeyError, TypeError):
        return None


def write_notebook(path: Path, html: str, text: str) -> None:
    """A notebook that loads the report beside it, saved with the output that running it gives."""
    shown = {"data": {"text/html": html, "text/plain": text}, "metadata": {}, "execution_count": 1}
    cell = {
        "cell_type": "code",
        "id": "report",
        "metadata": {},
        "execution_count": 1,
        "source": _NOTEBOOK_CODE,
        "outputs": [{"output_type": "execute_result", **shown}],
    }
    about = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    write_json(path, {"nbformat": 4, "nbformat_minor": 5, "metadata": about, "cells": [cell]})


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """As CSV that a spreadsheet opens with the right characters, and with no formula in it."""
    table = frame.map(_not_a_formula).rename(columns=_not_a_formula)
    table.to_csv(
        path,
        index=False,
        encoding="utf-8-sig",
        quoting=csv.QUOTE_NONNUMERIC,
        lineterminator="\n",
    )


def read_csv(path: Path, texts: Iterable[str]) -> pd.DataFrame:
    """What `write_csv` wrote, or no rows if it wrote nothing. The columns `texts` stay text."""
    if not path.exists():
        return pd.DataFrame()
    types = dict.fromkeys(map(_not_a_formula, texts), "str")
    try:
        cells = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise DamagedFile(f"{path} cannot be read ({error}). Save it as CSV in UTF-8.") from error
    return without_formula_guards(cells)


def _not_a_formula(cell: Any) -> Any:
    if isinstance(cell, tuple | list):
        cell = ", ".join(map(str, cell))
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def without_formula_guards(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells of a file that `write_csv` wrote, without the apostrophes that it added."""

    def unguarded(cell: Any) -> Any:
        return re.sub(r"^'(?=\s*[=+@-])", "", cell) if isinstance(cell, str) else cell

    return cells.map(unguarded).rename(columns=unguarded)

"""A report's folder: whose it is, and the files in it."""

import csv
import json
import logging
import re
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from cpm_core.errors import DamagedFile, InputError
from cpm_core.files import check_output_folder, digest, file_checksums, sha256, write_json

SUMMARY = "summary.json"
EFFECTS = "effects.csv"
EDITS = "edits.csv"
NOTEBOOK = "report.ipynb"
PAGE = "report.html"
# By name: the checksum of each content that a report wrote there, and whether that was quoted.
_WRITTEN = ".written.json"
_NOTEBOOK_CODE = 'from cpm_explain import load_report\n\nreport = load_report(".")\nreport'

_warn = logging.getLogger(__name__).warning


def check_out(out: Path, run: str, quoted: bool) -> None:
    """Refuse a folder that holds another run than `run`, or quotes that could not be removed."""
    summary = _read_json(out / SUMMARY)
    # Hidden files, such as .gitkeep, are no one's output, and a report leaves them in place.
    visible = sorted(out.glob("[!.]*"))
    is_ours = not visible or summary.get("run") == run
    check_output_folder(out, is_ours, "other files, or a report on other data or options")
    if quoted:
        return
    written = _read_json(out / _WRITTEN)
    if written:
        doubtful = [one for one in visible if [*written.get(one.name, {}).values()][-1:] == [True]]
    else:
        doubtful = visible if summary.get("quoted") else []
    if edited := [path.name for path in doubtful if not _is_unedited(path, written)]:
        raise InputError(
            f"{out} holds a report made with --quote, and your changes to {', '.join(edited)}. "
            "Move those out of it, choose another folder, or add --quote."
        )


def write(out: Path, run: str, quoted: bool, fill: Callable[[Path], None]) -> dict[str, str]:
    """Have `fill` write a scratch folder, whose contents reach `out` only if all goes well.

    What an earlier copy of the run wrote is replaced or removed, unless the user has edited it.
    Then the new file gets a number. Returns the name that each file got.
    """
    check_out(out, run, quoted)
    # On the same file system, so that renaming is atomic; and no folder is made until the end.
    near = next(path for path in (out.resolve(), *out.resolve().parents) if path.exists())
    with tempfile.TemporaryDirectory(prefix=".report.", suffix=".partial", dir=near) as scratch:
        folder = Path(scratch) / "report"
        folder.mkdir()
        fill(folder)
        check_out(out, run, quoted)
        written = _read_json(out / _WRITTEN)
        names = {}
        # The summary goes first: it is what lets an interrupted run claim the folder again.
        for path in sorted(folder.iterdir(), key=lambda path: path.name != SUMMARY):
            checksum = _checksum(path)
            name = names[path.name] = _free_name(out / path.name, written, checksum)
            earlier = written.get(name, {})
            earlier.pop(checksum, None)  # So that the newest stands last.
            written[name] = earlier | {checksum: quoted}
        if not out.exists():
            write_json(folder / _WRITTEN, written)
            out.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(out)
            return names
        for path in sorted(out.glob("[!.]*")):
            if path.name not in names.values() and _is_unedited(path, written):
                _warn("%s is no part of this report, so it was removed.", path)
                path.rename(Path(scratch) / f"old-{path.name}")
        write_json(out / _WRITTEN, written)
        for own_name, name in names.items():
            if (out / name).is_dir():  # No folder can be renamed onto another.
                (out / name).rename(Path(scratch) / f"old-{name}")
            (folder / own_name).replace(out / name)
    return names


def _free_name(path: Path, written: dict[str, Any], checksum: str) -> str:
    """The first name, from `path`'s own on, under which a new file destroys no one's work."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    free = path
    while free.exists() and _checksum(free) not in [checksum, *written.get(free.name, ())]:
        free = next(numbered)
    if free != path:
        _warn("%s was edited, so it is kept. The new one is %s.", path, free.name)
    return free.name


def _is_unedited(path: Path, written: dict[str, Any]) -> bool:
    return path.name in written and _checksum(path) in written[path.name]


def _checksum(path: Path) -> str:
    if path.suffix == ".ipynb":  # Running a notebook is not editing it.
        with suppress(KeyError, TypeError):
            cells = _read_json(path)["cells"]
            return digest([(cell["cell_type"], "".join(cell["source"])) for cell in cells])
    return digest(file_checksums(path)) if path.is_dir() else sha256(path)


def _read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is absent or damaged."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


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

"""A report's folder: whose it is, and the two data files in it."""

from __future__ import annotations

import csv
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from cpm_core.cmic.storage import plain
from cpm_core.errors import InputError
from cpm_core.files import write_json

FORMAT_VERSION = 1
SUMMARY, EFFECTS, NOTEBOOK, PAGE = "summary.json", "effects.csv", "report.ipynb", "report.html"


def check_out(out: Path, run: str) -> None:
    """Refuse a folder that holds anything but this run, whose digest is `run`."""
    blocker = next(path for path in (out, *out.resolve().parents) if path.exists())
    if not blocker.is_dir():
        raise InputError(f"{blocker} is a file. Give --out a new or empty folder.")
    if out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        try:
            same = json.loads((out / SUMMARY).read_bytes())["run"] == run
        except (OSError, ValueError, KeyError, TypeError):
            same = False
        if not same:
            raise InputError(
                f"{out} holds other files, or a report on other data or with other options. "
                "Give --out a new or empty folder."
            )


@contextmanager
def report_folder(out: Path, run: str) -> Iterator[Path]:
    """Yield a scratch folder, whose contents reach `out` only if the block ends without an error.

    Files that the user has added to an earlier copy of the same run are kept.
    """
    check_out(out, run)
    out = out.resolve()
    # On the same file system, so that renaming is atomic; and no folder is made until the end.
    near = next(path for path in (out, *out.parents) if path.exists())
    with tempfile.TemporaryDirectory(prefix=".report.", suffix=".partial", dir=near) as scratch:
        (folder := Path(scratch) / "report").mkdir()
        yield folder
        check_out(out, run)
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(out)
            return
        # The summary goes first: it is what lets an interrupted run claim the folder again.
        for path in sorted(folder.iterdir(), key=lambda path: path.name != SUMMARY):
            if path.is_dir():
                shutil.rmtree(out / path.name, ignore_errors=True)
            path.replace(out / path.name)


def write_summary(folder: Path, run: str, summary: Mapping[str, Any]) -> None:
    write_json(folder / SUMMARY, plain({"format_version": FORMAT_VERSION, "run": run, **summary}))


def write_effects(folder: Path, effects: pd.DataFrame) -> None:
    """As CSV that a spreadsheet opens with the right characters, and with no formula in it."""
    inert = effects.map(_inert).rename(columns=_inert)
    inert.to_csv(
        folder / EFFECTS,
        index=False,
        encoding="utf-8-sig",
        quoting=csv.QUOTE_NONNUMERIC,
        lineterminator="\n",
    )


def _inert(cell: Any) -> Any:
    if isinstance(cell, tuple | list):
        cell = ", ".join(map(str, cell))
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell

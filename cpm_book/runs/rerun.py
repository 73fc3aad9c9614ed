"""Training a record's run again from nothing, and comparing the metrics."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from cpm_book.datasets.fetch import download_dir
from cpm_book.runs import cmic
from cpm_book.runs.records import RECORD, Record, read_record
from cpm_book.runs.spec import BLACK_BOX, Spec
from cpm_book.runs.verify import Problem, differences, record_folders
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.names import choose
from cpm_explain.cache import cache_dir

# On another processor the same seed trains another model, so a rerun is allowed about what the
# CPM paper's seeds differ by. CMIC's searches are far steadier.
TOLERANCES = {"text": 0.05, "cmic": 0.02}


class Rerun(NamedTuple):
    record: str
    tolerance: float
    recorded: dict[str, Any]
    rerun: dict[str, Any]

    def problems(self) -> list[Problem]:
        return [
            Problem(self.record, f"{name} was {then}, and is {now} when run again")
            for name, then, now in differences(self.recorded, self.rerun, self.tolerance)
        ]


def find_record(given: str) -> Record:
    """By its folder, its `record.json` or its name."""
    path = Path(given).parent if Path(given).name == RECORD else Path(given)
    if path.is_dir():
        return read_record(path)
    folders = {folder.name: folder for folder in record_folders()}
    try:
        return read_record(folders[choose(path.name, folders, "record")])
    except InputError as error:
        # Hundreds of names would bury the hint.
        cause = str(error).partition(" Choose from")[0]
        raise InputError(f"{cause} Give a folder under data/results, or its name.") from None


def rerun(record: Record) -> Rerun:
    """Uses a cache of its own, so that no trained model is reused. An interrupted rerun resumes."""
    kind = "cmic" if record["kind"] == "cmic" else "text"
    scratch = cache_dir() / "reruns" / digest(record["spec"])[:12]
    data = os.environ.get("CPM_DATA_DIR") or str(download_dir())
    with _environment(CPM_CACHE_DIR=str(scratch), CPM_DATA_DIR=data):
        metrics = _run(record, scratch / "run")["metrics"]
    shutil.rmtree(scratch)
    return Rerun(record.folder.name, TOLERANCES[kind], record["metrics"], metrics)


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _run(record: Record, folder: Path) -> Record:
    if record["kind"] == "cmic":
        return cmic.run(cmic.CmicSpec(**record["spec"]), folder).record
    from cpm_book.runs.black_boxes import BlackBoxStore
    from cpm_book.runs.pipeline import run

    spec = Spec(**record["spec"])
    if record["kind"] == BLACK_BOX:
        return BlackBoxStore().black_box(spec)
    return run(spec, folder, keep_proxy=False)

"""A run's record: `record.json`, and `arrays.npz`, whose checksum it holds."""

import platform
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from cpm_book import locations
from cpm_core.errors import DamagedFile
from cpm_core.files import atomic_file, read_versioned_json, sha256, write_json

FORMAT_VERSION = 1
RECORD = "record.json"
ARRAYS = "arrays.npz"
PAGE = "index.html"  # in a record's folder in the site
RESULTS = "data/results"  # the same in the site as in a checkout, so that one link serves both
TEXT = "text"  # the folder of the text runs, below data/results
PLAY = "page"  # the kind of the one record that holds weights, which the page "Try it" runs
_LIBRARIES = ("cpm-core", "numpy", "pandas", "scikit-learn", "torch", "transformers", "captum")
# The arrays that have another name in the file.
_STORED_AS = {"dev_expected_error": "dev_doubt", "test_expected_error": "test_doubt"}
_READ_AS = {stored: name for name, stored in _STORED_AS.items()}


@dataclass(frozen=True)
class Record:
    """`record["metrics"]` reads `record.json`; `record.arrays` is checked and read on first use."""

    folder: Path
    content: dict[str, Any]

    def __getitem__(self, key: str) -> Any:
        return self.content[key]

    @property
    def path(self) -> str:
        """The folder's path below `data/results`, such as "cmic/divorce-dt-100"."""
        return f"{self.folder.parent.name}/{self.folder.name}"

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        path = self.folder / ARRAYS
        if not path.is_file() or sha256(path) != self["arrays_sha256"]:
            raise DamagedFile(
                f"{path} is missing or does not match the checksum in {RECORD}. "
                "Restore it, or delete the folder and run it again."
            )
        with np.load(path, allow_pickle=False) as stored:
            return {_READ_AS.get(name, name): stored[name] for name in stored}


def record_url(path: str, depth: int, file: str = PAGE) -> str:
    """The address of a record's page or file, from a page of the site `depth` folders down."""
    return "../" * depth + f"{RESULTS}/{quote(path, safe='/=,')}/{file}"


def write_record(
    folder: Path,
    kind: str,
    spec: Mapping[str, Any],
    metrics: Mapping[str, Any],
    arrays: Mapping[str, Any],
    **details: Any,
) -> Record:
    """Write a record into `folder`, adding where and with what it was made.

    `record.json` goes last, so a folder that has one is complete.
    """
    stored = {_STORED_AS.get(name, name): array for name, array in arrays.items()}
    # numpy would pickle these, and its option against that is newer than Colab's numpy.
    if objects := [name for name, array in stored.items() if np.asarray(array).dtype.hasobject]:
        raise ValueError(f"A record cannot hold Python objects, as {objects[0]} does.")
    with atomic_file(folder / ARRAYS) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, **stored)
    content = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "spec": dict(spec),
        "metrics": dict(metrics),
        **provenance(),
        **details,
        "arrays_sha256": sha256(folder / ARRAYS),
    }
    write_json(folder / RECORD, content)
    return read_record(folder)


def read_record(folder: Path) -> Record:
    content = read_versioned_json(folder / RECORD, "run record", FORMAT_VERSION)
    if missing := {"kind", "spec", "metrics", "arrays_sha256"} - set(content):
        raise DamagedFile(f"{folder / RECORD} is damaged: it lacks {', '.join(sorted(missing))}.")
    return Record(folder, content)


def is_damaged(folder: Path) -> bool:
    """Whether `folder` has a record that cannot be read whole."""
    if not (folder / RECORD).exists():
        return False
    try:
        _ = read_record(folder).arrays  # Reading them compares their checksum.
    except DamagedFile:
        return True
    return False


def text_record(name: str) -> Record | None:
    """The text run's record with this folder name, if there is one."""
    for root in locations.results_dirs():
        path = root / TEXT / name / RECORD
        if path.exists():
            return _read_once(path.parent, path.stat().st_mtime_ns)
    return None


@cache
def _read_once(folder: Path, modified: int) -> Record:
    """`modified` is part of the cache's key, so that a replaced record is read again."""
    return read_record(folder)


def folders_with(files: Iterable[str], roots: Iterable[Path] | None = None) -> list[Path]:
    """The folders below `roots` (by default `data/results`) that hold any of `files`, in order."""
    folders: dict[Path, Path] = {}
    for root, file in product(locations.results_dirs() if roots is None else roots, files):
        for path in root.rglob(file):
            name = path.parent.relative_to(root)
            if not any(part.startswith(".") for part in name.parts):
                folders.setdefault(name, path.parent)
    return [folders[name] for name in sorted(folders)]


def all_records(kind: str | None = None, roots: Iterable[Path] | None = None) -> list[Record]:
    """Every record below `roots` (by default `data/results`), in order of path."""
    records = map(read_record, folders_with([RECORD], roots))
    return [record for record in records if kind in (None, record["kind"])]


def mixed_black_boxes(records: Iterable[Record]) -> list[str]:
    """The backbones whose records explain more than one black box for the same profile and seed."""
    explained: dict[tuple[Any, ...], set[str]] = {}
    for record in records:
        key = tuple(record["spec"][name] for name in ("backbone", "dataset", "profile", "seed"))
        explained.setdefault(key, set()).add(record["black_box"])
    return list(dict.fromkeys(key[0] for key, hashes in explained.items() if len(hashes) > 1))


@cache
def provenance() -> dict[str, Any]:
    """The commit, library versions and processor of this process."""
    versions = {name: metadata.version(name) for name in _LIBRARIES}
    commit, _ = checked_out(Path(__file__).resolve().parents[2])
    return {
        "commit": commit or None,
        "versions": {"python": platform.python_version(), **versions},
        "hardware": {"processor": _processor(), "system": platform.system()},
    }


def checked_out(root: Path) -> tuple[str, bool]:
    """The commit at `root`, or "" if there is none, and whether files were changed or added."""
    if not (root / ".git").exists() or not shutil.which("git"):
        return "", False
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-unormal"]
    status = subprocess.run(command, cwd=root, capture_output=True).stdout
    commit = re.search(rb"^# branch.oid ([0-9a-f]+)$", status, re.MULTILINE)
    changed = any(not line.startswith(b"#") for line in status.splitlines())
    return commit[1].decode() if commit else "", changed


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    for line in listing.read_text().splitlines() if listing.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()

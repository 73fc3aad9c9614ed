"""Writes that either finish or leave nothing behind, and checksums."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cpm_core.errors import DamagedFile, InputError


def digest(value: Any) -> str:
    """SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def plain(value: Any) -> Any:
    """As it comes back from strict JSON: NaN is None, and a date or the like is its text."""

    def convert(one: Any) -> Any:
        if isinstance(one, set | frozenset):
            return list(one)
        return one.tolist() if hasattr(one, "tolist") else str(one)

    return json.loads(json.dumps(value, default=convert), parse_constant=lambda _: None)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_below(folder: Path) -> list[str]:
    """The path of each file below `folder`, from there."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [path.relative_to(folder).as_posix() for path in files]


def file_checksums(folder: Path) -> dict[str, str]:
    return {name: sha256(folder / name) for name in files_below(folder)}


def verify_files(folder: Path, checksums: dict[str, str]) -> None:
    for name, checksum in checksums.items():
        if not (folder / name).is_file() or sha256(folder / name) != checksum:
            raise DamagedFile(f"{folder / name} is missing or damaged. Restore it, or train again.")


def check_output_folder(path: Path, is_ours: bool = False, holds: str = "other files") -> None:
    """Refuse to write into `path` unless it is new, empty, or holds the caller's earlier output.

    `holds` says in the error what is there. Scratch files of an interrupted write do not count.
    """
    nearest = next(one for one in (path, *path.resolve().parents) if one.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Choose a new or empty folder.")
    if not is_ours and any(not one.match(".*.partial") for one in path.glob("*")):
        raise InputError(f"{path} already holds {holds}. Choose a new or empty folder.")


def _beside(path: Path) -> Path:
    # In the same folder, because a rename is atomic only within one file system.
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends without an error."""
    scratch = _beside(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path, replace: bool = False) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` once the block ends without an error.

    `path` must be new or an empty folder, unless `replace` is set.
    """
    path = path.resolve()
    check_output_folder(path, is_ours=replace)
    scratch = _beside(path)
    previous = _beside(path)
    scratch.mkdir()
    try:
        yield scratch
        if path.exists():
            path.rename(previous)
        scratch.rename(path)
    except Exception as error:
        if "(os error " in str(error):  # as safetensors and tokenizers report a full disk
            raise OSError(f"{path} could not be written. {error}") from error
        raise
    finally:
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)


def write_json(path: Path, value: Any) -> None:
    with atomic_file(path) as scratch:
        text = json.dumps(value, indent=1, ensure_ascii=False)
        scratch.write_text(text + "\n", encoding="utf-8", newline="\n")


def read_versioned_json(path: Path, what: str, newest: int) -> dict[str, Any]:
    """Read a JSON object whose `format_version` is at most `newest`; `what` names it in errors."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a {what}: it has no {path.name}.")
    try:
        content = json.loads(path.read_bytes())
        too_new = content["format_version"] > newest
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
    if too_new:
        raise InputError(
            f"{path} has format version {content['format_version']}, and this release reads up to "
            f"{newest}. Upgrade cpm-core to open it."
        )
    return content

"""A reader's own folder of notebooks, in which nothing that they changed is ever overwritten."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from cpm_book.site.reader.student import NOTICE
from cpm_core.files import atomic_file, check_output_folder, sha256, write_json

WRITTEN = ".written.json"  # the checksum of each file as it was handed out


def refresh(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Write each file that is missing, or is as it was handed out.

    Returns the files that the reader has changed and of which the book now has another version.
    """
    check_output_folder(folder, is_ours=(folder / WRITTEN).exists() or _holds_any(folder, files))
    written = _read_checksums(folder / WRITTEN)
    kept = []
    for name, content in files.items():
        path = folder / name
        new = hashlib.sha256(content).hexdigest()
        present = sha256(path) if path.exists() else None
        if present not in (None, new, written.get(name)):
            if written.get(name) != new:
                kept.append(name)
            continue
        if present != new:
            with atomic_file(path) as scratch:
                scratch.write_bytes(content)
        written[name] = new
    write_json(folder / WRITTEN, written)
    return kept


def is_student_copy(folder: Path, pages: Iterable[str]) -> bool:
    """By the pages themselves, since a copy that is handed out has no list of checksums."""
    paths = (folder / page for page in pages)
    return any(path.is_file() and NOTICE.encode() in path.read_bytes() for path in paths)


def _holds_any(folder: Path, files: Mapping[str, bytes]) -> bool:
    """True of a first run that was interrupted, and of a copy made without its hidden files."""
    return any((folder / name).exists() for name in files)


def _read_checksums(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}  # every file that differs from the book's then counts as the reader's

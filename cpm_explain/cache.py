"""Where downloads, trained models and checkpoints are kept, and what to do if one is damaged."""

import hashlib
import json
import logging
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
from filelock import FileLock

from cpm_core.files import atomic_folder, file_checksums, verify_files, write_json

if TYPE_CHECKING:
    from cpm_core.proxy.black_box import BlackBox

CHECKSUMS = "checksums.json"


def cache_dir() -> Path:
    """Downloads and trained models. Anything here may be deleted."""
    chosen = os.environ.get("CPM_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("cpm-core")


def weights_sha256(black_box: "BlackBox") -> str:
    """What tells one trained model from another, in the cache and in records."""
    checksum = hashlib.sha256()
    for name, weight in sorted(black_box.network.model.state_dict().items()):
        checksum.update(name.encode())
        checksum.update(weight.cpu().contiguous().numpy().data)
    return checksum.hexdigest()


def report_damage(path: Path) -> None:
    logging.getLogger(__name__).warning("%s is damaged, so it will be made again.", path)


def set_aside(path: Path) -> None:
    """Move a damaged file or folder out of the way. Part of it may be wanted, so it is kept."""
    path = path.resolve()
    kept = path.rename(path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.damaged"))
    report_damage(path)
    logging.getLogger(__name__).warning("The damaged copy is now %s.", kept)


def cached_folder(folder: Path, fill: Callable[[Path], object]) -> Path:
    """`folder`, which `fill(scratch)` makes unless the cache has it whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if folder.exists() and not _is_whole(folder):
            report_damage(folder)
            shutil.rmtree(folder)
        if not folder.exists():
            for leftover in folder.parent.glob(f".{folder.name}.*.partial"):
                shutil.rmtree(leftover, ignore_errors=True)
            with atomic_folder(folder) as scratch:
                fill(scratch)
                (scratch / CHECKSUMS).unlink(missing_ok=True)  # as in a copy of another cache
                write_json(scratch / CHECKSUMS, file_checksums(scratch))
    return folder


def _is_whole(folder: Path) -> bool:
    try:
        verify_files(folder, dict(json.loads((folder / CHECKSUMS).read_bytes())))
    except (FileNotFoundError, ValueError, TypeError):
        return False
    return True

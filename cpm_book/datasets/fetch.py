"""Finding a data file: in `CPM_DATA_DIR`, then in the cache, then at its publisher."""

import os
from dataclasses import dataclass
from pathlib import Path

from cpm_core.errors import InputError
from cpm_core.files import sha256
from cpm_explain.cache import cache_dir, report_damage

TIMEOUT_SECONDS = 15


class DataUnavailable(InputError):
    """A data set is not on this machine and could not be downloaded."""


@dataclass(frozen=True)
class DataFile:
    """A publisher's file. `name` is its path below `CPM_DATA_DIR` or the cache."""

    name: str
    url: str
    sha256: str


def download_dir() -> Path:
    return cache_dir() / "data"


def offline() -> bool:
    """Whether `CPM_OFFLINE` forbids downloading data sets."""
    return os.environ.get("CPM_OFFLINE", "").lower() not in ("", "0", "false", "no")


def find(file: DataFile) -> Path | None:
    """The copy on this machine, with its checksum checked, or None. Never downloads."""
    chosen = os.environ.get("CPM_DATA_DIR")
    folders = [Path(chosen).expanduser()] if chosen else []
    for path in (folder / file.name for folder in [*folders, download_dir()]):
        if not path.is_file():
            continue
        if sha256(path) == file.sha256:
            return path
        if path.parent not in folders and not offline():
            report_damage(path)  # Our own download, which the next one replaces.
            return None
        raise InputError(
            f"{path} is damaged or is another edition: its SHA-256 is not {file.sha256}. "
            f"Delete it, or replace it with the file at {file.url}"
        )
    return None


def unavailable_error(file: DataFile, cause: str) -> DataUnavailable:
    unpack = "" if file.url.endswith(file.name) else f"unpack {file.name} from it, "
    return DataUnavailable(
        f"{file.name} is not in CPM_DATA_DIR or {download_dir()}, and {cause}. Download "
        f"{file.url} on any machine, {unpack}and set CPM_DATA_DIR to the folder that holds it."
    )


def locate(file: DataFile) -> Path:
    """The file's path on this machine, downloading it first if need be."""
    if path := find(file):
        return path
    if offline():
        raise unavailable_error(file, "CPM_OFFLINE forbids downloads")
    import pooch

    pooch.get_logger().setLevel("WARNING")
    target = download_dir() / file.name
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    try:
        pooch.retrieve(file.url, file.sha256, target.name, target.parent, downloader=downloader)
    except OSError as error:
        raise unavailable_error(file, f"the download failed ({type(error).__name__})") from error
    except ValueError as error:
        raise unavailable_error(file, "the download did not match its checksum") from error
    return target

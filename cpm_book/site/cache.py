"""Keeping a chapter's last run for as long as nothing that it reads has changed."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import nbformat

import cpm_book
import cpm_core
import cpm_explain
from cpm_book import locations
from cpm_book.site import checksums
from cpm_core.files import atomic_file, digest, sha256
from cpm_explain.cache import report_damage

_PAGE_SUFFIXES = {".ipynb", ".md", ".bib", ".css", ".js"}
_ENVIRONMENT = ("CPM_DEVICE", "CPM_PRECISION")


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(p.startswith(".") or p == "__pycache__" for p in parts):
            yield path


def _checksums(paths: Iterable[Path]) -> list[tuple[str, str]]:
    return [(str(path), sha256(path)) for path in paths]


def package_folders() -> list[Path]:
    return [Path(package.__path__[0]) for package in (cpm_core, cpm_explain, cpm_book)]


def shared_inputs(root: Path, missing_data: Iterable[str]) -> str:
    """A checksum of all that any chapter may read: the library, packages, records and data."""
    files = [path for path in _files(root / "book") if path.suffix not in _PAGE_SUFFIXES]
    for folder in package_folders():
        # An installed `cpm_book` holds the book itself, whose pages are not inputs.
        files += [path for path in _files(folder) if "_packaged" not in path.parts]
    for folder in dict.fromkeys([root / "data", locations.results_dir()]):
        files += _files(folder)
    return digest(
        [
            _checksums(files),
            sorted(f"{package.name} {package.version}" for package in metadata.distributions()),
            sorted(missing_data),
            [os.environ.get(name) for name in _ENVIRONMENT],
        ]
    )


def _is_whole(notebook: Path) -> bool:
    try:
        return not checksums.mismatches(nbformat.read(notebook, as_version=4))
    except (ValueError, AttributeError, nbformat.ValidationError):
        return False


class LastRun:
    """A chapter's outputs from its last run that ended well. One that failed is never skipped."""

    def __init__(self, notebook: Path, parameters: Mapping[str, Any], shared: str) -> None:
        cells = nbformat.read(notebook, as_version=4).cells
        written = [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in cells]
        backbone = Path(str(parameters.get("backbone")))
        model = _checksums(_files(backbone)) if backbone.is_dir() else []
        key = digest([written, dict(parameters), model, shared])
        self._notebook = notebook
        self._folder = locations.output_root() / "_build" / "executed" / notebook.stem
        self._kept = self._folder / f"{key[:16]}.ipynb"

    def restore(self) -> bool:
        """Put the kept outputs into the notebook, if there are any for these inputs."""
        if not self._kept.is_file():
            return False
        if not _is_whole(self._kept):
            report_damage(self._kept)
            return False
        shutil.copyfile(self._kept, self._notebook)
        return True

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def keep(self) -> None:
        with atomic_file(self._kept) as scratch:
            shutil.copyfile(self._notebook, scratch)

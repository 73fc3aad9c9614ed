"""Where the book's files, the run records and the cache are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def checkout() -> Path | None:
    """The checkout that holds the current folder, if there is one."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "_toc.yml").is_file() and (folder / "cpm_core").is_dir():
            return folder
    return None


def project_root() -> Path:
    """The folder to read `book/` and `data/` from: the checkout, or else the installed copy."""
    packaged = _PACKAGE / "_packaged"
    return checkout() or (packaged if packaged.is_dir() else _PACKAGE.parent)


def output_root() -> Path:
    """The folder that `_build/` and new records go under."""
    return checkout() or Path.cwd()


def results_dir() -> Path:
    """Where new records are written."""
    return output_root() / "data" / "results"


def results_dirs() -> list[Path]:
    """Where records are read from; of two with one name, the first folder's counts."""
    return list(dict.fromkeys([results_dir(), project_root() / "data" / "results"]))

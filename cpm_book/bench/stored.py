"""The benchmarks' figures in `data/results`, which the reference pages quote."""

from pathlib import Path
from typing import Any

from cpm_book import locations
from cpm_book.runs.records import provenance
from cpm_core.files import read_versioned_json, write_json

FORMAT_VERSION = 1


def save_figures(name: str, figures: dict[str, Any]) -> None:
    """Write `bench-NAME.json`, with the commit and the machine that measured the figures."""
    path = locations.results_dir() / f"bench-{name}.json"
    write_json(path, {"format_version": FORMAT_VERSION, **figures, **provenance()})
    print(f"Wrote {path}. `cpm book --update` copies its figures into the reference pages.")


def read_figures(root: Path, name: str) -> dict[str, Any]:
    """The figures in `NAME.json`, below the checkout `root`."""
    path = root / "data" / "results" / f"{name}.json"
    return read_versioned_json(path, "folder of benchmark results", FORMAT_VERSION)

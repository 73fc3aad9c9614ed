"""What ties a page to its sources: the commit that built it, and links to its records."""

import json
import shutil
import subprocess
from collections.abc import Collection, Iterable
from contextlib import suppress
from html import escape
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

import nbformat

from cpm_book.runs.records import ARRAYS, RECORD, all_records
from cpm_book.site import checksums

RESULTS = "data/results"  # the same in the site as in a checkout, so that one link serves both


def built_from(root: Path) -> str:
    """A sentence for the foot of each page."""
    package = metadata.distribution("cpm-core")
    commit, changed = None, False
    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--exclude=*", "--abbrev=12"]
            answer = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
            commit, _, suffix = answer.stdout.strip().partition("-")
            changed = bool(suffix)
    else:  # pip notes the commit when it installs from a git address
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        commit = origin.get("vcs_info", {}).get("commit_id", "")[:12]
    release = f"cpm-core {package.version}"
    if not commit:
        return f"Built from {release}, outside a git checkout."
    return f"Built from commit {commit} of {release}{', with uncommitted changes' * changed}."


def record_link(name: str, depth: int, text: str, file: str = RECORD) -> str:
    """A link from a page `depth` folders down to a file of the record in `data/results/name`."""
    return f'<a href="{"../" * depth}{RESULTS}/{quote(name, safe="/=,")}/{file}">{escape(text)}</a>'


def _record_list(names: Collection[str], depth: int) -> str:
    items = "".join(
        f"<li>{record_link(name, depth, Path(name).name)} "
        f"({record_link(name, depth, 'predictions', ARRAYS)})</li>"
        for name in sorted(names)
    )
    return f'<ul class="records">{items}</ul>'


def add_evidence(source: Path, pages: Iterable[Path]) -> None:
    """End each chapter that shows recorded numbers with the records that they come from."""
    present = {"/".join(record.folder.parts[-2:]) for record in all_records()}
    for page in pages:
        notebook = nbformat.read(source / page, as_version=4)
        names = present.intersection(checksums.records_of(notebook))
        if names:
            text = (
                "## Evidence\n\nThe recorded numbers on this page are computed from these files, "
                "and `cpm verify` computes them again.\n\n"
            )
            links = _record_list(names, len(page.parts) - 1)
            notebook.cells.append(nbformat.v4.new_markdown_cell(text + links, id="evidence"))
            nbformat.write(notebook, source / page)


def copy_records(site: Path) -> None:
    for record in all_records():
        target = site.joinpath(RESULTS, *record.folder.parts[-2:])
        target.mkdir(parents=True, exist_ok=True)
        for name in (RECORD, ARRAYS):
            shutil.copyfile(record.folder / name, target / name)

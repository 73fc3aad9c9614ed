"""Checking the committed chapters: against their own checksums, and against the records."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import nbformat
from sphinx_external_toc.parsing import parse_toc_yaml

from cpm_book import locations
from cpm_book.runs.rerun import rerun_some
from cpm_book.runs.verify import Problem, check_records, record_folders
from cpm_book.site import checksums, playground, quotes, replay
from cpm_book.site.chapters import ChapterFailed, list_chapters

_CHECKS = {
    "records": "Each of {records} records has the arrays of its checksum, the scores and effects "
    "that those give, its own black box's outputs, and today's settings",
    "contents": "Every page in the contents is there, and every chapter is in the contents",
    "chapters": "Each of {chapters} chapters has the code and outputs of its checksums, and lists "
    "the records that it uses. The {cells} recorded cells give the same numbers again",
    "quotes": "The README and the Markdown pages quote what the chapters and benchmarks give",
    "reruns": "Records drawn at random give the same figures when they are trained again",
}
_NOT_CHECKED = (
    "Cells that train or read a data set were compared with their checksums, and not run.",
    "The benchmarks' figures and the records' timings were not measured again.",
    "Prose, and any limit, setting or rough time that is typed in it, was not read.",
    "The published numbers in `data/published` were not compared with the papers.",
)


def audit_book(say: Callable[[str], None], minutes: float | None = None) -> dict[str, Any]:
    """Check every record, while other processes check the chapters. Then train some again."""
    root = locations.project_root()
    paths = list(list_chapters(root).values())
    with replay.workers(min(2, len(paths) or 1)) as pool:
        # From the back, so that the ledger, which takes longest, starts first.
        running = pool.map(_check_chapter, [root / path for path in reversed(paths)])
        folders = record_folders()
        say(f"Recomputing {len(folders)} records and {len(paths)} chapters")
        found = {"records": check_records(folders), "contents": list(_lost_pages(root, paths))}
        if (root / playground.PAGE).is_file():
            found["records"] += check_records([root / playground.MODEL])
        replays = list(running)[::-1]
    found["chapters"] = [
        Problem(path.as_posix(), cause)
        for path, result in zip(paths, replays, strict=True)
        for cause in result.problems
    ]
    if not any(found.values()):  # A damaged chapter cannot be quoted.
        found["quotes"] = [Problem(*mismatch) for mismatch in quotes.mismatches(root)]
    # A damaged record cannot be compared.
    reruns, notes = rerun_some(minutes, say) if minutes and not found["records"] else ([], [])
    if reruns:
        found["reruns"] = [problem for one in reruns for problem in one.problems()]
    cells = sum(result.cells for result in replays)
    counts = {"records": len(folders), "chapters": len(paths), "cells": cells}
    results = {name: "failed" if problems else "passed" for name, problems in found.items()}
    untrained = (
        f"{len(folders) - len(reruns)} of the {len(folders)} records were not trained again. Only "
        "that would show predictions that were forged together with their checksums and chapters."
    )
    return counts | {
        "checks": {
            words.format(**counts): results.get(name, "not checked")
            for name, words in _CHECKS.items()
        },
        "reruns": [one._asdict() for one in reruns],
        "not_checked": [untrained, *notes, *_NOT_CHECKED],
        "problems": [problem for problems in found.values() for problem in problems],
    }


def _lost_pages(root: Path, chapters: list[Path]) -> Iterator[Problem]:
    for name in parse_toc_yaml(root / "_toc.yml"):
        if not any((root / name).with_suffix(suffix).is_file() for suffix in (".ipynb", ".md")):
            yield Problem(name, "it is in the contents, _toc.yml, but its file is missing")
    for path in sorted((root / "book").rglob("*.ipynb")):
        page = path.relative_to(root)
        is_hidden = any(part.startswith(".") for part in page.parts)
        if page not in chapters and not is_hidden:
            yield Problem(page.as_posix(), "it is not in the contents, _toc.yml, so is not checked")


def _check_chapter(path: Path) -> replay.Replay:
    """Replay a chapter, unless it has changed since it ran."""
    try:
        notebook = nbformat.read(path, as_version=4)
        causes = checksums.mismatches(notebook)
    except (ValueError, nbformat.ValidationError) as error:
        causes = [f"it is no longer a notebook ({type(error).__name__})"]
    if causes:
        return replay.Replay(0, [], causes)
    result = replay.replay(path)
    listed = set(checksums.records_of(notebook))
    if lost := sorted(set(result.records) - listed):
        result.problems.append(f"it lost its list of records, or a part: {lost[0]} is not on it")
    elif not result.problems and (unused := sorted(listed - set(result.records))):
        result.problems.append(f"it lists the record {unused[0]}, which no recorded cell uses")
    return result


def note_records(path: Path) -> None:
    """Replay a chapter that has just run, and write into it which records its numbers need."""
    with replay.workers(1) as pool:
        result = pool.submit(replay.replay, path).result()
    if result.problems:
        raise ChapterFailed(
            f"{path.name} ran, but not its recorded cells alone: {'; '.join(result.problems)}"
        )
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata[checksums.KEY]["records"] = result.records
    nbformat.write(notebook, path)

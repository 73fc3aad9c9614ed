"""Checking the committed chapters: against their own checksums, and against the records."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat

from cpm_book import locations
from cpm_book.runs.verify import Problem, check_records, record_folders
from cpm_book.site import checksums, quotes, replay
from cpm_book.site.chapters import ChapterFailed, list_chapters


def audit_book(say: Callable[[str], None]) -> dict[str, Any]:
    """Check every record, while other processes check the chapters."""
    root = locations.project_root()
    paths = list(list_chapters(root).values())
    with replay.workers(min(2, len(paths) or 1)) as pool:
        # From the back, so that the ledger, which takes longest, starts first.
        running = pool.map(_check_chapter, [root / path for path in reversed(paths)])
        folders = record_folders()
        say(f"Recomputing {len(folders)} records and {len(paths)} chapters")
        problems = check_records(folders)
        replays = list(running)[::-1]
    for path, result in zip(paths, replays, strict=True):
        problems += [Problem(path.as_posix(), cause) for cause in result.problems]
    if not problems:  # A damaged chapter cannot be quoted.
        problems += [Problem(*mismatch) for mismatch in quotes.mismatches(root)]
    return {
        "records": len(folders),
        "chapters": len(paths),
        "cells": sum(result.cells for result in replays),
        "problems": problems,
    }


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
    if result.records and not checksums.records_of(notebook):
        result.problems.append("it lost its list of records, so its page would link to none")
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

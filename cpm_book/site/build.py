"""The steps of `cpm book`: copy the book to `_build/source`, run its chapters, and render it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from cpm_book import locations
from cpm_book.datasets import catalogue
from cpm_book.locks import try_lock
from cpm_book.site import cache, chapters, evidence, parallel, playground, record_pages, slides
from cpm_book.site.reader import handouts
from cpm_book.site.reader.book import Book
from cpm_book.site.reader.student import NOTICE, remove_solutions
from cpm_core.errors import InputError
from cpm_core.files import atomic_file

Say = Callable[[str], None]


@contextmanager
def copy_of_book() -> Iterator[Path]:
    """A fresh `_build/source`, which no other build may touch until the block ends."""
    root = locations.project_root()
    build = locations.output_root() / "_build"
    with try_lock(build / ".lock") as locked:
        if not locked:
            raise InputError(f"Another `cpm book` is writing to {build}. Wait for it.")
        source = build / "source"
        shutil.rmtree(source, ignore_errors=True)
        _copy(root / "book", source / "book")
        for name in ("_config.yml", "_toc.yml"):
            shutil.copyfile(root / name, source / name)
        yield source


def _copy(folder: Path, to: Path, *left_out: str) -> None:
    ignore = shutil.ignore_patterns(".*", *left_out)
    shutil.copytree(folder, to, ignore=ignore, copy_function=shutil.copyfile)


def plan_jobs(
    source: Path, parameters: Mapping[Path, dict[str, Any]], say: Say, *, force: bool, update: bool
) -> list[parallel.Job]:
    """A job for each chapter that must run. The others are given the outputs of their last run."""
    root = locations.project_root()
    shared_inputs = cache.shared_inputs(root, _missing_data(update, say))
    jobs = []
    for page, values in parameters.items():
        notebook = source / page
        last_run = cache.LastRun(notebook, values, shared_inputs)
        if not (force or update) and last_run.restore():
            say(f"{page.stem}: skipped, since its inputs are unchanged")
            continue
        last_run.forget()
        finish = partial(_update, notebook, root / page, last_run) if update else last_run.keep
        jobs.append(parallel.Job(notebook, values, finish))
    return jobs


def _update(notebook: Path, committed: Path, last_run: cache.LastRun) -> None:
    from cpm_book.site.audit import note_records

    note_records(notebook)
    chapters.copy_outputs(notebook, committed)
    last_run.keep()


def _missing_data(update: bool, say: Say) -> list[str]:
    """The names of the data sets that cannot be had."""
    causes = catalogue.unavailable()
    if causes and update:
        raise InputError(
            f"The committed chapters hold outputs from the real data. {' '.join(causes.values())}"
        )
    if causes:
        say("\n".join(causes.values()))
        say(
            f"Without {' or '.join(causes)}, the live cells run on the embedded data and name it. "
            "The recorded results are unaffected."
        )
        os.environ["CPM_OFFLINE"] = "1"  # so that no chapter waits for the same time-out again
    return list(causes)


def make_student_copy(source: Path, folder: Path) -> None:
    """Cut the solutions from the sources, so that nothing made from them can hold one."""
    shutil.rmtree(folder, ignore_errors=True)
    remove_solutions(source)
    for name, content in handouts.folder(Book(source), student=True).items():
        with atomic_file(folder / "notebooks" / name) as scratch:
            scratch.write_bytes(content)


def render(source: Path, site: Path, student: bool = False) -> None:
    # Sphinx warns only of pages that it reads afresh, so nothing of an earlier build may remain.
    shutil.rmtree(site, ignore_errors=True)
    # Pages show code with `literalinclude`, by the path that it has in a checkout.
    for package in cache.package_folders():
        _copy(package, source / package.name, "__pycache__", "_packaged")
    book = Book(source)
    _configure(book, student)
    playground.write_data(source)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    built = subprocess.run(
        [*command, str(source), "--warningiserror", "--keep-going", "--quiet"],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, "NO_COLOR": "1"},
    )
    if built.returncode:
        warnings = built.stderr.partition("Traceback")[0]
        raise chapters.ChapterFailed(f"The site did not build:\n{warnings or built.stderr}")
    html = source / "_build" / "html"
    record_pages.write_records(html, NOTICE if student else "")
    handouts.write_downloads(book, html, student)
    if slides.LINKED_FROM in book.pages:
        slides.write_decks(book, html, student)
    html.rename(site)


def _configure(book: Book, student: bool) -> None:
    """Add to the copy's `_config.yml` what depends on the commit, the edition and the address."""
    config = deepcopy(book.config)
    html = config.setdefault("html", {})
    html["extra_footer"] = evidence.footer(locations.project_root())
    if student:
        html["announcement"] = NOTICE
    config.update(handouts.launch_settings(book))
    (book.root / "_config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")

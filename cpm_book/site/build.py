"""`cpm book`: run copies of the chapters under `_build`, and render them."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from cpm_book import locations
from cpm_book.datasets import catalogue
from cpm_book.locks import try_lock
from cpm_book.site import cache, chapters, evidence, parallel, playground
from cpm_book.site.student import remove_solutions
from cpm_core.errors import InputError
from cpm_core.files import atomic_file
from cpm_core.names import choose

Say = Callable[[str], None]


def build_book(
    chapter: str | Sequence[str] | None,
    parameters: Mapping[str, str],
    run: bool,
    update: bool,
    say: Say,
    *,
    student: bool = False,
    force: bool = False,
    jobs: int | None = None,
) -> Path:
    """Build the site, and return its first page. Chapters not run show their committed outputs."""
    root, out = locations.project_root(), locations.output_root()
    everything = chapters.list_chapters(root)
    asked = [chapter] if isinstance(chapter, str) else chapter or []
    chosen = {choose(Path(name).stem, everything, "chapter") for name in asked if name}
    names = [name for name in everything if name in chosen or not chosen]
    if not run and (update or force or parameters):
        raise InputError(
            "--no-run shows the committed outputs, "
            "so it takes no --update, --force, --profile or -p."
        )
    if update and (parameters or root != locations.checkout()):
        raise InputError(
            "--update rewrites a checkout's chapters from their defaults. "
            "Run it in one, with no --profile or -p."
        )
    settings = chapters.read_parameters(parameters, [root / everything[name] for name in names])
    missing = _find_data(update, say) if run else []

    with _alone_in(out / "_build") as build:
        source = _copy_sources(root, build / "source")
        if run:
            shared, todo = cache.shared_inputs(root, missing), []
            for name, values in zip(names, settings, strict=True):
                copy = source / everything[name]
                last = cache.LastRun(copy, values, shared)
                if not (force or update) and last.restore():
                    say(f"{name}: skipped, since its inputs are unchanged")
                    continue
                last.forget()
                committed = root / everything[name] if update else None
                todo.append(parallel.Job(copy, values, partial(_finish, copy, last, committed)))
            parallel.run_jobs(todo, jobs or parallel.default_lanes(), out, say)

        site = build / "html"
        if student:
            site = _student_copy(source, build / "student")
            say(f"Wrote the notebooks without solutions to {site.with_name('notebooks')}")
        say("Rendering the site")
        evidence.add_evidence(source, everything.values())
        _render(source, site, evidence.built_from(root))
    return site / "index.html"


@contextmanager
def _alone_in(build: Path) -> Iterator[Path]:
    with try_lock(build / ".lock") as ours:
        if not ours:
            raise InputError(f"Another `cpm book` is writing to {build}. Wait for it.")
        yield build


def _finish(copy: Path, last: cache.LastRun, committed: Path | None) -> None:
    if committed:
        from cpm_book.site.audit import note_records

        note_records(copy)
        with atomic_file(committed) as scratch:
            shutil.copyfile(copy, scratch)
    last.keep()


def _find_data(update: bool, say: Say) -> list[str]:
    """The data sets that cannot be had."""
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


def _copy(folder: Path, to: Path, *left_out: str) -> None:
    ignore = shutil.ignore_patterns(".*", *left_out)
    shutil.copytree(folder, to, ignore=ignore, copy_function=shutil.copyfile)


def _copy_sources(root: Path, source: Path) -> Path:
    shutil.rmtree(source, ignore_errors=True)
    _copy(root / "book", source / "book")
    for name in ("_config.yml", "_toc.yml"):
        shutil.copyfile(root / name, source / name)
    return source


def _student_copy(source: Path, folder: Path) -> Path:
    """Cut the solutions from the sources, so that nothing made from them can hold one."""
    shutil.rmtree(folder, ignore_errors=True)
    remove_solutions(source)
    _copy(source / "book", folder / "notebooks", "_static")
    return folder / "html"


def _configure(source: Path, footer: str) -> None:
    path = source / "_config.yml"
    config: dict[str, Any] = yaml.safe_load(path.read_text(encoding="utf-8")) or {}
    config.setdefault("html", {})["extra_footer"] = f'<p class="built-from">{footer}</p>'
    path.write_text(yaml.safe_dump(config), encoding="utf-8")


def _render(source: Path, site: Path, footer: str) -> None:
    # Sphinx warns only of pages that it reads afresh, so nothing of an earlier build may remain.
    shutil.rmtree(site, ignore_errors=True)
    _configure(source, footer)
    playground.write_data(source)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    options = ["--warningiserror", "--keep-going", "--quiet"]
    plain = {**os.environ, "NO_COLOR": "1"}
    built = subprocess.run(
        [*command, str(source), *options],
        capture_output=True,
        text=True,
        errors="replace",
        env=plain,
    )
    if built.returncode:
        raise chapters.ChapterFailed(
            f"The site did not build:\n{built.stderr.partition('Traceback')[0] or built.stderr}"
        )
    evidence.copy_records(source / "_build" / "html")
    (source / "_build" / "html").rename(site)

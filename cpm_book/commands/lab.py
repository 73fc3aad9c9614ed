"""`cpm lab`."""

import os
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from cpm_book import locations
from cpm_book.commands import say
from cpm_core.errors import InputError

# Jupyter's classes whose settings can name a folder. Those of a subclass come before its parent's.
_HAVE_FOLDERS = (
    "ServerApp",
    "FileContentsManager",
    "AsyncFileContentsManager",
    "LargeFileManager",
    "AsyncLargeFileManager",
)


def register(app: typer.Typer) -> None:
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lab)


def lab(
    context: typer.Context,
    chapter: Annotated[str | None, Option(help="Open this chapter, not the contents.")] = None,
    folder: Annotated[Path | None, Option(help="Where your copy is kept. Default: lab.")] = None,
    student: Annotated[bool, Option("--student", help="Leave out the solutions.")] = False,
    no_open: Annotated[
        bool, Option("--no-open", help="Only write the notebooks, as for VS Code.")
    ] = False,
) -> None:
    """Open JupyterLab on your own copy of the chapters. Other options go to JupyterLab."""
    if no_open and context.args:
        raise InputError(f"--no-open starts no JupyterLab, so leave out {' '.join(context.args)}.")
    if context.args and not context.args[0].startswith("-"):
        raise InputError(f"To open one chapter, write --chapter {context.args[0]}.")
    if not no_open and not find_spec("jupyterlab"):
        raise InputError('`cpm lab` needs JupyterLab. In the checkout: pip install ".[lab]"')
    from cpm_book.site.chapters import choose_chapters
    from cpm_book.site.reader import handouts, workspace
    from cpm_book.site.reader.book import Book, MarkupError
    from cpm_book.site.reader.links import path_in_folder

    root = locations.project_root()
    first = choose_chapters(root, [chapter])[0] if chapter else handouts.START
    folder = (folder or _default_folder(workspace.WRITTEN)).resolve()
    if folder.is_relative_to(root.resolve() / "book"):
        raise InputError(f"{folder} holds the book's own sources. Choose a new or empty folder.")
    if folder.is_relative_to(locations.output_root().resolve() / "_build"):
        raise InputError("`cpm book` empties folders in _build. Keep your work somewhere else.")
    book = Book(root)
    pages = [path_in_folder(page) for page in (handouts.START, *book.pages)]
    if not student and workspace.is_student_copy(folder, pages):
        say("This copy is the student edition, and stays so.")
        student = True
    try:
        files = handouts.folder(book, student)
    except MarkupError as error:
        raise InputError(str(error)) from None
    for name in workspace.refresh(folder, files):
        say(f"Kept your {name}. For the book's newer version, rename yours and run this again.")
    say(f"Your notebooks are in {folder}")
    if not no_open:
        _open_jupyterlab(folder, path_in_folder(first), context.args)


def _default_folder(marker: str) -> Path:
    """The copy that holds the current folder, or else `lab`."""
    here = Path.cwd()
    copies = (folder for folder in (here, *here.parents) if (folder / marker).is_file())
    return next(copies, locations.output_root() / "lab")


def _open_jupyterlab(folder: Path, first: str, options: list[str]) -> None:
    # The kernel, and `cpm` in a terminal, must be this environment's and not the user's own.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    from jupyterlab.labapp import main

    # The reader's own settings stand, apart from those that say where to start.
    start = [f"--{kind}.root_dir={folder}" for kind in (*_HAVE_FOLDERS, "MappingKernelManager")]
    start += [f"--{kind}.preferred_dir={folder}" for kind in _HAVE_FOLDERS]
    start += [f"--{kind}.default_url=/lab/tree/{first}" for kind in ("LabApp", "ServerApp")]
    main([*start, *options])

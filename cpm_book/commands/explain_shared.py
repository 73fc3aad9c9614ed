"""What the two `cpm explain` commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from cpm_book.commands import say
from cpm_explain.options import Settings

if TYPE_CHECKING:
    from cpm_explain.reading.user_files import UserFile


def add_command(app: typer.Typer, run: Callable[[Any], None], options: type) -> None:
    """Make `run` a command, with a flag for each field of the dataclass `options`."""

    def command(**given: Any) -> None:
        run(options(**given))

    flags = inspect.signature(options).parameters.values()
    shared_last = sorted(flags, key=lambda flag: hasattr(Settings, flag.name))
    vars(command)["__signature__"] = inspect.Signature(shared_last)  # Typer reads the flags here.
    app.command(run.__name__, help=run.__doc__)(command)


def read_and_warn(path: Path, sheet: str | None, encoding: str | None) -> "UserFile":
    """Warn at once, because a wrong encoding may show first as a column that is not found."""
    from cpm_explain.reading.user_files import ENCODING_WARNING, read_file

    file = read_file(path, sheet, encoding)
    if ENCODING_WARNING in file.notes:
        say(f"Note: {ENCODING_WARNING}")
    return file

"""`cpm explain table` and `cpm explain text`."""

import inspect
from collections.abc import Callable
from typing import Any

import typer

from cpm_book.commands import say
from cpm_explain.options import Settings
from cpm_explain.table.options import TableOptions
from cpm_explain.text.options import TextOptions


def table(options: TableOptions) -> object:
    """Explain a model of a table by concepts. Give --prediction, --model or --target."""
    from cpm_explain.table.report import make_report

    models = options.model, options.against
    return make_report(options.file, *models, options.concepts, options, options.out, say)


def text(options: TextOptions) -> object:
    """Explain a text model by the concepts in your texts, and write a report."""
    from cpm_explain.text.report import make_report

    return make_report(options.file, options.model, options, options.out, say)


def register(app: typer.Typer) -> None:
    about = "Explain your own model, from a file to a report."
    explain = typer.Typer(help=about, no_args_is_help=True, rich_markup_mode=None)
    _add_command(explain, table, TableOptions)
    _add_command(explain, text, TextOptions)
    app.add_typer(explain, name="explain")


def _add_command(app: typer.Typer, make_report: Callable[[Any], object], options: type) -> None:
    """Make a command with a flag for each field of the dataclass `options`."""

    def command(**given: Any) -> None:
        from cpm_explain.reports.folder import PAGE

        print(make_report(options(**given)))
        print(f"\nOpen {(given['out'] / PAGE).resolve().as_uri()}")

    flags = inspect.signature(options).parameters.values()
    shared_last = sorted(flags, key=lambda flag: hasattr(Settings, flag.name))
    vars(command)["__signature__"] = inspect.Signature(shared_last)  # Typer reads the flags here.
    app.command(make_report.__name__, help=make_report.__doc__)(command)

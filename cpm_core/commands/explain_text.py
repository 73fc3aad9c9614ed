"""`cpm explain text`."""

import typer


def register(explain: typer.Typer) -> None:
    pass

"""`cpm explain table`."""

import typer


def register(explain: typer.Typer) -> None:
    pass

"""`cpm explain text`."""


def register(_: object) -> None:
    """`explain_table.register` adds both commands."""

"""The longer `cpm` commands. Each imports what it needs only when it runs."""

import sys
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print JSON alone.")]
PROFILE_HELP = "quick, book or paper."


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)

"""The arguments that both `cpm explain` commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

File = Annotated[Path, Argument(help="CSV, Excel (.xlsx), Parquet or JSON lines.")]
Out = Annotated[Path, Option(help="A new or empty folder, or this same run's own.")]
Sheet = Annotated[str | None, Option(help="A workbook's sheet. Default: the longest.")]
Encoding = Annotated[str | None, Option(help="Such as cp1250, if the detected one is wrong.")]

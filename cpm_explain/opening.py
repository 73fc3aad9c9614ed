"""Opening the data that a report explains."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from cpm_explain.options import Say, Settings
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_files import ENCODING_WARNING, read_file


def open_source(data: Any, settings: Settings, say: Say) -> Source:
    """`data` is a file's path, or a table in memory."""
    if isinstance(data, str | PathLike):
        path = Path(data)
        source = Source.of_file(read_file(path, settings.sheet, settings.encoding), path)
    else:
        source = Source.of_frame(data)
    # Said at once, because a wrong encoding may show first as a column that is not found.
    if ENCODING_WARNING in source.file.notes:
        say(f"Note: {ENCODING_WARNING}")
    return replace(source, file=source.file.with_missing(settings.missing))

"""Finding the submitted notebooks, and reading them without running them."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from cpm_book.assignments.catalogue import template
from cpm_book.assignments.senders import RECEIPT
from cpm_core.errors import InputError

_LARGEST_FILE = 50_000_000
_SEED = re.compile(r"^SEED *= *(\d{1,20})\b", re.MULTILINE)
_STUDENT = re.compile(r"^STUDENT *=(.*)", re.MULTILINE)
# "## My conclusion:", "**Conclusions**" or "Conclusion. The pump...", but no sentence's start.
_HEADING = re.compile(
    r"^[#*_ ]*(my |our |the written )?conclusions?( \(.*?\))?( *[:.*_#]+ *| *$)",
    re.MULTILINE | re.IGNORECASE,
)


class Submission(NamedTuple):
    code: dict[int, str]  # by the cell's place in the notebook, from 1
    tagged: dict[str, int]  # the place of the last cell with each tag
    seed: int | None
    student: str  # as the notebook has it
    conclusion: str


def read_folder(folder: Path, assignment: str) -> dict[PurePosixPath, Submission | str]:
    """Each file in a folder or a zip file: its notebook, or why it is none."""
    if not folder.is_dir() and not zipfile.is_zipfile(folder):
        raise InputError(f"{folder} is not a folder or a zip file. Put the notebooks in one.")
    top = folder if folder.is_dir() else zipfile.Path(folder)
    found = dict(_read_below(top, PurePosixPath(), assignment))
    if not found:
        raise InputError(f"{folder} has no files. Give the folder of submitted notebooks.")
    return found


def _read_below(folder: Any, place: PurePosixPath, assignment: str) -> Iterator[tuple]:
    for entry in sorted(folder.iterdir(), key=lambda one: one.name):
        path = place / entry.name
        # Hidden files include Jupyter's checkpoints.
        if entry.name.startswith((".", "__MACOSX")) or RECEIPT.fullmatch(entry.name):
            continue
        if isinstance(entry, Path) and entry.is_symlink() and not entry.is_file():
            yield path, "The file is a link to a folder or a device, and was not followed."
            continue
        try:
            if entry.is_dir():
                yield from _read_below(entry, path, assignment)
                continue
            with entry.open("rb") as file:
                content = file.read(_LARGEST_FILE + 1)
            if len(content) > _LARGEST_FILE:
                yield path, f"The file is larger than {_LARGEST_FILE // 10**6} MB."
            elif path.suffix.lower() == ".zip" and ".zip" not in str(place).lower():
                yield from _read_below(zipfile.Path(io.BytesIO(content)), path, assignment)
            else:
                yield path, read_submission(content, assignment)
        except OSError as error:
            yield path, f"The file cannot be opened: {error.strerror or error}."
        except Exception:  # Damaged JSON and damaged archives raise errors of many kinds.
            yield path, "The file is not a Jupyter notebook, or is damaged."


def read_submission(content: bytes, assignment: str) -> Submission:
    """Stored outputs and the kernel's name are ignored."""
    cells = dict(enumerate(json.loads(content)["cells"], 1))
    texts = {place: "".join(cell["source"]).replace("\r\n", "\n") for place, cell in cells.items()}
    code = {place: texts[place] for place, cell in cells.items() if cell["cell_type"] == "code"}
    tagged = {
        str(tag): place
        for place in cells
        for tag in cells[place].get("metadata", {}).get("tags", [])
    }
    seed, student = (pattern.search("\n".join(code.values())) for pattern in (_SEED, _STUDENT))
    conclusion = _conclusion(texts, code, tagged, assignment)
    return Submission(
        code, tagged, int(seed[1]) if seed else None, student[1] if student else "", conclusion
    )


def _conclusion(
    texts: dict[int, str], code: dict[int, str], tagged: dict[str, int], assignment: str
) -> str:
    """The student's own prose from the first heading on, or else their code from the last."""
    starts = [p for p in texts if _HEADING.search(texts[p]) or p == tagged.get("conclusion")]
    first = starts[0] if starts else max((p for p in code if code[p].strip()), default=0)
    prose = [text for place, text in texts.items() if place >= first and place not in code]
    as_code = [text for place, text in code.items() if starts and place >= starts[-1]]
    given = set(template(assignment).splitlines()) - {""}
    for cells in (prose, as_code):
        own = [line for line in "\n\n".join(cells).splitlines() if line not in given]
        if conclusion := _HEADING.sub("", "\n".join(own)).strip():
            return re.sub(r"\n{3,}", "\n\n", conclusion)
    return ""

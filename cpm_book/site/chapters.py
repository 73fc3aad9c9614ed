"""The book's notebooks: finding them, checking their parameters, and running them."""

import ast
import io
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from sphinx_external_toc.parsing import parse_toc_yaml

from cpm_book.notebooks import KEY, code_cells, first_error, has_tag, tidy
from cpm_book.site import checksums
from cpm_core.errors import InputError
from cpm_core.files import atomic_file
from cpm_core.names import choose, fold
from cpm_core.proxy.settings import BACKBONES, PROFILES

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LARGEST = 4_000_000_000  # below 2**32, with room for the offsets that chapters add to a seed


class ChapterFailed(RuntimeError):
    """The message shows the cell and its error."""


def list_chapters(root: Path) -> dict[str, Path]:
    """Each notebook's name and its path below `root`, in reading order."""
    pages = (Path(name).with_suffix(".ipynb") for name in parse_toc_yaml(root / "_toc.yml"))
    return {page.stem: page for page in pages if (root / page).is_file()}


def choose_chapters(root: Path, names: Sequence[str] | None) -> list[Path]:
    """The named chapters, or all if none is named: their paths below `root`, in reading order."""
    pages = list_chapters(root)
    chosen = {choose(Path(name).stem, pages, "chapter") for name in names or [] if name}
    return [page for name, page in pages.items() if name in chosen or not chosen]


def default_parameters(notebook: Path) -> dict[str, Any]:
    cells = nbformat.read(notebook, as_version=4).cells
    sources = [cell.source for cell in cells if has_tag(cell, "parameters")]
    assignments = [
        line for line in ast.parse("\n".join(sources)).body if isinstance(line, ast.Assign)
    ]
    return {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in assignments}


def read_parameters(
    given: Mapping[str, str], root: Path, pages: Sequence[Path]
) -> dict[Path, dict[str, Any]]:
    """For each page, those of `given` that it takes, with the types of its defaults.

    papermill alone would only warn of a misspelt name, and then run for minutes without it.
    """
    defaults = {page: default_parameters(root / page) for page in pages}
    known = sorted(set().union(*defaults.values()))
    named = {choose(name, known, "parameter"): text for name, text in given.items()}
    return {
        page: {
            name: _parse_value(name, text, own[name]) for name, text in named.items() if name in own
        }
        for page, own in defaults.items()
    }


def _parse_value(name: str, text: str, default: Any) -> Any:
    if name == "profile":
        return choose(text, PROFILES, "profile")
    if name == "backbone":
        return _parse_backbone(text)
    if isinstance(default, bool):
        return _BOOLEANS[choose(text, _BOOLEANS, f"value of {name}")]
    if isinstance(default, int | float):
        return _parse_number(name, text, default)
    if not isinstance(default, list | tuple):
        return text
    with suppress(ValueError, SyntaxError):
        if isinstance(value := ast.literal_eval(text), list | tuple):
            return list(value)
    raise InputError(f"The parameter {name} takes a list such as {list(default)}, not {text!r}.")


def _parse_number(name: str, text: str, default: float) -> float:
    try:
        number = type(default)(text)
    except ValueError:
        raise InputError(
            f"The parameter {name} takes a number such as {default}, not {text!r}."
        ) from None
    least = 0 if default >= 0 else -_LARGEST
    if not least <= number <= _LARGEST:
        raise InputError(
            f"The parameter {name} must be from {least:,} to {_LARGEST:,}, not {text}."
        )
    return number


@cache
def _parse_backbone(text: str) -> str:
    if fold(text) in BACKBONES:
        return fold(text)
    from cpm_book.models.backbones import backbone_shape

    try:
        backbone_shape(text)
    except InputError as error:
        raise InputError(f"{error} The built-in backbones are {', '.join(BACKBONES)}.") from None
    return text


class _LabelledStderr(io.TextIOBase):
    """A chapter's progress bars and warnings as whole lines, which two chapters cannot garble."""

    def __init__(self, name: str) -> None:
        self._name = name

    def write(self, text: str) -> int:
        for line in filter(str.strip, text.splitlines()):
            print(f"  {self._name}: {line.rstrip()}", file=sys.stderr, flush=True)
        return len(text)


def execute(notebook: Path, parameters: dict[str, Any], cwd: Path) -> None:
    """Run a notebook and write its outputs into it. Its progress bars and warnings go to stderr."""
    # The kernel must be this environment's, whatever "python3" the user has registered elsewhere.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    try:
        executed = papermill.execute_notebook(
            nbformat.read(notebook, as_version=4),  # papermill would fill in the braces of a path
            None,
            parameters=parameters,
            kernel_name="python3",
            cwd=cwd,
            progress_bar=False,
            stderr_file=_LabelledStderr(notebook.stem),
            request_save_on_cell_execute=False,
            extra_arguments=["--log-level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        raise _failure(notebook, error.source, error) from error
    except DeadKernelError as error:
        raise ChapterFailed(
            f"{notebook.name} lost its kernel. Unless a cell ends it, memory ran out: try --jobs 1."
        ) from error
    if stop := first_error(executed):  # papermill takes `sys.exit()` for a good end
        cell, output = stop
        raise _failure(notebook, cell.source, output)
    nbformat.write(checksums.add_checksums(tidy(executed)), notebook)


def _failure(notebook: Path, source: str, error: Any) -> ChapterFailed:
    return ChapterFailed(
        f"{notebook.name} failed in this cell:\n\n{source}\n\n{error.ename}: {error.evalue}"
    )


def copy_outputs(executed: Path, to: Path) -> None:
    """Put a run's outputs into the chapter as it now stands, which its author may have edited."""
    ran = nbformat.read(executed, as_version=4)
    saved = nbformat.read(to, as_version=4) if to.is_file() else None
    if saved is None or _code(saved) != _code(ran):
        raise ChapterFailed(
            f"The code of {to.name} was changed while it ran. It is left as you saved it, with its "
            "old outputs. Run the command again."
        )
    for cell, fresh in zip(code_cells(saved), code_cells(ran), strict=True):
        cell.update(outputs=fresh.outputs, execution_count=fresh.execution_count)
    saved.metadata[KEY] = ran.metadata[KEY]
    with atomic_file(to) as scratch:
        nbformat.write(tidy(saved), scratch)


def _code(notebook: Any) -> list[tuple[str, list[str]]]:
    return [(cell.source, cell.metadata.get("tags", [])) for cell in code_cells(notebook)]

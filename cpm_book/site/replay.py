"""Running a chapter's `recorded` cells again, with no model and no data set, and comparing."""

import ast
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import numpy as np
from IPython.core.inputtransformer2 import TransformerManager
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from IPython.utils.capture import capture_output
from threadpoolctl import threadpool_limits
from traitlets.config import Config

from cpm_book.notebooks import code_cells, has_tag
from cpm_book.runs.records import Record

TAG = "recorded"
_MODEL_LIBRARIES = {"torch", "transformers", "captum", "datasets", "huggingface_hub"}
_SEARCH_KEYS = {"kind", "spec", "black_box", "weights_sha256"}  # read to find a record, not use it


class Replay(NamedTuple):
    """How many cells were replayed, the records that they used, and what went wrong."""

    cells: int
    records: list[str]
    problems: list[str]


@contextmanager
def workers(count: int) -> Iterator[ProcessPoolExecutor]:
    """Processes to call `replay` in. They can reach neither a model nor a data set."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as empty_folder,
        ProcessPoolExecutor(count, context, _isolate, (empty_folder,)) as pool,
    ):
        yield pool


class _ModelImportBlocker:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _MODEL_LIBRARIES:
            raise ModuleNotFoundError(f"a recorded cell may not import {name}", name=name)


def _isolate(empty_folder: str) -> None:
    os.environ.update(dict.fromkeys(["CPM_DATA_DIR", "CPM_CACHE_DIR", "IPYTHONDIR"], empty_folder))
    os.environ.update(CPM_OFFLINE="1", CPM_PROGRESS="0", MPLBACKEND="agg")
    sys.meta_path.insert(0, _ModelImportBlocker)
    # Only now, since matplotlib reads MPLBACKEND on import.
    from cpm_book.lessons.display import SKIP_DRAWING, start

    os.environ[SKIP_DRAWING] = "1"
    threadpool_limits(1)
    InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    start()


def replay(path: Path) -> Replay:
    """Run the parameters and the recorded cells. Of the rest, only the imports that those use."""
    cells = code_cells(nbformat.read(path, as_version=4))
    recorded = [cell for cell in cells if has_tag(cell, TAG)]
    if not recorded:
        return Replay(0, [], [])
    tree = ast.parse("\n".join(cell.source for cell in recorded))
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    variables: dict[str, Any] = {"__name__": "__main__"}
    problems = []
    with _noting_records() as records:
        for number, cell in enumerate(cells, 1):
            whole = has_tag(cell, TAG) or has_tag(cell, "parameters")
            try:
                outputs = _run(cell.source if whole else _imports(cell.source, used), variables)
            except (Exception, SystemExit) as error:
                problem = f"code cell {number} fails on the records: {error!r}."
                if isinstance(error, NameError):
                    problem += f' Tag the cell that makes it "{TAG}".'
                problems.append(problem)
                break
            if has_tag(cell, TAG) and (difference := _difference(cell.outputs, outputs)):
                problems.append(f"code cell {number} {difference}")
    return Replay(len(recorded), sorted(records), problems)


@contextmanager
def _noting_records() -> Iterator[set[str]]:
    """The paths of the records used in the block. Only a worker process is ever watched so."""
    paths = set()
    plain = {name: vars(Record)[name] for name in ("__getitem__", "arrays")}

    def item(record: Record, key: str) -> Any:
        if key not in _SEARCH_KEYS:
            paths.add(record.path)
        return record.content[key]

    def arrays(record: Record) -> Any:  # even if an earlier chapter has opened them
        paths.add(record.path)
        return plain["arrays"].__get__(record)

    def set_attributes(attributes: dict[str, Any]) -> None:
        for name, attribute in attributes.items():
            setattr(Record, name, attribute)

    set_attributes({"__getitem__": item, "arrays": property(arrays)})
    try:
        yield paths
    finally:
        set_attributes(plain)


def _imports(source: str, used: set[str]) -> str:
    """A cell's import statements, for the names in `used` alone."""
    kept = []
    for line in ast.parse(TransformerManager().transform_cell(source)).body:
        if isinstance(line, ast.Import | ast.ImportFrom):
            line.names = [n for n in line.names if (n.asname or n.name.split(".")[0]) in used]
            if line.names:
                kept.append(ast.unparse(line))
    return "\n".join(kept)


def _run(source: str, variables: dict[str, Any]) -> list[dict[str, Any]]:
    """A cell's outputs, in a notebook's form. As there, a last expression shows its value."""
    tree = ast.parse(source)
    last_value = "None"
    if tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";"):
        last_value = ast.unparse(tree.body.pop())
    with capture_output() as captured:
        exec(compile(tree, "<cell>", "exec"), variables)
        if (value := eval(last_value, variables)) is not None:
            display(value)
    shown = [{"data": one.data, "metadata": one.metadata} for one in captured.outputs]
    return [*shown, {"text": captured.stdout}]


def _shown(outputs: Sequence[Mapping[str, Any]]) -> Iterator[Any]:
    """Each line of text that the outputs hold, and a summary of each figure's numbers."""
    yield from "".join(output.get("text", "") for output in outputs).splitlines()
    for output in outputs:
        data = output.get("data", {})
        metadata = output.get("metadata", {})
        if "image/png" in data:
            if plotted := metadata.get("image/png", {}).get("plotted"):
                yield plotted
            continue
        glued = metadata.get("scrapbook", {}).get("name")
        # Plain text first, since it makes the clearest message.
        for kind in sorted(data, key=lambda kind: (kind != "text/plain", kind)):
            yield from [f"{glued} = {data[kind]}"] if glued else str(data[kind]).splitlines()


def _difference(stored: Sequence[Mapping[str, Any]], fresh: Sequence[Mapping[str, Any]]) -> str:
    """The first difference between two lists of outputs, in words. Empty if there is none."""
    for old, new in zip_longest(_shown(stored), _shown(fresh), fillvalue=""):
        if isinstance(old, list) or isinstance(new, list):
            if np.shape(old) != np.shape(new) or not np.allclose(old, new, rtol=1e-6, atol=1e-6):
                return "shows a figure of other numbers than the records give"
            continue
        # Spaces do not count, since one wider cell moves them in every line of a table.
        old = " ".join(old.split())
        new = " ".join(new.split())
        if old != new:
            start = max(0, len(os.path.commonprefix([old, new])) - 60)
            excerpt = slice(start, start + 160)
            return f"shows {old[excerpt]!r}, but the records give {new[excerpt]!r}"
    return ""

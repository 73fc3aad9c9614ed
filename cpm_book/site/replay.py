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
from unittest import mock

import nbformat
import numpy as np

from cpm_book.runs.records import Record
from cpm_book.site.checksums import code_cells, has_tag

TAG = "recorded"
_MODEL_LIBRARIES = {"torch", "transformers", "captum", "datasets", "huggingface_hub"}
_LOOK_UPS = {"kind", "spec", "black_box", "weights_sha256"}  # read to find a record, not to use it


class Replay(NamedTuple):
    cells: int
    records: list[str]
    causes: list[str]


@contextmanager
def workers(count: int) -> Iterator[ProcessPoolExecutor]:
    """Processes to call `replay` in. They can reach neither a model nor a data set."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as empty,
        ProcessPoolExecutor(count, context, _isolate, (empty,)) as pool,
    ):
        yield pool


class _NoModels:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _MODEL_LIBRARIES:
            raise ModuleNotFoundError(f"a recorded cell may not import {name}", name=name)


def _isolate(empty: str) -> None:
    os.environ.update(dict.fromkeys(["CPM_DATA_DIR", "CPM_CACHE_DIR", "IPYTHONDIR"], empty))
    os.environ.update(CPM_OFFLINE="1", CPM_PROGRESS="0", MPLBACKEND="agg")
    sys.meta_path.insert(0, _NoModels)
    from IPython.core.interactiveshell import InteractiveShell
    from matplotlib.figure import Figure
    from threadpoolctl import threadpool_limits
    from traitlets.config import Config

    from cpm_book.lessons import start

    threadpool_limits(1)
    InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    # A figure is compared by the numbers plotted in it, so its pixels need not be drawn.
    mock.patch.object(Figure, "savefig").start()
    start()


def replay(path: Path) -> Replay:
    """Run the parameters and the recorded cells. Of the rest, only the imports that those use."""
    cells = code_cells(nbformat.read(path, as_version=4))
    tagged = [cell for cell in cells if has_tag(cell, TAG)]
    used = {
        node.id
        for cell in tagged
        for node in ast.walk(ast.parse(cell.source))
        if isinstance(node, ast.Name)
    }
    names: dict[str, Any] = {"__name__": "__main__"}
    causes = []
    with _watching_records() as consulted:
        for number, cell in enumerate(cells if tagged else [], 1):
            try:
                if has_tag(cell, TAG):
                    difference = _difference(_shown(cell.outputs), _shown(_run(cell.source, names)))
                    causes += [f"code cell {number} {difference}"] if difference else []
                elif has_tag(cell, "parameters"):
                    _run(cell.source, names)
                else:
                    _run(_imports(cell.source, used), names)
            except Exception as error:
                hint = f' Tag the cell that makes it "{TAG}".' * isinstance(error, NameError)
                causes.append(f"code cell {number} fails on the records: {error!r}.{hint}")
                break
    return Replay(len(tagged), sorted(consulted), causes)


@contextmanager
def _watching_records() -> Iterator[set[str]]:
    consulted, read = set(), Record.__getitem__

    def watched(record: Record, key: str) -> Any:
        if key not in _LOOK_UPS:
            consulted.add("/".join(record.folder.parts[-2:]))
        return read(record, key)

    with mock.patch.object(Record, "__getitem__", watched):
        yield consulted


def _imports(source: str, used: set[str]) -> str:
    from IPython.core.inputtransformer2 import TransformerManager

    kept = []
    for line in ast.parse(TransformerManager().transform_cell(source)).body:
        if isinstance(line, ast.Import | ast.ImportFrom):
            line.names = [n for n in line.names if (n.asname or n.name.split(".")[0]) in used]
            kept += [ast.unparse(line)] if line.names else []
    return "\n".join(kept)


def _run(source: str, names: dict[str, Any]) -> list[dict[str, Any]]:
    """A cell's outputs, in a notebook's form."""
    from IPython.display import display
    from IPython.utils.capture import capture_output

    tree = ast.parse(source)
    last = tree.body[-1] if tree.body and not source.rstrip().endswith(";") else None
    value = last.value if isinstance(last, ast.Expr) else None
    tree.body = tree.body[:-1] if value else tree.body
    with capture_output() as captured:
        exec(compile(tree, "<cell>", "exec"), names)
        result = eval(compile(ast.Expression(value), "<cell>", "eval"), names) if value else None
        if result is not None:
            display(result)
    shown = [{"data": one.data, "metadata": one.metadata} for one in captured.outputs]
    return [*shown, {"text": captured.stdout}]


def _shown(outputs: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Each line of text that the outputs hold, and a summary of each figure's numbers."""
    items: list[Any] = "".join(output.get("text", "") for output in outputs).splitlines()
    for output in outputs:
        data, metadata = output.get("data", {}), output.get("metadata", {})
        if "image/png" in data:
            plotted = metadata.get("image/png", {}).get("plotted")
            items += [] if plotted is None else [plotted]
            continue
        name = metadata.get("scrapbook", {}).get("name")
        # Plain text first, since it makes the clearest message.
        for kind in sorted(data, key=lambda kind: (kind != "text/plain", kind)):
            items += [f"{name} = {data[kind]}"] if name else str(data[kind]).splitlines()
    return items


def _difference(stored: list[Any], fresh: list[Any]) -> str:
    for then, now in zip_longest(stored, fresh, fillvalue=""):
        if isinstance(then, list) or isinstance(now, list):
            if np.shape(then) != np.shape(now) or not np.allclose(then, now, rtol=1e-6, atol=1e-6):
                return "shows a figure of other numbers than the records give"
        elif then.split() != now.split():  # one wider cell moves the spaces of a table's every line
            then, now = " ".join(then.split()), " ".join(now.split())
            start = max(0, len(os.path.commonprefix([then, now])) - 60)
            then, now = then[start : start + 160], now[start : start + 160]
            return f"shows {then!r}, but the records give {now!r}"
    return ""

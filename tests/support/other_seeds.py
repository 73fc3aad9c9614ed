"""Running a chapter on another seed, as a student would, at a small part of a kernel's cost."""

import dis
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from types import CodeType

import nbformat

from cpm_book.notebooks import code_cells, has_tag

# Imported once, by the process from which every run is forked.
LIBRARIES = [
    "IPython.core.interactiveshell",
    "captum.attr",
    "cpm_book.lessons.live",
    "cpm_book.lessons.runs",
    "cpm_book.lessons.toy",
    "datasets",
    "seaborn",
    "sklearn.ensemble",
    "torch._dynamo",
]
MOST_GB = 1.6  # Binder allows 2, and Jupyter's server and kernel need some


def names_of(source):
    """The global names that a cell reads before it sets them, and those that it sets."""
    module = compile(source, "<cell>", "exec")
    read = set()
    written = set()
    blocks = [module]
    for block in blocks:  # the cell, and then the functions in it
        blocks += [value for value in block.co_consts if isinstance(value, CodeType)]
        for step in dis.get_instructions(block):
            if step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in written:
                read.add(step.argval)
            elif step.opname == "STORE_NAME" and block is module:
                written.add(step.argval)
    return read, written


def cells_to_run(cells):
    """All but the `recorded` cells whose names no other cell needs.

    `cpm verify` shows that those give their outputs from the records and the parameters alone.
    """
    if any(has_tag(cell, "recorded") and "seed" in names_of(cell.source)[0] for cell in cells):
        return cells
    kept = []
    needed = set()
    for cell in reversed(cells):
        read, written = names_of(cell.source)
        if not has_tag(cell, "recorded") or written & needed:
            kept.insert(0, cell)
            needed = (needed - written) | read
    return kept


def share_toy_proxies(folder):
    """Several chapters train the very same toy proxy. Only the first of them now does."""
    from cpm_book.lessons import toy
    from cpm_core import CausalProxy
    from cpm_core.files import digest

    train = toy.toy_proxy

    def toy_proxy(black_box, corpus, method, seed=0, **changes):
        weights = [float(one.detach().sum()) for one in black_box.network.parameters()]
        kept = folder / digest([weights, list(corpus.inclusive["text"]), method, seed, changes])
        if kept.exists():
            return CausalProxy.load(kept)
        proxy = train(black_box, corpus, method, seed, **changes)
        proxy.save(kept)
        return proxy

    toy.toy_proxy = toy_proxy


def run(chapter, seed, transcript, models):
    """What went wrong, if anything. All that the cells show is written to `transcript`.

    Runs that are given the same folder `models` share what they train.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(_run_here, chapter, seed, transcript, models).result()


def _run_here(chapter, seed, transcript, models):
    import resource

    import collect_less_often  # noqa: F401
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.capture import capture_output
    from traitlets.config import Config

    from cpm_book.exercises.checker import CORRECT
    from cpm_book.lessons.display import SKIP_DRAWING, SKIP_GLUE

    os.environ.update({SKIP_DRAWING: "1", SKIP_GLUE: "1", "CPM_PROGRESS": "0"})
    os.environ.pop("CPM_PRECISION", None)  # which the other tests set, and a student does not
    share_toy_proxies(models)
    config = Config(HistoryManager={"enabled": False}, InteractiveShell={"colors": "nocolor"})
    shell = InteractiveShell.instance(config=config)
    cells = code_cells(nbformat.read(chapter, as_version=4))
    problems = []
    lines = []
    for cell in cells_to_run(cells):
        started = time.process_time()
        with capture_output() as shown:
            result = shell.run_cell(cell.source)
        if has_tag(cell, "parameters"):
            shell.user_ns["seed"] = seed
        place = f"Code cell {cells.index(cell) + 1}"
        lines.append(f"--- {place}, {time.process_time() - started:.1f} s")
        lines += [output.data.get("text/plain", "") for output in shown.outputs]
        lines.append(shown.stdout.rstrip())
        if error := result.error_before_exec or result.error_in_exec:
            problems.append(f"{place} raised {error!r}")
            if not isinstance(error, AssertionError):
                break
        elif has_tag(cell, "solution") and CORRECT not in shown.stdout.splitlines():
            problems.append(f"{place} is a solution, and was told: {shown.stdout}")
    unit = 1e9 if sys.platform == "darwin" else 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    if peak > MOST_GB:
        problems.append(f"It took {peak:.2f} GB, which leaves too little of Binder's memory")
    lines += [*problems, f"{time.process_time():.0f} s of CPU, {peak:.2f} GB at most"]
    transcript.parent.mkdir(parents=True, exist_ok=True)
    transcript.write_text("\n".join(filter(None, lines)) + "\n", encoding="utf-8")
    return problems

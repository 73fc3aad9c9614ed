"""Every chapter runs on a student's own seed. What each run showed is kept in _build/seeds."""

from pathlib import Path

import nbformat
import other_seeds
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from cpm_book.site import chapters

ROOT = Path(__file__).parents[3]
CHAPTERS = {name: ROOT / page for name, page in chapters.list_chapters(ROOT).items()}
# With seed 0, which `make test` runs, a chapter of under a minute has ten, and the others three.
SEEDS = [1, 42, 2, 3, 4, 5, 9, 2024, 4_000_000_000]
LONG = {"tour", "black_box", "cpm_in", "cpm_hi", "two-papers", "text"}
RUNS = [
    (name, seed)
    for name, path in CHAPTERS.items()
    if "seed" in chapters.default_parameters(path)
    for seed in (SEEDS[:2] if name in LONG else SEEDS)
]


def cell(source, *tags):
    return new_code_cell(source, metadata={"tags": list(tags)})


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seed"), RUNS)
def test_a_chapter_runs_on_another_seed(name, seed, tmp_path_factory):
    transcript = ROOT / "_build" / "seeds" / f"{name}-{seed}.txt"
    models = tmp_path_factory.getbasetemp() / "toy-proxies"
    assert other_seeds.run(CHAPTERS[name], seed, transcript, models) == []


@pytest.mark.slow
def test_the_sweep_reports_a_failed_assertion_a_refused_solution_and_an_early_exit(tmp_path):
    cells = [
        cell("seed = 0", "parameters"),
        cell("assert seed == 0, 'Another seed.'"),
        cell("print('Not right yet.' if seed else 'Correct.')", "solution"),
        cell("if seed: raise SystemExit"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "chapter.ipynb")
    assert other_seeds.run(tmp_path / "chapter.ipynb", 0, tmp_path / "shown.txt", tmp_path) == []
    found = other_seeds.run(tmp_path / "chapter.ipynb", 7, tmp_path / "shown.txt", tmp_path)
    assert [problem.split()[2] for problem in found] == ["2", "3", "4"]


def test_the_sweep_leaves_out_only_recorded_cells_that_nothing_needs():
    cells = [
        cell("record = load()", "recorded"),
        cell("rows = [record]", "recorded"),
        cell("fig = draw(record)", "recorded"),
        cell("fig = draw([row for _ in range(seed) for row in rows])\nshow(fig)"),
    ]
    assert other_seeds.cells_to_run(cells) == [cells[0], cells[1], cells[3]]
    cells[0].source = "record = load(seed)"
    assert other_seeds.cells_to_run(cells) == cells

"""The rules of the layout: which file may import which, and what an import may cost or change."""

import ast
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["cpm_core", "cpm_explain", "cpm_book"]  # each may import only those before it
PAPERS_FILES = [
    "cpm_core.metrics",
    "cpm_core.proxy.paper",
    "cpm_core.cmic.paper",
    "cpm_core.cmic.concepts",
    "cpm_core.cmic.structure",
    "cpm_core.cmic.effects",
]
THIS_BOOKS_OWN = (
    "cpm_core.conformal",
    "cpm_core.proxy.fast",
    "cpm_core.proxy.plus",
    "cpm_core.proxy.splice",
    "cpm_core.cmic.beyond",
)


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


PATHS = {module_name(path): path for name in PACKAGES for path in (ROOT / name).rglob("*.py")}
TREES = {module: ast.parse(path.read_bytes()) for module, path in PATHS.items()}


def imported_names(module):
    """The full name of all that is imported, inside functions and for type checkers too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "relative imports would escape these tests"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """An edge from each of our modules to each module that it imports."""
    graph = nx.DiGraph()
    graph.add_nodes_from(PATHS)
    for module in PATHS:
        for name in imported_names(module):
            graph.add_edge(module, name if name in PATHS else name.rpartition(".")[0] or name)
    return graph


def ours(module):
    return module.split(".")[0] in PACKAGES


def rank(module):
    return PACKAGES.index(module.split(".")[0])


def folder_of(module):
    """A file at the top of a package is in no folder, and stands for itself."""
    folder = module_name(PATHS[module].with_name("__init__.py"))
    return module if folder in PACKAGES else folder


def reached_from(imports, module):
    """All that importing `module` can lead to, with the packages that it lies in."""
    packages = [name for name in PATHS if f"{module}.".startswith(f"{name}.")]
    return set().union(*(nx.descendants(imports, name) for name in packages))


def test_imports_point_from_the_book_to_the_reports_to_the_core(imports):
    edges = [(module, used) for module, used in imports.edges if ours(used)]
    assert {(rank(module), rank(used)) for module, used in edges} >= {(2, 1), (2, 0), (1, 0)}
    assert [(module, used) for module, used in edges if rank(used) > rank(module)] == []
    assert [used for _, used in edges if used not in PATHS] == []


def test_no_files_import_one_another_in_a_circle(imports):
    assert next(nx.simple_cycles(imports), None) is None


def test_no_folders_import_one_another_in_a_circle(imports):
    edges = {tuple(map(folder_of, edge)) for edge in imports.edges if ours(edge[1])}
    assert ("cpm_core.proxy.fast", "cpm_core.proxy") in edges
    folders = nx.DiGraph((one, other) for one, other in edges if one != other)
    assert next(nx.simple_cycles(folders), None) is None


@pytest.mark.parametrize("module", PAPERS_FILES)
def test_the_papers_files_import_none_of_this_books_additions(module, imports):
    assert set(THIS_BOOKS_OWN) <= set(PATHS)
    assert [used for used in reached_from(imports, module) if used.startswith(THIS_BOOKS_OWN)] == []


def test_the_core_knows_nothing_of_commands_reports_or_downloads(imports):
    used = {used.split(".")[0] for module, used in imports.edges if rank(module) == 0}
    assert "torch" in used
    assert not used & {"typer", "papermill", "nbformat", "jinja2", "pooch", "openai", "sqlite3"}


def test_the_door_to_a_users_model_knows_nothing_of_the_reports(imports):
    door = [module for module in PATHS if module.startswith("cpm_explain.models")]
    used = set().union(*(nx.descendants(imports, module) for module in door))
    reports = ("cpm_explain.reports", "cpm_explain.table", "cpm_explain.text")
    assert door and [module for module in used if module.startswith(reports)] == []


def test_every_name_that_the_release_shows_still_imports():
    for line in Path(__file__).with_name("released-names.txt").read_text().split():
        module, name = line.split(":")
        if f"{module}.{name}" in PATHS:
            import_module(f"{module}.{name}")
        assert pkgutil.resolve_name(line) is not None


def test_shipped_code_imports_no_mock_and_no_private_name():
    for module in PATHS:
        for name in imported_names(module):
            assert "mock" not in name.split("."), module
            assert not (ours(name) and "._" in name), (module, name)


def test_a_private_attribute_is_read_only_in_the_package_that_defines_it():
    read = {package: set() for package in PACKAGES}
    defined = {package: set() for package in PACKAGES}
    for module, tree in TREES.items():
        package = module.split(".")[0]
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                defined[package].add(node.name)
            if isinstance(node, ast.Attribute):
                names = defined if isinstance(node.ctx, ast.Store) else read
                names[package].add(node.attr)
    private = {name for names in defined.values() for name in names if name.startswith("_")}
    for package in PACKAGES:
        foreign = (read[package] & private) - defined[package]
        assert {name for name in foreign if not name.startswith("__")} == set(), package


def run(script):
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")


@pytest.mark.parametrize(
    "work",
    [
        "cpm_core.icace_error, cpm_core.CMIC",
        "for one in ('--help', 'results', 'data'): cli.app([one], standalone_mode=False)",
    ],
)
def test_tables_and_the_light_commands_do_not_import_torch(work):
    run(f"""
import sys, cpm_core
from cpm_book import cli
{work}
sys.exit(", ".join({{"torch", "transformers"}} & set(sys.modules)) or 0)
""")


def test_importing_changes_no_global_setting():
    modules = [name for name in PATHS if not name.endswith(("__main__", "cluster"))]
    run(f"""
import importlib, os, sys, matplotlib, pandas, sklearn, torch, transformers
from transformers import AutoModel, PreTrainedModel

def settings():
    return (
        {{name: value for name, value in os.environ.items() if name.startswith(("ONEDNN", "CPM"))}},
        torch.backends.cuda.cudnn_sdp_enabled(),
        torch.get_num_threads(),
        torch.random.get_rng_state().tolist(),
        transformers.logging.get_verbosity(),
        sklearn.get_config(),
        matplotlib.rcParams.copy(),
        [hook for hook in sys.meta_path if type(hook).__module__.startswith("cpm_")],
    )

before = settings()
for name in {modules}:
    importlib.import_module(name)
assert settings() == before
""")

"""The commands, as someone has them who installed the package and never saw the checkout."""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGES = ("cpm_core", "cpm_explain", "cpm_book")
CHEAP_CHAPTER = "concepts-graphs-effects"


def brought_by(requirements):
    """The distributions that pip installs for these requirements, as far as they are here."""
    found, waiting = set(), [(Requirement(one), "") for one in requirements]
    while waiting:
        requirement, extra = waiting.pop()
        name = canonicalize_name(requirement.name)
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        for own in {(name, one) for one in ("", *requirement.extras)} - found:
            found.add(own)
            installed = next(metadata.distributions(name=name), None)
            waiting += [
                (Requirement(one), own[1]) for one in installed and installed.requires or []
            ]
    return {name for name, _ in found}


def imported(nodes):
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    named = [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.split(".")[0] for name in plain + named} - {*sys.stdlib_module_names, *PACKAGES}


@pytest.mark.integration
def test_installing_the_package_brings_all_that_it_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [one for extra in project["optional-dependencies"].values() for one in extra]
    always, with_extras = (brought_by(project["dependencies"] + more) for more in ([], extras))
    owners, lacking = metadata.packages_distributions(), []
    for path in (path for name in PACKAGES for path in (ROOT / name).rglob("*.py")):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        # An extra's packages may be imported only where they are used, or by the benchmark.
        at_top = set() if path.parent.name == "bench" else imported(tree.body)
        for module in imported(list(ast.walk(tree))):
            names = set(map(canonicalize_name, owners.get(module, [module])))
            if not names & (always if module in at_top else with_extras):
                lacking.append(f"{path.name} imports {module}")
    assert not lacking


def run(*command, cwd, env=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they now stand, committed to a repository of their own."""
    copy = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in [name for name in listed.split("\0") if (ROOT / name).is_file()]:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.org"
    run("git", *author, "commit", "--no-gpg-sign", "-m", "Copy", cwd=copy)
    return copy


def install(source, folder):
    """A new environment with its own cpm_core, which borrows every other package from this one."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    python = shutil.which("python", path=paths["scripts"])
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source, cwd=folder)
    (Path(paths["purelib"]) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copytree(Path(sys.prefix, "share", "jupyter"), folder / "share" / "jupyter")
    return python, shutil.which("cpm", path=paths["scripts"])


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_every_main_command_works_outside_the_checkout(
    route, repository, tmp_path_factory, elsewhere, tiny_backbone
):
    import tiny
    from sklearn.datasets import load_wine

    source, home = f"git+{repository.as_uri()}", tmp_path_factory.mktemp(route)
    if route == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", repository, cwd=home)
        (source,) = home.glob("*.whl")
    python, command = install(source, home / "env")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def cpm(line, *more):
        return run(command, *line.split(), *more, cwd=elsewhere, env=environment)

    def read(name):
        return (elsewhere / name).read_text(encoding="utf-8")

    where = "import cpm_core; print(cpm_core.__file__)"
    assert Path(run(python, "-c", where, cwd=elsewhere, env=environment)).is_relative_to(home)

    cpm("train --dataset generated --variant max_steps=5 --out run --backbone", tiny_backbone)
    assert json.loads(read("run/record.json"))["metrics"]["l2"] > 0

    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    cpm("explain table wine.csv --target target --out table")
    assert json.loads(read("table/summary.json"))["rows"] == 178
    assert "wine.csv" in read("table/report.html")

    tiny.corpus().exclusive.to_csv("reviews.csv", index=False)
    cpm("explain text reviews.csv --concepts food --steps 5 --out text --model run/proxy/black_box")
    assert json.loads(read("text/summary.json"))["rows"] == 400
    assert "food: negative → positive" in read("text/report.html")

    assert "index.html" in cpm("book --chapter", CHEAP_CHAPTER)
    assert "Recap" in read(f"_build/html/book/cmic/{CHEAP_CHAPTER}.html")

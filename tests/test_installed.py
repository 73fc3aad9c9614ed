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
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PACKAGES = ("cpm_core", "cpm_explain", "cpm_book")
CHEAP_CHAPTER = "concepts-graphs-effects"
SHORT_PAGE = "# Short\n\n```{literalinclude} ../cpm_core/metrics.py\n:pyobject: icace_error\n```\n"


def sources(package):
    found = sorted((ROOT / package).rglob("*.py"))
    assert ROOT / package / "__init__.py" in found, f"{package} is missing"
    return found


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
            needs = installed.requires if installed else None
            waiting += [(Requirement(one), own[1]) for one in needs or []]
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
    owners = metadata.packages_distributions()
    lacking = []
    for path in (path for name in PACKAGES for path in sources(name)):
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


def project_files(*folders):
    """The files that git tracks or would track, as they now stand."""
    options = ["-z", "--cached", "--others", "--exclude-standard"]
    listed = run("git", "ls-files", *options, *folders, cwd=ROOT)
    return [name for name in listed.split("\0") if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture
def git_address(tmp_path_factory):
    """The checkout's files, committed to a repository of their own."""
    copy = tmp_path_factory.mktemp("repository")
    for name in project_files():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.org"
    run("git", *author, "commit", "--no-gpg-sign", "-m", "Copy", cwd=copy)
    return f"git+{copy.as_uri()}"


class Installation:
    """A new environment with its own copy of the project. It borrows every other package."""

    def __init__(self, source, folder):
        venv.create(folder, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
        self.scripts = paths["scripts"]
        self.packages = Path(paths["purelib"])
        pip = [sys.executable, "-m", "pip", "--python", shutil.which("python", path=self.scripts)]
        run(*pip, "install", "--no-deps", "--no-compile", "--ignore-installed", source, cwd=folder)
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        shutil.copytree(Path(sys.prefix, "share", "jupyter"), folder / "share" / "jupyter")
        script = f"for name in {PACKAGES}: print(__import__(name).__path__[0])"
        found = self.run("python -c", script).splitlines()
        assert found == [str(self.packages / name) for name in PACKAGES]

    def run(self, line, *more):
        """Run one of the environment's programs, in the current folder."""
        program, *arguments = line.split()
        command = shutil.which(program, path=self.scripts)
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return run(command, *arguments, *more, cwd=Path.cwd(), env=environment)


def read(name):
    return Path(name).read_text(encoding="utf-8")


@pytest.mark.integration
def test_the_wheel_holds_every_file_of_the_packages_the_book_and_the_data(wheel):
    wanted = set(project_files(*PACKAGES))
    assert {f"{name}/__init__.py" for name in PACKAGES} <= wanted
    wanted |= {f"cpm_book/_packaged/{name}" for name in project_files("book", "data")}
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()


@pytest.mark.integration
def test_the_wheel_writes_both_reports_and_a_site_outside_the_checkout(
    wheel, elsewhere, tiny_backbone
):
    import tiny
    from sklearn.datasets import load_wine

    installed = Installation(wheel, elsewhere / "env")

    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    installed.run("cpm explain table wine.csv --target target --out table")
    assert json.loads(read("table/summary.json"))["rows"] == 178
    assert "wine.csv" in read("table/report.html")

    tiny.corpus().exclusive.to_csv("reviews.csv", index=False)
    explain = "cpm explain text reviews.csv --concepts food --steps 5 --out text --model"
    installed.run(explain, tiny_backbone)
    assert json.loads(read("text/summary.json"))["rows"] == 400
    assert "food: negative → positive" in read("text/report.html")

    # The whole book takes a minute to render, so the installed one is cut down to one page.
    packaged = installed.packages / "cpm_book" / "_packaged"
    (packaged / "_toc.yml").write_text("format: jb-book\nroot: book/short\n")
    (packaged / "book" / "short.md").write_text(SHORT_PAGE)
    assert "index.html" in installed.run("cpm book --no-run")
    page = read("_build/html/book/short.html")
    assert '<span class="nf">icace_error</span>' in page
    assert "outside a git checkout" in page
    assert "proxy.head.5.weight" in read("_build/html/_static/play-data.js")


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git_address"])
def test_an_installed_copy_trains_a_proxy_and_builds_the_whole_book(
    route, request, elsewhere, tiny_backbone
):
    installed = Installation(request.getfixturevalue(route), elsewhere / "env")

    train = "cpm train --dataset generated --variant max_steps=5 --out run --backbone"
    installed.run(train, tiny_backbone)
    assert json.loads(read("run/record.json"))["metrics"]["l2"] > 0

    assert "index.html" in installed.run("cpm book --chapter", CHEAP_CHAPTER)
    assert "Recap" in read(f"_build/html/book/cmic/{CHEAP_CHAPTER}.html")

"""`cpm book`, on books of a few cells."""

import os
import shutil
import subprocess
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
import yaml
from bs4 import BeautifulSoup
from filelock import FileLock
from tiny_books import write_book

from cpm_book import cli
from cpm_book.site import build, cache, chapters, checksums, evidence, parallel

ROOT = Path(__file__).parents[3]
PAGES = ("one.html", "search.html", "genindex.html")


@pytest.fixture
def unrendered(monkeypatch):
    """For tests of what runs. Sphinx would take most of their time."""
    monkeypatch.setattr(build, "render", lambda *_: None)


def test_parameters_take_their_defaults_types(tiny_book, elsewhere):
    notebooks = tiny_book(
        a=[("seed = 0\nslow = True\nname = 'x'", "parameters")],
        b=[("seed = 0\nrate = 0.5\nsizes = [1, 2]", "parameters")],
    )
    given = {"Seed": "3", "slow": "False", "rate": "1", "name": "007", "sizes": "4, 5"}
    assert list(chapters.read_parameters(given, elsewhere, notebooks).values()) == [
        {"seed": 3, "slow": False, "name": "007"},
        {"seed": 3, "rate": 1.0, "sizes": [4, 5]},
    ]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("sede", "1", "Did you mean 'seed'"),
        ("seed", "1.5", "such as 0"),
        ("seed", "-1", "from 0"),
        ("rate", "nan", "from 0"),
        ("slow", "maybe", "true, yes"),
        ("sizes", "3", "a list"),
        ("profile", "fast", "quick, book, paper"),
        pytest.param("backbone", ".", "built-in backbones", marks=pytest.mark.integration),
    ],
)
def test_a_bad_parameter_is_refused_before_anything_runs(name, value, message, tiny_book, cpm):
    defaults = "seed = 0\nrate = 0.5\nslow = True\nsizes = [1]\nprofile = ''\nbackbone = ''"
    tiny_book(one=[(defaults, "parameters")])
    code, _, error = cpm("book", "-p", name, value)
    assert code == 2 and message in error and not Path("_build").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--no-run --force", "takes no --update, --force"),
        ("--update --profile book", "from their defaults"),
        ("-p seed", "-p NAME VALUE"),
        ("--chapter two", "chapter"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message, tiny_book, cpm):
    tiny_book(one=[])
    code, _, error = cpm("book", *options.split())
    assert code == 2 and message in error and not Path("_build").exists()


def test_two_builds_do_not_share_a_folder(tiny_book, cpm):
    tiny_book(one=[])
    Path("_build").mkdir()
    with FileLock("_build/.lock"):
        code, _, error = cpm("book", "--no-run")
    assert code == 2 and "Another `cpm book`" in error


@pytest.mark.parametrize(("asked", "run"), [("c a c", "a c"), ("b.ipynb", "b"), ("", "a b c")])
def test_each_chapter_that_is_named_runs_once(asked, run, tiny_book, unrendered, cpm, monkeypatch):
    tiny_book(a=[], b=[], c=[])
    jobs = []
    monkeypatch.setattr(parallel, "run_jobs", lambda todo, *_: jobs.extend(todo))
    code, _, _ = cpm("book", *(f"--chapter={name}" for name in asked.split()))
    assert code == 0 and [job.notebook.stem for job in jobs] == run.split()


def test_a_kept_run_serves_only_the_same_inputs(tiny_book, elsewhere):
    (notebook,) = tiny_book(one=[("seed = 0", "parameters")])
    record = elsewhere / "data" / "results" / "record.json"
    record.parent.mkdir(parents=True)
    record.write_text("1")
    shared = cache.shared_inputs(elsewhere, [])
    nbformat.write(checksums.add_checksums(nbformat.read(notebook, as_version=4)), notebook)
    cache.LastRun(notebook, {}, shared).keep()
    [kept] = elsewhere.glob("_build/executed/one/*")
    kept.write_bytes(kept.read_bytes()[:-50])
    assert not cache.LastRun(notebook, {}, shared).restore()
    cache.LastRun(notebook, {}, shared).keep()
    assert cache.LastRun(notebook, {}, shared).restore()
    assert not cache.LastRun(notebook, {"seed": 1}, shared).restore()
    assert cache.shared_inputs(elsewhere, ["cebab"]) != shared
    record.write_text("2")
    assert cache.shared_inputs(elsewhere, []) != shared
    tiny_book(one=[("seed = 1", "parameters")])
    assert not cache.LastRun(notebook, {}, shared).restore()


@pytest.mark.parametrize("package", ["cpm_core", "cpm_explain", "cpm_book"])
def test_every_file_of_every_package_is_an_input(package, elsewhere, monkeypatch):
    folder = elsewhere / package
    monkeypatch.setattr(import_module(package), "__path__", [str(folder)])

    def inputs_after_writing(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        return cache.shared_inputs(elsewhere, [])

    for name in ("deep/code.py", "templates/page.html", "rules.yaml", "words.md"):
        before = inputs_after_writing(name, "1")
        after = inputs_after_writing(name, "2")
        assert after != before, name
    assert inputs_after_writing("__pycache__/code.pyc", "1") == after


@pytest.mark.integration
def test_force_runs_a_chapter_whose_inputs_are_unchanged(tiny_book, unrendered, cpm):
    tiny_book(one=[("open('runs.txt', 'a').write('x')",)])
    for options, runs in [([], 1), ([], 1), (["--force"], 2), ([], 2)]:
        assert cpm("book", *options)[0] == 0
        assert len(Path("runs.txt").read_text()) == runs


@pytest.mark.integration
def test_a_failing_chapter_fails_every_build_and_a_sound_one_runs_once(tiny_book, unrendered, cpm):
    paths = tiny_book(
        sound=[("open('runs.txt', 'a').write('x')",)],
        broken=[("seed = 0\nnote = ''", "parameters"), ("print(note, 1 / seed)",)],
    )
    before = [path.read_bytes() for path in paths]
    for _ in range(2):
        code, _, error = cpm("book", "--jobs", "2")
        assert code == 1 and "1 / seed" in error and "ZeroDivisionError" in error
    assert "sound: skipped" in error

    code, out, _ = cpm("book", "-p", "seed", "4", "-p", "note", '"; 1/0 #')
    assert code == 0 and "index.html" in out and [path.read_bytes() for path in paths] == before
    assert "1/0 # 0.25" in Path("_build/source/book/broken.ipynb").read_text()
    assert Path("runs.txt").read_text() == "x"
    assert '"1"' in Path("_build/source/book/sound.ipynb").read_text()


@pytest.mark.integration
def test_a_warning_fails_the_build(tiny_book, cpm):
    lost = "```{literalinclude} ../cpm_core/metrics.py\n:pyobject: moved_away\n```"
    tiny_book(one=["See {ref}`nowhere`.", lost])
    code, _, error = cpm("book", "--no-run")
    assert code == 1 and not Path("_build/html").exists()
    assert "nowhere" in error and "moved_away" in error


@pytest.fixture(scope="module")
def published_book(tmp_path_factory):
    """The folder of a built book with an address on GitHub. Two tests share its run of Sphinx."""
    folder = tmp_path_factory.mktemp("published")
    write_book(
        folder,
        one=["See {ref}`the code <code-error>`.", ":::{note}\nA quokka.\n:::", ("1",)],
        code=[
            "(code-error)=\n```{literalinclude} ../cpm_core/metrics.py\n"
            ":pyobject: icace_error\n:lineno-match:\n```"
        ],
    )
    with open(folder / "_config.yml", "a") as config:
        config.write("repository: {url: 'https://github.com/ann/notes'}")
    with chdir(folder):
        assert not cli.app(["book", "--no-run"], standalone_mode=False)
    return folder


@pytest.mark.integration
def test_a_link_lands_on_a_functions_highlighted_source(published_book, monkeypatch):
    monkeypatch.chdir(published_book)
    assert 'href="code.html#code-error"' in Path("_build/html/book/one.html").read_text()
    page = BeautifulSoup(Path("_build/html/book/code.html").read_bytes(), "html.parser")
    assert page.select_one("#code-error .nf").text == "icace_error"
    lines = (ROOT / "cpm_core" / "metrics.py").read_text(encoding="utf-8").splitlines()
    first = int(page.select_one("#code-error .linenos").text)
    assert lines[first - 1].startswith("def icace_error(")


@pytest.mark.integration
def test_the_students_site_and_notebooks_hold_no_trace_of_a_solution(tiny_book, cpm):
    tiny_book(
        one=[
            "```{exercise}\n:label: first\nName a quokka.\n```\n\n"
            "```{solution-start} first\n:class: dropdown\n```\nIt is a zebu.",
            ("from myst_nb import glue\nglue('zebu_key', 'ze' + 'bu')\nprint('zebu')",),
            "Still zebu: {glue:text}`zebu_key`.\n\n```{solution-end}\n```\n\n"
            "```{exercise}\n:label: second\nName a numbat.\n```\n\n"
            "````{solution} second\n:class: dropdown\n```python\nzebu\n```\nzebu\n````\nwombat.",
        ]
    )
    code, out, _ = cpm("book", "--student")
    assert code == 0 and "student/html/index.html" in out
    files = {path: path.read_bytes() for path in Path("_build/student").rglob("*.*")}
    assert [path for path, content in files.items() if b"zebu" in content.lower()] == []
    for name in ("notebooks/one.ipynb", "html/book/one.html", "html/searchindex.js"):
        assert all(
            w in files[Path("_build/student", name)] for w in (b"quokka", b"numbat", b"wombat")
        )
    assert b"outside a git checkout" in files[Path("_build/student/html/book/one.html")]
    told = [path for path in files if path.suffix == ".ipynb" or path.name in PAGES]
    assert len(told) >= 5 and all(b"This is the student edition" in files[path] for path in told)
    page = files[Path("_build/student/html/book/one.html")]
    assert b"colab.research" not in page and b"mybinder" not in page


@pytest.mark.integration
def test_colab_and_binder_open_what_the_workflow_pushes(published_book, tmp_path, monkeypatch):
    monkeypatch.chdir(published_book)
    page = BeautifulSoup(Path("_build/html/book/one.html").read_bytes(), "html.parser")
    assert [link["href"] for link in page.select(".dropdown-launch-buttons a")] == [
        "https://mybinder.org/v2/gh/ann/notes/reader-notebooks?urlpath=lab/tree/book/one.ipynb",
        "https://colab.research.google.com/github/ann/notes/blob/reader-notebooks/book/one.ipynb",
    ]

    workflow = yaml.safe_load((ROOT / ".github/workflows/pages.yml").read_text(encoding="utf-8"))
    push = workflow["jobs"]["notebooks"]["steps"][-1]["run"]
    remote = tmp_path / "remote"
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    settings = {"PATH": os.environ["PATH"], "REMOTE": str(remote)}
    subprocess.run(["bash", "-ec", push], cwd="_build/html/_sources", env=settings, check=True)

    def pushed(name):
        return subprocess.check_output(["git", "show", f"reader-notebooks:{name}"], cwd=remote)

    assert b"> **Note**" in pushed("book/one.ipynb") and b"%pip" in pushed("book/one.ipynb")
    assert pushed("requirements.txt") == b"git+https://github.com/ann/notes\n"


def test_a_records_name_stays_text_in_a_chapters_evidence(tiny_book, elsewhere):
    name = "cmic/R&D 1"
    shutil.copytree(ROOT / "data/results/cmic/divorce-dt-100", f"data/results/{name}")
    (path,) = tiny_book(one=[])
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata["cpm"] = {"records": [name, "cmic/removed"]}
    nbformat.write(notebook, path)
    evidence.add_evidence(elsewhere, [Path("book/one.ipynb")])
    added = nbformat.read(path, as_version=4).cells[-1].source
    assert '<a href="../data/results/cmic/R%26D%201/index.html">R&amp;D 1</a>' in added
    assert "removed" not in added


def test_a_page_names_its_commit_and_any_change_since(tmp_path):
    def git(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *arguments], cwd=tmp_path, text=True)

    (tmp_path / "page").write_text("one")
    for command in (
        ["init", "-q"],
        ["add", "page"],
        ["commit", "-qm", "One"],
        ["tag", "-am1", "v-1"],
    ):
        git(*command)
    assert f"commit {git('rev-parse', 'HEAD')[:12]} of" in evidence.footer(tmp_path)
    (tmp_path / "page").write_text("two")
    assert "with uncommitted changes" in evidence.footer(tmp_path)

"""The notebooks that a reader gets: on a small book, and then on the real one."""

import re
import shutil
from pathlib import Path

import nbformat
import plain_notebooks
import pytest
import yaml
from nbclient import NotebookClient
from nbformat.v4 import new_output

from cpm_book.notebooks import code_cells, has_tag
from cpm_book.site import build, chapters
from cpm_book.site.reader import handouts
from cpm_book.site.reader.book import Book, MarkupError
from cpm_book.site.reader.notebook import convert

ROOT = Path(__file__).parents[3]
CHAPTERS = chapters.list_chapters(ROOT)
ONE = Path("book/one.ipynb")
BIBLIOGRAPHY = r"""
@article{three, author={K{\"u}hn, Ann B. and Li, Cy and Roe, Di}, title={On {CEBaB}},
  journal={Nature}, year={2020}}
@misc{two, author={Abe, Ed and Fox, Gil}, title={Proxies}, year={2021}}
"""
GLOSSARY = """```{glossary}
:sorted:

proxy
  A "stand-in" for the {term}`black box`. [One](one.ipynb)

black box
  The model.
```"""
EXERCISE = [
    "```{exercise} Double\n:label: double\nDouble it.\n```",
    ("answer = ...", "starter"),
    "```{solution-start} double\n:class: dropdown\n```",
    ("answer = 'zebu'", "solution"),
    "That was a zebu {cite:p}`two`.",
    ("answer = 'quagga'", "mistake", "remove-cell"),
    "```{solution-end}\n```\n\n```{exercise}\n:label: why\nWhy?\n```\n\n"
    "````{solution} why\n:class: dropdown\nAnother zebu.\n````",
]


@pytest.fixture
def small(tiny_book, elsewhere):
    """Converts a first chapter of the given cells, in a book with a glossary and references."""

    def make(*cells, glued=None, config=None, **options):
        two = ["(far)=\n## The `far` end, at last", GLOSSARY]
        path, _ = tiny_book(one=cells, two=two)
        Path("some.bib").write_text(BIBLIOGRAPHY)
        settings = {"bibtex_bibfiles": ["some.bib"], **(config or {})}
        Path("_config.yml").write_text(yaml.safe_dump(settings))
        notebook = nbformat.read(path, as_version=4)
        for name, text in (glued or {}).items():
            hidden = "application/papermill.record/"
            about = {"scrapbook": {"name": name, "mime_prefix": hidden}}
            output = new_output("display_data", {f"{hidden}text/plain": text}, metadata=about)
            code_cells(notebook)[0].outputs.append(output)
        converted = convert(notebook, ONE, Book(elsewhere), **options)
        nbformat.validate(converted)
        return converted

    return make


def sources(notebook, kind="markdown"):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        (
            "{cite:t}`three` and\n{cite:p}`three, two`",
            "Kühn et al. (2020) and\n(Kühn et al., 2020; Abe and Fox, 2021)",
        ),
        (
            ":::{admonition} Mind\nOne $a +\nb$.\n\nTwo.\n:::",
            "> **Mind**\n>\n> One $a + b$.\n>\n> Two.",
        ),
        ("```{note}\nShort.\n```", "> **Note**\n>\n> Short."),
        ("$$\na\n$$ (first)\n\nBy {eq}`first`.", "$$ a \\tag{1} $$\n\nBy (1)."),
        ("(here)=\n## Near by\n[Up](#here)", "## Near by\n[Up](#Near-by)"),
        ("Licence\n: MIT.", "**Licence**: MIT."),
        ("`` {term}`x` `` and $a[i](b)$", "`` {term}`x` `` and $a[i](b)$"),
        ("```sh\n[a](b) {c}`d`\n```", "```sh\n[a](b) {c}`d`\n```"),
    ],
)
def test_markup_becomes_plain_markdown(myst, plain, small):
    assert sources(small(myst))[1] == plain


def test_the_works_that_are_cited_are_listed_once(small):
    assert sources(small("{cite:t}`three` {cite:p}`three`"))[-1] == (
        "## References\n\n- Kühn A. B., Li C., Roe D. (2020). *On CEBaB*. Nature."
    )


def test_glued_values_are_filled_in_as_text_and_their_outputs_go(small):
    prose = "{glue:text}`share:.0%` of {glue:text}`rows:,` in {glue:text}`name`"
    glued = {"share": "0.257", "rows": "12345", "name": "'<b>*a*</b> $1 $2'"}
    notebook = small(("pass",), prose, glued=glued)
    shown = plain_notebooks.as_html(notebook).select("p")[-1].text
    assert shown == "26% of 12,345 in <b>*a*</b> $1 $2"
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert "".join(sources(notebook)).count("book's own run") == 1


def test_a_link_leads_to_a_neighbour_or_to_the_site_or_becomes_text(small):
    prose = "[a](two.ipynb) [b](#far) {term}`proxies <Proxy>` <a href='x'>c</a>".replace("'", '"')
    tip = '"A stand-in for the black box."'
    assert sources(small(prose, in_folder=True))[1] == (
        f"[a](two.ipynb) [b](two.ipynb#The-far-end,-at-last) [proxies](two.ipynb#proxy {tip}) c"
    )
    site = "https://ann.github.io/notes/book"
    published = small(prose, config={"repository": {"url": "https://github.com/Ann/notes.git"}})
    assert sources(published)[1] == (
        f"[a]({site}/two.html) [b]({site}/two.html#far) "
        f'[proxies]({site}/two.html#term-proxy {tip}) <a href="{site}/x">c</a>'
    )
    assert sources(small(prose))[1:] == [
        f"a b [proxies](#proxy {tip}) c",
        '## Terms used here\n\n#### proxy\n\nA "stand-in" for the black box.',
    ]


@pytest.mark.parametrize(
    ("myst", "message"),
    [
        ("{kbd}`Enter`", "role {kbd}"),
        ("```{mermaid}\na\n```", "directive {mermaid}"),
        (":::{note}\n```{mermaid}\na\n```\n:::", "directive {mermaid}"),
        ("- a\n\n  ```{note}\n  b\n  ```", "{note} has no plain form here"),
        ("a[^1]\n\n[^1]: b", "footnote"),
        ("{glue:text}`lost`", "no cell glues lost"),
        ("{cite:p}`lost`", "in no .bib file"),
        ("{term}`lost`", "no term 'lost'"),
        ("[a](lost.md)", "lost.md leads to no page"),
        ("[a](two.ipynb#lost)", "#lost leads to no page"),
        ("![a](lost.png)", "lost.png is missing"),
        ("```{solution-start} a\n```", "no {solution-end}"),
    ],
)
def test_markup_with_no_plain_form_is_refused(myst, message, small):
    with pytest.raises(MarkupError) as refusal:
        small(myst)
    assert "book/one.ipynb" in str(refusal.value)
    assert message in str(refusal.value)


def test_a_solution_is_folded_and_run_all_does_not_run_it(small):
    notebook = small(*EXERCISE)
    assert sources(notebook, "code")[1:] == ["answer = ...", "# Your answer"]
    page = plain_notebooks.as_html(notebook)
    assert [one.text for one in page.select("h3")] == ["Exercise 1: Double", "Exercise 2"]
    assert page.select_one("details pre").text == "answer = 'zebu'\n"
    assert sum(one.text.count("zebu") for one in page.select("details")) == 3
    assert page.text.count("zebu") == 3
    assert "quagga" not in nbformat.writes(notebook)
    assert "student edition" not in page.text


def test_the_student_edition_says_so_and_keeps_only_the_starters(small):
    notebook = small(*EXERCISE, student=True)
    assert "student edition" in notebook.cells[0].source
    assert sources(notebook, "code")[1:] == ["answer = ...", "# Your answer"]
    assert not any(word in nbformat.writes(notebook) for word in ("zebu", "quagga", "Abe"))


@pytest.mark.parametrize(
    ("address", "environment", "expected"),
    [
        ("", {"COLAB_RELEASE_TAG": "1"}, "Choose the kernel"),
        ("https://github.com/a/b", {}, "pip install git+https://github.com/a/b@v1"),
        ("https://github.com/a/b", {"COLAB_RELEASE_TAG": "1"}, None),
        ("https://github.com/a/b", {"BINDER_SERVICE_HOST": "1"}, None),
    ],
)
def test_the_package_is_installed_only_on_colab_or_binder(
    address, environment, expected, small, monkeypatch
):
    notebook = small(("pass",), config={"repository": {"url": address, "branch": "v1"}})
    code = re.sub("%pip (.*)", r"asked = '\1'", sources(notebook, "code")[0])
    monkeypatch.setattr("os.environ", dict(environment))
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    names = {}
    if expected:
        with pytest.raises(ModuleNotFoundError) as refusal:
            exec(code, names)
        assert expected in str(refusal.value)
    else:
        with pytest.raises(RuntimeError, match="Restart session"):
            exec(code, names)
        assert names["asked"] == "install git+https://github.com/a/b@v1"
        monkeypatch.setattr("importlib.util.find_spec", lambda name: "installed")
        with pytest.raises(RuntimeError, match="Restart session"):
            exec(code, names)  # in the same kernel, which still has the old pandas
        exec(code, {})


@pytest.mark.integration
def test_a_readers_own_run_prints_the_values_that_the_prose_speaks_of(small, tmp_path_factory):
    imports = ("from cpm_book.lessons import glue", "remove-cell")
    notebook = small(imports, ("glue(share=0.5)\nprint('ran')",))
    NotebookClient(notebook).execute(cwd=tmp_path_factory.mktemp("anywhere"))
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert "".join(output["text"] for output in outputs) == "In your run, share = 0.5\nran\n"


def test_the_checks_below_notice_the_chapters_own_markup(tiny_book):
    cells = ["{glue:text}`a`", *EXERCISE[:1], ":::{note}\n:::", "[a](lost.md) [b](#lost)"]
    found = [fault for _, fault in plain_notebooks.faults(tiny_book(one=cells))]
    for expected in ("{glue:text}", "{exercise}", ":::", "no file: lost.md", "no section: #lost"):
        assert any(expected in fault for fault in found), expected


def write_lab(out, cpm):
    assert cpm("lab", "--no-open", "--folder", out)[0] == 0
    return out


def write_student_edition(out, cpm):
    shutil.copytree(ROOT / "book", out / "source" / "book")
    for name in ("_config.yml", "_toc.yml"):
        shutil.copy(ROOT / name, out / "source")
    build.make_student_copy(out / "source", out / "student")
    return out / "student" / "notebooks"


def write_downloads(out, cpm):
    handouts.write_downloads(Book(ROOT), out, student=False)
    return out / "_sources" / "book"


def figures(notebook):
    text = nbformat.writes(notebook)
    return text.count('"image/png": "') + text.count("data:image/png")


def starters(notebook):
    return [cell.source for cell in notebook.cells if has_tag(cell, "starter")]


@pytest.mark.parametrize("route", [write_lab, write_student_edition, write_downloads])
def test_no_notebook_of_the_book_has_raw_markup_or_a_broken_link(route, tmp_path, cpm):
    folder = route(tmp_path, cpm)
    paths = list(folder.rglob("*.ipynb"))
    assert plain_notebooks.faults(paths, alone=route is write_downloads) == []
    student = route is write_student_edition
    for path in paths:
        text = path.read_text(encoding="utf-8")
        assert ("This is the student edition" in text) == student, path
        assert not (student and "<b>Solution</b>" in text), path
    for page in CHAPTERS.values():
        chapter = nbformat.read(ROOT / page, as_version=4)
        notebook = nbformat.read(folder / page.relative_to("book"), as_version=4)
        assert has_tag(code_cells(notebook)[0], "set-up"), page
        assert starters(notebook) == starters(chapter), page
        assert student or figures(notebook) == figures(chapter), page

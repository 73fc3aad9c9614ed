"""What one page needs to know of the others: titles, labels, glossary terms and addresses."""

import re
import textwrap
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import yaml
from docutils.nodes import make_id
from nbformat.v4 import new_markdown_cell, new_notebook
from sphinx_external_toc.parsing import parse_toc_yaml

from cpm_book.site.reader.references import Bibliography

_PACKAGES = Path(__file__).parents[3]
_HEADING = re.compile(r"^#+ (.+)", re.MULTILINE)
_LABEL = re.compile(r"^\(([\w:.-]+)\)=\s*(?:^#+ (.+))?", re.MULTILINE)
_EXERCISE = re.compile(r"^[`:]{3,}\{exercise\} *(.*)(?:\n:label: (\S+))?", re.MULTILINE)
_GLOSSARY = re.compile(r"^(`{3,})\{glossary\}\n(?::.*\n)*([\s\S]*?)^\1$", re.MULTILINE)
_ENTRY = re.compile(r"((?:^\S.*\n)+)((?:^ .*\n|^\n)+)", re.MULTILINE)


class MarkupError(ValueError):
    """A page holds something that cannot be shown in a plain notebook."""


class Place(NamedTuple):
    """A page, or a place in it: Jupyter finds it by its heading, and the site by its anchor."""

    page: Path
    heading: str = ""
    anchor: str = ""


class Term(NamedTuple):
    place: Place
    definition: str


class Book:
    """The pages below `root`. Each is known by its path from there, with its suffix."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = yaml.safe_load((root / "_config.yml").read_text(encoding="utf-8")) or {}
        self.contents = parse_toc_yaml(root / "_toc.yml")
        self.pages = [self.page_named(name) for name in self.contents]
        self._prose: dict[Path, str] = {}

    def page_named(self, name: str) -> Path:
        notebook = Path(f"{name}.ipynb")
        return notebook if (self.root / notebook).is_file() else Path(f"{name}.md")

    def file(self, name: str) -> Path:
        """A file that a page includes. An installed book lies apart from the packages' code."""
        path = self.root / name
        return path if path.is_file() else _PACKAGES / name

    def read(self, page: Path) -> Any:
        """The page as a notebook. A Markdown page has one cell."""
        text = (self.root / page).read_text(encoding="utf-8")
        if page.suffix == ".md":
            return new_notebook(cells=[new_markdown_cell(text)])
        return nbformat.reads(text, as_version=4)

    def prose(self, page: Path) -> str:
        if page not in self._prose:
            cells = [cell for cell in self.read(page).cells if cell.cell_type == "markdown"]
            self._prose[page] = "\n\n".join(cell.source for cell in cells) + "\n"
        return self._prose[page]

    def title(self, page: Path) -> str:
        return _HEADING.findall(self.prose(page))[0]

    def section(self, page: Path, slug: str) -> Place | None:
        """The section that a link names as `page.md#slug`, by its heading or its label."""
        for heading in _HEADING.findall(self.prose(page)):
            in_markdown = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            if slug in (in_markdown, make_id(heading)):  # The second is its address in the site.
                return Place(page, heading, make_id(heading))
        labelled = self.labels.get(slug)
        return labelled if labelled and labelled.page == page else None

    @cached_property
    def labels(self) -> dict[str, Place]:
        labels = {}
        exercises = 0  # the site numbers them through the whole book
        for page in self.pages:
            for label, heading in _LABEL.findall(self.prose(page)):
                labels[label] = Place(page, heading, make_id(label))
            for title, label in _EXERCISE.findall(self.prose(page)):
                exercises += 1
                labels[label] = Place(page, exercise_heading(exercises, title), label)
        return labels

    @cached_property
    def terms(self) -> dict[str, Term]:
        """The glossary, by each term in lower case."""
        terms = {}
        for page in self.pages:
            for _, body in _GLOSSARY.findall(self.prose(page)):
                for names, definition in glossary_entries(body):
                    for name in names:
                        anchor = "term-" + re.sub(r"[^\w.]+", "-", name).strip("-")
                        terms[name.lower()] = Term(Place(page, names[0], anchor), definition)
        return terms

    @cached_property
    def bibliography(self) -> Bibliography:
        return Bibliography([self.root / name for name in self.config.get("bibtex_bibfiles", [])])

    @property
    def repository(self) -> str:
        """The repository's address, or "" if `_config.yml` gives none."""
        address = (self.config.get("repository") or {}).get("url") or ""
        return address.rstrip("/").removesuffix(".git")

    @property
    def requirement(self) -> str:
        """What pip takes to install the package from the repository."""
        branch = self.config["repository"].get("branch")
        return f"git+{self.repository}" + (f"@{branch}" if branch else "")

    @property
    def github(self) -> tuple[str, ...]:
        """The repository's owner and name, if it is on GitHub."""
        match = re.fullmatch(r"https://github\.com/([\w.-]+)/([\w.-]+)", self.repository)
        return match.groups() if match else ()

    @property
    def site(self) -> str:
        """The address of the published site, ending in a slash, or "" if it is not known."""
        if address := (self.config.get("html") or {}).get("baseurl"):
            return address.rstrip("/") + "/"
        if not self.github:
            return ""
        owner, name = self.github
        host = f"{owner.lower()}.github.io"
        return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"


def exercise_heading(number: int, title: str) -> str:
    return f"Exercise {number}: {title}" if title else f"Exercise {number}"


def glossary_entries(body: str) -> list[tuple[list[str], str]]:
    """Each entry's term, with any synonyms after it, and its definition."""
    return [
        (names.splitlines(), textwrap.dedent(definition).strip())
        for names, definition in _ENTRY.findall(body + "\n")
    ]

"""Adding a chapter to a checkout: its notebook, its checks and its line in the contents."""

import keyword
import re
from contextlib import ExitStack
from pathlib import Path

import jupytext
import nbformat
import yaml

from cpm_book.notebooks import tidy
from cpm_book.site import chapters
from cpm_core.errors import InputError
from cpm_core.files import atomic_file
from cpm_explain.reports.templates import fill

FOLDER = "book/course"
_TEMPLATES = "cpm_book/site/templates/new_chapter"


def add_chapter(root: Path, name: str, title: str) -> list[Path]:
    """Write the chapter and run it. Returns its two files. A failure leaves nothing behind."""
    module = name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", module) or keyword.iskeyword(module):
        raise InputError(
            f"{name!r} cannot name a Python module. Use up to 40 lower-case letters, digits and "
            "hyphens, as in fair-loans."
        )
    notebook = root / FOLDER / f"{name}.ipynb"
    checks = root / "cpm_book" / "exercises" / f"{module}.py"
    for path in [*root.glob(f"book/**/{name}.*"), checks, checks.with_suffix("")]:
        if path.exists():
            raise InputError(f"{path} already exists. Choose another name.")
    contents = _contents_with((root / "_toc.yml").read_bytes().decode(), name)
    chapter = jupytext.reads(str(fill(f"{_TEMPLATES}/chapter.md", name=name, module=module)), "md")
    chapter.cells[0].source = f"# {_as_text(title)}\n\n{chapter.cells[0].source}"

    with ExitStack() as undo:
        notebook.parent.mkdir(exist_ok=True)
        code = str(fill(f"{_TEMPLATES}/checks.txt", name=name))
        for path, text in {checks: code, notebook: nbformat.writes(tidy(chapter))}.items():
            with path.open("x", encoding="utf-8") as file:
                undo.callback(path.unlink)
                print(text, file=file)
        chapters.execute(notebook, {}, root)
        with atomic_file(root / "_toc.yml") as scratch:
            scratch.write_bytes(contents.encode())
        undo.pop_all()
    return [notebook, checks]


def _as_text(title: str) -> str:
    """On one line, with a character reference for each sign that Markdown might read."""
    if not title.strip() or not "".join(title.split()).isprintable():
        raise InputError(f"The title {title!r} is empty, or has a character that cannot be shown.")
    return re.sub(r"[][\\`*_{}<>#$&|~]", lambda sign: f"&#{ord(sign[0])};", " ".join(title.split()))


def _contents_with(text: str, name: str) -> str:
    """Lines are only added at the end, so an author's comments and the exercises' numbers stay."""
    entry = f"      - file: {FOLDER}/{name}\n"
    if FOLDER not in text.rpartition("file:")[2]:
        entry = f"  - caption: This course\n    chapters:\n{entry}"
    extended = f"{text.rstrip()}\n{entry}"
    try:
        yaml.safe_load(extended)["parts"][-1]["chapters"][-1]["file"]
    except (yaml.YAMLError, LookupError, TypeError):
        raise InputError(
            f"_toc.yml must end with its parts, indented like this:\n{entry}"
        ) from None
    return extended

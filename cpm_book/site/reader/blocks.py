"""The markup between paragraphs: directives, labels and numbered equations."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.colon_fence import colon_fence_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.myst_blocks import myst_block_plugin

from cpm_book.site.reader.book import MarkupError, exercise_heading, glossary_entries
from cpm_book.site.reader.inline import Inline, glued_values
from cpm_book.site.reader.links import Links

_PARSER = MarkdownIt().disable("inline").use(footnote_plugin, move_to_end=False)
for _plugin in (amsmath_plugin, colon_fence_plugin, dollarmath_plugin, myst_block_plugin):
    _PARSER.use(_plugin)

_DIRECTIVE = re.compile(r"\s*\{([\w:-]+)\}\s*(.*)")
_OPTION = re.compile(r":([\w-]+):(.*)\n?")
_DEFINITION = re.compile(r"^(\S.*)\n\n?: ", re.MULTILINE)
_ADMONITIONS = {"admonition", "note", "tip", "hint", "warning", "important", "caution"}
_DROPPED = {"myst_target", "myst_line_comment", "myst_block_break"}


class Block(NamedTuple):
    text: str
    kind: Literal["prose", "exercise", "solution-start", "solution-end"] = "prose"


def fenced(text: str, language: str = "") -> str:
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}{language}\n{text.rstrip()}\n{ticks}"


def folded(title: str, text: str) -> str:
    return f"<details>\n<summary><b>{title}</b></summary>\n\n{text}\n\n</details>"


class Blocks:
    """Converts the Markdown cells of one page."""

    def __init__(self, links: Links, notebook: Any) -> None:
        self.links = links
        self.book = links.book
        prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        equations = re.findall(r"\$\$ *\((\S+)\) *$", prose, re.MULTILINE)
        self.inline = Inline(links, glued_values(notebook), equations)
        self._exercises = 0

    def split(self, text: str) -> Iterator[Block]:
        """The text's parts, each in plain Markdown."""
        lines = text.split("\n")
        done = 0
        for token in filter(_is_myst, _PARSER.parse(text)):
            if token.level or not token.map or token.type == "footnote_reference_open":
                what = token.info.strip() or token.type.replace("_", " ")
                raise MarkupError(f"{what} has no plain form here")
            yield from self._prose(lines[done : token.map[0]])
            yield from self._plain_form(token)
            done = token.map[1]
        yield from self._prose(lines[done:])

    def convert(self, text: str) -> str:
        return "\n\n".join(block.text for block in self.split(text))

    def _prose(self, lines: list[str]) -> Iterator[Block]:
        text = _DEFINITION.sub(r"**\1**: ", "\n".join(lines)).strip("\n")
        if text.strip():
            yield Block(self.inline.convert(text))

    def _plain_form(self, token: Token) -> Iterator[Block]:
        if token.type == "math_block_label":
            number = self.inline.equations.index(token.info) + 1
            yield Block(self.inline.convert(f"$${token.content} \\tag{{{number}}} $$"))
        elif token.type == "amsmath":
            yield Block(self.inline.convert(f"$$ {token.content} $$"))
        elif directive := _DIRECTIVE.match(token.info):
            yield from self._directive(directive[1], directive[2].strip(), token.content)
        elif token.type not in _DROPPED:
            raise MarkupError(f"the block {token.markup}{token.info} has no plain form")

    def _directive(self, name: str, argument: str, body: str) -> Iterator[Block]:
        options = {}
        while option := _OPTION.match(body):
            options[option[1]] = option[2].strip()
            body = body[option.end() :]
        if name == "exercise":
            yield Block(self._exercise(argument, options, body), "exercise")
        elif name in ("solution-start", "solution-end"):
            yield Block("", "solution-start" if name == "solution-start" else "solution-end")
        elif name == "solution":
            yield Block(folded("Solution", self.convert(body)))
        elif name in _ADMONITIONS:
            yield Block(self._admonition(name, argument, options, body))
        elif name == "glossary":
            yield Block(self._glossary(body))
        elif name == "bibliography":
            yield Block(self.references(list(self.book.bibliography.entries)))
        elif name == "literalinclude":
            yield Block(self._included(argument, options))
        elif name == "eval-rst":
            yield Block(self._api(body))
        elif name == "raw":
            yield Block(self._only_on_the_site("This part needs a web page"))
        else:
            raise MarkupError(f"the directive {{{name}}} has no plain form")

    def _exercise(self, title: str, options: dict[str, str], body: str) -> str:
        self._exercises += 1
        label = options.get("label")
        if label and self.links.page in self.book.pages and label in self.book.labels:
            heading = self.book.labels[label].heading  # with the number that the site gives it
        else:
            heading = exercise_heading(self._exercises, title)
        return self.convert(f"### {heading}\n\n{body}")

    def _admonition(self, name: str, argument: str, options: dict[str, str], body: str) -> str:
        title = self.inline.convert(argument) if name == "admonition" else name.capitalize()
        text = self.convert(body if name == "admonition" else f"{argument}\n{body}")
        if "dropdown" in options.get("class", ""):
            return folded(title, text)
        return "\n".join(f"> {line}".rstrip() for line in f"**{title}**\n\n{text}".split("\n"))

    def _glossary(self, body: str) -> str:
        entries = []
        for (name, *others), text in sorted(glossary_entries(body), key=lambda e: e[0][0].lower()):
            also = f"Also: {', '.join(others)}. " if others else ""
            entries.append(f"#### {name}\n\n{also}{self.convert(text)}")
        return "\n\n".join(entries)

    def references(self, keys: list[str]) -> str:
        return "\n".join(f"- {line}" for line in self.book.bibliography.references(keys))

    def _included(self, target: str, options: dict[str, str]) -> str:
        if unknown := options.keys() - {"pyobject", "lineno-match", "caption", "language"}:
            raise MarkupError(f"the option :{min(unknown)}: of literalinclude has no plain form")
        path = self.book.file(self.links.from_root(target))
        source = path.read_text(encoding="utf-8")
        if name := options.get("pyobject"):
            source = _source_of(name, source)
        caption = yaml.safe_load(options.get("caption", "")) or ""
        return f"{caption}\n\n{fenced(source, options.get('language', 'python'))}".lstrip()

    def _api(self, body: str) -> str:
        """Autodoc would import torch. Jupyter can show the same docstrings itself."""
        names = re.findall(r"^\.\. auto\w+:: ([\w.]+)", body, re.MULTILINE)
        if len(names) != len(re.findall(r"^\S", body, re.MULTILINE)):
            raise MarkupError("{eval-rst} has a plain form only for autodoc")
        calls = "\n".join(f'help("{name}")' for name in names)
        return f"To read the documentation of each name, run:\n\n{fenced(calls, 'python')}"

    def _only_on_the_site(self, reason: str) -> str:
        page = self.links.page.with_suffix(".html").as_posix()
        if address := self.links.on_site(page):
            return f"> {reason}: [open it on the book's site]({address})."
        return f"> {reason}. Run `cpm book --no-run`, and open `_build/html/{page}` in a browser."


def _is_myst(token: Token) -> bool:
    if token.type == "fence":
        return token.info.lstrip().startswith("{")
    others = {"colon_fence", "math_block_label", "amsmath", "footnote_reference_open"}
    return token.type in others | _DROPPED


def _source_of(name: str, source: str) -> str:
    """The lines of a function, a class or a method such as `CMIC.fit`."""
    node: Any = ast.parse(source)
    for part in name.split("."):
        node = next((one for one in node.body if getattr(one, "name", None) == part), None)
        if not node:
            raise MarkupError(f"literalinclude finds no {name}")
    first = min(one.lineno for one in [node, *node.decorator_list])
    return textwrap.dedent("\n".join(source.split("\n")[first - 1 : node.end_lineno]))

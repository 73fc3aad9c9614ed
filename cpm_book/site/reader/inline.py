"""The markup inside a paragraph: roles, links, images and maths."""

import ast
import mimetypes
import re
from base64 import b64encode
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cpm_book.site.reader.book import MarkupError, Place, Term
from cpm_book.site.reader.links import Links

# Code and maths are matched too, so that nothing inside them is taken for markup.
_INLINE = re.compile(
    r"\{(?P<role>[\w:+-]+)\}`(?P<content>[^`]+)`"
    r"|(?P<ticks>`+).+?(?<!`)(?P=ticks)(?!`)"
    r"|(?P<maths>\$\$.+?\$\$|(?<!\\)\$(?:[^$\n]|\n(?!\n))+\$)"
    r"|(?P<image>!?)\[(?P<text>(?:[^][]|\[[^][]*\])*)\]\((?P<target>[^()\s]+)\)"
    r"|(?P<html><a\b[^>]*>.*?</a>)",
    re.DOTALL,
)
_TITLED = re.compile(r"(.*?)\s*<([^<>]+)>", re.DOTALL)
_LINK = re.compile(r"\[([^][]*)\]\([^()\s]+\)")


def glue_name(output: Any) -> str | None:
    """The name of the value that a hidden output carries, or None for any other output."""
    glued = output.get("metadata", {}).get("scrapbook", {})
    return glued["name"] if glued.get("mime_prefix") else None


def glued_values(notebook: Any) -> dict[str, str]:
    values = {}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if name := glue_name(output):
                prefix = output["metadata"]["scrapbook"]["mime_prefix"]
                values[name] = output["data"][f"{prefix}text/plain"]
    return values


class Inline:
    """Converts the paragraphs of one page, and notes what its last cell must list."""

    def __init__(self, links: Links, glued: dict[str, str], equations: list[str]) -> None:
        self.links = links
        self.book = links.book
        self.glued = glued
        self.equations = equations  # their labels, in order
        self.cited: list[str] = []
        self.terms: dict[str, Term] = {}  # those to define here, since the glossary is out of reach

    def convert(self, text: str) -> str:
        return _INLINE.sub(self._plain_form, text)

    def _plain_form(self, match: re.Match) -> str:
        if match["role"]:
            return self._role(match["role"], " ".join(match["content"].split()))
        if match["maths"]:
            # In a quotation, Jupyter would read the ">" of each further line as maths.
            return " ".join(match["maths"].split())
        if match["html"]:
            return self.links.in_html(match["html"])
        if not match["target"]:
            return match[0]
        text = self.convert(match["text"])
        if urlsplit(match["target"]).scheme:
            return f"{match['image']}[{text}]({match['target']})"
        if match["image"] and match["target"].endswith(".svg"):
            # Some editors refuse an embedded SVG in Markdown's own form.
            return f'<img src="{self._embedded(match["target"])}" alt="{escape(text)}">'
        if match["image"]:
            return f"![{text}]({self._embedded(match['target'])})"
        return self._link(text, self.links.find(match["target"]))

    def _role(self, name: str, content: str) -> str:
        if name == "glue:text":
            return self._value(content)
        if name in ("cite:p", "cite:t"):
            keys = [key.strip() for key in content.split(",")]
            if unknown := [key for key in keys if key not in self.book.bibliography.entries]:
                raise MarkupError(f"{unknown[0]} is cited, and is in no .bib file")
            self.cited += keys
            return self.book.bibliography.cite(keys, in_brackets=name == "cite:p")
        if name == "eq" and content in self.equations:
            return f"({self.equations.index(content) + 1})"
        text, target = _text_and_target(content)
        if name == "term":
            return self._term(text or target, target)
        if name in ("ref", "doc"):
            return self._link(text, self.links.find(target))
        raise MarkupError(f"the role {{{name}}}`{content}` has no plain form")

    def _value(self, content: str) -> str:
        page, _, key = content.rpartition("::")
        name, _, form = key.partition(":")
        glued = glued_values(self.book.read(self.links.find(page).page)) if page else self.glued
        if name not in glued:
            raise MarkupError(f"no cell glues {name}")
        value: Any = glued[name]
        with suppress(SyntaxError, ValueError):
            value = ast.literal_eval(value)
        if form.endswith("d"):
            value = int(value)
        elif form.endswith(tuple("efg%")):
            value = float(value)
        return _escaped(format(value, form))

    def _link(self, text: str, place: Place) -> str:
        text = text or place.heading or self.book.title(place.page)
        address = self.links.to(place)
        return f"[{text}]({address})" if address else text

    def _term(self, text: str, name: str) -> str:
        term = self.book.terms.get(name.lower())
        if not term:
            raise MarkupError(f"the glossary has no term {name!r}")
        address = self.links.to(term.place)
        if not address:
            self.terms[term.place.heading] = term
            address = self.links.to(Place(self.links.page, term.place.heading))
        tip = re.sub(r'["`*$|\\]', "", self.definition(term))
        return f'[{text}]({address} "{tip}")'

    def definition(self, term: Term) -> str:
        """A term's definition on one line, with no links."""

        def unlinked(match: re.Match) -> str:
            if match["role"] == "term":
                return next(filter(None, _text_and_target(match["content"])))
            if match["role"] in ("cite:p", "cite:t"):
                return self._plain_form(match)
            return match["text"] if match["target"] else match[0]

        # A definition ends with links to its chapters, which are no part of any sentence.
        text = re.sub(rf"(?<=\.)(\s+{_LINK.pattern}[,;]?)+$", "", term.definition)
        return " ".join(_INLINE.sub(unlinked, text).split())

    def _embedded(self, target: str) -> str:
        path = self.book.root / self.links.from_root(target)
        if not path.is_file():
            raise MarkupError(f"the image {target} is missing")
        kind = mimetypes.guess_type(Path(target).name)[0]
        return f"data:{kind};base64,{b64encode(path.read_bytes()).decode()}"


def _text_and_target(content: str) -> tuple[str, str]:
    """The two parts of `text <target>`. The text may be empty."""
    titled = _TITLED.fullmatch(content)
    return (titled[1], titled[2]) if titled else ("", content)


def _escaped(text: str) -> str:
    """A glued value is text, whatever characters it holds."""
    text = re.sub(r"[\\`*_[\]|~<>&]", r"\\\g<0>", text)
    # In a span of its own, a dollar cannot pair with another as maths.
    return text.replace("$", "<span>&#36;</span>")

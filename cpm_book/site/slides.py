"""The slide decks: web pages whose figures, captions and numbers are taken from the chapters."""

import re
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat.v4 import new_notebook

from cpm_book.notebooks import has_tag
from cpm_book.site.reader.blocks import Blocks
from cpm_book.site.reader.book import Book, MarkupError, Place
from cpm_book.site.reader.links import Links
from cpm_book.site.reader.student import NOTICE
from cpm_core.files import atomic_file
from cpm_explain.reports.templates import fill

DECKS = Path("book/teaching/slides")
LINKED_FROM = Path("book/teaching/plans.md")  # A book without this page needs no decks.
_HEADING = re.compile(r"^##? (.+)\n", re.MULTILINE)
_FIGURE = re.compile(r"^!\[\]\((?P<chapter>\S+\.ipynb)#(?P<tag>figure-\S+)\)$", re.MULTILINE)
_CAPTION = re.compile(r"\*(?!\*)(.+?)\*(?=\s|$)", re.DOTALL)  # the italics below a figure


class Figure(NamedTuple):
    png: str  # in base64
    alt: str
    caption: str  # in HTML


class Slide(NamedTuple):
    title: str
    text: str  # in HTML
    figure: Figure | None


class _SiteLinks(Links):
    """From the site's folder `slides` to its pages."""

    def to(self, place: Place) -> str:
        return f"../{place.page.with_suffix('.html').as_posix()}#{place.anchor}".removesuffix("#")


def _for_mathjax(tex: str, options: dict[str, Any]) -> str:
    return rf"\[{escape(tex)}\]" if options["display_mode"] else rf"\({escape(tex)}\)"


_MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin, renderer=_for_mathjax)


def write_decks(book: Book, site: Path, student: bool) -> None:
    """Write `slides/NAME.html` for each `NAME.md` in `DECKS`."""
    notice = NOTICE if student else ""
    for path in sorted((book.root / DECKS).glob("*.md")):
        slides = read_deck(book, DECKS / path.name)
        with atomic_file(site / "slides" / f"{path.stem}.html") as scratch:
            page = fill("cpm_book/site/templates/slides.html", slides=slides, notice=notice)
            scratch.write_text(str(page), encoding="utf-8")


def read_deck(book: Book, deck: Path) -> list[Slide]:
    """A slide for each heading of the first or second level."""
    _, *parts = _HEADING.split((book.root / deck).read_text(encoding="utf-8"))
    if not parts:
        raise MarkupError(f"{deck.as_posix()} has no slides. Start each with a heading.")
    links = _SiteLinks(book, deck, in_folder=False)
    slides = []
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        try:
            slides.append(_slide(title, text, links))
        except MarkupError as error:
            raise MarkupError(f"On the slide {title!r} of {deck.as_posix()}, {error}.") from None
    return slides


def _slide(title: str, text: str, links: Links) -> Slide:
    """The text can use the glued values of the chapter whose figure it shows."""
    chapter = new_notebook()
    figure = None
    if named := _FIGURE.search(text):
        page = links.find(named["chapter"]).page
        chapter = links.book.read(page)
        figure = _figure(chapter, named["tag"], _SiteLinks(links.book, page, in_folder=False))
        text = _FIGURE.sub("", text, count=1)
    if _FIGURE.search(text):
        raise MarkupError("there is room for only one figure")
    return Slide(title, _MARKDOWN.render(Blocks(links, chapter).convert(text)), figure)


def _figure(chapter: Any, tag: str, links: Links) -> Figure:
    for cell, following in zip(chapter.cells, [*chapter.cells[1:], None], strict=True):
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            if has_tag(cell, tag) and "image/png" in data:
                png = "".join(data["image/png"].split())
                return Figure(png, data["text/plain"], _caption(chapter, following, links))
    raise MarkupError(f"no cell of {links.page.as_posix()} has a figure and the tag {tag}")


def _caption(chapter: Any, following: Any, links: Links) -> str:
    """The chapter's own caption, which says where the numbers came from, and a link to it."""
    caption = ""
    if following and following.cell_type == "markdown":
        italics = _CAPTION.match(following.source)
        caption = italics[1] if italics else ""
    text = f"{caption} Chapter: []({links.page.name})"
    return _MARKDOWN.renderInline(Blocks(links, chapter).convert(text.strip()))

"""Where a link leads from a reader's notebook."""

import posixpath
import re
from dataclasses import dataclass
from html import unescape
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from cpm_book.runs.records import PAGE, RECORD, RESULTS
from cpm_book.site.reader.book import Book, MarkupError, Place

RECORDS = "records"  # in a folder of notebooks, in place of the site's data/results
_ANCHOR = re.compile(r'(<a\b[^>]*?\bhref=")([^"]*)("[^>]*>)(.*?)</a>', re.DOTALL)


def path_in_folder(page: Path) -> str:
    """Where a page lies in a folder of notebooks: `book/text/tour.ipynb` is `text/tour.ipynb`."""
    return page.with_suffix(".ipynb").as_posix().removeprefix("book/")


@dataclass
class Links:
    """The links of one page. In a folder they lead to its neighbours, and else to the site.

    Where there is neither, an address is "", and the caller keeps only the link's text.
    """

    book: Book
    page: Path
    in_folder: bool

    def __post_init__(self) -> None:
        self.records: set[str] = set()  # those linked to, which the folder must then hold

    def find(self, target: str) -> Place:
        """The place that a Markdown link names, such as `../a.md#section` or `#label`."""
        path, _, fragment = target.partition("#")
        if not path:
            place = self.book.labels.get(fragment) or self.book.section(self.page, fragment)
        elif page := self._page_at(path):
            place = self.book.section(page, fragment) if fragment else Place(page)
        else:
            place = self.book.labels.get(target)
        if not place:
            raise MarkupError(f"the link to {target} leads to no page or section of the book")
        return place

    def to(self, place: Place) -> str:
        # Jupyter names a heading by its text, with a hyphen for each space.
        heading = quote(re.sub(r"[`*]", "", place.heading).replace(" ", "-"), safe=":,?'")
        if place.page == self.page and heading:
            return f"#{heading}"
        if self.in_folder:
            return self._from_here(path_in_folder(place.page)) + (f"#{heading}" if heading else "")
        fragment = f"#{place.anchor}" if place.anchor else ""
        return self.on_site(place.page.with_suffix(".html").as_posix() + fragment)

    def on_site(self, path: str) -> str:
        return self.book.site + path if self.book.site else ""

    def in_html(self, html: str) -> str:
        """Redirect the links of HTML that was written for the site."""

        def redirect(match: re.Match) -> str:
            before, target, after, text = match.groups()
            address = self._instead_of(target)
            return f"{before}{address}{after}{text}</a>" if address else text

        return _ANCHOR.sub(redirect, html)

    def _instead_of(self, target: str) -> str:
        link = urlsplit(target)
        if link.scheme or not link.path:
            return target
        path = self.from_root(link.path)
        fragment = f"#{link.fragment}" if link.fragment else ""
        if self.in_folder and (page := self._page_at(link.path)):
            if place := self.book.section(page, link.fragment):
                return self.to(place)
            return self.to(Place(page)) + fragment
        if self.in_folder and path.startswith(f"{RESULTS}/"):
            # A record's readable page is only in the site.
            record = path.removeprefix(f"{RESULTS}/").replace(f"/{PAGE}", f"/{RECORD}")
            self.records.add(unquote(unescape(record)))
            return self._from_here(f"{RECORDS}/{record}")
        return self.on_site(path + fragment)

    def from_root(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.page.parent.as_posix(), path)).lstrip("/")

    def _page_at(self, path: str) -> Path | None:
        page = self.book.page_named(re.sub(r"\.(ipynb|md|html)$", "", self.from_root(path)))
        return page if page in self.book.pages else None

    def _from_here(self, path: str) -> str:
        return posixpath.relpath(path, posixpath.dirname(path_in_folder(self.page)) or ".")

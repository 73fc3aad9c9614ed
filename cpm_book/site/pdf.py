"""The built site as one PDF: `python -m cpm_book.site.pdf` writes `_build/book.pdf`."""

import io
import shutil
import sys
from collections.abc import Iterable, Iterator
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag

from sphinx_external_toc.parsing import parse_toc_yaml

from cpm_book import locations
from cpm_book.ledger.page import anchor
from cpm_book.runs.records import PAGE, RESULTS
from cpm_book.site import evidence
from cpm_core.files import atomic_file

_MARGINS = {"top": "15mm", "bottom": "18mm", "left": "15mm", "right": "15mm"}
_FOOTER = """<div style="font-size: 8px; margin: 0 15mm; width: 100%; display: flex; gap: 2em">
{}</div>"""
_NUMBER = """<p style="margin-left: auto">Page <span class="pageNumber"></span> of
<span class="totalPages"></span></p>"""
# Chromium notes where an element is printed only if its own page links to it.
_LINK_TO_EVERY_ID = """for (const { id } of document.querySelectorAll("article [id]")) {
    document.body.append(Object.assign(document.createElement("a"), { href: `#${id}` }));
}"""


def write_pdf(tab: Any, pages: Iterable[Path], built_from: str, out: Path) -> None:
    """Print each page in a browser's `tab`. `built_from` is HTML for the foot of every sheet."""
    from pypdf import PdfWriter

    book = PdfWriter()
    sheet_of = {}  # the address of a page, or of an element in it -> the number of its sheet
    links: list[tuple[Any, str]] = []
    for page in pages:
        address = page.as_uri()
        tab.goto(address)
        tab.wait_for_function("!document.querySelector('.math:not(:has(mjx-container))')")
        tab.evaluate(_LINK_TO_EVERY_ID)
        tab.add_style_tag(content=".built-from { display: none }")  # Every sheet's foot has it.
        title = tab.title().partition(" — ")[0]
        printed = _print(tab, f"{built_from} <p>{escape(title)}</p>")
        first = sheet_of[address] = len(book.pages)
        for name, place in printed.named_destinations.items():
            number = printed.get_destination_page_number(place) or 0
            sheet_of[f"{address}#{name.removeprefix('/')}"] = first + number
        for sheet in printed.pages:
            links += _detach_local_links(book.add_page(sheet), address)
        book.add_outline_item(title=title, page_number=first)
    _attach_links(book, links, sheet_of)
    # Chromium numbers each print from 1, so the numbers are printed apart, on empty sheets.
    tab.goto("about:blank")
    tab.set_content('<div style="break-after: page; height: 1px"></div>' * len(book.pages))
    for sheet, numbered in zip(book.pages, _print(tab, _NUMBER).pages, strict=True):
        sheet.merge_page(numbered, over=False)
        sheet.compress_content_streams()
    with atomic_file(out) as scratch:
        book.write(scratch)


def _print(tab: Any, footer: str) -> Any:
    from pypdf import PdfReader

    printed = tab.pdf(
        format="A4",
        margin=_MARGINS,
        print_background=True,
        display_header_footer=True,
        header_template="<span></span>",
        footer_template=_FOOTER.format(footer),
    )
    return PdfReader(io.BytesIO(printed))


def _detach_local_links(sheet: Any, address: str) -> Iterator[tuple[Any, str]]:
    """Each link into the built site, with its target taken off. No reader has those files."""
    for annotation in sheet.annotations or []:
        link = annotation.get_object()
        if "/Dest" in link:
            yield link, f"{address}#{link.pop('/Dest').removeprefix('/')}"
        elif link["/A"]["/URI"].startswith("file:"):
            yield link, link.pop("/A")["/URI"]


def _attach_links(book: Any, links: list[tuple[Any, str]], sheet_of: dict[str, int]) -> None:
    """A link to a record leads to its entry in the list of records, if that is printed."""
    from pypdf.generic import ArrayObject, NameObject

    for link, target in links:
        site, is_record, file = target.rpartition(f"/{RESULTS}/")
        if is_record:
            target = f"{site}/{RESULTS}/{PAGE}#{anchor(unquote(file).rpartition('/')[0])}"
        sheet = sheet_of.get(target, sheet_of.get(urldefrag(target).url))
        if sheet is not None:
            place = [book.pages[sheet].indirect_reference, NameObject("/Fit")]
            link[NameObject("/Dest")] = ArrayObject(place)


def main() -> None:
    if not (find_spec("playwright") and find_spec("pypdf")):
        sys.exit('The PDF needs playwright and pypdf. In the checkout: pip install ".[pdf]"')
    from playwright.sync_api import sync_playwright

    root = locations.project_root()
    build = locations.output_root() / "_build"
    names = parse_toc_yaml(root / "_toc.yml")
    pages = [build / "html" / f"{name}.html" for name in names]
    pages.append(build / "html" / RESULTS / PAGE)
    chromium = shutil.which("chromium")
    if not chromium or not all(map(Path.is_file, pages)):
        sys.exit("The PDF needs `chromium` on the PATH, and the site that `cpm book` builds.")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(color_scheme="light")
        write_pdf(tab, pages, evidence.footer(root), build / "book.pdf")
    print(f"Wrote {build / 'book.pdf'}")


if __name__ == "__main__":
    main()

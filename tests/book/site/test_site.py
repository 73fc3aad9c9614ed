"""The built site, in a real browser with no network."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import plain_notebooks
import pytest
from bs4 import BeautifulSoup
from built_site import LAPTOP, PHONE, ROOT, SITE
from playwright.sync_api import expect
from pypdf import PdfReader

from cpm_book.runs.measures import Run
from cpm_book.runs.scores import pair_errors
from cpm_book.site import chapters, pdf
from cpm_book.site.reader.book import Book
from cpm_book.site.reader.notebook import convert

pytestmark = pytest.mark.site
PAGES = sorted(path.relative_to(SITE).as_posix() for path in (SITE / "book").rglob("*.html"))
DECKS = ["slides/proxy.html", "slides/cmic.html"]
UNREADABLE = Path(__file__).with_name("narrow.js").read_text(encoding="utf-8")
LIGHT = "Object.assign(document.documentElement.dataset, { theme: 'light', mode: 'light' })"

UNFOLD = """() => {
  for (const one of document.querySelectorAll("article details")) one.open = true;
  for (const one of document.querySelectorAll(".solution")) one.classList.remove("toggle-hidden");
}"""
CUT_OFF = """(selector) => [...document.querySelectorAll(selector)]
  .filter((one) => one.checkVisibility())
  .filter((one) => one.scrollWidth > one.clientWidth + 1
    || one.getBoundingClientRect().right > one.closest("article").getBoundingClientRect().right + 1)
  .map((one) => one.textContent.slice(0, 60))"""
OVERFULL_SLIDES = """() => [...document.querySelectorAll("section")].filter((slide) => {
  const room = slide.querySelector(".content");
  return slide.querySelector(".text").offsetHeight > room.offsetHeight
    || [room, ...room.querySelectorAll("div")].some((one) => one.scrollWidth > one.clientWidth + 1);
}).map((slide) => slide.id)"""
PAST_THE_SHEET = """() => [...document.querySelectorAll("article :is(table, img, pre, mjx-math)")]
  .filter((one) => one.getBoundingClientRect().right > innerWidth + 1
    || one.scrollWidth > one.clientWidth + 1 && one.matches("pre"))
  .map((one) => one.outerHTML.slice(0, 200))"""
# The colour behind an element, and so the WCAG contrast of its text; the worst on the page.
WORST_CONTRAST = """() => {
  const parse = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const behind = (node) => {
    if (!node) return [255, 255, 255];
    const [r, g, b, a] = parse(getComputedStyle(node).backgroundColor);
    const under = a < 1 ? behind(node.parentElement) : [0, 0, 0];
    return [r, g, b].map((value, i) => a * value + (1 - a) * under[i]);
  };
  const light = (rgb) => [0.2126, 0.7152, 0.0722].reduce(
    (sum, weight, i) => sum + weight * ((rgb[i] / 255 + 0.055) / 1.055) ** 2.4, 0.05);
  const texts = [...document.querySelectorAll(".cell_output *, .play *")].filter(
    (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim()));
  return texts.filter((node) => node.checkVisibility()).map((node) => {
    const [a, b] = [light(parse(getComputedStyle(node).color)), light(behind(node))];
    return [Math.max(a / b, b / a), node.textContent.slice(0, 40)];
  }).sort((one, other) => one[0] - other[0])[0] ?? [21, ""];
}"""


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_its_maths_and_reads_on_a_phone_and_a_laptop(name, visit):
    page = visit(name)
    expect(page.locator(".math:not(:has(mjx-container))")).to_have_count(0, timeout=60_000)
    assert page.locator("mjx-merror").count() == 0
    prose = page.locator("article.bd-article").inner_text()
    assert "{glue" not in prose and str(ROOT) not in prose
    assert (
        page.locator("article img:not([alt]), article img[alt=''], img[alt$='.png']").count() == 0
    )
    expect(page.locator(".built-from")).to_contain_text("Built from")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")

    page.evaluate(UNFOLD)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    contrast, text = page.evaluate(WORST_CONTRAST)
    assert contrast >= 3, text
    assert page.evaluate(UNREADABLE) == []
    assert page.locator("td .scroll-cue:visible").count() == 0
    page.evaluate(LIGHT)
    assert page.evaluate(UNREADABLE) == []

    assert page.evaluate(CUT_OFF, ".cell_output pre") == []
    page.set_viewport_size(LAPTOP)
    assert page.evaluate(CUT_OFF, "article pre") == []
    assert not re.search(r"\bglue\b", " ".join(page.locator("article pre").all_text_contents()))


def test_code_that_is_cut_off_is_noticed(visit):
    page = visit("book/text/tour.html")
    page.set_viewport_size(LAPTOP)
    page.add_style_tag(
        content="article pre { white-space: pre !important; font-size: 14px !important }"
    )
    # The page may still be laying itself out for the wider window. This fails if nothing is found.
    page.wait_for_function(f"(selector) => ({CUT_OFF})(selector).length", arg="article pre")


@pytest.mark.parametrize("screen", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_the_home_page_opens_with_a_picture_and_a_way_in(screen, visit):
    page = visit("book/intro.html")
    page.set_viewport_size(screen)
    expect(page.locator("article img").first).to_be_in_viewport(ratio=1)
    expect(page.locator("article").get_by_role("link", name="Try it").first).to_be_in_viewport()


def test_each_way_of_being_unreadable_on_a_phone_is_noticed(visit):
    page = visit("book/text/counterfactuals.html")
    expect(page.locator(".math:not(:has(mjx-container))")).to_have_count(0, timeout=60_000)
    page.add_style_tag(content="td, mjx-math { min-width: 400px }")
    for style, fault in [
        (".scroll-cue { display: none }", "no cue to scroll: TABLE"),
        ("#main-content .output { overflow: hidden !important }", "clipped: TABLE"),
        ("#main-content mjx-container { overflow: hidden !important }", "clipped: MJX-MATH"),
        ("td { font-size: 8px }", "too small: TD"),
        ("#main-content img { max-width: 100% }", "too small: IMG"),
        ("button.enlarge { display: none }", "too small: IMG"),
        ("#main-content img { filter: invert(1) !important }", "colours changed: IMG"),
    ]:
        added = page.add_style_tag(content=style)
        assert any(found.startswith(fault) for found in page.evaluate(UNREADABLE)), style
        added.evaluate("style => style.remove()")


def test_a_short_formula_in_a_line_of_text_is_not_faded(visit):
    page = visit("book/beyond/splice.html")
    expect(page.locator(".math:not(:has(mjx-container))")).to_have_count(0, timeout=60_000)
    expect(page.locator(".more-right").first).to_be_attached()
    assert page.locator("span.math.more-right").count() == 0


def test_no_link_is_broken():
    paths = [SITE / name for name in PAGES + DECKS]
    soups = {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in paths}
    anchors = {path: {tag["id"] for tag in soup.select("[id]")} for path, soup in soups.items()}
    for path in SITE.glob("data/results/*/*/index.html"):
        soups[path] = BeautifulSoup(path.read_bytes(), "html.parser")
        anchors[path] = {tag["id"] for tag in soups[path].select("[id]")}
    broken, followed = [], 0
    for path, soup in soups.items():
        for tag in soup.select("a[href], img[src]"):
            link = urlsplit(tag.get("href") or tag["src"])
            if not link.scheme:
                target = (path.parent / unquote(link.path)).resolve() if link.path else path
                lost = link.fragment and link.fragment not in anchors.get(target, ())
                broken += [(path.name, link.geturl())] if lost or not target.is_file() else []
                followed += 1
    assert broken == [] and followed > 1000


@pytest.mark.parametrize("chapter", chapters.list_chapters(ROOT).values(), ids=str)
def test_a_download_is_a_plain_notebook_with_the_pages_numbers_and_exercises(chapter):
    path = SITE / chapter.with_suffix(".html")
    page = BeautifulSoup(path.read_bytes(), "html.parser")
    download = path.parent / page.select_one("a.btn-download-source-button")["href"]
    assert plain_notebooks.faults([download], alone=True) == []
    notebook = plain_notebooks.as_html(nbformat.read(download, as_version=4))
    rest = notebook.text
    for shown in page.select("span.pasted-text, .exercise .caption-number"):
        _, found, rest = rest.partition(shown.text.strip().replace("’", "'"))
        assert found, shown.text
    assert len(page.select(".tag_starter")) == download.read_text("utf-8").count('"starter"')
    assert not page.select(".tag_mistake, .bd-header-announcement")


def test_with_the_sites_address_a_downloads_links_lead_to_its_pages():
    book = Book(ROOT)
    book.config["html"] = {"baseurl": "https://book.example"}
    links = set()
    for chapter in chapters.list_chapters(ROOT).values():
        notebook = plain_notebooks.as_html(convert(book.read(chapter), chapter, book))
        links |= {urlsplit(link["href"]) for link in notebook.select("a[href^='https://book.']")}
    assert len(links) > 100
    for link in links:
        text = (SITE / unquote(link.path[1:])).read_text(encoding="utf-8")
        assert not link.fragment or f'id="{unquote(link.fragment)}"' in text, link.geturl()


def test_no_page_shows_a_backtick_outside_code():
    shown = []
    for name in PAGES:
        article = BeautifulSoup((SITE / name).read_bytes(), "html.parser").select_one("article")
        texts = article.find_all(string=re.compile("`"))
        shown += [(name, text) for text in texts if not text.find_parent(["pre", "code"])]
    assert shown == []


def test_search_finds_a_chapter(browser):
    # From a file the search cannot fetch its excerpts. Keep those failures from the shared tab.
    with browser.new_page(offline=True) as page:
        page.goto((SITE / "search.html").as_uri() + "?q=interchange")
        found = page.locator("#search-results a[href*='cpm_hi']").first
        expect(found).to_be_visible(timeout=60_000)


def test_a_chapter_has_maths_a_folded_solution_and_its_records_a_click_away(visit):
    page = visit("book/text/cpm_hi.html")
    expect(page.locator("mjx-container[display]").first).to_be_visible(timeout=60_000)
    solution = page.locator(".solution").first
    expect(solution).to_have_class(re.compile("toggle-hidden"))
    solution.locator(".admonition-title").click()
    expect(solution.get_by_text("Correct.")).to_be_visible()
    page.locator("#evidence").get_by_text("cebab-bert-book-seed0-hi-human").click()
    expect(page.locator("body")).to_contain_text(
        "cpm verify --rerun cebab-bert-book-seed0-hi-human"
    )


@pytest.mark.parametrize("name", DECKS)
def test_every_slide_fits_a_projector_and_the_arrow_keys_turn_them(name, browser):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto((SITE / name).as_uri())
    expect(page.locator(".math:not(:has(mjx-container))")).to_have_count(0, timeout=60_000)
    assert page.locator("mjx-merror").count() == 0
    assert page.locator("section img").count() >= 8
    for answer in page.locator("summary").all():
        answer.click()
    assert page.evaluate(OVERFULL_SLIDES) == []

    page.locator("h1").scroll_into_view_if_needed()
    page.keyboard.press("ArrowRight")
    expect(page.locator("section").nth(1)).to_be_in_viewport(ratio=0.99)


def follow_to_a_record(page, number):
    """From the ledger's line that the address names. It is one click, and the number stays."""
    page.wait_for_load_state()
    line = page.locator("tr:target")
    for part in (line.locator("th"), line.locator(".verdict")):
        expect(part).to_be_in_viewport(ratio=0.99)
    ours = line.locator("td").nth(1)
    expect(ours).to_have_text(number)
    assert ours.evaluate("cell => getComputedStyle(cell, '::before').content") == '"Ours"'
    address = page.url
    line.get_by_role("link").last.click()
    figure = page.locator(".figure:target")
    expect(figure).to_be_in_viewport()
    expect(figure.locator("b")).to_have_text(number)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert figure.get_by_role("link").first.evaluate("link => link.href") == address
    return figure


def test_a_headline_figure_is_the_same_number_all_the_way_to_its_record(visit):
    records = Run("bert", "hi").records()
    errors = [pair_errors(one.arrays, estimate="effect_single_source")["l2"] for one in records]
    mean = f"{np.mean(errors):.2f}"
    page = visit("book/intro.html")
    link = page.locator("tr", has_text="Our CPM_HI, with one source").get_by_role("link").first
    expect(link).to_have_text(mean)
    link.click()
    figure = follow_to_a_record(page, mean)
    expect(figure).to_contain_text(f"gives {errors[-1].mean():.4f}")
    expect(figure).to_contain_text("test_effect_single_source")
    for fact in (records[-1].folder.name, records[-1]["commit"], records[-1]["black_box"]):
        expect(page.locator("body")).to_contain_text(fact)


@pytest.mark.parametrize("verdict", ["worse", "inconclusive"])
@pytest.mark.parametrize("paper", [0, 1], ids=["cpm", "cmic"])
def test_a_count_leads_to_a_figure_and_its_record_in_three_clicks(verdict, paper, visit):
    page = visit("book/intro.html")
    row = page.locator("tr", has=page.get_by_role("cell", name=verdict, exact=True)).first
    link = row.get_by_role("link").nth(paper)
    count = int(link.inner_text())
    link.click()
    page.wait_for_load_state()
    listed = page.locator(":target li")
    expect(listed).to_have_count(count)
    number = listed.first.locator("b").inner_text()
    listed.first.get_by_role("link").click()
    expect(page.locator("tr:target .verdict")).to_have_text(verdict)
    follow_to_a_record(page, number)


def test_back_from_a_record_shows_the_line_again(visit):
    page = visit("book/audit/ledger.html")
    page.locator("#cpm-table-7 summary").click()
    line = page.locator("#cpm-table-7 tbody tr").nth(100)
    line.get_by_role("link").first.click()
    expect(page.locator(".figure:target")).to_be_visible()
    page.go_back()
    expect(line).to_be_in_viewport()


def test_a_search_for_a_table_finds_the_ledger_first(browser):
    with browser.new_page(offline=True) as page:
        page.goto((SITE / "search.html").as_uri() + "?q=Table 5")
        links = page.locator("#search-results li > a")
        for place, paper in enumerate(["cpm", "cmic"]):
            target = re.compile(f"ledger.html#{paper}-table-5")
            expect(links.nth(place)).to_have_attribute("href", target, timeout=60_000)


def test_a_page_printed_from_the_dark_theme_is_dark_on_white_and_names_its_commit(browser):
    with browser.new_page(color_scheme="dark") as page:
        page.goto((SITE / "book/intro.html").as_uri())
        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        expect(page.locator("html")).to_have_attribute("data-theme", "light")
        expect(page.locator(".built-from")).to_be_visible()
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_the_ledgers_summary_fits_a_phones_first_screen(visit):
    expect(visit("book/audit/ledger.html").locator("article table").first).to_be_in_viewport(
        ratio=1
    )


@pytest.mark.parametrize("name", ["results/benchmark", "results/ablations", "audit/ledger"])
def test_nothing_is_clipped_on_paper(name, browser):
    with browser.new_page(viewport={"width": 680, "height": 1000}) as page:  # A4, less its margins
        page.emulate_media(media="print")
        page.goto((SITE / f"book/{name}.html").as_uri())
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("article details:not([open], .above-input, .by-verdict)").count() == 0
        expect(page.locator("article h1")).to_be_visible()
        assert page.evaluate(PAST_THE_SHEET) == []


def test_every_sheet_of_the_pdf_names_the_commit_and_a_record_is_a_link_away(browser, tmp_path):
    pages = [SITE / "book/results/benchmark.html", SITE / "data/results/index.html"]
    with browser.new_page() as tab:
        pdf.write_pdf(tab, pages, "<p>commit abc123</p>", tmp_path / "book.pdf")
    book = PdfReader(tmp_path / "book.pdf")
    sheets = [sheet.extract_text() for sheet in book.pages]
    assert len(book.outline) == 2 and all("commit abc123" in sheet for sheet in sheets)
    assert all(f"Page {n} of {len(sheets)}" in sheet for n, sheet in enumerate(sheets, 1))
    name = "text/cebab-roberta-book-seed0-hi-human\n"
    [entry] = (number for number, sheet in enumerate(sheets) if name in sheet)
    links = [link.get_object() for sheet in book.pages for link in sheet.annotations or []]
    places = (link["/Dest"][0].get_object() for link in links if "/Dest" in link)
    assert entry in set(map(book.get_page_number, places))


def test_the_pdfs_links_lead_to_its_own_sheets_and_to_no_file(browser, tmp_path):
    pages = [SITE / "book/text/tour.html", SITE / "book/teaching/glossary.html"]
    with browser.new_page() as tab:
        pdf.write_pdf(tab, pages, "", tmp_path / "book.pdf")
    assert b"file:" not in (tmp_path / "book.pdf").read_bytes()
    book = PdfReader(tmp_path / "book.pdf")
    links = [link.get_object() for sheet in book.pages for link in sheet.annotations or []]
    targets = {
        book.get_page_number(link["/Dest"][0].get_object()) for link in links if "/Dest" in link
    }
    glossary = book.get_destination_page_number(book.outline[1])
    control = next(n for n, sheet in enumerate(book.pages) if "\ncontrol\n" in sheet.extract_text())
    assert 0 < glossary < control and {0, glossary, control} <= targets

"""The page "Try it", opened from a file in a real browser with no network."""

import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np
import play_reference as reference
import pytest
from built_site import PHONE, SITE
from playwright.sync_api import expect

from cpm_book.runs.cmic import CmicRun
from cpm_book.runs.contents import EXAMPLES
from cpm_book.runs.records import read_record

pytestmark = pytest.mark.site
SOURCES = reference.RECORD["sources"]
MARKUP = '<img src=x onerror="window.ran = 1"><script>window.ran = 1</script> &amp; \\(x\\) <b>good'
ODD = [
    "",
    " \t\n",
    "?!... --- (((",
    "The CRÈME BRÛLÉE was naïve; the jalapen\u0303os weren’t.",
    "İYİ yemek, große Portionen, ΟΔΟΣ, очень вкусно",
    "寿司はとても美味しかった。great寿司bar 한국 음식 \U00020000",
    "Loved it 😍😍 👨‍👩‍👧 ❤️ 10/10",
    "zero\u200bwidth soft\u00adhyphen no\u00a0break line\u2028end \ufeffmark bad\ufffdbyte",
    "bell\x07 nul\x00 tab\tfeed\x0cnext\x85line \ue000private",
    "$12.50+tip=~15% ^_^ `a|b` €5 £3 ½ ² «quoted» ¿qué? —dash…",
    "[CLS] [SEP] [UNK] [PAD] ##ing constructor __proto__",
    "ｆｕｌｌｗｉｄｔｈ ﬁne 𝐛𝐨𝐥𝐝 طعام لذيذ भोजन",
    f"so g{'o' * 98}d and g{'o' * 99}d",
    "scrumptiously unpalatable bouillabaisse",
    "The food was good, but the service was slow. " * 25,
    MARKUP,
]
WRITTEN = {text for concept in SOURCES.values() for texts in concept.values() for text in texts}
REVIEWS = [*ODD, *EXAMPLES, *sorted(WRITTEN)]
ASK = """([text, source, concept]) => {
  const { splitIntoWords, read, rate, swap, probe } = window.playModel;
  const words = splitIntoWords(text);
  const state = read("proxy", words);
  return {
    tokens: words.flatMap((word) => word.tokens),
    blackBox: rate("black_box", read("black_box", words)),
    proxy: rate("proxy", state),
    swapped: rate("proxy", swap(state, read("proxy", splitIntoWords(source)), concept)),
    probed: probe(state, concept),
  };
}"""


@pytest.fixture
def piece(visit):
    return visit("book/play.html").locator("#play-text")


def assert_shows(rating, chances, before=None):
    stars = round(float(chances @ np.arange(1, 6)), 1)
    text = f"{stars:.1f}"
    if before is not None:
        change = stars - round(float(before @ np.arange(1, 6)), 1)
        text += f" ({change:+.1f})".replace("+0.0", "0.0").replace("-", "−")
    expect(rating.locator("strong")).to_have_text(text)
    shares = [int(share[:-1]) for share in rating.locator("b").all_text_contents()]
    assert sum(shares) == 100 and shares == pytest.approx(100 * chances, abs=1.1)


def test_the_page_agrees_with_pytorch_with_and_without_a_swap(piece):
    assert len(set(REVIEWS)) >= 50
    for number, text in enumerate(REVIEWS):
        source, concept = REVIEWS[-1 - number], reference.CONCEPTS[number % 4]
        found = piece.page.evaluate(ASK, [text, source, concept])
        assert found.pop("tokens") == reference.TOKENIZER.tokenize(text), text
        wanted = {
            "blackBox": reference.chances("black_box", text),
            "proxy": reference.chances("proxy", text),
            "swapped": reference.after_swap(text, source, concept),
            "probed": reference.probed(text, concept),
        }
        for name, chances in found.items():
            assert chances == pytest.approx(wanted[name], abs=1e-4), (name, text)


def test_a_reader_swaps_a_slice_and_tests_the_proxy_by_keyboard_alone(piece):
    review, edit = "Great food and friendly staff.", "Great food and rude staff."
    keys = piece.page.keyboard
    piece.get_by_label("Write a review").focus()
    keys.press("ControlOrMeta+a")
    keys.type(review)
    before = reference.chances("black_box", review)
    assert_shows(piece.locator(".play-before"), before)

    for key in ["Tab", "Tab", "ArrowRight", "ArrowRight", "Tab", "Tab", "ArrowDown"]:
        keys.press(key)
    estimate = reference.after_swap(review, SOURCES["service"]["negative"][1], "service")
    expect(piece.locator(".play-copied")).to_have_count(reference.SLICE)
    assert_shows(piece.locator(".play-during"), estimate, before)
    expect(piece.locator(".play-swapped-vector .play-chosen")).to_have_text("negative")
    expect(piece.locator(".play-verdict")).to_be_empty()

    for key in ["Tab", "Tab", "Home"]:
        keys.press(key)
    assert_shows(piece.locator(".play-during"), reference.chances("proxy", review), before)
    assert_shows(piece.locator(".play-estimate"), estimate, before)

    for key in ["Tab", "Tab", "ControlOrMeta+a"]:
        keys.press(key)
    keys.type(edit)
    truth = reference.chances("black_box", edit)
    assert_shows(piece.locator(".play-truth"), truth, before)
    errors = re.findall(r"\d\.\d\d", piece.locator(".play-verdict").inner_text())
    assert errors == [f"{np.linalg.norm(guess - truth):.2f}" for guess in (estimate, before)]


def test_the_verdict_follows_the_edit(piece):
    review = "The food was delicious and the service was excellent."
    piece.get_by_label("Write a review").fill(review)
    piece.get_by_label("Write your own source").fill("The food was delicious.")
    piece.get_by_label("Edit your review").fill(f"{review} Wonderful!")
    expect(piece.locator(".play-verdict")).to_contain_text("The proxy was right.")
    piece.get_by_label("Write your own source").fill("The food was terrible and inedible.")
    expect(piece.locator(".play-verdict")).to_contain_text("The proxy was wrong.")
    piece.get_by_label("Write a review").fill("Another review.")
    expect(piece.get_by_label("Edit your review")).to_have_value(f"{review} Wonderful!")


def test_typed_markup_stays_text(piece):
    for label in ("Write a review", "Write your own source", "Edit your review"):
        piece.get_by_label(label).fill(f"{MARKUP} {label}")
    expect(piece.locator(".play-verdict")).to_contain_text("The proxy was")
    assert piece.locator("img, script, mjx-container, .play-note b").count() == 0
    assert piece.page.evaluate("window.ran") is None


def test_words_outside_the_vocabulary_are_shown_as_such(piece):
    note = piece.locator(".play-review-note")
    piece.get_by_label("Write a review").fill("I didn’t like the food.")
    expect(note).to_be_empty()
    piece.get_by_label("Write a review").fill(f"Good risotto 😍 {'x' * 200}")
    expect(note.locator("u")).to_have_text("ri·so·tto")
    expect(note.locator("s")).to_have_text(["😍", "x" * 200])
    assert piece.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.mark.parametrize(
    ("text", "advice"), [(" ", "Write some words"), ("good " * 100_000, "Shorten it")], ids=len
)
def test_a_text_that_cannot_be_read_gets_advice_and_no_rating(text, advice, piece):
    piece.get_by_label("Write a review").evaluate("(field, text) => { field.value = text }", text)
    piece.get_by_label("Write a review").dispatch_event("input")
    expect(piece.locator(".play-review-note")).to_contain_text(advice)
    expect(piece.locator(".play-rating strong")).to_have_text(["?"] * 4)


def test_the_page_loads_at_most_8_mb_and_only_from_files(browser):
    with browser.new_page(offline=True) as page:
        loaded = set()
        page.on("request", lambda request: loaded.add(urlsplit(request.url)))
        page.goto((SITE / "book/play.html").as_uri())
        expect(page.locator("#play-text")).to_be_visible()
    assert {address.scheme for address in loaded} == {"file"}
    sizes = [Path(url2pathname(address.path)).stat().st_size for address in loaded]
    assert (SITE / "_static/play-data.js").stat().st_size < sum(sizes) <= 8_000_000


def record_behind(link):
    return read_record((SITE / "book" / link.get_attribute("href")).resolve().parent)


def test_after_the_back_button_the_controls_and_the_picture_agree(visit):
    page = visit("book/play.html")
    page.get_by_label("Write a review").fill("Decent pizza, slow service.")
    page.get_by_label("Table, classifier").select_option(label="Divorce, DT, this book's rules")
    visit("book/intro.html").go_back()
    review = page.get_by_label("Write a review").input_value()
    assert_shows(page.locator(".play-before"), reference.chances("black_box", review))
    dataset = page.locator("select[name=run] option:checked").text_content().split()[0].strip(",")
    assert record_behind(page.locator("#play-graph a"))["spec"]["dataset"] == dataset.lower()


def test_picking_a_concept_shows_its_recorded_rule_and_effect(visit):
    piece = visit("book/play.html").locator("#play-graph")
    piece.get_by_role("combobox").select_option(label="Bank Marketing, RF, this book's rules")
    effects = CmicRun(record_behind(piece.get_by_role("link"))).effects("default")
    node = piece.locator("input[value=A2]")
    for act, concept in [(node.click, "A2"), (lambda: node.press("ArrowRight"), "A3")]:
        act()
        expect(piece.locator("dl")).to_contain_text(effects.at[concept, "meaning"])
        expect(piece.locator("dl")).to_contain_text(
            f"{abs(effects.at[concept, 'effect']):.2f} (95%"
        )

import os
import shutil
from functools import partial

import pytest
from built_site import PHONE, ROOT, SITE
from tiny_books import write_book


@pytest.fixture
def tiny_book(elsewhere):
    """Writes a book into the current folder."""
    return partial(write_book, elsewhere)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not chromium:
        is_required = os.environ.get("CI") or (ROOT.parent / "shared").is_dir()
        assert not is_required, "The site must be opened here: install Chromium"
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True, viewport=PHONE, color_scheme="dark").new_page()


@pytest.fixture
def visit(tab):
    """Opens a page on a phone in the dark theme. A failed request or script fails the test."""
    failed = []

    def note(request):
        if request.failure != "net::ERR_ABORTED":  # as when a page is left while it loads
            failed.append((request.url, request.failure))

    def note_error(error):
        failed.append(error.message)

    def open_page(name, query=""):
        tab.set_viewport_size(PHONE)
        tab.goto((SITE / name).as_uri() + query)
        return tab

    tab.on("requestfailed", note)
    tab.on("pageerror", note_error)
    yield open_page
    tab.remove_listener("pageerror", note_error)
    tab.remove_listener("requestfailed", note)
    assert failed == []

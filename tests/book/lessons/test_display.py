import subprocess
import sys

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from cpm_book.lessons import attributions, display

TAG = "<b>&"


def shown_html(module, monkeypatch, show):
    bundles = []
    monkeypatch.setattr(module, "display", lambda bundle, raw: bundles.append(bundle))
    show()
    return BeautifulSoup(bundles[0]["text/html"], "html.parser")


def test_all_text_in_a_table_stays_text(monkeypatch):
    frame = pd.DataFrame({TAG: [TAG]}, [TAG])
    page = shown_html(display, monkeypatch, lambda: display.table(frame, TAG))
    assert page.find("b") is None
    assert page.text.count(TAG) == 4


def test_attributions_are_coloured_and_their_words_stay_text(monkeypatch):
    rows = {(TAG, "food"): np.array([9.0, 0.5, -2.0])}
    tokens = ["[CLS]", "soup", TAG]
    page = shown_html(attributions, monkeypatch, lambda: attributions.show(rows, tokens, TAG))
    assert page.find("b") is None
    cells = [cell.text.strip() for cell in page.select("tbody th, tbody td")]
    assert cells == [f"{TAG}, food", f"soup {TAG}", "-2.00"]
    assert [word["title"] for word in page.select("td [title]")] == ["+0.50", "-2.00"]


def test_a_chapter_shows_no_download_bars_though_it_imported_the_hub_first(monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS", raising=False)
    chapter = (
        "from huggingface_hub.utils import are_progress_bars_disabled\n"
        "from cpm_book import lessons\n"
        "lessons.start()\n"
        "print(are_progress_bars_disabled())"
    )
    assert subprocess.check_output([sys.executable, "-c", chapter], text=True).strip() == "True"

"""`python -m cpm_book.bench.play` times the built page "Try it", from a key to the drawn answer."""

import shutil

import numpy as np

from cpm_book import locations
from cpm_book.bench.stored import save_figures

# A little longer than CEBaB's average review.
REVIEW = (
    "The band was deafening and the room looked shabby, but our waiter was kind and the risotto "
    "was superb. We will come back for a birthday dinner on Saturday."
)

if __name__ == "__main__":
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto((locations.output_root() / "_build/html/book/play.html").as_uri())
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})  # the page's CPU time
        clock = []
        for number in range(21):
            metrics = tools.send("Performance.getMetrics")["metrics"]
            clock += [one["value"] for one in metrics if one["name"] == "TaskDuration"]
            tab.fill("[name=review]", f"{REVIEW} {number}")
            tab.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
    save_figures("play", {"words": len(REVIEW.split()), "seconds": np.diff(clock).tolist()})

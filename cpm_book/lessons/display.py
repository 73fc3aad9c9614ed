"""Numbers for the prose, tables that say where they came from, and figures with alt text."""

import io
import os
import sys
from base64 import b64encode
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cpm_explain.reports.templates import html_table
from cpm_explain.style import use_style

# `cpm verify` sets this variable. It compares a figure's numbers, and drawing takes time.
SKIP_DRAWING = "CPM_SKIP_DRAWING"
# A reader's notebook sets this one. Its prose is already filled in.
SKIP_GLUE = "CPM_SKIP_GLUE"


def start() -> None:
    """Call once at the top of a chapter."""
    use_style()
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # The hub reads that variable only on import, which the chapter may have done already.
    if hub := sys.modules.get("huggingface_hub.utils"):
        hub.disable_progress_bars()
    # nbval cannot compare what pandas leaves out.
    pd.set_option("display.max_rows", 200, "display.max_columns", 50, "display.max_colwidth", 400)


def glue(**values: Any) -> None:
    """Make each value available to the prose, as {glue:text}`name:.2f`.

    The prose of a reader's notebook cannot change, so there the values are printed.
    """
    for name, value in values.items():
        plain = value.item() if isinstance(value, np.generic) else value
        # The last digits of a sum depend on the processor, and nbval compares them.
        plain = round(plain, 6) if isinstance(plain, float) else plain
        if os.environ.get(SKIP_GLUE):
            shown = f"{plain:.4g}" if isinstance(plain, float) else plain
            print(f"In your run, {name} = {shown}")
        else:
            from myst_nb import glue as glue_one

            glue_one(name, plain, display=False)


def quote(**texts: str) -> None:
    """Offer each Markdown text to the README and the book's pages. See `site/quotes.py`."""
    if os.environ.get(SKIP_GLUE):
        return
    for name, text in texts.items():
        display({"text/plain": text}, metadata={"quoted_as": name}, raw=True)


def table(frame: pd.DataFrame, caption: str, digits: int = 2, index: bool = True) -> None:
    """Show a table. The caption says which data, and whether computed, recorded or quoted."""
    styled = html_table(frame, caption, digits)
    if not index:
        styled = styled.hide()
    text = frame.to_string(index=index, float_format=f"{{:.{digits}f}}".format, na_rep="")
    display({"text/html": styled.to_html(), "text/plain": f"{text}\n{caption}"}, raw=True)


def figure(fig: Figure, alt: str) -> None:
    """Show a figure, with a description for readers who cannot see it."""
    about = {"alt": alt, "plotted": _plotted(fig)}
    image = io.BytesIO()
    if not os.environ.get(SKIP_DRAWING):
        fig.savefig(image, format="png", bbox_inches="tight", metadata={"Software": None})
    plt.close(fig)
    bundle = {"image/png": b64encode(image.getvalue()).decode(), "text/plain": alt}
    display(bundle, raw=True, metadata={"image/png": about})


def _plotted(fig: Figure) -> list[float]:
    """The count and two sums of the plotted numbers. Pixels vary between machines; these do not."""
    parts: list[Any] = [[]]
    for ax in fig.axes:
        parts += [line.get_xydata() for line in ax.lines]
        parts += [bar.get_bbox().bounds for bar in ax.patches if isinstance(bar, Rectangle)]
        parts += sorted(tuple(text.get_position()) for text in ax.texts)
        parts += [a.get_array() for a in (*ax.images, *ax.collections) if a.get_array() is not None]
        for group in ax.collections:
            parts += [group.get_offsets(), *(path.vertices for path in group.get_paths())]
    numbers = np.concatenate([np.ma.filled(np.ma.asarray(p, float), 0).ravel() for p in parts])
    numbers = np.nan_to_num(numbers, posinf=0, neginf=0)
    # Uneven weights make the second sum notice two numbers that change places.
    weighted = np.abs(numbers) @ (1.5 + np.sin(np.arange(len(numbers))))
    return [len(numbers), round(float(numbers.sum()), 7), round(float(weighted), 7)]

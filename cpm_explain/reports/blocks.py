"""The tables and images of a page. No plain string is read as HTML, Markdown or TeX."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.text import Text

from cpm_explain.reports.templates import fill, html_table
from cpm_explain.style import use_style

_BLOCKS = fill("cpm_explain/reports/blocks.html")
_LONGEST_UNWRAPPED_CELL = 18
_SETTINGS: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "report"}
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+"  # Hebrew, Arabic and their kin
_RIGHT_TO_LEFT_WORDS = re.compile(f"{_RIGHT_TO_LEFT}(?:[ _]+{_RIGHT_TO_LEFT})*")
# All but Latin, Greek, Cyrillic and symbols: matplotlib's font lacks these, or cannot join them.
_OTHER_SCRIPT = re.compile("[^\x00-\u052f\u1e00-\u2bff]")


def keep_order(text: str) -> str:
    """End each right-to-left name with an unseen mark, or it would reverse the rule around it."""
    return _RIGHT_TO_LEFT_WORDS.sub("\\g<0>\N{LEFT-TO-RIGHT MARK}", text)


def protected(html: str) -> str:
    """HTML that a notebook viewer neither reads as formulas nor reorders."""
    return keep_order(_BLOCKS.without_formulas(Markup(html)))


def table(frame: pd.DataFrame, caption: str) -> Markup:
    """A table of text, with its caption below it. A short cell stays on one line."""

    def cell(html: str) -> str:
        is_short = len(html) <= _LONGEST_UNWRAPPED_CELL
        return f'<span style="white-space:nowrap">{html}</span>' if is_short else html

    styled = html_table(frame, "").format(cell, na_rep="", escape="html").hide()
    return _BLOCKS.table(Markup(styled.to_html()), caption)


class Bar(NamedTuple):
    """`text` is the figure as the reader sees it, such as "+12 (+10 to +14)"."""

    label: str
    value: float
    low: float | None
    high: float | None
    text: str
    is_muted: bool = False  # Drawn in grey, as a total or a control is.


def bars(rows: Sequence[Bar], caption: str) -> Markup:
    """A chart with a bar and an interval for each row: blue above zero, and orange below."""
    ends = [0, *(end for row in rows for end in (row.value, row.low, row.high) if end is not None)]
    scale = 100 / (max(ends) - min(ends) or 1)

    def span(first: float, second: float) -> str:
        left = (min(first, second) - min(ends)) * scale
        return f"left:{left:.1f}%;width:{abs(second - first) * scale:.1f}%"

    drawn = [
        row._asdict()
        | {
            "bar": span(0, row.value),
            "interval": "" if row.low is None or row.high is None else span(row.low, row.high),
            "colour": "#AAAAAA" if row.is_muted else "#56B4E9" if row.value >= 0 else "#E69F00",
        }
        for row in rows
    ]
    return _BLOCKS.bars(drawn, round(-min(ends) * scale, 1), caption) if rows else Markup()


def image(draw: Callable[[Figure], None], width: float, height: float) -> dict[str, Any]:
    """A picture of what `draw` draws, for the `figure` macro. The sizes are in inches.

    With labels in another script it is an SVG, whose text the browser sets in its own fonts.
    """
    picture = io.BytesIO()
    # The user's own style must not reach the figure, and ours must not outlast it.
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings(action="ignore"):
        use_style()
        figure = Figure((width, height), layout="constrained")
        draw(figure)
        if any(_OTHER_SCRIPT.search(text.get_text()) for text in figure.findobj(Text)):
            figure.savefig(picture, format="svg", metadata={"Date": None}, bbox_inches="tight")
            content = keep_order(picture.getvalue().decode()).encode()
            kind = "svg+xml"
        else:
            figure.savefig(picture, format="png", dpi=160, bbox_inches="tight")
            content = picture.getvalue()
            kind = "png"
    return {"base64": base64.b64encode(content).decode(), "kind": kind, "width": round(100 * width)}

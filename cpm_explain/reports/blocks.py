"""What a report's cells show. Every argument is text: none is read as HTML, Markdown or TeX."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape

import matplotlib
import pandas as pd
from IPython.display import HTML, display
from matplotlib.figure import Figure

from cpm_core.plots import use_style


def markup(html: str) -> None:
    """Show HTML in which the caller has escaped all that a user wrote."""
    # The classes stop a notebook viewer from reading a pair of dollar signs as a formula.
    display(HTML(f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'))


def heading(text: str, level: int = 2) -> None:
    markup(f"<h{level}>{escape(text)}</h{level}>")


def paragraph(text: str, style: str = "") -> None:
    """`style` is "", "lead", "aside" or "warning"."""
    markup(f'<p class="{style}">{escape(text)}</p>')


def bullets(items: Iterable[str]) -> None:
    if listed := "".join(f"<li>{escape(item)}</li>" for item in items):
        markup(f"<ul>{listed}</ul>")


def table(frame: pd.DataFrame, caption: str) -> None:
    """The cells as they are, so format numbers first. The index is not shown."""
    head = "".join(f'<th scope="col">{escape(str(name))}</th>' for name in frame.columns)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in frame.to_numpy(dtype=object))
    markup(
        f'<div class="wide"><table><caption>{escape(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _cell(value: object) -> str:
    text = "" if pd.isna(value) else str(value)
    return f"<td{' class=short' * (len(text) <= 18)}>{escape(text)}</td>"


@contextmanager
def figure(caption: str, alt: str, size: tuple[float, float] = (8, 3.2)) -> Iterator[Figure]:
    """Yield a figure to draw on, and then show it. No label in it is read as mathematics."""
    use_style()
    picture = io.BytesIO()
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        yield (drawn := Figure(size, layout="constrained"))
        with warnings.catch_warnings(action="ignore"):  # The tables show what the font lacks.
            drawn.savefig(picture, format="png", dpi=160, bbox_inches="tight")
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    markup(
        f'<figure><img src="{source}" alt="{escape(alt)}" width="{size[0] * 100:.0f}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )

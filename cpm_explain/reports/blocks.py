"""What a report's cells show. No plain string is read as HTML, Markdown or TeX."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib
from IPython.display import HTML, display
from matplotlib.figure import Figure

from cpm_explain.reports.templates import fill
from cpm_explain.style import use_style

_BLOCKS = fill("reports/blocks.html")


def show(html: str) -> None:
    """Show what a macro of an .html template returned."""
    display(HTML(_BLOCKS.without_formulas(html)))


def heading(text: str, level: int = 2) -> None:
    show(_BLOCKS.heading(text, level))


def paragraph(text: str, style: str = "") -> None:
    """`style` is "", "lead", "aside" or "warning"."""
    show(_BLOCKS.paragraph(text, style))


def bullets(items: Iterable[str]) -> None:
    show(_BLOCKS.bullets(list(items)))


def image(draw: Callable[[Figure], None], width: float, height: float) -> dict[str, Any]:
    """A PNG of what `draw` draws, for the `figure` macro. The sizes are in inches."""
    use_style()
    png = io.BytesIO()
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure((width, height), layout="constrained")
        draw(figure)
        with warnings.catch_warnings(action="ignore"):  # The tables show what the font lacks.
            figure.savefig(png, format="png", dpi=160, bbox_inches="tight")
    return {"base64": base64.b64encode(png.getvalue()).decode(), "width": round(100 * width)}

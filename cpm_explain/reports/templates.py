"""Filling Jinja templates. In an .html template every value is escaped, so text stays text."""

import re
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup, escape

_LONGEST_UNWRAPPED_CELL = 18
_TEMPLATES = Environment(
    loader=PackageLoader("cpm_explain", "."),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(template: str, **variables: Any) -> Any:
    """Fill a template of this package. The result has its macros as methods, and str() its text."""
    return _TEMPLATES.get_template(template).make_module(variables)


def html_table(frame: pd.DataFrame, caption: str) -> Markup:
    """The cells as they are, so format numbers first. The index is not shown.

    Every cell is escaped, unless it is `Markup` in a frame of dtype object.
    """
    cells = frame.astype(object).fillna("").map(_cell).rename(columns=escape)
    table = cells.to_html(index=False, escape=False, border=0, justify="left")
    return fill("reports/blocks.html").table(Markup(table), caption)


def _cell(value: object) -> str:
    html = re.sub(r"[ \t\r\n]+", " ", escape(value))  # pandas would show a line break as "\n".
    if len(str(value)) <= _LONGEST_UNWRAPPED_CELL:
        return f'<span style="white-space:nowrap">{html}</span>'
    return html

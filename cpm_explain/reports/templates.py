"""The project's templates and tables. Both escape what they are given, so text stays text."""

import re
from html import escape
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined, select_autoescape
from pandas.io.formats.style import Styler


def _source(name: str) -> str:
    package, _, path = name.partition("/")
    return files(package).joinpath(path).read_text(encoding="utf-8")


_TEMPLATES = Environment(
    loader=FunctionLoader(_source),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def fill(template: str, /, **variables: Any) -> Any:
    """Fill a template, named from its package down, such as "cpm_explain/table/page.html".

    The result has the template's macros as methods, and str() gives its text. Values are escaped
    only in an .html template.
    """
    return _TEMPLATES.get_template(template).make_module(variables)


def html_table(frame: pd.DataFrame, caption: str, digits: int = 2) -> Styler:
    """Every table of the chapters and reports. Text is escaped, unless it is `markupsafe.Markup`.

    In the caption, text between backticks is shown as code.
    """
    return (
        Styler(frame, uuid="table", cell_ids=False)
        .format(precision=digits, thousands=",", na_rep="", escape="html")
        .format_index(escape="html", axis=0)
        .format_index(escape="html", axis=1)
        .set_caption(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(caption)))
        .set_table_attributes('class="dataframe tex2jax_ignore mathjax_ignore"')
    )

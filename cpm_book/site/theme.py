"""A Sphinx extension that mends two faults of Jupyter Book's pages."""

from html import escape
from typing import Any


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _mend_page, priority=900)  # after the theme's own steps
    return {"parallel_read_safe": True}


def _mend_page(app: Any, page: str, template: str, context: dict, doctree: Any) -> None:
    # Thebe's scripts are added twice, which is an error in the browser. We do not use them.
    scripts = context["script_files"]
    scripts[:] = [one for one in scripts if "thebe" not in f"{one.filename} {one.attributes}"]
    # The theme writes the title for printing as it stands, so markup in it would be run.
    context["pagetitle"] = escape(context.get("pagetitle", ""))

"""A Sphinx extension that leaves out Thebe's scripts.

Jupyter Book always adds them, twice, which is an error in the browser. This book does not use them.
"""

from typing import Any


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _remove_scripts)
    return {"parallel_read_safe": True}


def _remove_scripts(app: Any, page: str, template: str, context: dict, doctree: Any) -> None:
    scripts = context["script_files"]
    scripts[:] = [one for one in scripts if "thebe" not in f"{one.filename} {one.attributes}"]

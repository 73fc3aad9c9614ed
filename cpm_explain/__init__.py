"""Explaining your own model: reading files, opening models, and the two reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cpm_explain.stored import load_report
    from cpm_explain.table.report import explain_table
    from cpm_explain.text.report import explain_text

__all__ = ["explain_table", "explain_text", "load_report"]

# Loaded on first use, because `cpm --help` imports this package and must stay quick.
_HOMES = {"explain_table": "table.report", "explain_text": "text.report", "load_report": "stored"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

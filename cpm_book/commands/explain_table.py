"""`cpm explain table`."""

from cpm_book.commands.explain import register

__all__ = ["register"]

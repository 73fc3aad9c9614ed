"""What the chapters use to show and check their results. Not part of the library's promises."""

from cpm_book.datasets.published import published
from cpm_book.lessons.display import figure, glue, quote, start, table
from cpm_book.lessons.sources import real_or_embedded

__all__ = ["figure", "glue", "published", "quote", "real_or_embedded", "start", "table"]

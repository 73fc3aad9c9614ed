"""The report on a text classifier."""

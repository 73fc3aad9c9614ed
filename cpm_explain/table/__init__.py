"""The report on a model of a table."""

"""A verdict on every table, figure and claim of both papers."""

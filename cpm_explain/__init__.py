"""Explaining your own model: reading files, opening models, and the two reports."""

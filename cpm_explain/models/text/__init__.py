"""A model of texts."""

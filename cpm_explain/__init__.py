"""Explaining your own model: reading files, opening models, and the two reports."""

import lazy_loader

# The public names are in __init__.pyi, and each is loaded on first use.
# `cpm --help` imports this package, and must stay quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The book's machinery: data sets, baselines, runs and records, the ledger, the site and `cpm`."""

import lazy_loader

# The public name is in __init__.pyi, and is loaded on first use, so that `cpm --help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

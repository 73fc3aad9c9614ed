"""CMIC: concept-level model interpretation from the causal aspect (Yao et al., 2023).

Read `paper` first. `concepts`, `structure` and `effects` are its three steps for any table.
`beyond` holds this book's additions, and `fitting` the estimator that uses both.
"""

import lazy_loader

# The public names are in __init__.pyi, and each is loaded on first use.
# So the paper's files load nothing from `beyond`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

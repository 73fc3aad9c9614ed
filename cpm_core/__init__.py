"""What would this model have said if a concept had been different?

`ConceptEditor` and `CausalProxy` answer for text, `CMIC` for tables, and `icace_error` scores an
answer.
"""

import lazy_loader

# The public names are in __init__.pyi, and each is loaded on first use.
# torch takes seconds to import, and tables do not need it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

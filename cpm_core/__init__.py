"""What would this model have said if a concept had been different?

`ConceptEditor` and `CausalProxy` answer for text, `CMIC` for tables, and `icace_error` scores an
answer.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cpm_core.errors import InputError

if TYPE_CHECKING:
    from cpm_core.cmic import CMIC
    from cpm_core.metrics import icace_error
    from cpm_core.proxy.fitting.estimator import CausalProxy
    from cpm_core.proxy.splice.editor import ConceptEditor

__all__ = ["CMIC", "CausalProxy", "ConceptEditor", "InputError", "icace_error"]

# Loaded on first use: torch takes seconds to import, and tables do not need it.
_HOMES = {
    "CMIC": "cmic",
    "CausalProxy": "proxy.fitting.estimator",
    "ConceptEditor": "proxy.splice.editor",
    "icace_error": "metrics",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""CMIC: concept-level model interpretation from the causal aspect (Yao et al., 2023).

Read `paper` first. `concepts`, `structure` and `effects` are its three steps for any table.
`beyond` holds this book's additions, and `fitting` the estimator that uses both.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cpm_core.cmic.effects import causal_effect
    from cpm_core.cmic.fitting.estimator import CMIC
    from cpm_core.cmic.structure import learn_structure

__all__ = ["CMIC", "causal_effect", "learn_structure"]

# Loaded on first use, so that importing one of the paper's files loads nothing from `beyond`.
_HOMES = {"CMIC": "fitting.estimator", "causal_effect": "effects", "learn_structure": "structure"}


def __getattr__(name: str) -> Any:
    if name == "structure":  # Chapters use this module as an attribute.
        return import_module(f"{__name__}.structure")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

"""What `cpm explain text` was asked to do, and its limits."""

from dataclasses import dataclass, replace

from cpm_core.errors import InputError
from cpm_core.names import choose

LABELLER = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
MAX_TEXTS, MAX_TEXTS_TO_LABEL = 5000, 1000
MIN_TEXTS, MIN_EDITS = 40, 30
MAX_CONCEPTS = MAX_VALUES = 20
_RANGES = {
    "steps": (1, 100_000),
    "examples": (0, 20),
    "max_texts": (MIN_TEXTS, 50_000),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class TextRequest:
    """A field for each option of the command."""

    model: str
    text: str = "text"
    concepts: tuple[str, ...] = ()
    counterfactual: str | None = None
    edited: str | None = None
    value: str | None = None
    zero_shot: bool = False
    labeller: str | None = None
    method: str = "plus"
    steps: int = 300
    examples: int = 4
    max_texts: int | None = None
    skip_long: bool = False
    sheet: str | None = None
    encoding: str | None = None
    seed: int = 0

    def checked(self) -> "TextRequest":
        from cpm_core.proxy.settings import METHODS

        for name, (low, high) in _RANGES.items():
            if (given := getattr(self, name)) is not None and not low <= given <= high:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} must be from {low:,} to {high:,}, not {given:,}.")
        return replace(self, method=choose(self.method, METHODS, "method"))

"""A black box that can only be called: a scikit-learn pipeline, or a hosted model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.loading import is_pipeline
from cpm_core.repeatable import require_repeatable

_SMALLEST = 1e-7  # stands in for a probability of 0, which has no logit
TEXTS_ASKED_TWICE = 20
TOLERANCE = 0.01  # hosted models round differently from one call to the next


def is_function(given: Any) -> bool:
    if isinstance(given, BlackBox | torch.nn.Module) or is_pipeline(given):
        return False
    return hasattr(given, "predict_proba") or callable(given)


def call_function(function: Any, texts: Sequence[str], classes: int | None = None) -> np.ndarray:
    """The function's (texts, classes) probabilities, checked."""
    answer = getattr(function, "predict_proba", function)(list(texts))
    wanted = "The black box must map a list of texts to a row of class probabilities for each"
    try:
        outputs = np.asarray(answer, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}, but it returned {str(answer)[:80]}.") from error
    if outputs.ndim != 2 or outputs.shape != (len(texts), classes or max(2, outputs.shape[1])):
        raise InputError(
            f"{wanted}, with {classes or 'two or more'} columns. For {len(texts)} texts it "
            f"returned shape {outputs.shape}."
        )
    sound = (outputs >= 0).all(1) & np.isclose(outputs.sum(1), 1, atol=0.02)
    if not sound.all():
        row = int(sound.argmin())
        raise InputError(
            f"{wanted}, adding up to 1. For {texts[row][:40]!r} it returned {outputs[row]}."
        )
    return outputs


def check_repeatable(function: Any, texts: Sequence[str]) -> None:
    """Refuse a function that gives one text two answers: its noise would pass for effects."""
    some = list(dict.fromkeys(texts))[:TEXTS_ASKED_TWICE]
    first = call_function(function, some)

    def ask(rows: np.ndarray) -> np.ndarray:
        return call_function(function, [some[row] for row in rows], first.shape[1])

    require_repeatable(ask, first, "text", TOLERANCE)


def class_names(function: Any, text: str) -> list[str]:
    """scikit-learn's `classes_`, or else the columns' numbers."""
    count = call_function(function, [text]).shape[1]
    names = getattr(function, "classes_", ())
    return [str(name) for name in (names if len(names) == count else range(count))]


class FunctionBlackBox(BlackBox):
    """The function gives the outputs. The network is only an encoder for the proxy to copy."""

    is_function = True

    def __init__(self, function: Any, encoder: BlackBox) -> None:
        super().__init__(encoder.network.model, encoder.tokenizer)
        self.function = function

    def check_outputs(self, texts: Sequence[str]) -> None:
        check_repeatable(self.function, texts)

    def logits(self, texts: Sequence[str], cache: BlackBoxCache) -> Tensor:
        outputs = call_function(self.function, texts, len(self.classes)).clip(min=_SMALLEST)
        return torch.tensor(np.log(outputs), dtype=torch.float32, device=self.network.device)

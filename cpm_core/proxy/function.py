"""A black box that can only be called: a scikit-learn pipeline, or a hosted model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from cpm_core.errors import InputError
from cpm_core.names import choose
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.loading import is_pipeline
from cpm_core.repeatable import TEXTS_ASKED_TWICE, TOLERANCE, require_repeatable

_SMALLEST = 1e-7  # stands in for a probability of 0, which has no logit
_WANTED = (
    "The black box must map a list of texts to two or more class probabilities each, adding up "
    "to 1. For labels, logits or scores, convert them in a function, or use explain_text."
)


def is_function(given: Any) -> bool:
    if isinstance(given, BlackBox | torch.nn.Module) or is_pipeline(given):
        return False
    return hasattr(given, "predict_proba") or callable(given)


def call_function(function: Any, texts: Sequence[str], classes: Sequence[str] = ()) -> pd.DataFrame:
    """The function's (texts, classes) probabilities, checked, and in the order of `classes`."""
    answer = getattr(function, "predict_proba", function)(list(texts))
    try:
        outputs = np.asarray(answer, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model returned {str(answer)[:80]}. {_WANTED}") from error
    count = len(classes) or max([2, *outputs.shape[1:]])
    if outputs.shape != (len(texts), count):
        raise InputError(
            f"Its answer has shape {outputs.shape}, not {len(texts), count}. {_WANTED}"
        )
    sound = (outputs >= 0).all(1) & np.isclose(outputs.sum(1), 1, atol=0.02)
    if not sound.all():
        row = int(sound.argmin())
        raise InputError(f"For {texts[row][:40]!r} it returned {outputs[row]}. {_WANTED}")
    numbers = [str(number) for number in range(count)]
    names = [str(name) for name in getattr(answer, "columns", getattr(function, "classes_", ()))]
    table = pd.DataFrame(outputs, columns=names if len(set(names)) == count else numbers)
    if not classes or numbers in (list(classes), list(table)):
        return table
    return table[[choose(name, table.columns, "class") for name in classes]]


def check_repeatable(function: Any, texts: Sequence[str]) -> None:
    """Refuse a function that gives one text two answers: its noise would pass for effects."""
    some = list(dict.fromkeys(texts))[:TEXTS_ASKED_TWICE]
    first = call_function(function, some)

    def ask(rows: np.ndarray) -> np.ndarray:
        return call_function(function, [some[row] for row in rows], list(first)).to_numpy()

    require_repeatable(ask, first, "text", TOLERANCE)


class FunctionBlackBox(BlackBox):
    """The function gives the outputs. The network is only an encoder for the proxy to copy."""

    def __init__(self, function: Any, encoder: BlackBox) -> None:
        super().__init__(encoder.network.model, encoder.tokenizer)
        self.function = function

    def check_outputs(self, texts: Sequence[str]) -> None:
        check_repeatable(self.function, texts)

    def logits(self, texts: Sequence[str], cache: BlackBoxCache) -> Tensor:
        outputs = call_function(self.function, texts, self.classes).to_numpy().clip(min=_SMALLEST)
        return torch.tensor(np.log(outputs), dtype=torch.float32, device=self.network.device)

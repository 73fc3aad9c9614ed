"""Checking that a model gives one input one answer. Its noise would otherwise pass for effects."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cpm_core.errors import InputError

TEXTS_ASKED_TWICE = 20
TOLERANCE = 0.01  # hosted models round differently from one call to the next
_ASKED_AGAIN = 1000


def require_repeatable(
    ask: Callable[[np.ndarray], ArrayLike], answers: ArrayLike, what: str, tolerance: float
) -> None:
    """Ask about some inputs again: in reverse order, then among those that were answered alike.

    `answers` has a label, a number or a row of numbers for each input, and `ask` gives new answers
    for the inputs at some places. `what` is "row" or "text". Numbers may differ by `tolerance`,
    because rounding can depend on the batch.
    """
    first = np.asarray(answers).reshape(np.shape(answers)[0], -1)
    backwards = np.sort(np.random.default_rng(0).permutation(len(first))[:_ASKED_AGAIN])[::-1]
    ranks = pd.factorize(first[backwards, 0], sort=first.dtype.kind == "f")[0]
    alike = backwards[np.argsort(ranks, kind="stable")[: len(backwards) // 10 or 1]]
    for places in (backwards, alike):
        before = first[places]
        again = np.asarray(ask(places)).reshape(before.shape)
        differs = before != again
        if before.dtype.kind == again.dtype.kind == "f":
            differs = ~np.isclose(before, again, rtol=1e-6, atol=tolerance)
        if differs.any():
            raise InputError(
                f"The model gave two answers to the same {what}, first {before[differs][0]} and "
                f"then {again[differs][0]}, so a change cannot be put down to an edit. Switch off "
                "what is random in it, such as dropout or sampling, and any step that uses the "
                f"other {what}s of a batch. See that it answers in the order of the {what}s."
            )

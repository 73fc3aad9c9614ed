"""Words shaded by their scores, as HTML."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cpm_explain.reports.templates import fill

# Colour-blind readers can tell these two apart. Translucent, they suit any theme.
_BLUE = "0,114,178"
_ORANGE = "230,120,0"
_MAX_OPACITY = 0.7


def coloured_text(tokens: Sequence[str], scores: ArrayLike, scale: float | None = None) -> str:
    """Blue for a positive score and orange for a negative one, at full strength at `scale`.

    A tokenizer's pieces are joined into words again, and whatever they hold stays text.
    """
    values = np.asarray(scores, float)
    scale = scale or float(np.abs(values).max(initial=0)) or 1.0
    # GPT-2 and RoBERTa mark a piece that starts a word, and BERT one that continues a word.
    marks_starts = any(token.startswith("Ġ") for token in tokens)
    mark = "Ġ" if marks_starts else "##"
    pieces = []
    for token, value in zip(tokens, values, strict=True):
        starts_word = token.startswith(mark) == marks_starts
        opacity = _MAX_OPACITY * min(1, abs(value) / scale)
        colour = f"rgba({_BLUE if value > 0 else _ORANGE},{opacity:.2f})"
        pieces.append((token.removeprefix(mark), starts_word, colour, f"{value:+z.2f}"))
    return str(fill("cpm_explain/reports/blocks.html").coloured(pieces))

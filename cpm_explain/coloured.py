"""Words shaded by their scores, as HTML."""

from collections.abc import Sequence
from html import escape

import numpy as np
from numpy.typing import ArrayLike

# Blue and orange, which colour-blind readers can tell apart. Translucent, they suit any theme.
_FOR, _AGAINST = "0,114,178", "230,120,0"
_STRONGEST = 0.7
_WORD_PIECE, _NEW_WORD = "##", "Ġ"


def coloured_text(tokens: Sequence[str], scores: ArrayLike, scale: float | None = None) -> str:
    """Blue for a positive score and orange for a negative one, at full strength at `scale`.

    A tokenizer's pieces are joined into words again, and whatever they hold stays text.
    """
    values = np.asarray(scores, float)
    scale = scale or float(np.abs(values).max(initial=0)) or 1.0
    marks_starts = any(token.startswith(_NEW_WORD) for token in tokens)
    spans = []
    for token, value in zip(tokens, values, strict=True):
        mark = _NEW_WORD if marks_starts else _WORD_PIECE
        gap = " " if token.startswith(mark) == marks_starts else ""
        shade = (
            f"rgba({_FOR if value > 0 else _AGAINST},{_STRONGEST * min(1, abs(value) / scale):.2f})"
        )
        spans.append(
            f'{gap}<span style="background:{shade};border-radius:2px" title="{value:+z.2f}">'
            f"{escape(token.removeprefix(mark))}</span>"
        )
    return f'<span class="tex2jax_ignore mathjax_ignore">{"".join(spans).strip()}</span>'

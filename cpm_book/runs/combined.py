"""One estimate from the black box's answers to the edits, alone or with a proxy's estimate.

`answers` is a splice record's (questions, edits, classes) array, NaN where an edit is missing.
"""

import numpy as np

from cpm_book.runs.measures import Measure, Run, alongside, error, mean_over_seeds
from cpm_book.runs.spec import SPLICE
from cpm_core.metrics import geometric_median

PROXY_SHARE = 0.45  # of the weight in the geometric median
TURN_BELOW = 0.2
_SHORTEST = 1e-3  # an effect of no length has no direction, which the cosine counts as an error


def _edit_weights(answers: np.ndarray) -> np.ndarray:
    """Equal weights that add up to 1. A text with no edit gets one answer: no effect."""
    is_made = ~np.isnan(answers[..., 0])
    is_made[:, 0] = True
    return is_made / is_made.sum(1, keepdims=True)


def median_answers(answers: np.ndarray) -> np.ndarray:
    """What `ConceptEditor.effect` gives."""
    return geometric_median(np.nan_to_num(answers), _edit_weights(answers))


def combined_effects(
    answers: np.ndarray,
    estimates: np.ndarray,
    proxy_share: float = PROXY_SHARE,
    turn_below: float = TURN_BELOW,
) -> np.ndarray:
    """The weighted geometric median of each question's answers and the proxy's estimate.

    A short effect is turned to their mean direction. That costs little in L2, and the cosine error
    counts a short effect as much as a long one.
    """
    is_edited = ~np.isnan(answers[:, :1, 0])
    edit_share = (1 - proxy_share) * is_edited
    weights = np.hstack([edit_share * _edit_weights(answers), 1 - edit_share])
    points = np.concatenate([np.nan_to_num(answers), estimates[:, None]], axis=1, dtype=float)
    median = geometric_median(points, weights)
    direction = _unit((weights[..., None] * _unit(points)).sum(1))
    turned = direction * (median * direction).sum(1, keepdims=True).clip(min=_SHORTEST)
    return np.where(np.linalg.norm(median, axis=1, keepdims=True) < turn_below, turned, median)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def combined_error(backbone: str, distance: str, split: str = "test") -> Measure | None:
    """The error of the editor and `plus` together, from their records on one black box."""
    editors, proxies = alongside(Run(backbone, SPLICE, "none"), Run(backbone, "plus"))
    by_seed = {}
    for editor, proxy in zip(editors, proxies, strict=True):
        name = f"{split}_effect"
        effects = combined_effects(editor.arrays[f"{split}_answers"], proxy.arrays[name])
        score = error(distance, split=split)
        by_seed[editor["spec"]["seed"]] = score(editor.arrays | {name: effects})
    return mean_over_seeds(by_seed, [*editors, *proxies])

"""`combined`, the book's best explainer: the rewriter, the splice editor and `plus` together.

An editor's `answers` are a (questions, edits, classes) array, NaN where an edit is missing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cpm_book.runs.measures import Measure, Run, error, measure
from cpm_book.runs.records import Record
from cpm_book.runs.spec import COMBINED, CombinedSettings
from cpm_core.metrics import geometric_median


def median_answers(answers: np.ndarray) -> np.ndarray:
    """What `ConceptEditor.effect` gives, but a text with no edit gets the answer "no effect"."""
    weights = _equal_weights(answers)
    weights[weights.sum(axis=1) == 0] = 1
    return geometric_median(np.nan_to_num(answers), weights)


def combined_effects(
    rewritten: np.ndarray, spliced: np.ndarray, estimates: np.ndarray, settings: CombinedSettings
) -> np.ndarray:
    """The weighted geometric median of the two editors' answers and the proxy's estimate.

    An editor that made no edit of a text has no say in it.
    """
    parts = [rewritten, spliced, estimates[:, None]]
    shares = [settings.rewriter_weight, settings.splice_weight, settings.proxy_weight]
    weights = [share * _equal_weights(part) for share, part in zip(shares, parts, strict=True)]
    points = np.concatenate(parts, axis=1, dtype=float)
    return geometric_median(np.nan_to_num(points), np.hstack(weights))


def _equal_weights(answers: np.ndarray) -> np.ndarray:
    """For each question they add up to 1, or to 0 if it has no answer."""
    is_made = ~np.isnan(answers[..., 0])
    return is_made / is_made.sum(axis=1, keepdims=True).clip(min=1)


def explain_by_combining(
    settings: CombinedSettings, parts: Sequence[Record]
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """A record's arrays, and more keys for `record.json`, from the records of `Spec.parts`."""
    rewriter, splice, proxy = (part.arrays for part in parts)
    arrays = {name: splice[name] for name in splice if not name.endswith("_answers")}
    for split in ("dev", "test"):
        answers = f"{split}_answers"
        effect = f"{split}_effect"
        effects = combined_effects(rewriter[answers], splice[answers], proxy[effect], settings)
        arrays[effect] = effects.astype(np.float16)
    checksums = {part["spec"]["method"]: part["arrays_sha256"] for part in parts}
    return arrays, {"training_pairs": parts[0]["training_pairs"], "parts": checksums}


def combined_error(backbone: str, distance: str, split: str = "test") -> Measure | None:
    """The recorded error of `combined`."""
    return measure(Run(backbone, COMBINED).records(), error(distance, split=split))

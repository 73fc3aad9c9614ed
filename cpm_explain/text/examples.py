"""A few texts in full: the prediction, the what-ifs, and the words behind it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.proxy.black_box import BlackBoxCache, probabilities
from cpm_core.proxy.fitting import FittedProxy, estimates_for
from cpm_explain.attribution import concept_slices, integrated_gradients
from cpm_explain.text.proxies import ReportProxy
from cpm_explain.text.summary import Example, WordScores

LEVEL = 0.9
_MOST_WHAT_IFS = 8
_MOST_SLICES = 3
_READABLE_TOKENS = 60
_STEPS = 32  # of integrated gradients
_LARGE_GAP = 0.1
_WORD = re.compile(r"(\s*)([^\W\u3000-\u9fff]+(?:['’]\w+)*|\S)")


def example(proxy: ReportProxy, text: str, known: dict[str, str]) -> Example:
    fit = proxy.fit
    cache = proxy.cache
    classes = cache.black_box.classes
    before = probabilities(cache.logits([text]))[0]
    changes = [(c, value) for c, value in fit.proxy.interventions.listed if known.get(c) != value]
    questions = pd.DataFrame(changes, columns=["concept", "value"]).assign(text=text)
    found = estimates_for(fit.proxy, cache, questions)
    assert fit.calibration is not None
    bounds = fit.calibration.bounds(found.outputs, found.expected_errors, LEVEL)
    # Errors add up to zero over the classes, so one class can have only part of their length.
    reach = bounds * (1 - 1 / len(classes)) ** 0.5
    largest = np.linalg.norm(found.effects, axis=1).argsort()[::-1][:_MOST_WHAT_IFS]
    concepts = list(dict.fromkeys(changes[n][0] for n in largest))[:_MOST_SLICES]
    predicted = int(before.argmax())
    ends = (found.outputs[:, [predicted]] + np.outer(reach, [-1, 1])).clip(0, 1) - before[predicted]
    return {
        "text": text,
        "labels": known,
        "prediction": classes[predicted],
        "probability": before[predicted],
        "what_ifs": [
            {
                "concept": changes[n][0],
                "value": changes[n][1],
                "prediction": classes[found.outputs[n].argmax()],
                "change": found.effects[n, predicted],
                "low": ends[n, 0],
                "high": ends[n, 1],
            }
            for n in largest
        ],
        **_attributions(fit, cache, text, predicted, concepts),
    }


def _attributions(
    fit: FittedProxy, cache: BlackBoxCache, text: str, predicted: int, concepts: list[str]
) -> WordScores:
    """Integrated gradients of the predicted class's logit, and of CPM_HI's by way of each slice."""
    black_box = cache.black_box
    for steps in (_STEPS, 4 * _STEPS):
        whole = integrated_gradients(black_box, black_box.network, text, [predicted], steps=steps)
        if converged := abs(whole.gap) <= _LARGE_GAP * np.abs(whole.scores).sum():
            break
    slices = concept_slices(fit.proxy)
    by_concept = {
        name: integrated_gradients(
            black_box, fit.proxy.network, text, [predicted], slices[name], _STEPS
        ).scores
        for name in concepts
        if name in slices
    }
    words, owners = _split_words(text, black_box.tokenizer)
    owners = owners[: len(whole.scores)]  # GPT-2 does not read a closing token that also pads.

    def by_word(scores: np.ndarray) -> list[float]:
        return np.bincount(owners[owners >= 0], scores[owners >= 0], len(words)).tolist()

    return {
        "words": words,
        "attribution": by_word(whole.scores),
        "attribution_total": whole.total,
        "attribution_gap": whole.gap,
        "converged": bool(converged),
        "concept_attributions": {name: by_word(scores) for name, scores in by_concept.items()},
    }


def _split_words(text: str, tokenizer: Any) -> tuple[list[str], np.ndarray]:
    """The text's own words, and the word that each token is part of, or -1.

    As in a tokenizer's pieces, "##" marks a word that follows the last with no space.
    """
    if not tokenizer.is_fast:  # It cannot say where its tokens come from.
        tokens = tokenizer.convert_ids_to_tokens(tokenizer(text)["input_ids"])
        return tokens, np.arange(len(tokens))
    starts, ends = np.transpose(tokenizer(text, return_offsets_mapping=True)["offset_mapping"])
    found = list(_WORD.finditer(f" {text}"))
    owners = np.searchsorted([word.start() for word in found], ends, "right") - 1
    words = [word[2] if word[1] else f"##{word[2]}" for word in found]
    return words, np.where(ends > starts, owners, -1)

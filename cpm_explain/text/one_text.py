"""One text, explained by asking the model about edits of it. Any model will do."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cpm_core.errors import InputError
from cpm_core.files import plain
from cpm_core.proxy.splice.clauses import rewrite, split
from cpm_explain.models.text.answers import CLASSES
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.opening import open_model
from cpm_explain.options import Say
from cpm_explain.text import words
from cpm_explain.text.options import TextSettings
from cpm_explain.text.summary import Example
from cpm_explain.text.swaps import read_swaps, swapped
from cpm_explain.text.wording import Wording

_MOST_PARTS = 100  # A longer text loses several words at a time.
_MOST_CLAUSES = 30
_MOST_WHAT_IFS = 8
_LEFT_OUT = "left out"

WhatIfEdit = tuple[str, str, str]  # a concept, its new value, and the edited text


def ask_model(given: Any, text: str, settings: TextSettings, say: Say) -> tuple[Any, str]:
    """Explain the text by deleting or swapping its words: as data, and in words."""
    swaps = read_swaps(settings.swaps) if settings.swaps else {}
    model = open_model(given, settings, say)
    if model.limit and not model.limit.fits(text):
        raise InputError(f"The text is past the model's {model.limit.most} tokens. Shorten it.")
    edits = swapped([text], swaps)[["concept", "value", "counterfactual"]]
    example = explain_one(text, model, edits.itertuples(False, None))
    answers = model.ask([])
    said = Wording(answers.kind, answers.spread).example(example)
    return plain(example), "\n".join([said, *model.warnings])


def explain_one(
    text: str, model: TextModel, edits: Iterable[WhatIfEdit] = (), labels: dict | None = None
) -> Example:
    """A word's score is how far the answer falls without it. `edits` come before deletions."""
    pieces = words.words_of(text)
    parts = np.array_split(np.arange(len(pieces)), min(len(pieces), _MOST_PARTS))
    shorter = ["".join(pieces[: part[0]] + pieces[part[-1] + 1 :]).strip() for part in parts]
    given = list(edits)
    deletions = [one for one in _deletions(text) if one[2].strip() and one[2] != text]
    answers = model.ask([text, *filter(None, shorter), *(one[2] for one in given + deletions)])
    known = answers.table.index
    if text not in known:
        raise InputError("The model gave no answer for the text that was to be explained.")
    prediction = str(answers.chosen()[text])
    column = answers.table[prediction]
    falls = (column[text] - column.reindex(shorter)).fillna(0).to_numpy()

    def largest_first(some: list[WhatIfEdit]) -> list[WhatIfEdit]:
        answered = [one for one in some if one[2] in known]
        return sorted(answered, key=lambda one: -abs(column[one[2]] - column[text]))

    shown = [*largest_first(given), *largest_first(deletions)]
    return {
        "text": text,
        "labels": labels or {},
        "prediction": prediction,
        "probability": column[text],
        "is_measured": True,
        "what_ifs": [
            {
                "concept": concept,
                "value": value,
                "prediction": str(answers.chosen()[edited]) if answers.kind == CLASSES else "",
                "change": column[edited] - column[text],
                "low": None,
                "high": None,
            }
            for concept, value, edited in shown[:_MOST_WHAT_IFS]
        ],
        "words": [piece.strip() if piece[0].isspace() else f"##{piece}" for piece in pieces],
        "attribution": np.repeat(falls, list(map(len, parts))).tolist(),
    }


def _deletions(text: str) -> list[WhatIfEdit]:
    """Of each clause, or each sentence of a long text, and of each pattern."""
    clauses = split(text)
    is_long = len(clauses) > _MOST_CLAUSES
    groups = [clause.sentence if is_long else number for number, clause in enumerate(clauses)]
    edits = []
    for group in list(dict.fromkeys(groups))[:_MOST_PARTS]:
        numbers = [number for number, own in enumerate(groups) if own == group]
        name = clauses[numbers[0]].words.strip() + "…" * (len(numbers) > 1)
        edits.append((f"“{name}”", _LEFT_OUT, rewrite(clauses, dict.fromkeys(numbers, ""))))
    return edits + [(name, _LEFT_OUT, words.without_pattern(text, name)) for name in words.PATTERNS]

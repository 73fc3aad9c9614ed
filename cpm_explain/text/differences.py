"""Where two models part: on which texts, and on which concepts."""

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_explain.models.text.answers import LARGE_MOVE, SCORE, Answers
from cpm_explain.models.text.classes import renamed
from cpm_explain.text.averages import CHANGE
from cpm_explain.text.intervals import at_least, margin
from cpm_explain.text.summary import Difference, TextSummary
from cpm_explain.text.wording import Wording

_LEAST_GAP = 0.02  # as a share of the range of the answers
_MOST_FINDINGS = 10
_MOST_QUOTED = 5


def aligned(first: Answers, second: Answers) -> tuple[Answers, Answers]:
    """Both, with the same classes in the same order."""
    if (first.kind == SCORE) != (second.kind == SCORE):
        raise InputError(
            "One model gives a score and the other classes, so they cannot be compared. Say what "
            "both give with --output, or pass functions that answer alike."
        )
    names = dict(zip(second.classes, second.classes, strict=True))
    if len(first.classes) == len(second.classes) == 1:
        names = {second.classes[0]: first.classes[0]}
    elif not (set(first.classes) < set(second.classes)):  # A model of labels may never give some.
        try:
            names = renamed(second.classes, first.classes, may_lack_some=True)
        except InputError:
            raise InputError(
                f"The model's classes are {', '.join(first.classes[:20])}, and those of --against "
                f"are {', '.join(second.classes[:20])}. Give both the same names with --classes."
            ) from None
    classes = list(dict.fromkeys([*first.classes, *names.values()]))
    return first.renamed({}, classes), second.renamed(names, classes)


def differences(
    texts: list[str], edits: pd.DataFrame, first: Answers, second: Answers, summary: TextSummary
) -> list[Difference]:
    """The first is about `texts` as they are. The rest are about `edits`, the largest first."""
    wording = Wording.of(summary)
    known = first.table.index.intersection(second.table.index)
    texts = [text for text in texts if text in known]
    edits = edits[edits["text"].isin(known) & edits["counterfactual"].isin(known)]
    changes = list(edits.fillna({"base_value": ""}).groupby(CHANGE))
    tried = 2 * len(changes) * len(first.classes)
    least = _LEAST_GAP * max(first.spread, second.spread)
    found = []
    for _, some in changes:
        signs = some[["sign"]].fillna(1).to_numpy(float)
        moves = [answers.changes(some) * signs for answers in (first, second)]
        # Effects that go both ways cancel in a mean, so their sizes are compared too.
        for is_size, (ours, theirs) in enumerate([moves, [np.abs(one) for one in moves]]):
            gaps = ours - theirs
            column = first.main_class(at_least(gaps, tried).clip(0))
            gap = gaps[:, column]
            if at_least(gap, tried) > 0 and abs(gap.mean()) > least:
                means = ours[:, column].mean(), theirs[:, column].mean()
                flips = [one.flip_counts(some, column) for one in (first, second)]
                claim = wording.difference(some, first.classes[column], means, flips, bool(is_size))
                low, high = gap.mean() + margin(gap, tried) * np.array([-1, 1])
                figures = {"effect": gap.mean(), "low": low, "high": high}
                found.append({"claim": claim, "name": some["concept"].iloc[0], **figures})
                break
    table = pd.DataFrame(found, columns=["claim", "name", "effect", "low", "high"])
    table = table.sort_values("effect", key=abs, ascending=False).drop_duplicates("name")
    return [_on_texts(texts, first, second, summary), *table.to_dict("records")[:_MOST_FINDINGS]]


def _on_texts(
    texts: list[str], first: Answers, second: Answers, summary: TextSummary
) -> Difference:
    wording = Wording.of(summary)
    gaps = first.of(texts) - second.of(texts)
    parted = first.decided(texts) - second.decided(texts)
    if first.kind == SCORE:
        parted = np.sign(gaps) * (np.abs(gaps) > LARGE_MOVE * first.spread)
    column = first.main_class(np.abs(parted).sum(axis=0))
    differs = parted.any(axis=1)
    only = [int((parted[:, column] == sign).sum()) for sign in (1, -1)]
    widest = [n for n in np.argsort(-np.abs(gaps).max(axis=1), kind="stable") if differs[n]]
    return {
        "claim": wording.disagreement(differs.sum(), len(texts), first.classes[column], only),
        "class": first.classes[column],
        "texts": [
            [texts[n], *(one.of([texts[n]])[0, column] for one in (first, second))]
            for n in widest[: _MOST_QUOTED * summary["quoted"]]
        ],
    }

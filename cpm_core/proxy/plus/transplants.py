"""More training pairs, made by moving an edited sentence from its review into another."""

import re

import numpy as np
import pandas as pd

from cpm_core.proxy.pairs import Interventions

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def _split_at_edit(text: str, counterfactual: str) -> tuple[list[str], str, str, list[str]]:
    """The sentences before the edit, the edited stretch as it was and as it is, and those after."""
    old, new = (_SENTENCE_END.split(one.strip()) for one in (text, counterfactual))
    head: list[str] = []
    tail: list[str] = []
    while old and new and old[0] == new[0]:
        head.append(old.pop(0))
        new.pop(0)
    while old and new and old[-1] == new[-1]:
        tail.insert(0, old.pop())
        new.pop()
    return head, " ".join(old), " ".join(new), tail


def transplant(
    pairs: pd.DataFrame, interventions: Interventions, count: int, seed: int
) -> pd.DataFrame:
    """Up to `count` new pairs: one pair's edit, in the place of another's of the same concept.

    A host must keep some sentence of its own, so sampled pairs, which share none, give nothing.
    """
    cuts = [
        _split_at_edit(*texts) for texts in zip(pairs["text"], pairs["counterfactual"], strict=True)
    ]
    concepts = interventions.concept_numbers[interventions.numbers(pairs)]
    usable = np.array([bool((head or tail) and old != new) for head, old, new, tail in cuts])
    if not usable.any():
        return pairs.iloc[:0]
    generator = np.random.default_rng([seed, 7])
    hosts = {concept: np.flatnonzero(usable & (concepts == concept)) for concept in set(concepts)}
    # All the edits of one text move together, so that they go on sharing a base.
    numbered = pairs.assign(row=np.arange(len(pairs)))[usable]
    by_base = list(numbered.groupby(["text", concepts[usable]])["row"])
    made: list[tuple[int, str, str]] = []
    while len(made) < count:
        (_, concept), donors = by_base[generator.integers(len(by_base))]
        head, _, _, tail = cuts[generator.choice(hosts[concept])]
        for donor in donors:
            both = [" ".join([*head, part, *tail]) for part in cuts[donor][1:3]]
            old, new = (text.replace("  ", " ").strip() for text in both)
            made.append((donor, old, new))
    rows, texts, counterfactuals = zip(*made[:count], strict=True)
    return pairs.iloc[list(rows)].assign(text=texts, counterfactual=counterfactuals)

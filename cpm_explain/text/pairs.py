"""Pairs to train a proxy on and to check it on, in time and memory linear in the texts.

The CPM paper lists every two texts that differ in one concept alone, and their number grows with
the square of the texts'. Here each text draws a few partners from that same list.
"""

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.proxy.pairs import connected_groups

QUESTIONS_PER_TEXT = 12
PARTNERS = 4
EDIT_COLUMNS = ["text", "counterfactual", "concept", "base_value", "value"]
COLUMNS = [*EDIT_COLUMNS, "exact"]
TRAIN = "train"
DEV = "dev"
TEST = "test"
_HELD_SHARE = 0.2
_MOST_HELD = 1000
_ALWAYS_TRAINED = 2  # groups of each value
_CANDIDATES = 256  # among which a text with no exact partner finds its closest
_FEW_EXACT = 10
_FEW_EXACT_SHARE = 0.1


def capped_pairs(labels: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """Pairs among the texts that index `labels`, which has a column for each concept.

    As in the paper, the changed concept is known on both sides, and elsewhere a blank matches only
    a blank. Where that leaves a value with next to no pairs, as many concepts will, a text is
    paired with one that agrees on most other concepts, and `exact` is False.
    """
    codes = np.column_stack([pd.factorize(labels[name])[0] for name in labels])
    values = codes.max(axis=0, initial=-1) + 1
    asked_share = np.minimum(1, QUESTIONS_PER_TEXT / np.maximum(1, (codes >= 0) @ (values - 1)))
    parts = []
    for column, concept in enumerate(labels):
        own = codes[:, column]
        others = np.delete(codes, column, axis=1)
        kinds = np.unique(others, axis=0, return_inverse=True)[1]
        for value in range(values[column]):
            bases = np.flatnonzero((own >= 0) & (own != value))
            asked = generator.random(len(bases)) < asked_share[bases]
            bases = bases[asked] if asked.sum() >= _FEW_EXACT else bases
            partners = np.flatnonzero(own == value)
            found, exact = _matches(bases, partners, kinds, others, generator)
            texts = labels.index.to_numpy()[found.T]
            names = labels[concept].to_numpy()[found.T]
            cells = [*texts, concept, *names, exact]
            parts.append(pd.DataFrame(dict(zip(COLUMNS, cells, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)


def _matches(
    bases: np.ndarray,
    partners: np.ndarray,
    kinds: np.ndarray,
    others: np.ndarray,
    generator: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """(pairs, 2) row numbers, and whether each pair agrees on all `others`."""
    partners = generator.permutation(partners)
    by_kind = partners[np.argsort(kinds[partners], kind="stable")]
    first = np.searchsorted(kinds[by_kind], kinds[bases])
    counts = np.searchsorted(kinds[by_kind], kinds[bases], side="right") - first
    # A run of neighbours in shuffled order is a draw without replacement.
    starts = generator.integers(np.maximum(counts, 1))
    base, step = np.nonzero(np.arange(PARTNERS) < counts[:, None])
    drawn = by_kind[first[base] + (starts[base] + step) % counts[base]]
    found = exact = np.column_stack([bases[base], drawn])
    if np.count_nonzero(counts) < max(_FEW_EXACT, _FEW_EXACT_SHARE * len(bases)):
        alone = bases[counts == 0]
        candidates = partners[:_CANDIDATES]
        distance = generator.random((len(alone), len(candidates)))  # below 1, so it only parts ties
        for labels in others.T:
            distance += labels[alone, None] != labels[candidates]
        found = np.vstack([exact, np.column_stack([alone, candidates[distance.argmin(axis=1)]])])
    return found, np.arange(len(found)) < len(exact)


def split_labelled(
    labels: pd.DataFrame, generator: np.random.Generator, edits: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Sampled pairs and any `edits`, each with its `part` and a `group` number for its base text.

    The texts are split before they are paired, so that no held-out pair holds a training text.
    """
    groups = pd.Series(np.arange(len(labels)), labels.index)
    parts = _parts(groups.to_numpy(), [labels[name] for name in labels], generator)
    sides = [capped_pairs(labels[side], generator) for side in (parts == TRAIN, parts != TRAIN)]
    sides = [side.assign(is_edit=False) for side in sides]
    if edits is not None:
        sides.append(edits.assign(exact=True, is_edit=True))
    pairs = pd.concat([side for side in sides if len(side)] or sides, ignore_index=True)
    pairs["group"] = pairs["text"].map(groups).astype(int)
    return _checked(pairs.assign(part=parts[pairs["group"]]))


def for_proxy(pairs: pd.DataFrame) -> pd.DataFrame:
    """The edits, and the sampled pairs of each value that no edit sets."""
    is_trained_edit = pairs["is_edit"] & (pairs["part"] == TRAIN)
    is_covered = is_trained_edit.groupby([pairs["concept"], pairs["value"]]).transform("any")
    return _checked(pairs[pairs["is_edit"] == is_covered])


def split_edits(edits: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """The edits and, where the old value is known, their reverses, with `group` and `part`.

    Texts that edits join are one group, and stay on one side of the split.
    """
    swapped = {"text": "counterfactual", "base_value": "value"}
    reverses = edits.dropna().rename(columns=swapped | {b: a for a, b in swapped.items()})
    pairs = pd.concat([edits, reverses]).drop_duplicates(COLUMNS[:3] + ["value"], ignore_index=True)
    groups = connected_groups(pairs)
    asked = pairs.groupby(["concept", "value"]).ngroup()
    parts = _parts(groups, [asked], generator)
    return _checked(pairs.assign(exact=True, is_edit=True, group=groups, part=parts))


def _parts(
    groups: np.ndarray, kinds: list[pd.Series], generator: np.random.Generator
) -> np.ndarray:
    """Each row's part. However rare a kind is, some of it is trained on."""
    order = generator.permutation(groups.max() + 1)
    rank = order.argsort()[groups]
    kept = np.zeros(len(order), dtype=bool)
    for kind in kinds:
        seen = pd.DataFrame({"kind": kind.to_numpy(), "rank": rank}).dropna().drop_duplicates()
        kept[seen.sort_values("rank").groupby("kind").head(_ALWAYS_TRAINED)["rank"]] = True
    held = order[~kept][: min(round(_HELD_SHARE * len(order)), _MOST_HELD)]
    parts = np.full(len(order), TRAIN)
    parts[held[::2]] = TEST
    parts[held[1::2]] = DEV
    return parts[groups]


def _checked(pairs: pd.DataFrame) -> pd.DataFrame:
    """Without any held-out pair that asks what no training pair does."""
    trained = pairs["part"] == TRAIN
    pairs = pairs[trained.groupby([pairs["concept"], pairs["value"]]).transform("any").astype(bool)]
    if any(pairs["group"][pairs["part"] == part].nunique() < 2 for part in (DEV, TEST)):
        raise InputError(
            "There are too few pairs to hold some out and check the proxy on them. Add more "
            "texts that are not edits of one another, above all for the rarer values."
        )
    return pairs.reset_index(drop=True)

"""Approximate counterfactual pairs (the CPM paper's Appendix A.2).

Both builders take a table of texts with the columns `id`, `group`, `text` and one for each
concept, and return `text`, `counterfactual`, `concept`, `base_value`, `value`, `group`,
`base_id` and `counterfactual_id`. Every pair appears in both directions.
"""

from collections.abc import Sequence

import pandas as pd

NO_MAJORITY = "no majority"


def human_pairs(texts: pd.DataFrame, concepts: Sequence[str]) -> pd.DataFrame:
    """Pair each original with its edits, and each edit with the others of the same concept.

    The column `edited` names the concept that an edit changed, and is missing for an original.
    """
    parts = []
    for concept in concepts:
        versions = texts[texts["edited"].isna() | (texts["edited"] == concept)]
        parts.append(_differing(versions, concept, alike=["group"]))
    return _in_order(parts)


def sampled_pairs(texts: pd.DataFrame, concepts: Sequence[str]) -> pd.DataFrame:
    """Pair all texts whose labels differ on exactly one concept.

    A label with no majority counts as missing, and a missing label matches only another.
    """
    labelled = texts.assign(
        **{name: texts[name].mask(texts[name] == NO_MAJORITY) for name in concepts}
    )
    parts = [
        _differing(labelled, concept, alike=[other for other in concepts if other != concept])
        for concept in concepts
    ]
    return _in_order(parts)


def null_pairs(texts: pd.DataFrame, concepts: Sequence[str]) -> pd.DataFrame:
    """Pair each text with itself, setting each concept to the value that it already has."""
    parts = []
    for concept in concepts:
        rows = texts[texts[concept].notna() & (texts[concept] != NO_MAJORITY)]
        parts.append(_pair_up(rows, rows, concept))
    return _in_order(parts)


def _differing(texts: pd.DataFrame, concept: str, alike: list[str]) -> pd.DataFrame:
    """Every pair of texts that agree in the columns `alike`, and differ on `concept`."""
    rows = texts.dropna(subset=concept).reset_index(drop=True)
    keys = pd.DataFrame({"row": rows.index})
    keys["key"] = rows.groupby(alike, dropna=False).ngroup() if alike else 0
    matches = keys.merge(keys, on="key")
    pairs = _pair_up(rows.iloc[matches["row_x"]], rows.iloc[matches["row_y"]], concept)
    return pairs[pairs["base_value"] != pairs["value"]]


def _pair_up(base: pd.DataFrame, other: pd.DataFrame, concept: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "text": base["text"].array,
            "counterfactual": other["text"].array,
            "concept": concept,
            "base_value": base[concept].array,
            "value": other[concept].array,
            "group": base["group"].array,
            "base_id": base["id"].array,
            "counterfactual_id": other["id"].array,
        }
    )


def _in_order(parts: list[pd.DataFrame]) -> pd.DataFrame:
    order = ["base_id", "counterfactual_id", "concept"]
    return pd.concat(parts).sort_values(order, ignore_index=True)

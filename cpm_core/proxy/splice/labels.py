"""Checking the table of labelled texts that the splice editor is fitted on."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction import FeatureHasher

from cpm_core.errors import InputError
from cpm_core.names import cell_text, fold
from cpm_core.proxy.pairs import Interventions, as_texts
from cpm_core.proxy.splice.slots import words_of

# A label is the number of a value that a clause can carry, or one of these.
BLANK = -1
NOT_MENTIONED = -2
FEWEST_LABELS = 10  # of a value
TWINS_SHARES = (0.25, 0.35, 0.5, 0.7, np.inf)  # of two texts' pairs of words
MOST_TWINS = 30  # texts with one pair of words, beyond which it is a common phrase


def read_labels(table: Any) -> tuple[list[str], pd.DataFrame]:
    """The texts, and a column for each concept. A value with too few labels becomes blank."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"labelled must be a pandas DataFrame, not {type(table).__name__}.")
    names = [fold(name) for name in table.columns]
    if "text" not in names or len(names) < 2 or len(set(names)) < len(names):
        raise InputError(
            "labelled needs one column 'text' and one column for each concept. "
            f"It has {', '.join(map(str, table.columns))}."
        )
    texts = as_texts(table.iloc[:, names.index("text")], "In labelled, the text of row")
    columns = {
        str(name).strip(): _common_values(table[name])
        for name in table.columns
        if fold(name) != "text"
    }
    return texts, pd.DataFrame(columns)


def _common_values(column: pd.Series) -> pd.Series:
    values = pd.Series([None if pd.isna(cell) else cell_text(cell).strip() for cell in column])
    keys = values.map(fold, na_action="ignore")
    first_spelling = values.groupby(keys).transform("first")
    is_common = keys.map(keys.value_counts()) >= FEWEST_LABELS
    return first_spelling.where(is_common & (keys != ""))


def numbered(labels: pd.DataFrame, absent: Mapping[str, str]) -> tuple[Interventions, np.ndarray]:
    """The values that a clause can carry, and the (texts, concepts) labels as their numbers.

    `absent` gives a concept's value for "not mentioned", if it has one.
    """
    mentions = Interventions(
        {name: sorted(set(labels[name].dropna()) - {absent.get(name)}) for name in labels}
    )
    numbers = mentions.label_ids(labels)
    for position, name in enumerate(labels):
        if name in absent:
            numbers[labels[name] == absent[name], position] = NOT_MENTIONED
    return mentions, numbers


def first_twins(texts: list[str]) -> np.ndarray:
    """For each text, the number of the first of those that are edits or copies of one another.

    A network that has trained on a text's twin, with another label, reads that text wrongly.
    """
    pairs = ({" ".join(pair) for pair in pairwise(words_of(text) + ["."])} for text in texts)
    has = FeatureHasher(2**22, input_type="string", alternate_sign=False).transform(pairs)
    sizes = has.getnnz(axis=1)
    rare = has[:, has.getnnz(axis=0) <= MOST_TWINS]
    shared = (rare @ rare.T).tocoo()
    shares = shared.data / np.sqrt(sizes[shared.row] * sizes[shared.col])
    is_crowded = np.ones(len(texts), bool)
    # Texts from one template are all alike, so in a crowded group twins must share more.
    for least in TWINS_SHARES:
        shared.data[is_crowded[shared.row] & (shares < least)] = 0
        _, groups = connected_components(shared > 0, directed=False)
        is_crowded = np.bincount(groups)[groups] > min(MOST_TWINS, len(texts) / FEWEST_LABELS)
    return np.unique(groups, return_index=True)[1][groups]

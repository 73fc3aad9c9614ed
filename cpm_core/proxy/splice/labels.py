"""Checking the table of labelled texts that the splice editor is fitted on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import cell_text, fold
from cpm_core.proxy.pairs import Interventions, as_texts

# A label is the number of a value that a clause can carry, or one of these.
BLANK = -1
NOT_MENTIONED = -2
FEWEST_LABELS = 10  # of a value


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

"""Pairs whose second text is the splice editor's, for every text and change."""

import numpy as np
import pandas as pd

from cpm_core.proxy.splice.editor import ConceptEditor

COLUMNS = ["text", "counterfactual", "control", "concept", "base_value", "value"]


def spliced_pairs(
    editor: ConceptEditor, labels: pd.DataFrame, seed: int, count: int = 1
) -> pd.DataFrame:
    """Up to `count` edits of a text for each change.

    `labels` is indexed by text. A text's present value is the one that the editor reads in it.
    Where the label says otherwise, one of the two is wrong, and the text is passed over.
    """
    # One order for all the changes, so that they share texts and the model is asked about fewer.
    labels = labels.iloc[np.random.default_rng(seed).permutation(len(labels))]
    readings = editor.read(labels.index).set_index(labels.index)
    rows = []
    for concept, values in editor.concepts_.items():
        agreed = labels[concept].isna() | (labels[concept] == readings[concept])
        for base_value, reading in readings[agreed].groupby(concept):
            texts = reading.index
            for value in values:
                if value == base_value:
                    continue
                edits = editor.controlled_edits(texts, concept, value, count)
                for text, some in zip(texts, edits, strict=True):
                    rows += [(text, *edit, concept, base_value, value) for edit in some]
    return pd.DataFrame(rows, columns=COLUMNS)

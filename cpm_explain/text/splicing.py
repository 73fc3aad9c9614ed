"""Pairs whose second text is the splice editor's."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.proxy.splice.editor import ConceptEditor
from cpm_explain.models.text.tokens import TokenLimit
from cpm_explain.text.options import TextSettings

COLUMNS = ["text", "counterfactual", "control", "concept", "base_value", "value"]
# The editor reads every clause, so a file of long texts is sampled.
_MOST_CHARACTERS = 600_000
_FEWEST_TEXTS = 300


@dataclass(frozen=True)
class Spliced:
    """A report's edits, with the splice editor's `accuracy_` and `declined_`."""

    edits: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    accuracy: dict[str, float] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def splice(labels: pd.DataFrame, limit: TokenLimit | None, settings: TextSettings) -> Spliced:
    """Fit the editor on the texts that index `labels`, and edit some for each change."""
    order = np.random.default_rng(settings.seed).permutation(len(labels))
    fitting = (labels.index[order].str.len().to_numpy().cumsum() <= _MOST_CHARACTERS).sum()
    some = labels.iloc[np.sort(order[: max(fitting, _FEWEST_TEXTS)])]
    notes: tuple[str, ...] = ()
    if len(some) < len(labels):
        notes = (f"The splice editor was given a sample of {len(some):,} texts.",)
    editor = ConceptEditor(settings.seed, encoder=settings.encoder)
    try:
        editor.fit(some.reset_index(names="text"))
    except InputError:
        if settings.pairs or settings.encoder != TextSettings.encoder:
            raise
        # A model in a folder can still be explained with no network.
        reason = "Its encoder could not be downloaded. Connect once, or give --encoder a folder."
        return Spliced(declined=dict.fromkeys(labels, reason))
    edits = spliced_pairs(editor, some, settings.seed, most_texts=settings.edits)
    if limit and settings.long != "truncate":
        edits = edits[edits["counterfactual"].map(limit.fits).astype(bool)]
    return Spliced(edits, editor.accuracy_, editor.declined_, notes)


def spliced_pairs(
    editor: ConceptEditor,
    labels: pd.DataFrame,
    seed: int,
    count: int = 1,
    most_texts: int | None = None,
) -> pd.DataFrame:
    """Up to `count` edits of a text for each change, and up to `most_texts` texts for a change.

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
            texts = reading.index[:most_texts]
            for value in values:
                if value == base_value:
                    continue
                edits = editor.controlled_edits(texts, concept, value, count)
                for text, some in zip(texts, edits, strict=True):
                    rows += [(text, *edit, concept, base_value, value) for edit in some]
    return pd.DataFrame(rows, columns=COLUMNS)

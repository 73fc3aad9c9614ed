"""The editor in the benchmark: as an explainer, and as a source of pairs."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from cpm_book.datasets.corpus import Corpus
from cpm_book.datasets.pairs import NO_MAJORITY
from cpm_book.runs import contents
from cpm_book.runs.black_boxes import load_corpus
from cpm_book.runs.combined import median_answers
from cpm_book.runs.spec import Spec, SpliceSettings
from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBoxCache, probabilities
from cpm_core.proxy.settings import BACKBONES
from cpm_core.proxy.splice.editor import ConceptEditor
from cpm_explain.text.splicing import spliced_pairs

PAIRS_PER_CHANGE = 2  # edits of each training text
# Written for this book, to show where the editor does well and badly.
EXAMPLE_QUESTIONS = (
    ("Decent pizza, slow service.", "food", "negative"),
    ("The steak was perfect, though we had to shout over the music.", "noise", "positive"),
    ("The soup was cold and the waitress ignored us.", "service", "unknown"),
    ("We came for a birthday dinner on Saturday.", "ambiance", "positive"),
    ("The waiter was rude. We will never come back.", "service", "positive"),
    ("Both the food and the service were terrible.", "food", "positive"),
    ("Our waiter was rude and ruined a lovely evening.", "service", "positive"),
    ("The pasta arrived quickly, if an hour is quick.", "service", "positive"),
    ("The noodles were greasy, limp and forgettable.", "food", "positive"),
    ("I would sell my car for another slice of that cake.", "food", "negative"),
)


def _labels(corpus: Corpus) -> pd.DataFrame:
    """All that the editor learns from: the exclusive split, which has no pair."""
    labels = corpus.exclusive.drop_duplicates("text").set_index("text")[list(corpus.concepts)]
    return labels.mask(labels == NO_MAJORITY)


def fit_editor(spec: Spec, corpus: Corpus) -> ConceptEditor:
    encoder = "minilm" if spec.backbone in BACKBONES else spec.backbone
    editor = ConceptEditor(spec.seed, encoder=encoder, unit=spec.editor_unit)
    editor.fit(_labels(corpus).reset_index())
    for concept, reason in editor.declined_.items():
        raise InputError(f"The editor declined {concept!r}. {reason}")
    return editor


def training_set(spec: Spec, cache: BlackBoxCache) -> tuple[pd.DataFrame, pd.DataFrame]:
    """As `Corpus.training_set`, with the editor's pairs."""
    corpus = load_corpus(spec.dataset)
    labels = _labels(corpus)
    most_texts = spec.scope().reviews or None
    pairs = spliced_pairs(
        fit_editor(spec, corpus), labels[:most_texts], spec.seed, PAIRS_PER_CHANGE
    )
    pairs = pairs.drop(columns="control")
    return pairs[pairs["counterfactual"].map(cache.black_box.can_read)], labels.reset_index()


def answers(
    editor: ConceptEditor, cache: BlackBoxCache, questions: pd.DataFrame, count: int
) -> np.ndarray:
    """The (questions, edits, classes) change in the probabilities, NaN where an edit is missing."""
    compared: dict[int, list[tuple[str, str]]] = {}
    for (concept, value), some in questions.groupby(["concept", "value"]):
        # Every question asks for a change, even where the editor reads the new value already.
        made = editor.comparisons(some["text"], str(concept), str(value), count, skip=False)
        compared.update(zip(some.index, made, strict=True))
    return ask_black_box([compared[row] for row in questions.index], cache, count)


def ask_black_box(
    compared: list[list[tuple[str, str]]], cache: BlackBoxCache, count: int
) -> np.ndarray:
    """The change for each question's pairs (before, after), of which there are up to `count`."""
    can_read = functools.cache(cache.black_box.can_read)
    by_row = [[two for two in some if all(map(can_read, two))] for some in compared]
    outputs = probabilities(cache.logits([text for some in by_row for two in some for text in two]))
    changes = np.full((len(compared), count, outputs.shape[1]), np.nan)
    is_made = np.arange(count) < np.array([len(some) for some in by_row])[:, None]
    changes[is_made] = outputs[1::2] - outputs[::2]
    return changes


def with_answers(split: str, changes: np.ndarray) -> contents.Arrays:
    """What an editor's record keeps of one split."""
    return {
        f"{split}_answers": changes.astype(np.float16),
        f"{split}_effect": median_answers(changes).astype(np.float16),
    }


def explain_by_splicing(
    spec: Spec, settings: SpliceSettings, cache: BlackBoxCache
) -> tuple[contents.Arrays, dict[str, Any]]:
    """A record's arrays, and more keys for `record.json`."""
    corpus = load_corpus(spec.dataset)
    arrays = contents.black_box_arrays(cache, corpus)
    editor = fit_editor(spec, corpus)
    for split in ("dev", "test"):
        changes = answers(editor, cache, corpus.questions(split), settings.edits)
        arrays |= with_answers(split, changes)
    example_edits = [
        {"text": text, "concept": concept, "value": value, "edits": edits}
        for text, concept, value in EXAMPLE_QUESTIONS
        for edits in editor.edit([text], concept, value, 2)
    ]
    notes = {"accuracy": editor.accuracy_, "example_edits": example_edits}
    return arrays, {"training_pairs": 0, "notes": notes}

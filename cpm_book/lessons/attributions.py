"""Showing and scoring concept-aware attributions, live or from a record."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from IPython.display import display
from markupsafe import Markup

from cpm_book.datasets import phrases
from cpm_book.datasets.generated import Review
from cpm_book.runs import scores
from cpm_book.runs.measures import Score
from cpm_book.runs.records import Record
from cpm_core.errors import InputError
from cpm_core.metrics import resampled_sums
from cpm_core.proxy.settings import UNKNOWN
from cpm_explain.coloured import coloured_text
from cpm_explain.reports.templates import html_table

if TYPE_CHECKING:
    from cpm_core.proxy.black_box import BlackBox
    from cpm_core.proxy.fitting.estimator import CausalProxy

_MARKERS = ("[CLS]", "[SEP]")


def through_slices(
    proxy: "CausalProxy", text: str, classes: Sequence[int]
) -> tuple[list[str], np.ndarray]:
    """A text's tokens, and their (concepts, tokens) scores through each of CPM_HI's slices."""
    from cpm_explain.attribution import concept_slices, integrated_gradients

    black_box, model, *_ = proxy.fitted_
    slices = concept_slices(model)
    if not slices:
        raise InputError("Only CPM_HI has slices.")
    found = [
        integrated_gradients(black_box, model.network, text, classes, one).scores
        for one in slices.values()
    ]
    tokens = black_box.tokenizer.convert_ids_to_tokens(black_box.tokenize([text])[0].tolist())
    return tokens, np.stack(found)


def sentence_topics(black_box: "BlackBox", review: Review) -> np.ndarray:
    """For each token of a generated review, the concept that its sentence is about, or ""."""
    spans = black_box.tokenizer(review.text, return_offsets_mapping=True)["offset_mapping"]
    topics = np.full(len(spans), "", dtype=object)
    for concept, value in review.concepts.items():
        if value != UNKNOWN:
            sentence = phrases.remark(concept, value, review.writer.wording[concept])
            start = review.text.index(sentence)
            topics[[start <= a < b <= start + len(sentence) for a, b in spans]] = concept
    return topics


def share(values: np.ndarray, wanted: np.ndarray) -> float:
    """How much of the scores, in absolute value, is on the wanted tokens."""
    sizes = np.abs(values.astype(float))
    return float(sizes[wanted].sum() / sizes.sum()) if sizes.any() else 0.0


def recorded_example(record: Record, moment: int) -> tuple[list[str], np.ndarray, float]:
    """The first example's tokens, its (routes, tokens) scores, and what the last should sum to."""
    tokens = record["example_tokens"][0]
    routes = record.arrays["example_attribution"][moment, :, : len(tokens)].astype(float)
    return tokens, routes, float(record.arrays["example_attribution_total"][moment, 0])


def on_target(way: str, concept: str | None = None) -> Score:
    """The mean `share` on the words that an edit changed. `way` is proxy, black_box or even."""

    def score(arrays: scores.Arrays) -> np.ndarray:
        pairs = arrays["sample_pair"]
        changed = arrays["sample_changed"]
        values = arrays.get(f"sample_{way}", np.ones(len(changed)))
        # Both hold the tokens of every sampled text, end to end.
        ends = np.cumsum(arrays["sample_length"])[:-1]
        texts = list(zip(np.split(values, ends), np.split(changed, ends), strict=True))
        # The markers at each end are the same in the blank, and so never have a score.
        shares = [share(found[1:-1], wanted[1:-1]) for found, wanted in texts]
        counted = np.array([wanted.any() for _, wanted in texts])
        if concept:
            counted &= arrays["interventions"][arrays["test_asked"][pairs], 0] == concept
        columns = np.column_stack([np.where(counted, shares, 0), counted])
        sums = resampled_sums(columns, scores.pair_reviews(arrays)[pairs])
        return sums[:, 0] / sums[:, 1]

    return score


def show(rows: Mapping[Any, np.ndarray], tokens: Sequence[str], caption: str) -> None:
    """A line of coloured text for each row of scores, with the largest score beside it."""
    kept = [n for n, token in enumerate(tokens) if token not in _MARKERS]
    words = [tokens[n] for n in kept]
    cells = {}
    lines = []
    for key, row in rows.items():
        name = ", ".join(key) if isinstance(key, tuple) else key
        top = np.abs(row[kept]).argmax()
        largest = f"{row[kept][top]:+z.2f}"
        cells[name] = [Markup(coloured_text(words, row[kept])), largest]
        lines.append(f"{name}: {words[top]} {largest}")
    frame = pd.DataFrame.from_dict(cells, "index", object, ["Words", "Largest"])
    wide = {"Words": [{"selector": "", "props": "text-align: left; min-width: 22em"}]}
    html = html_table(frame, caption).set_uuid("words").set_table_styles(wide).to_html()
    display({"text/html": html, "text/plain": "\n".join([*lines, caption])}, raw=True)

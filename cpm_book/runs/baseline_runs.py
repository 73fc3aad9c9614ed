"""Fitting a baseline, and gathering what its record keeps."""

from typing import Any

import numpy as np
import pandas as pd

from cpm_book.baselines.base import TrainingData, answer_all
from cpm_book.baselines.catalogue import BLIND, BaselineSettings, baseline_class
from cpm_book.baselines.editor import Editor
from cpm_book.baselines.learners import Learner
from cpm_book.runs import contents
from cpm_book.runs.black_boxes import BlackBoxStore, load_corpus, training_corpus
from cpm_book.runs.records import Record
from cpm_book.runs.replies import CachedEditor
from cpm_book.runs.spec import Spec
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.loading import new_black_box
from cpm_core.proxy.settings import BACKBONES, UNKNOWN
from cpm_explain.checkpoint import FileCheckpoint

# One of the book's own sentences, with the labels that the editor asks for.
_EXAMPLE = contents.EXAMPLES[2]
_EXAMPLE_LABELS = {"label": 0, "food": "negative", "service": "negative"}


def explain_by_baseline(
    spec: Spec,
    settings: BaselineSettings,
    black_box: Record,
    store: BlackBoxStore,
    checkpoint: FileCheckpoint,
) -> tuple[contents.Arrays, dict[str, Any]]:
    corpus = load_corpus(spec.dataset)
    if spec.method in BLIND:
        # The untrained model only tells it the classes and the device.
        cache = BlackBoxCache(new_black_box(spec.backbone, corpus.classes, spec.seed), 0)
        arrays = dict(black_box.arrays)
    else:
        cache = store.cache(black_box, settings.frozen)
        arrays = contents.black_box_arrays(cache, corpus)
    embeds = spec.method == "matching" and spec.backbone in BACKBONES
    evidence = TrainingData.of(
        training_corpus(spec),
        spec.pairs,
        cache,
        settings,
        seed=spec.seed,
        pretrained="minilm" if embeds else spec.backbone,
        complete=CachedEditor() if spec.method == "editor" else None,
        shared=store.shared,
        checkpoint_for=checkpoint.part,
    )
    baseline = baseline_class(spec.method)(evidence)
    # Nothing is tuned on dev, and for the editor it would double the bill.
    for split in ("test",) if isinstance(baseline, Editor) else ("dev", "test"):
        arrays[f"{split}_effect"] = answer_all(baseline, corpus.questions(split)).astype(np.float16)
    notes = dict(baseline.notes)
    if isinstance(baseline, Learner):
        gold, read = arrays["dev_concepts"], baseline.reader.chances(list(corpus.dev["text"]))
        notes["reader_dev_accuracy"] = float((read.argmax(-1) == gold)[gold >= 0].mean())
    if isinstance(baseline, Editor):
        gold_row = pd.DataFrame([dict.fromkeys(corpus.concepts, UNKNOWN) | _EXAMPLE_LABELS])
        notes["example"] = _EXAMPLE
        notes["example_rewrites"] = [
            baseline.rewrite([_EXAMPLE], asked, gold_row)[0]
            for asked in range(len(evidence.interventions.listed))
        ]
    details = {"training_pairs": len(evidence.pairs), "needs_gold": baseline.needs_gold}
    return arrays, {**details, "examples": contents.EXAMPLES, "notes": notes}

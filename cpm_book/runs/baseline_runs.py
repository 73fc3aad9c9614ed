"""Fitting a baseline, and gathering what its record keeps."""

from typing import Any

import numpy as np
import pandas as pd

from cpm_book.baselines.base import Baseline, TrainingData, answer_all
from cpm_book.baselines.catalogue import EDITOR, BaselineSettings, baseline_class, needs_no_weights
from cpm_book.datasets.corpus import Corpus
from cpm_book.runs import contents, scores
from cpm_book.runs.black_boxes import BlackBoxStore, load_corpus, training_corpus
from cpm_book.runs.records import Record
from cpm_book.runs.replies import CachedLanguageModel
from cpm_book.runs.spec import Spec
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.function import FunctionBlackBox
from cpm_core.proxy.loading import new_black_box
from cpm_core.proxy.settings import BACKBONES
from cpm_explain.checkpoint import FileCheckpoint


def explain_by_baseline(
    spec: Spec,
    settings: BaselineSettings,
    black_box: Record,
    store: BlackBoxStore,
    checkpoint: FileCheckpoint,
) -> tuple[contents.Arrays, dict[str, Any]]:
    corpus = load_corpus(spec.dataset)
    recorded = black_box.arrays
    if needs_no_weights(spec.method, recorded):
        cache = _answering_from(recorded, spec, corpus)
        arrays = {name: recorded[name] for name in recorded if not name.startswith("train_")}
    else:
        cache = store.cache(black_box, settings.frozen)
        arrays = contents.black_box_arrays(cache, corpus)
    baseline = fit_baseline(spec, settings, corpus, cache, store.shared, checkpoint)
    for split in baseline.splits:
        arrays[f"{split}_effect"] = answer_all(baseline, corpus.questions(split)).astype(np.float16)
    return arrays, {
        "training_pairs": len(baseline.data.pairs),
        "needs_gold": baseline.needs_gold,
        "notes": baseline.diagnostics(corpus),
    }


def _answering_from(recorded: contents.Arrays, spec: Spec, corpus: Corpus) -> BlackBoxCache:
    """A black box that looks its answers up. Any text that the record lacks is an error."""
    texts = pd.concat([corpus.exclusive, corpus.inclusive, corpus.dev, corpus.test])
    text_of = dict(zip(texts["id"], texts["text"], strict=True))
    outputs = scores.outputs_by_id(recorded).rename(text_of)
    outputs = outputs[~outputs.index.duplicated()]
    # The untrained model gives only the classes, the tokens and the device.
    untrained = new_black_box(spec.backbone, corpus.classes, spec.seed)
    return BlackBoxCache(FunctionBlackBox(lambda some: outputs.loc[some], untrained), 0)


def fit_baseline(
    spec: Spec,
    settings: BaselineSettings,
    corpus: Corpus,
    cache: BlackBoxCache,
    shared: dict[Any, Any],
    checkpoint: FileCheckpoint,
) -> Baseline:
    embeds = spec.method == "matching" and spec.backbone in BACKBONES
    data = TrainingData.of(
        training_corpus(spec, corpus),
        spec.pairs,
        cache,
        settings,
        seed=spec.seed,
        pretrained="minilm" if embeds else spec.backbone,
        complete=CachedLanguageModel() if spec.method == EDITOR else None,
        shared=shared,
        checkpoint_for=checkpoint.part,
    )
    return baseline_class(spec.method)(data)

"""Fitting a baseline, and gathering what its record keeps."""

from typing import Any

import numpy as np
import pandas as pd

from cpm_core.baselines.base import Evidence, answer_all
from cpm_core.baselines.catalogue import BLIND, BaselineSettings, baseline_class
from cpm_core.baselines.editor import Editor
from cpm_core.baselines.learners import Learner
from cpm_core.datasets.corpus import UNKNOWN
from cpm_core.proxy.black_box import Trunk
from cpm_core.proxy.loading import new_black_box
from cpm_core.proxy.settings import BACKBONES
from cpm_core.runs import contents
from cpm_core.runs.checkpoint import FileCheckpoint
from cpm_core.runs.records import Record
from cpm_core.runs.replies import CachedEditor
from cpm_core.runs.spec import Spec
from cpm_core.runs.workbench import Workbench, load_corpus, training_corpus

# One of the book's own sentences, with the labels that the editor asks for.
_EXAMPLE = contents.EXAMPLES[2]
_EXAMPLE_LABELS = {"label": 0, "food": "negative", "service": "negative"}


def explain_by_baseline(
    spec: Spec,
    settings: BaselineSettings,
    black_box: Record,
    workbench: Workbench,
    checkpoint: FileCheckpoint,
) -> tuple[contents.Arrays, dict[str, Any]]:
    corpus = load_corpus(spec.dataset)
    if spec.method in BLIND:
        # The untrained model only tells it the classes and the device.
        trunk = Trunk(new_black_box(spec.backbone, corpus.classes, spec.seed), 0)
        arrays = dict(black_box.arrays)
    else:
        trunk = workbench.trunk(black_box, settings.frozen)
        arrays = contents.black_box_arrays(trunk, corpus)
    embeds = spec.method == "matching" and spec.backbone in BACKBONES
    evidence = Evidence.of(
        training_corpus(spec),
        spec.pairs,
        trunk,
        settings,
        seed=spec.seed,
        pretrained="minilm" if embeds else spec.backbone,
        complete=CachedEditor() if spec.method == "editor" else None,
        shared=workbench.shared,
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

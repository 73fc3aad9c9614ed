"""CEBaB with the recorded BERT: its outputs and the book's explainers, with no model."""

import numpy as np

from cpm_book.compare.pairs import Task
from cpm_book.datasets.corpus import Corpus
from cpm_book.runs.measures import Run, alongside
from cpm_book.runs.records import Record, text_record
from cpm_book.runs.scores import outputs_by_id
from cpm_book.runs.spec import Spec, pairs_for
from cpm_core.errors import InputError

BACKBONE = "bert"
TITLE = "the recorded BERT"


def _record(method: str) -> Record:
    """The method's run with the most informative pairs that it takes, on the main black box."""
    _, records = alongside(Run(BACKBONE, "hi"), Run(BACKBONE, method, pairs_for(method)[-1]))
    for record in records:
        if record["spec"]["seed"] == 0:
            return record
    raise InputError("It has no record on this black box.")


def recorded_task(corpus: Corpus) -> Task:
    main = _record("hi")
    name = Spec(**main["spec"]).black_box_folder(main["black_box"])
    black_box = text_record(name)
    if black_box is None or "train_id" not in black_box.arrays:
        raise InputError(f"The record {name} lacks the training texts' outputs. Install again.")
    return Task(corpus, outputs_by_id(black_box.arrays))


def recorded_effects(method: str, split: str) -> np.ndarray:
    arrays = _record(method).arrays
    if f"{split}_effect" not in arrays:  # as with a language model that was only prompted
        raise InputError("It was recorded on the test pairs only.")
    return arrays[f"{split}_effect"].astype(float)

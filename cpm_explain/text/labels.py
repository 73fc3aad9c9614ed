"""Concept labels from a zero-shot model, for texts that have none. They are model-labelled."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from transformers import AutoModelForSequenceClassification

from cpm_core.errors import DamagedFile, InputError
from cpm_core.files import digest, read_versioned_json, write_json
from cpm_core.names import fold
from cpm_core.progress import bar
from cpm_core.proxy.loading import load_pretrained, load_tokenizer
from cpm_core.proxy.settings import UNKNOWN
from cpm_explain.cache import report_damage
from cpm_explain.models.text.classifier import Classifier
from cpm_explain.text.inputs import TextInputs

_LABELLED_AT_ONCE = 250


def hypotheses(concept: str, values: Sequence[str]) -> tuple[dict[str, str], str]:
    """A sentence that stands for each value, and the value of a text that supports none of them."""
    name = concept.replace("_", " ")
    if not values:
        verbs = {"negative": "criticises", "positive": "praises"}
        return {value: f"This text {verb} the {name}." for value, verb in verbs.items()}, UNKNOWN
    if sorted(map(fold, values)) == ["no", "yes"]:
        return {"yes": f"This text is about {name}."}, "no"
    return {value: f"The {name} is {value}." for value in values if fold(value) != UNKNOWN}, UNKNOWN


class Labeller(Classifier):
    """A natural-language-inference classifier of any architecture, from the hub or a folder.

    Its scores are those of transformers' zero-shot pipeline with `multi_label=True`.
    """

    def __init__(self, name: str) -> None:
        model = load_pretrained(AutoModelForSequenceClassification, name)
        config = model.config
        classes = {label: number for number, label in config.id2label.items()}
        named = [*(config.label2id or {}).items(), *classes.items()]
        found = [int(number) for label, number in named if fold(label).startswith("entail")]
        if not found or len(classes) < 2:
            raise InputError(
                f"{name} cannot label concepts: it needs a class 'entailment' beside others, and "
                f"has {', '.join(classes)}. Give --labeller a zero-shot (NLI) model."
            )
        self.entailment = found[0]
        self.contradiction = -1 if self.entailment == 0 else 0
        super().__init__(model, load_tokenizer(name))

    def label(self, texts: Sequence[str], concepts: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """For each text and concept, the best supported value, if it is more likely than not."""
        labels = {}
        for concept, values in concepts.items():
            sentences, otherwise = hypotheses(concept, values)
            support = [self.support(texts, sentence) for sentence in sentences.values()]
            best = np.argmax([np.full(len(texts), 0.5), *support], axis=0)
            labels[concept] = np.array([otherwise, *sentences])[best]
        return pd.DataFrame(labels, index=list(texts))

    def support(self, texts: Sequence[str], sentence: str) -> np.ndarray:
        """The chance that each text, or its beginning, entails `sentence` rather than denies it."""
        logits = self.logits(texts, [sentence] * len(texts))
        return logits[:, [self.contradiction, self.entailment]].softmax(-1)[:, 1].numpy()


def model_labelled(inputs: TextInputs, name: str, work: Path) -> TextInputs:
    """Label the texts in batches, each saved in `work` so that an interrupted run can go on."""
    labeller = Labeller(name)
    texts = inputs.texts
    parts = []
    with bar("Labelling", len(texts), "text") as progress:
        for start in range(0, len(texts), _LABELLED_AT_ONCE):
            some = texts[start : start + _LABELLED_AT_ONCE]
            saved = work / f"labels-{start}.json"
            found = _saved_labels(saved)
            if found is None:
                found = labeller.label(some, inputs.to_label).to_dict("list")
                write_json(saved, {"format_version": 1, "labels": found, "checksum": digest(found)})
            parts.append(pd.DataFrame(found, some))
            progress.update(len(some))
    labels = inputs.labels.join(pd.concat(parts))
    same = {name: labels[name].iloc[0] for name in inputs.to_label if labels[name].nunique() < 2}
    problems = [f"The zero-shot model labelled {c!r} {v!r} in every text." for c, v in same.items()]
    if len(same) == labels.shape[1]:
        raise InputError(
            f"{' '.join(problems)} That leaves no pairs. Name concepts that the texts speak of, "
            "give values as in price=cheap/expensive, or add columns of labels."
        )
    return replace(
        inputs,
        labels=labels.drop(columns=list(same)),
        to_label={name: values for name, values in inputs.to_label.items() if name not in same},
    ).with_notes(*(f"{problem} It was left out." for problem in problems))


def _saved_labels(path: Path) -> dict[Any, Any] | None:
    if not path.exists():
        return None
    with suppress(DamagedFile):
        saved = read_versioned_json(path, "batch of labels", 1)
        if saved.get("checksum") == digest(saved.get("labels")):
            return saved["labels"]
    report_damage(path)
    return None

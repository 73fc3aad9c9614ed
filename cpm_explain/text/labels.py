"""Concept labels from a zero-shot model, for texts that have none. They are model-labelled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from transformers import AutoModelForSequenceClassification

from cpm_core.errors import InputError
from cpm_core.names import fold
from cpm_core.progress import bar
from cpm_core.proxy.loading import load_pretrained, load_tokenizer
from cpm_core.proxy.settings import UNKNOWN
from cpm_explain.checkpoint import FileCheckpoint
from cpm_explain.models.text.tokens import TokenLimit
from cpm_explain.models.text.transformer import new_pipeline, run_pipeline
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


class Labeller:
    """transformers' zero-shot pipeline, on a natural-language-inference model of any family."""

    def __init__(self, name: str) -> None:
        model = load_pretrained(AutoModelForSequenceClassification, name)
        config = model.config
        classes = {label: number for number, label in config.id2label.items()}
        config.label2id = (config.label2id or {}) | classes
        tokenizer = load_tokenizer(name)
        tokenizer.model_max_length = TokenLimit.of(model, tokenizer).most
        self.pipeline = new_pipeline("zero-shot-classification", model, tokenizer)
        if self.pipeline.entailment_id == -1 or len(classes) < 2:
            raise InputError(
                f"{name} cannot label concepts: it needs a class 'entailment' beside others, and "
                f"has {', '.join(classes)}. Give --labeller a zero-shot (NLI) model."
            )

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
        question = {"candidate_labels": [sentence], "hypothesis_template": "{}"}
        answers = run_pipeline(self.pipeline, texts, multi_label=True, **question)
        return np.array([answer["scores"][0] for answer in answers])


def model_labelled(inputs: TextInputs, name: str, work: Path) -> TextInputs:
    """Label the texts in batches, saved in `work` so that an interrupted run can go on."""
    labeller = Labeller(name)
    texts = inputs.texts
    checkpoint = FileCheckpoint(work / "labels.pt", name)
    rows = (checkpoint.load() or {}).get("rows", [])
    with bar("Labelling", len(texts), "text", len(rows)) as progress:
        while some := texts[len(rows) : len(rows) + _LABELLED_AT_ONCE]:
            rows += labeller.label(some, inputs.to_label).to_numpy().tolist()
            checkpoint.keep({"rows": rows})
            progress.update(len(some))
    labels = inputs.labels.join(pd.DataFrame(rows, texts, list(inputs.to_label)))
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

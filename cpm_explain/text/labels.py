"""Concept labels from a zero-shot model, for texts that have none. They are model-labelled."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForSequenceClassification

from cpm_core.errors import InputError
from cpm_core.names import fold
from cpm_core.proxy import hardware
from cpm_core.proxy.loading import load_pretrained, load_tokenizer
from cpm_core.proxy.settings import UNKNOWN

_TOKENS_AT_ONCE = 1500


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
    """A natural-language-inference classifier of any architecture, from the hub or a folder."""

    def __init__(self, name: str) -> None:
        model = load_pretrained(AutoModelForSequenceClassification, name)
        classes = {fold(label): int(number) for number, label in model.config.id2label.items()}
        if "entailment" not in classes:
            raise InputError(
                f"{name} cannot label concepts: none of its classes ({', '.join(classes)}) is "
                "'entailment'. Give --labeller a zero-shot (NLI) model."
            )
        self.entailment = classes["entailment"]
        self.tokenizer = load_tokenizer(name)
        self.model = model.float().to(hardware.device()).eval()
        # RoBERTa's first two positions are not for tokens.
        positions = getattr(model.config, "max_position_embeddings", 514) - 2
        self.max_tokens = min(self.tokenizer.model_max_length, positions)

    def label(self, texts: Sequence[str], concepts: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """For each text and concept, the best supported value, if it is more likely than not."""
        labels = {}
        for concept, values in concepts.items():
            sentences, otherwise = hypotheses(concept, values)
            support = [self.support(texts, sentence) for sentence in sentences.values()]
            best = np.argmax([np.full(len(texts), 0.5), *support], axis=0)
            labels[concept] = np.array([otherwise, *sentences])[best]
        return pd.DataFrame(labels, index=list(texts))

    @torch.no_grad()
    def support(self, texts: Sequence[str], sentence: str) -> np.ndarray:
        """The probability that each text, or as much as the model can read, entails `sentence`."""
        encoded = self.tokenizer(
            list(texts), [sentence] * len(texts), truncation=True, max_length=self.max_tokens
        )
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        result = np.empty(len(texts))
        order = np.argsort(lengths, kind="stable")  # Texts of like length need little padding.
        cuts = np.flatnonzero(np.diff(lengths[order].cumsum() // _TOKENS_AT_ONCE)) + 1
        for rows in np.split(order, cuts):
            batch = {key: [column[row] for row in rows] for key, column in encoded.items()}
            inputs = self.tokenizer.pad(batch, return_tensors="pt").to(self.model.device)
            result[rows] = self.model(**inputs).logits.softmax(-1)[:, self.entailment].tolist()
        return result

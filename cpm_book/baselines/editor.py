"""The language-model editor: write the counterfactual, and ask the black box (Equation 7)."""

from typing import Any

import numpy as np
import pandas as pd

from cpm_book.baselines.base import Baseline
from cpm_book.datasets.corpus import Corpus
from cpm_core.errors import InputError
from cpm_core.proxy.settings import UNKNOWN

HUMAN_EXAMPLES = 6
SAMPLED_EXAMPLES = 4
# One of the book's own sentences, whose rewrites a record keeps, and its labels.
EXAMPLE = "The soup was cold and the waitress ignored us."
_EXAMPLE_LABELS = {"label": 0, "food": "negative", "service": "negative"}


def one_line(text: str) -> str:
    return " ".join(text.split())


def prompt(examples: pd.DataFrame, text: str, concept: str, value: str) -> str:
    """The format of the paper's Figures 3 and 4."""
    goal = f"{'NOT' if value == UNKNOWN else value.upper()} mentions of {concept.upper()}"
    shown = [
        f"Original: {one_line(before)}\n{goal}: {one_line(after)}"
        for before, after in zip(examples["text"], examples["counterfactual"], strict=True)
    ]
    heading = f"Make the following restaurant reviews include {goal}."
    return "\n\n".join([heading, *shown, f"Original: {one_line(text)}\n{goal}:"])


class LanguageModelEditor(Baseline):
    """Its examples share the text's true class and its present value of the concept."""

    needs_gold = True
    splits = ("test",)  # nothing is tuned on dev, and it would double the bill

    def fit(self) -> None:
        pairs = self.data.pairs
        texts = self.data.texts.set_index("id")
        self.pairs = pairs.assign(
            intervention_id=self.interventions.numbers(pairs),
            label=texts["label"][pairs["base_id"]].to_numpy(),
        ).sample(frac=1, random_state=self.data.seed)
        human = (texts["group"][pairs["counterfactual_id"]].to_numpy() == pairs["group"]).all()
        self.count = HUMAN_EXAMPLES if human else SAMPLED_EXAMPLES
        self.notes = {"rewrites": 0, "unchanged": 0, "unusable": 0}

    def examples(self, intervention_id: int, base_value: str, label: int) -> pd.DataFrame:
        """The best matches that there are, from different reviews."""
        pairs = self.pairs[self.pairs["intervention_id"] == intervention_id]
        fit = 2 * (pairs["base_value"] == base_value) + (pairs["label"] == label)
        ranked = pairs.loc[fit.sort_values(ascending=False, kind="stable").index]
        return ranked.drop_duplicates("group").head(self.count)

    def prompts(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> list[str]:
        concept, value = self.interventions.listed[intervention_id]
        kinds = list(zip(gold[concept], gold["label"], strict=True))
        examples = {kind: self.examples(intervention_id, *kind) for kind in set(kinds)}
        return [
            prompt(examples[kind], text, concept, value)
            for text, kind in zip(texts, kinds, strict=True)
        ]

    def rewrite(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> list[str]:
        """A reply that the black box cannot read leaves its text as it was."""
        if self.data.complete is None:
            raise InputError("This baseline needs a language model. Pass one as `complete`.")
        replies = map(one_line, self.data.complete(self.prompts(texts, intervention_id, gold)))
        rewrites = []
        for text, reply in zip(texts, replies, strict=True):
            usable = self.data.cache.black_box.can_read(reply)
            rewrites.append(reply if usable else text)
            self.notes["rewrites"] += 1
            self.notes["unchanged"] += reply == one_line(text)
            self.notes["unusable"] += not usable
        return rewrites

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        rewrites = self.rewrite(texts, intervention_id, gold)
        return self.data.outputs(rewrites) - self.data.outputs(texts)

    def diagnostics(self, corpus: Corpus) -> dict[str, Any]:
        notes = dict(self.notes)  # before the example's rewrites are counted in them
        gold = pd.DataFrame([dict.fromkeys(corpus.concepts, UNKNOWN) | _EXAMPLE_LABELS])
        ids = range(len(self.interventions.listed))
        rewrites = [self.rewrite([EXAMPLE], number, gold)[0] for number in ids]
        return {**notes, "example": EXAMPLE, "example_rewrites": rewrites}

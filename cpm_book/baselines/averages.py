"""Baselines that answer with an average, and so never read the text."""

import numpy as np
import pandas as pd

from cpm_book.baselines.base import Baseline


class CaCE(Baseline):
    """The black box's mean change over the training pairs that set this value (Equation 12)."""

    def fit(self) -> None:
        changes = self.outcomes("counterfactual_id") - self.outcomes("base_id")
        ids = self.interventions.numbers(self.data.pairs)
        self.means = pd.DataFrame(changes).groupby(ids).mean()

    def outcomes(self, side: str) -> np.ndarray:
        return self.data.outputs(self.paired(side)["text"])

    def paired(self, side: str) -> pd.DataFrame:
        return self.data.texts.set_index("id").loc[self.data.pairs[side]]

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        return np.tile(self.means.loc[intervention_id], (len(texts), 1))


class ATE(CaCE):
    """The same with the true classes in the black box's place, so that it ignores it (13)."""

    def outcomes(self, side: str) -> np.ndarray:
        return np.eye(len(self.data.cache.black_box.classes))[self.paired(side)["label"]]


class CONEXP(Baseline):
    """The mean output on training texts with the new value, minus that on those with the old."""

    needs_gold = True

    def fit(self) -> None:
        outputs = self.data.outputs(self.data.texts["text"])
        labels = self.data.labels
        means = [outputs[labels[:, c] == n].mean(0) for n, c in enumerate(self.concept_of)]
        # A text with no label is numbered -1, and so is compared with everyone.
        self.means = np.stack([*means, outputs.mean(0)])

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        now = self.interventions.label_ids(gold)[:, self.concept_of[intervention_id]]
        return self.means[intervention_id] - self.means[now]

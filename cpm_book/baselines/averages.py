"""Baselines that answer with an average, and so never read the text."""

import numpy as np
import pandas as pd

from cpm_book.baselines.base import Baseline


class CaCE(Baseline):
    """The black box's mean change over the training pairs that set this value (Equation 12)."""

    def fit(self) -> None:
        changes = self.outcomes("counterfactual_id") - self.outcomes("base_id")
        asked = self.interventions.numbers(self.evidence.pairs)
        self.means = pd.DataFrame(changes).groupby(asked).mean()

    def outcomes(self, side: str) -> np.ndarray:
        return self.evidence.outputs(self.paired(side)["text"])

    def paired(self, side: str) -> pd.DataFrame:
        return self.evidence.texts.set_index("id").loc[self.evidence.pairs[side]]

    def estimate(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        return np.tile(self.means.loc[asked], (len(texts), 1))


class ATE(CaCE):
    """The same with the true classes in the black box's place, so that it ignores it (13)."""

    def outcomes(self, side: str) -> np.ndarray:
        return np.eye(len(self.evidence.cache.black_box.classes))[self.paired(side)["label"]]


class CONEXP(Baseline):
    """The mean output on training texts with the new value, less that on those with the old."""

    needs_gold = True

    def fit(self) -> None:
        outputs, labels = self.evidence.outputs(self.evidence.texts["text"]), self.evidence.labels
        means = [outputs[labels[:, c] == n].mean(0) for n, c in enumerate(self.concept_of)]
        # A text with no label is numbered -1, and so is compared with everyone.
        self.means = np.stack([*means, outputs.mean(0)])

    def estimate(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        now = self.interventions.label_ids(gold)[:, self.concept_of[asked]]
        return self.means[asked] - self.means[now]

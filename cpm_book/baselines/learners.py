"""The S-Learner and the X-Learner, which see a text only through its predicted concept labels."""

from collections.abc import Callable
from itertools import permutations

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

from cpm_book.baselines.base import Baseline
from cpm_book.baselines.reader import concept_reader

Model = Callable[[np.ndarray], np.ndarray]


def soft_logistic(features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Model:
    """Logistic regression on probabilities: each row counts toward each class by its share."""
    distinct, row_of = np.unique(features, axis=0, return_inverse=True)
    mass = pd.DataFrame(targets * weights[:, None]).groupby(row_of).sum().to_numpy()
    rows, classes = np.indices(mass.shape).reshape(2, -1)
    model = LogisticRegression(max_iter=1000)
    return model.fit(distinct[rows], classes, sample_weight=mass.flatten() + 1e-9).predict_proba


class Learner(Baseline):
    def fit(self) -> None:
        self.reader, texts = concept_reader(self.evidence), self.evidence.texts
        self.read = self.reader.chances(list(texts["text"])).argmax(-1)
        self.outputs = self.evidence.outputs(texts["text"])
        self.weights = texts["weight"].to_numpy()

    def indicators(self, labels: np.ndarray, without: int | None = None) -> np.ndarray:
        """A 0/1 column for each (concept, value), but for those of one concept."""
        kept = self.concept_of != without
        return np.eye(len(self.concept_of))[labels].sum(1) * kept


class SLearner(Learner):
    """One regression from concepts to outputs, asked before and after the change (Equation 6)."""

    def fit(self) -> None:
        super().fit()
        self.model = soft_logistic(self.indicators(self.read), self.outputs, self.weights)

    def estimate(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        before = self.reader.chances(texts).argmax(-1)
        after = before.copy()
        after[:, self.concept_of[asked]] = asked
        return self.model(self.indicators(after)) - self.model(self.indicators(before))


class XLearner(Learner):
    """Imputes each training text's effect, and regresses on that (Equations 14 and 15)."""

    def fit(self) -> None:
        super().fit()
        self.effects: dict[tuple[int, int], Model] = {}
        for concept in np.unique(self.concept_of):
            others, read = self.indicators(self.read, concept), self.read[:, concept]
            groups = {value: read == value for value in np.unique(read)}
            outcomes = {
                value: soft_logistic(others[rows], self.outputs[rows], self.weights[rows])
                for value, rows in groups.items()
            }
            for old, new in permutations(groups, 2):
                rows = groups[old]
                imputed = outcomes[new](others[rows]) - self.outputs[rows]
                fitted = LinearRegression().fit(others[rows], imputed, self.weights[rows])
                self.effects[old, new] = fitted.predict

    def estimate(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        concept, chances = self.concept_of[asked], self.reader.chances(texts)
        read = chances.argmax(-1)
        others, effects = (
            self.indicators(read, concept),
            np.zeros((len(texts), self.outputs.shape[1])),
        )
        for old in np.unique(read[:, concept]):
            if (old, asked) in self.effects:
                rows = read[:, concept] == old
                stay, move = (chances[rows, concept, value, None] for value in (old, asked))
                forward = self.effects[old, asked](others[rows])
                # Equation 15 adds the reverse effect, which has the opposite sign.
                reverse = -self.effects[asked, old](others[rows])
                effects[rows] = (move * forward + stay * reverse) / (move + stay)
        return effects

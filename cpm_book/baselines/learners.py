"""The S-Learner and the X-Learner, which see a text only through its predicted concept labels."""

from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression

from cpm_book.baselines.base import Baseline
from cpm_book.baselines.reader import concept_reader
from cpm_book.datasets.corpus import Corpus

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
        self.reader = concept_reader(self.data)
        texts = self.data.texts
        self.predicted = self.reader.probabilities(list(texts["text"])).argmax(-1)
        self.outputs = self.data.outputs(texts["text"])
        self.weights = texts["weight"].to_numpy()

    def diagnostics(self, corpus: Corpus) -> dict[str, Any]:
        gold = self.interventions.label_ids(corpus.dev)
        predicted = self.reader.probabilities(list(corpus.dev["text"])).argmax(-1)
        return {"reader_dev_accuracy": float((predicted == gold)[gold >= 0].mean())}

    def indicators(self, labels: np.ndarray, without: int | None = None) -> np.ndarray:
        """A 0/1 column for each (concept, value), but for those of one concept."""
        kept = self.concept_of != without
        return np.eye(len(self.concept_of))[labels].sum(1) * kept


class SLearner(Learner):
    """One regression from concepts to outputs, asked before and after the change (Equation 6)."""

    def fit(self) -> None:
        super().fit()
        self.model = soft_logistic(self.indicators(self.predicted), self.outputs, self.weights)

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        before = self.reader.probabilities(texts).argmax(-1)
        after = before.copy()
        after[:, self.concept_of[intervention_id]] = intervention_id
        return self.model(self.indicators(after)) - self.model(self.indicators(before))


class XLearner(Learner):
    """Imputes each training text's effect, and regresses on that (Equations 14 and 15)."""

    def fit(self) -> None:
        super().fit()
        self.effects: dict[tuple[int, int], Model] = {}
        for concept in np.unique(self.concept_of):
            others = self.indicators(self.predicted, concept)
            predicted = self.predicted[:, concept]
            groups = {value: predicted == value for value in np.unique(predicted)}
            outcomes = {
                value: soft_logistic(others[rows], self.outputs[rows], self.weights[rows])
                for value, rows in groups.items()
            }
            for old, new in permutations(groups, 2):
                rows = groups[old]
                imputed = outcomes[new](others[rows]) - self.outputs[rows]
                fitted = LinearRegression().fit(others[rows], imputed, self.weights[rows])
                self.effects[old, new] = fitted.predict

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        concept = self.concept_of[intervention_id]
        probabilities = self.reader.probabilities(texts)
        predicted = probabilities.argmax(-1)
        others = self.indicators(predicted, concept)
        effects = np.zeros((len(texts), self.outputs.shape[1]))
        for old in np.unique(predicted[:, concept]):
            if (old, intervention_id) in self.effects:
                rows = predicted[:, concept] == old
                stay = probabilities[rows, concept, old, None]
                move = probabilities[rows, concept, intervention_id, None]
                forward = self.effects[old, intervention_id](others[rows])
                # Equation 15 adds the reverse effect, which has the opposite sign.
                reverse = -self.effects[intervention_id, old](others[rows])
                effects[rows] = (move * forward + stay * reverse) / (move + stay)
        return effects

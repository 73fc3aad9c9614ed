"""Deciding, on held-out texts, whether a concept can be edited clause by clause."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict

from cpm_core.proxy.splice.labels import NOT_MENTIONED
from cpm_core.proxy.splice.tagger import FOLDS

LEAST_SKILL = 0.4  # of the way from guessing to no mistakes
LEAST_LEAD = 0.02  # in accuracy, of the marked clauses over the rest
MOST_MARKED = 0.75  # of the clauses, in the texts that mention the concept
LEAST_RECALL = 0.55  # of each value, in a concept whose clauses have more than two
WORDS_LEAD = 0.1  # in accuracy, of the carrying words over the rest


class HeldOut(NamedTuple):
    """One concept, in its labelled texts as read by networks that had not trained on them."""

    labels: np.ndarray  # (texts,)
    odds: dict[int, np.ndarray]  # for each value, (texts,)
    twins: np.ndarray  # (texts,)
    tags: list[np.ndarray]  # for each text, its clauses' values, or NOT_MENTIONED
    vectors: list[np.ndarray]  # for each text, (clauses, width)

    def accuracy(self) -> float:
        return float(np.mean(list(self._recalls(list(self.odds)).values())))

    def _recalls(self, values: list[int]) -> dict[int, float]:
        """The share of each label's texts that are read rightly, if there were only `values`."""
        odds = [np.ones(len(self.labels)), *(self.odds[value] for value in values)]
        known = np.array([NOT_MENTIONED, *values])
        is_right = known[np.argmax(odds, axis=0)] == self.labels
        return {n: is_right[self.labels == n].mean() for n in known.tolist() if n in self.labels}

    def unreadable_values(self, ends: list[int]) -> list[int]:
        """Values to do without, the worst read first, so that two at least remain.

        `ends` are those of a scale, such as 1 and 5, which stay.
        """
        values = list(self.odds)
        while len(recalls := self._recalls(values)) > 2:
            middle = [value for value in values if value not in ends]
            worst = min(middle, key=recalls.__getitem__, default=None)
            is_clear = np.mean(list(recalls.values())) >= _least_accuracy(len(recalls))
            is_clear &= len(values) <= 2 or min(recalls[n] for n in values) >= LEAST_RECALL
            if worst is None or is_clear:
                break
            values.remove(worst)
        return [value for value in self.odds if value not in values]

    def value_with_no_clause(self) -> int | None:
        """A value that stands for "not mentioned".

        Its texts have no clause of another value, and its own tags are common in other texts too.
        """
        for value in np.unique(self.labels[self.labels >= 0]):
            is_own = self.labels == value
            has_value = np.array([value in tags for tags in self.tags])
            has_rival = np.array([((tags >= 0) & (tags != value)).any() for tags in self.tags])
            is_everywhere = has_value[~is_own].mean() >= has_value[is_own].mean() / 2
            if is_everywhere and has_rival[is_own].mean() < 0.5:
                return int(value)
        return None

    def reason_to_decline(self, by_words: Callable[[], "HeldOut | None"]) -> str:
        """Empty if there is none. `by_words` gives the same texts with a tag for each word."""
        accuracy = self.accuracy()
        guessing = 1 / len(set(self.labels))
        if accuracy < _least_accuracy(len(set(self.labels))):
            return (
                f"Its labels are predicted with a held-out accuracy of {accuracy:.0%}, where "
                f"guessing gives {guessing:.0%}. Check the labels, or label more texts."
            )
        shares = [(tags >= 0).mean() for tags in self.tags if tags.max() >= 0]
        if shares and np.mean(shares) > MOST_MARKED:
            words = by_words()
            if words and words._accuracy_of_the_rest() < accuracy - WORDS_LEAD:
                return ""
            return (
                f"It belongs to the whole text: {np.mean(shares):.0%} of a text's clauses carry "
                "it, so an edit would replace the text. Write its counterfactuals yourself."
            )
        elsewhere = self._accuracy_of_the_rest()
        if elsewhere > accuracy - LEAST_LEAD:
            return (
                f"It is read with an accuracy of {accuracy:.0%} from its own clauses and "
                f"{elsewhere:.0%} from the others, so it belongs to the whole text, or always "
                "agrees with another topic. Write its counterfactuals yourself."
            )
        return ""

    def _accuracy_of_the_rest(self) -> float:
        """How well a linear probe reads the concept from the parts that an edit would leave."""
        rows = [row for row, tags in enumerate(self.tags) if tags.min() < 0]
        if len(set(self.twins[rows])) < FOLDS:
            return 0.0
        rest = [self.vectors[row][self.tags[row] < 0].mean(0) for row in rows]
        return probe_accuracy(rest, self.labels[rows], self.twins[rows])


def _least_accuracy(values: int) -> float:
    return 1 / values + LEAST_SKILL * (1 - 1 / values)


def probe_accuracy(vectors: list[np.ndarray], labels: np.ndarray, twins: np.ndarray) -> float:
    """A linear probe's accuracy on held-out texts, averaged over the values."""
    probe = RidgeClassifier(class_weight="balanced")
    folds = GroupKFold(FOLDS, shuffle=True, random_state=0)
    predicted = cross_val_predict(probe, vectors, labels, groups=twins, cv=folds)
    return float(np.mean([(predicted[labels == value] == value).mean() for value in set(labels)]))

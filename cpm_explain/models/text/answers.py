"""A text model's answers, as a table of numbers with a row for each text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd

from cpm_core.errors import InputError

CLASSES = "classes"  # probabilities that add up to 1
LABELS = "labels"  # a probability for each label, of which several may apply
SCORE = "score"
LARGE_MOVE = 0.1  # of a score's range. A score makes no decision, so such a move counts as one.
_LEAST_SPREAD = 1e-4


class Flips(TypedDict):
    changed: float  # the share of edits that change any decision
    gained: int  # edits that win the decision for the class
    lost: int


@dataclass(frozen=True)
class Answers:
    """`table` is indexed by text, and has a column for each class. `kind` is what its cells are.

    A text that an endpoint did not answer has no row. `decisions` is the class that the model's
    own predict() gives each text, which need not be the likeliest.
    """

    table: pd.DataFrame
    kind: str
    decisions: pd.Series | None = None

    @property
    def classes(self) -> list[str]:
        return list(self.table.columns)

    @property
    def spread(self) -> float:
        return float(np.ptp(self.table.to_numpy(), axis=0).max())

    def of(self, texts: Iterable[str]) -> np.ndarray:
        return self.table.loc[list(texts)].to_numpy()

    def changes(self, pairs: pd.DataFrame) -> np.ndarray:
        return self.of(pairs["counterfactual"]) - self.of(pairs["text"])

    def renamed(self, names: dict[str, str], classes: list[str]) -> "Answers":
        """With some new names, and with just `classes`."""
        table = self.table.rename(columns=names).reindex(columns=classes, fill_value=0.0)
        decisions = (
            None if self.decisions is None else self.decisions.map(lambda c: names.get(c, c))
        )
        return Answers(table, self.kind, decisions)

    def chosen(self) -> pd.Series:
        return self.table.idxmax(axis=1) if self.decisions is None else self.decisions

    def decided(self, texts: Iterable[str]) -> np.ndarray:
        """(texts, classes): 1 for the class that the model picks, or each label that it gives."""
        if self.kind != CLASSES:
            return (self.of(texts) >= 0.5).astype(int)
        return (self.chosen().loc[list(texts)].to_numpy()[:, None] == self.classes).astype(int)

    def flips(self, pairs: pd.DataFrame) -> np.ndarray:
        """(pairs, classes): 1 where an edit wins the decision for a class, -1 where it loses it."""
        if self.kind != SCORE:
            return self.decided(pairs["counterfactual"]) - self.decided(pairs["text"])
        changes = self.changes(pairs)
        return np.sign(changes) * (np.abs(changes) > LARGE_MOVE * self.spread)

    def flip_counts(self, pairs: pd.DataFrame, column: int) -> Flips:
        flips = self.flips(pairs)
        return {
            "changed": float(flips.any(axis=1).mean()),
            "gained": int((flips[:, column] > 0).sum()),
            "lost": int((flips[:, column] < 0).sum()),
        }

    def main_class(self, changes: np.ndarray) -> int:
        """The class to speak of: the last of two, or else the one with the largest change."""
        is_binary = self.kind == CLASSES and len(self.classes) == 2
        return 1 if is_binary else int(np.abs(changes).argmax())

    def predicted(self, texts: Iterable[str]) -> list[int] | None:
        """How many of the texts get each class, if the model chooses one."""
        if self.kind != CLASSES:
            return None
        counts = self.chosen().reindex(list(texts)).value_counts()
        return counts.reindex(self.classes, fill_value=0).tolist()

    def answered(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """The pairs with an answer on both sides."""
        known = self.table.index
        usable = pairs[pairs["text"].isin(known) & pairs["counterfactual"].isin(known)]
        if lost := set(pairs["concept"]) - set(usable["concept"]):
            raise InputError(
                f"No pair for {min(lost)!r} got a reply on both sides. If the server's filter "
                "refuses these texts, turn it off, or leave that concept out."
            )
        return usable


def refuse_constant(answers: Answers) -> None:
    if answers.spread < _LEAST_SPREAD:
        raise InputError(
            f"The model's prediction is constant: it gave the same answer to all "
            f"{len(answers.table)} texts tried, so there is nothing to explain. "
            "Check --model and --text."
        )

"""A text model's answers, as a table of numbers with a row for each text."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpm_core.errors import InputError

CLASSES = "classes"  # probabilities that add up to 1
LABELS = "labels"  # a probability for each label, of which several may apply
SCORE = "score"
_LEAST_SPREAD = 1e-4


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

    def of(self, texts: Iterable[str]) -> np.ndarray:
        return self.table.loc[list(texts)].to_numpy()

    def changes(self, pairs: pd.DataFrame) -> np.ndarray:
        return self.of(pairs["counterfactual"]) - self.of(pairs["text"])

    def predicted(self, texts: Iterable[str]) -> list[int] | None:
        """How many of the texts get each class, if the model chooses one."""
        if self.kind != CLASSES:
            return None
        chosen = self.table.idxmax(axis=1) if self.decisions is None else self.decisions
        counts = chosen.reindex(list(texts)).value_counts()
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
    if np.ptp(answers.table.to_numpy(), axis=0).max() < _LEAST_SPREAD:
        raise InputError(
            f"The model's prediction is constant: it gave the same answer to all "
            f"{len(answers.table)} texts tried, so there is nothing to explain. "
            "Check --model and --text."
        )

"""A benchmark of texts with concept labels and counterfactual edits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cpm_book.datasets.pairs import NO_MAJORITY, human_pairs, null_pairs, sampled_pairs
from cpm_core.names import choose
from cpm_core.proxy.settings import UNKNOWN

STARS = ("1 star", "2 stars", "3 stars", "4 stars", "5 stars")


@dataclass(frozen=True, repr=False)
class Corpus:
    """Four tables of texts, each with `id`, `group`, `edited`, `text`, `label` and the concepts.

    `exclusive` has one version of each training review and trains the black box. `inclusive` has
    every version. `label` counts from 0 through `classes`. Where the human pairs are given as such,
    in `given_pairs`, the tables need no `edited`.
    """

    name: str
    title: str
    checksum: str
    concepts: tuple[str, ...]
    classes: tuple[str, ...]
    exclusive: pd.DataFrame
    inclusive: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame
    given_pairs: pd.DataFrame | None = None
    _pairs: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, compare=False)

    def __repr__(self) -> str:
        return f"<Corpus: {self.title}>"

    def pairs(self, kind: str) -> pd.DataFrame:
        """The `human` or `sampled` training pairs, or the `dev` or `test` pairs."""
        kind = choose(kind, ["human", "sampled", "dev", "test"], "kind of pairs")
        if kind == "sampled":
            return sampled_pairs(self.exclusive, self.concepts)
        if kind not in self._pairs:  # A run asks for them many times.
            texts = self.inclusive if kind == "human" else getattr(self, kind)
            if (given := self.given_pairs) is None:
                self._pairs[kind] = human_pairs(texts, self.concepts)
            else:
                self._pairs[kind] = given[given["base_id"].isin(texts["id"])].reset_index(drop=True)
        return self._pairs[kind].copy()

    def questions(self, split: str) -> pd.DataFrame:
        """All that an explainer is told of the `dev` or `test` pairs: never the counterfactual.

        Each row has `base_id`, `text`, `concept` and `value`, and that text's own true labels.
        """
        asked = self.pairs(split)[["base_id", "text", "concept", "value"]]
        labels = getattr(self, split).set_index("id")[["label", *self.concepts]]
        return asked.join(labels, on="base_id")

    def training_set(
        self, kind: str, with_null_pairs: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`pairs` and `labelled` as `CausalProxy.fit` takes them.

        A label with no majority becomes "unknown" here, as in the paper's own training.
        """
        pairs = self.pairs(kind)
        texts = self.exclusive
        if kind == "human":
            paired = self.inclusive[self.inclusive["id"].isin(pairs["base_id"])]
            texts = pd.concat([texts, paired]).drop_duplicates("id")
        if with_null_pairs:
            pairs = pd.concat([pairs, null_pairs(texts, self.concepts)], ignore_index=True)
        to_unknown = {NO_MAJORITY: UNKNOWN}
        pairs = pairs.replace({"value": to_unknown, "base_value": to_unknown})
        labelled = texts[["text", *self.concepts]].replace(dict.fromkeys(self.concepts, to_unknown))
        return pairs, labelled.reset_index(drop=True)

    def with_edits_of(self, reviews: int, seed: int) -> "Corpus":
        """The same corpus, keeping the training edits of only so many reviews."""
        groups = np.random.default_rng(seed).permutation(self.inclusive["group"].unique())
        kept = self.inclusive["group"].isin(groups[:reviews])
        return replace(self, inclusive=self.inclusive[kept])


def answer_questions(
    questions: pd.DataFrame, effect: Callable[[pd.DataFrame, str, str], np.ndarray], classes: int
) -> np.ndarray:
    """The effect for each row of `Corpus.questions`. A question asked twice has one answer.

    `effect` is called once for each concept and value, with the rows that ask about them.
    """
    effects = np.zeros((len(questions), classes))
    for (concept, value), rows in questions.reset_index(drop=True).groupby(["concept", "value"]):
        distinct = rows.drop_duplicates("base_id")
        found = effect(distinct, str(concept), str(value))
        effects[rows.index] = found[pd.Index(distinct["base_id"]).get_indexer(rows["base_id"])]
    return effects

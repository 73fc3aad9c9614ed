"""The edits and the single texts that a report shows: made-up ones, or with `quote` real ones."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cpm_explain.models.text.model import TextModel
from cpm_explain.text.averages import CHANGE
from cpm_explain.text.made_up import Phrases
from cpm_explain.text.marks import changed_words
from cpm_explain.text.one_text import WhatIfEdit, explain_one
from cpm_explain.text.options import TextSettings
from cpm_explain.text.summary import Example
from cpm_explain.text.swaps import Swaps, swapped

if TYPE_CHECKING:
    from cpm_core.proxy.splice.editor import ConceptEditor
    from cpm_explain.text.proxies import ReportProxy

_SMALL_MISS = 0.05  # An edit that comes this near to the effect illustrates it.
_READABLE = 300  # characters
_MOST_COMPARED = 100


@dataclass
class Illustrator:
    """`names` are what the report calls the model's classes. `real` are the edits that it made."""

    model: TextModel
    names: dict[str, str]
    real: pd.DataFrame
    phrases: Phrases | None
    settings: TextSettings

    def edits(self, leading: pd.DataFrame) -> list[list[dict[str, Any]]]:
        """For each finding, the made-up edit that is most like it.

        Of real edits, the one most like it and the strongest, among those that change few words.
        """
        edits = self.real.iloc[: None if self.settings.quote else 0].fillna({"base_value": ""})
        if self.phrases:
            edits = self.phrases.edits(leading[CHANGE])
        table = self.model.ask([*edits["text"], *edits["counterfactual"]]).table
        table = table.rename(columns=self.names)
        edits = edits.rename(columns={"counterfactual": "edited"})[["text", "edited", *CHANGE]]
        shown = []
        for _, row in leading.iterrows():
            some = edits[(edits[CHANGE] == row[CHANGE]).all(axis=1)]
            if self.settings.quote:
                some = some.loc[some["text"].str.len().nsmallest(_MOST_COMPARED).index]
                sizes = list(map(changed_words, some["text"], some["edited"]))
                some = some[sizes <= np.median(sizes)]
            before, after = (table[row["class"]][some[side]].array for side in ("text", "edited"))
            some = some.assign(before=before, after=after, **{"class": row["class"]})
            moves = some["after"] - some["before"]
            misses = (moves - row["effect"]).abs().sort_values(kind="stable")
            # A sure model moves all the way or not at all, and the second would illustrate nothing.
            is_like = (moves * row["effect"] >= row["effect"] ** 2 / 2) | (misses < _SMALL_MISS)
            nearest = list(misses.index[is_like[misses.index]][:1])
            chosen = some.loc[nearest].assign(which="made up")
            if self.settings.quote:
                places = [*(nearest or misses.index[:1]), moves.abs().idxmax()]
                chosen = some.loc[places].assign(which=["typical", "strongest"])
            shown.append(chosen.drop_duplicates(["text", "edited"]).to_dict("records"))
        return shown

    def chosen(
        self,
        texts: dict[Any, str],
        labels: pd.DataFrame,
        editor: "ConceptEditor | None",
        swaps: Swaps,
    ) -> list[Example]:
        """The texts that --row names, by line."""
        examples = []
        for line, text in texts.items():
            edits = self._edits_of(text, pd.concat([self.real, swapped([text], swaps)]))
            if editor:
                changes = [(name, one) for name, some in editor.concepts_.items() for one in some]
                edits += [(*to, new) for to in changes for new in editor.edit([text], *to, 1)[0]]
            example = self._explained(text, list(dict.fromkeys(edits)), self._labels(text, labels))
            example["line"] = line
            examples.append(example)
        return examples

    def examples(self, labels: pd.DataFrame, proxy: "ReportProxy | None") -> list[Example]:
        count = self.settings.examples
        if self.phrases:
            texts = self.phrases.texts(count, np.random.default_rng(self.settings.seed))
        elif self.settings.quote and (proxy or not self.settings.endpoint):
            real = proxy.test["text"] if proxy else self.real["text"]
            if self.real["sign"].notna().any():  # What was found is in the second of each pair.
                real = self.real["counterfactual"][self.real["counterfactual"].isin(labels.index)]
            texts = {text: self._labels(text, labels) for text in self._drawn(real, count)}
        else:
            return []
        if proxy:
            from cpm_explain.text.examples import example  # It imports captum.

            return [example(proxy, text, known) for text, known in texts.items()]
        return [
            self._explained(
                text,
                self.phrases.what_ifs(text, known)
                if self.phrases
                else self._edits_of(text, self.real),
                known,
            )
            for text, known in texts.items()
        ]

    def _drawn(self, texts: pd.Series, count: int) -> list[str]:
        """At random, short ones first and each class in turn."""
        texts = texts.drop_duplicates().sample(frac=1, random_state=self.settings.seed)
        texts = texts.sort_values(key=lambda own: own.str.len().clip(_READABLE), kind="stable")
        turns = texts.groupby(self.model.ask([]).chosen()[texts].array).cumcount()
        return texts.iloc[turns.to_numpy().argsort(kind="stable")[:count]].tolist()

    def _labels(self, text: str, labels: pd.DataFrame) -> dict[str, str]:
        if text in labels.index:
            return labels.loc[text].dropna().to_dict()
        own = self.real[self.real["text"] == text]
        return own.set_index("concept")["base_value"].dropna().to_dict()

    def _edits_of(self, text: str, edits: pd.DataFrame) -> list[WhatIfEdit]:
        own = edits[(edits["text"] == text) & edits["sign"].isna()]
        return list(own[["concept", "value", "counterfactual"]].itertuples(False, None))

    def _explained(self, text: str, edits: list[WhatIfEdit], labels: dict[str, str]) -> Example:
        example = explain_one(text, self.model, edits, labels)
        for one in [example, *example["what_ifs"]]:
            one["prediction"] = self.names.get(one["prediction"], one["prediction"])
        return example

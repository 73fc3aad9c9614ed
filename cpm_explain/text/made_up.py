"""Texts that are nobody's, to illustrate a report. They are made of phrases that many share."""

import re
from collections import Counter
from functools import cache
from itertools import islice, product

import numpy as np
import pandas as pd

from cpm_core.names import fold
from cpm_core.proxy.settings import UNKNOWN
from cpm_core.proxy.splice.clauses import split, stands_alone, uncapitalised
from cpm_explain.reports.privacy import FEWEST_ROWS
from cpm_explain.text.averages import CHANGE
from cpm_explain.text.inputs import ABSENT
from cpm_explain.text.words import words_of

_MOST_CHARACTERS = 500_000  # that are searched for phrases
_MOST_WORDS = 8
_LEAST_SHARE = 0.85  # of the texts with a phrase, that have its value
_FEWEST_USES = 3
_START, _END, _WHOLE = range(3)  # parts of a clause, by how well they read alone
_SENTENCES_A_VALUE = 3
_CONCEPTS_A_TEXT = 3
_MOST_STARTS = 4
_STARTS_A_WORD = re.compile(r"\s+\w|[\u3040-\u9fff]")  # Chinese and Japanese have no spaces.


class Phrases:
    """For each value of a concept, a few sentences: the phrases that mark it in `pairs`.

    `real` are the user's texts. At least five unrelated ones have each phrase.
    """

    def __init__(self, pairs: pd.DataFrame, real: list[str], are_own_edits: bool) -> None:
        self._real = real
        pairs = pairs.fillna({"base_value": ""}).sample(frac=1, random_state=0, ignore_index=True)
        swapped = {"text": "counterfactual", "base_value": "value"}
        reverses = pairs.rename(columns=swapped | {b: a for a, b in swapped.items()})
        both = pd.concat([pairs, reverses]).sort_index(kind="stable").reset_index(drop=True)
        ends = cache(_clause_ends)
        written = _not_too_many((both if are_own_edits else pairs).drop_duplicates("text"))
        said = [(row.group, phrase) for row in written.itertuples() for phrase in ends(row.text)]
        sharers = Counter(phrase for _, phrase in set(said))

        # Edits are used alone where there are some, since only they change nothing else.
        both = both[both["is_edit"] == both.groupby("concept")["is_edit"].transform("any")]
        found = [
            (row.concept, row.base_value, phrase, rank, len(phrase))
            for row in _not_too_many(both.drop_duplicates(["text", "concept"])).itertuples()
            for phrase, rank in ends(row.text).items()
            if sharers[phrase] >= FEWEST_ROWS
            and not (row.is_edit and phrase in ends(row.counterfactual))
        ]
        uses = pd.DataFrame(found, columns=["concept", "value", "phrase", "rank", "length"])
        marks = uses.groupby(["concept", "value", "phrase"], as_index=False).agg(
            rank=("rank", "max"), uses=("rank", "size"), score=("length", "sum")
        )
        share = marks["uses"] / marks.groupby(["concept", "phrase"])["uses"].transform("sum")
        marks = marks[(share >= _LEAST_SHARE) & (marks["uses"] >= _FEWEST_USES)]
        self.sentences: dict[tuple, list[str]] = {}
        for key, some in marks.sort_values("score", ascending=False).groupby(["concept", "value"]):
            for rank, alike in some.groupby("rank"):  # The best rank comes last, and wins.
                # Part of a clause needs a subject, as in "Food: greasy."
                phrases = alike["phrase"] if rank == _WHOLE else f"{key[0]}: " + alike["phrase"]
                made = (f"{one[0].upper()}{one[1:]}." for one in phrases)
                usable = list(islice(filter(self._is_nobodys, made), _SENTENCES_A_VALUE))
                if usable and fold(key[1]) not in (UNKNOWN, ABSENT):
                    self.sentences[key] = usable

    def _is_nobodys(self, text: str) -> bool:
        """It is no real text, and holds none that is longer than a word."""
        return bool(text) and not any(
            one in text if " " in one else one == text for one in self._real
        )

    def edits(self, changes: pd.DataFrame) -> pd.DataFrame:
        """A few for each change, alone or after a sentence on another concept."""
        is_nobodys = cache(self._is_nobodys)
        rows = []
        for concept, *values in changes.itertuples(index=False):
            own = [s for (name, _), some in self.sentences.items() if name == concept for s in some]
            others = [some[0] for some in self.sentences.values() if some[0] not in own]
            sides = [self.sentences.get((concept, value), [""]) for value in values]
            for start, old, new in product([*others[:_MOST_STARTS], ""], *sides):
                texts = f"{start} {old}".strip(), f"{start} {new}".strip()
                if old != new and all(map(is_nobodys, texts)):
                    rows.append((*texts, concept, *values))
        return pd.DataFrame(rows, columns=["text", "counterfactual", *CHANGE])

    def texts(self, count: int, generator: np.random.Generator) -> dict[str, dict[str, str]]:
        """Up to `count` texts on several concepts, each with the values that it was made for."""
        keys = [key for key in self.sentences if key[1]]
        made = {}
        for _ in range(count):
            values = dict(keys[place] for place in generator.permutation(len(keys)))
            chosen = list(values.items())[:_CONCEPTS_A_TEXT]
            made[" ".join(generator.choice(self.sentences[key]) for key in chosen)] = dict(chosen)
        return {text: values for text, values in made.items() if self._is_nobodys(text)}

    def what_ifs(self, text: str, values: dict[str, str]) -> list[tuple[str, str, str]]:
        """(concept, value, edit) for each other value that one of `texts` can be given."""
        return [
            (concept, value, text.replace(old, new[0]))
            for (concept, value), new in self.sentences.items()
            if value and values.get(concept, value) != value
            for old in self.sentences[concept, values[concept]]
            if old in text
        ]


def _not_too_many(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[pairs["text"].str.len().cumsum() <= _MOST_CHARACTERS]


def _clause_ends(text: str) -> dict[str, int]:
    """The first and the last few words of each clause, with the rank of each such phrase."""
    ranks = {}
    for clause in split(text):
        words = words_of(clause.words) if stands_alone(clause.words) else []
        for size in range(1, min(len(words), _MOST_WORDS) + 1):
            is_whole = size == len(words) > 1
            ranks[uncapitalised("".join(words[:size]))] = _START
            if _STARTS_A_WORD.match(words[-size]):
                ranks[uncapitalised("".join(words[-size:]))] = _WHOLE if is_whole else _END
    return ranks

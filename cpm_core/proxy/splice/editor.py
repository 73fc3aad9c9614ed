"""`ConceptEditor`, the splice editor: counterfactual texts from concept labels alone."""

import zlib
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.metrics import geometric_median
from cpm_core.names import cell_text, choose, fold
from cpm_core.proxy.function import call_function, check_repeatable, is_function
from cpm_core.proxy.loading import open_black_box
from cpm_core.proxy.pairs import Interventions, as_texts
from cpm_core.proxy.settings import UNKNOWN
from cpm_core.proxy.splice.clauses import count_words, stands_alone, uncapitalised
from cpm_core.proxy.splice.declining import HeldOut
from cpm_core.proxy.splice.encoder import ClauseEncoder
from cpm_core.proxy.splice.labels import BLANK, FEWEST_LABELS, NOT_MENTIONED, numbered, read_labels
from cpm_core.proxy.splice.splicing import Donors, Splicer, Tagged, read_clauses
from cpm_core.proxy.splice.tagger import Tagger, train_tagger
from cpm_core.proxy.training import checked_seed, seeded

ABSENT_NAMES = (UNKNOWN, "absent")
SURE = 0.8  # the least chance that a donor carries its value
STRAY = 0.2  # the most chance that it carries any other
DONOR_WORDS = (2, 25)
SHORT_WORDS = 7  # A short donor says little besides its value, so longer ones are a last resort.
_TEXTS_AT_ONCE = 500


@dataclass(eq=False)
class ConceptEditor:
    """Rewrites a text so that one concept has another value, and asks any model what changes.

    It learns from labels of whole texts which clause carries which concept. An edit replaces those
    clauses by clauses from the training texts that have the new value.

    Parameters
    ----------
    random_state : int
        One seed gives one editor, and one set of edits for each text.
    encoder : str or function
        The pretrained model that reads clauses, as a hub name or a folder. "multilingual" reads
        some 50 languages. A function maps a list of clauses to a row of numbers for each.

    Attributes
    ----------
    concepts_ : dict
        The values that each concept can be set to.
    declined_ : dict
        Each concept that cannot be edited, and why.
    accuracy_ : dict
        The share of each concept's held-out labels that are read rightly, averaged over its values.

    Examples
    --------
    .. code-block:: python

        editor = ConceptEditor().fit(labelled)
        editor.edit(["Lovely pasta, but slow service."], "food", "negative")
        editor.effect(model.predict_proba, ["Lovely pasta."], "food", "negative")
    """

    random_state: int = 0
    _: KW_ONLY
    encoder: Any = "minilm"

    def fit(self, labelled: pd.DataFrame) -> Self:
        """Learn from `text` and a column for each concept, blank where not known.

        "unknown" and "absent" mean that a text does not mention the concept. Another name for
        that, such as "no", is found from the texts.
        """
        seed = checked_seed(self.random_state)
        texts, labels = read_labels(labelled)
        too_few = f"Fewer than two of its values have {FEWEST_LABELS} labels. Label more texts."
        self.declined_ = {name: too_few for name in labels if labels[name].nunique() < 2}
        self.concepts_: dict[str, list[str]] = {}
        self.accuracy_: dict[str, float] = {}
        self._absent = {
            name: value
            for name in labels
            for value in labels[name].dropna().unique()
            if fold(value) in ABSENT_NAMES
        }
        encoder = ClauseEncoder(self.encoder)
        clauses, vectors = read_clauses(encoder, texts)
        # A declined concept marks the clauses of others, so the tagger starts again without it.
        while names := [name for name in labels if name not in self.declined_]:
            self._mentions, numbers = numbered(labels[names], self._absent)
            with seeded(seed):
                tagger, odds = train_tagger(vectors, numbers, self._mentions)
            tagged = [Tagged(*one) for one in zip(clauses, vectors, odds, strict=True)]
            held_out = _held_out(tagger, tagged, numbers, self._mentions)
            self.accuracy_ |= {name: one.accuracy() for name, one in held_out.items()}
            if absent := self._new_absent_values(held_out):
                self._absent |= absent
                continue
            reasons = {name: one.reason_to_decline() for name, one in held_out.items()}
            self.declined_ |= {name: reason for name, reason in reasons.items() if reason}
            if not any(reasons.values()):
                self._splicer = Splicer(encoder, tagger, _donors(tagger, tagged, numbers))
                self._list_values()
                break
        return self

    def _new_absent_values(self, held_out: dict[str, HeldOut]) -> dict[str, str]:
        undecided = [one for name, one in held_out.items() if name not in self._absent]
        numbers = [one.value_with_no_clause() for one in undecided]
        return dict(self._mentions.listed[number] for number in numbers if number is not None)

    def _list_values(self) -> None:
        """A concept can be set to each value that has donors, and to "not mentioned"."""
        for number, (concept, value) in enumerate(self._mentions.listed):
            if number in self._splicer.donors:
                self.concepts_.setdefault(concept, []).append(value)
        for concept in self._mentions.values:
            if concept not in self.concepts_:
                self.declined_[concept] = (
                    "No short clause carries it and nothing else, so there is none to splice in. "
                    "Label more texts, or write its counterfactuals yourself."
                )
            elif concept in self._absent:
                self.concepts_[concept] = sorted([*self.concepts_[concept], self._absent[concept]])

    def read(self, texts: Iterable[str]) -> pd.DataFrame:
        """The value that the editor reads in each text, with a column for each of `concepts_`."""
        listed = as_texts(texts)
        columns: dict[str, list[str | None]] = {name: [] for name in self._fitted_concepts()}
        for some in _chunks(listed) if columns else ():
            odds = np.array([one.odds.sum(0) for one in self._splicer.tag(some)])
            readings = self._splicer.tagger.likeliest(odds).T
            for name, numbers in zip(self._mentions.values, readings, strict=True):
                if name in columns:
                    columns[name] += [self._value(name, number) for number in numbers]
        return pd.DataFrame(columns, pd.RangeIndex(len(listed)))

    def _value(self, concept: str, number: int) -> str | None:
        if number == NOT_MENTIONED:
            return self._absent.get(concept)
        return self._mentions.listed[number][1]

    def edit(
        self, texts: Iterable[str], concept: str, value: str, count: int = 8
    ) -> list[list[str]]:
        """For each text, up to `count` different edits in which `concept` has `value`.

        An edit is kept only if the editor then reads that value in it, and its reading of every
        other concept has changed little. So a list may be short, or empty. There is often one way
        alone to remove a concept.

        Raises
        ------
        InputError
            For a declined concept, with the reason.
        """
        concept = choose(cell_text(concept), [*self._fitted_concepts(), *self.declined_], "concept")
        if concept in self.declined_:
            raise InputError(f"{concept!r} cannot be edited. {self.declined_[concept]}")
        value = choose(cell_text(value), self.concepts_[concept], f"value of {concept}")
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"count must be a whole number from 1 up, not {count!r}.")
        position = list(self._mentions.values).index(concept)
        number = NOT_MENTIONED
        if value != self._absent.get(concept):
            number = self._mentions.number(concept, value)
        edits = []
        for some in _chunks(as_texts(texts)):
            # A text's edits do not depend on which texts are asked about with it.
            keys = (f"{concept} {value} {text}".encode(errors="replace") for text in some)
            generators = [np.random.default_rng([self.random_state, zlib.crc32(k)]) for k in keys]
            edits += self._splicer.edit(some, position, number, int(count), generators)
        return edits

    def effect(
        self, black_box: Any, texts: Iterable[str], concept: str, value: str, count: int = 8
    ) -> np.ndarray:
        """The (texts, classes) change in the black box's probabilities when the texts are edited.

        `black_box` is a function from a list of texts to their probabilities, anything with such a
        ``predict_proba``, or whatever `CausalProxy` takes. Each row is the geometric median over a
        text's edits, which suits one text. For an average effect, take the mean over `edit`'s.
        A text that cannot be edited has an unknown effect, so its row is NaN.
        """
        listed = as_texts(texts)
        if not listed:
            raise InputError("Pass at least one text.")
        edits = self.edit(listed, concept, value, count)
        function = black_box if is_function(black_box) else open_black_box(black_box)
        check_repeatable(function, listed)
        asked = list(dict.fromkeys([*listed, *(edited for some in edits for edited in some)]))
        answer = dict(zip(asked, call_function(function, asked).to_numpy(), strict=True))
        after = [
            geometric_median([answer[edited] for edited in some]) if some else answer[text] * np.nan
            for text, some in zip(listed, edits, strict=True)
        ]
        return np.array(after) - [answer[text] for text in listed]

    def _fitted_concepts(self) -> dict[str, list[str]]:
        if not hasattr(self, "concepts_"):
            raise InputError("This ConceptEditor has not been fitted. Call fit first.")
        return self.concepts_


def _chunks(texts: list[str]) -> list[list[str]]:
    return [texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE)]


def _held_out(
    tagger: Tagger, tagged: list[Tagged], labels: np.ndarray, mentions: Interventions
) -> dict[str, HeldOut]:
    readings = tagger.likeliest(np.array([one.odds.sum(0) for one in tagged]))
    tags = [tagger.likeliest(one.odds) for one in tagged]
    found = {}
    for position, name in enumerate(mentions.values):
        rows = np.flatnonzero(labels[:, position] != BLANK)
        found[name] = HeldOut(
            labels[rows, position],
            readings[rows, position],
            [tags[row][:, position] for row in rows],
            [tagged[row].vectors for row in rows],
        )
    return found


def _donors(tagger: Tagger, tagged: list[Tagged], labels: np.ndarray) -> dict[int, Donors]:
    """A clause is a donor only if its text's label agrees with the network that had not seen it."""
    found: dict[int, dict[str, np.ndarray]] = {}
    for text, own_labels in zip(tagged, labels, strict=True):
        for clause, vector, odds in zip(*text, strict=True):
            words = uncapitalised(clause.words)
            chances = tagger.chances(odds)
            value = int(chances.argmax())
            if not (DONOR_WORDS[0] <= count_words(words) <= DONOR_WORDS[1] and stands_alone(words)):
                continue
            if chances.sum() < STRAY:
                found.setdefault(NOT_MENTIONED, {})[words] = vector
            elif value in own_labels and chances[value] > max(SURE, chances.sum() - STRAY):
                found.setdefault(value, {})[words] = vector
    return {value: _shorter_donors(clauses) for value, clauses in found.items()}


def _shorter_donors(vectors: dict[str, np.ndarray]) -> Donors:
    longest = max(SHORT_WORDS, np.median([count_words(words) for words in vectors]))
    kept = [words for words in vectors if count_words(words) <= longest]
    return Donors(kept, np.stack([vectors[words] for words in kept]))

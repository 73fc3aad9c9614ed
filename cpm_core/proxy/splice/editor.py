"""`ConceptEditor`, the splice editor: counterfactual texts from concept labels alone."""

import zlib
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import chain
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
from cpm_core.proxy.splice.declining import HeldOut, probe_accuracy
from cpm_core.proxy.splice.encoder import ClauseEncoder
from cpm_core.proxy.splice.labels import (
    BLANK,
    FEWEST_LABELS,
    NOT_MENTIONED,
    first_twins,
    numbered,
    read_labels,
)
from cpm_core.proxy.splice.lexicon import Lexicon
from cpm_core.proxy.splice.rewording import Reworder, learn_lexicons
from cpm_core.proxy.splice.slots import words_of
from cpm_core.proxy.splice.splicing import Donors, Edit, Splicer, Tagged, read_clauses
from cpm_core.proxy.splice.tagger import Tagger, train_tagger
from cpm_core.proxy.training import checked_seed, seeded

ABSENT_NAMES = (UNKNOWN, "absent")
UNITS = ("words", "clauses")
BLANKS_SHOW = 0.7  # the accuracy with which blank labels are predicted, if they are not at random
SURE = 0.8  # the least chance that a donor carries its value
STRAY = 0.2  # the most chance that it carries any other
DONOR_WORDS = (2, 25)
SHORT_WORDS = 7  # A short donor says little besides its value, so longer ones are a last resort.
_TEXTS_AT_ONCE = 500


@dataclass(eq=False)
class ConceptEditor:
    """Rewrites a text so that one concept has another value, and asks any model what changes.

    It learns from labels of whole texts which clauses and words carry which concept. An edit
    replaces those words, or else the clause, by others from the training texts.

    Parameters
    ----------
    random_state : int
        One seed gives one editor, and one set of edits for each text.
    encoder : str or function
        The pretrained model that reads clauses, as a hub name or a folder. "multilingual" reads
        some 50 languages. A function maps a list of clauses to a row of numbers for each.
    unit : str
        "words" changes as few as it can. "clauses" always replaces whole clauses, whatever else
        they say. It is the editor that the book's headline scores, so it edits every text, has no
        controls, and does not keep a text and its twin in one held-out fold.

    Attributes
    ----------
    concepts_ : dict
        The values that each concept can be set to.
    declined_ : dict
        Each concept that cannot be edited, and why.
    left_out_ : dict
        Each concept's values that could not be told from its others, such as "neutral".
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
    unit: str = "words"

    def fit(self, labelled: pd.DataFrame) -> Self:
        """Learn from `text` and a column for each concept, blank where not known.

        "unknown" and "absent" mean that a text does not mention the concept. Another name for
        that, such as "no", is found from the texts, and so are blanks that mean it.
        """
        seed = checked_seed(self.random_state)
        texts, labels = read_labels(labelled)
        too_few = f"Fewer than two of its values have {FEWEST_LABELS} labels. Label more texts."
        self.declined_ = {name: too_few for name in labels if labels[name].nunique() < 2}
        self.concepts_: dict[str, list[str]] = {}
        self.accuracy_: dict[str, float] = {}
        self.left_out_: dict[str, list[str]] = {}
        self._absent = {
            name: value
            for name in labels
            for value in labels[name].dropna().unique()
            if fold(value) in ABSENT_NAMES
        }
        self._by_words = choose(self.unit, UNITS, "unit") == "words"
        encoder = self.encoder
        if not isinstance(encoder, ClauseEncoder):
            encoder = ClauseEncoder(encoder)
        clauses, vectors = read_clauses(encoder, texts)
        twins = first_twins(texts) if self._by_words else np.arange(len(texts))
        self._fill_blanks(labels, vectors, twins)
        # A declined concept marks the clauses of others, so the tagger starts again without it.
        while names := [name for name in labels if name not in self.declined_]:
            self._mentions, numbers = numbered(labels[names], self._absent)
            with seeded(seed):
                tagger, odds = train_tagger(vectors, numbers, self._mentions, twins)
            tagged = [Tagged(*one) for one in zip(clauses, vectors, odds, strict=True)]
            held_out = _held_out(tagger, tagged, numbers, self._mentions, twins)
            self.accuracy_ |= {name: one.accuracy() for name, one in held_out.items()}
            if absent := self._new_absent_values(held_out):
                self._absent |= absent
                continue
            if self._leave_out_values(labels, held_out):
                continue
            lexicons = learn_lexicons(encoder, tagger, tagged, numbers) if self._by_words else {}
            for position, (name, one) in enumerate(held_out.items()):
                own_texts = np.array(texts, object)[numbers[:, position] != BLANK]
                by_words = partial(_word_by_word, one, own_texts, lexicons.get(position), encoder)
                if reason := one.reason_to_decline(by_words):
                    self.declined_[name] = reason
            if self.declined_.keys().isdisjoint(names):
                parts = (encoder, tagger, _donors(tagger, tagged, numbers))
                self._splicer = Reworder(*parts, lexicons) if self._by_words else Splicer(*parts)
                self._list_values()
                break
        return self

    def _fill_blanks(
        self, labels: pd.DataFrame, vectors: list[np.ndarray], twins: np.ndarray
    ) -> None:
        """A blank means "not mentioned" if the texts show which of them are blank."""
        for name in labels.columns.difference([*self._absent, *self.declined_]):
            is_blank = labels[name].isna().to_numpy()
            if min(len(set(twins[is_blank])), len(set(twins[~is_blank]))) < 2 * FEWEST_LABELS:
                continue
            if probe_accuracy([one.sum(0) for one in vectors], is_blank, twins) > BLANKS_SHOW:
                labels[name] = labels[name].fillna(UNKNOWN)
                self._absent[name] = UNKNOWN

    def _leave_out_values(self, labels: pd.DataFrame, held_out: dict[str, HeldOut]) -> bool:
        """Blank the labels that cannot be read. Returns whether there were any."""
        found = False
        for name, one in held_out.items():
            names = pd.Series({number: self._mentions.listed[number][1] for number in one.odds})
            scale = pd.to_numeric(names, errors="coerce")
            ends = [] if scale.isna().any() else [scale.idxmin(), scale.idxmax()]
            if unreadable := names[one.unreadable_values(ends)].tolist():
                self.left_out_[name] = sorted([*self.left_out_.get(name, []), *unreadable])
                labels[name] = labels[name].mask(labels[name].isin(unreadable))
                found = True
        return found

    def _new_absent_values(self, held_out: dict[str, HeldOut]) -> dict[str, str]:
        undecided = [one for name, one in held_out.items() if name not in self._absent]
        numbers = [one.value_with_no_clause() for one in undecided]
        return dict(self._mentions.listed[number] for number in numbers if number is not None)

    def _list_values(self) -> None:
        """A concept can be set to each value that has words or donors, and to "not mentioned"."""
        for number, (concept, value) in enumerate(self._mentions.listed):
            if self._splicer.can_set(number):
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
        other concept has changed little. So a list may be short, or empty. It is empty for a text
        that has the value already. There is often one way alone to remove a concept.

        Raises
        ------
        InputError
            For a declined concept, with the reason.
        """
        by_text = self.controlled_edits(texts, concept, value, count)
        return [[edit.text for edit in edits] for edits in by_text]

    def controlled_edits(
        self, texts: Iterable[str], concept: str, value: str, count: int = 8
    ) -> list[list[Edit]]:
        """As `edit`, but each has its `text` and a `control`, which shows what editing alone does.

        The control changes the text in the same way, except that the concept keeps its value. It
        has a synonym, or the new clause without the new opinion, so it need not be fluent.
        """
        return [edits or [] for edits in self._edits(texts, concept, value, count)]

    def _edits(
        self, texts: Iterable[str], concept: str, value: str, count: int, is_rough: bool = False
    ) -> list[list[Edit] | None]:
        """None for a text that has the value already."""
        concept = choose(cell_text(concept), [*self._fitted_concepts(), *self.declined_], "concept")
        if concept in self.declined_:
            raise InputError(f"{concept!r} cannot be edited. {self.declined_[concept]}")
        if fold(cell_text(value)) in map(fold, self.left_out_.get(concept, [])):
            raise InputError(
                f"{value!r} could not be told from the other values of {concept!r}. "
                f"Label more texts, or choose from: {', '.join(self.concepts_[concept])}."
            )
        value = choose(cell_text(value), self.concepts_[concept], f"value of {concept}")
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"count must be a whole number from 1 up, not {count!r}.")
        position = list(self._mentions.values).index(concept)
        number = NOT_MENTIONED
        if value != self._absent.get(concept):
            number = self._mentions.number(concept, value)
        edits = []
        for some in _chunks(as_texts(texts)):
            tagged = dict(zip(some, self._splicer.tag(some), strict=True))
            tagged = {
                text: one
                for text, one in tagged.items()
                if is_rough or not self._splicer.has_value(one, position, number)
            }
            # A text's edits do not depend on which texts are asked about with it.
            keys = (f"{concept} {value} {text}".encode(errors="replace") for text in tagged)
            generators = [np.random.default_rng([self.random_state, zlib.crc32(k)]) for k in keys]
            made = self._splicer.edit(
                [*tagged.values()], position, number, int(count), generators, is_rough
            )
            by_text = dict(zip(tagged, made, strict=True))
            edits += [by_text.get(text) for text in some]
        return edits

    def comparisons(
        self, texts: Iterable[str], concept: str, value: str, count: int = 8, skip: bool = True
    ) -> list[list[tuple[str, str]]]:
        """For each text, the pairs (before, after) that `effect` asks the black box about.

        They are the text and its edits. A text that has no clean edit gets rough ones, of whole
        clauses. If those clauses say more than the concept, `before` is the edit's control, which
        has lost the same. A text that has the value already is paired with itself, unless `skip`
        is False because you know that none has it.
        """
        listed = as_texts(texts)
        found = {
            text: [(text, text)]
            if edits is None and skip
            else [(text, edit.text) for edit in edits or []]
            for text, edits in zip(listed, self._edits(listed, concept, value, count), strict=True)
        }
        if left := [text for text in found if not found[text]]:
            rough = self._edits(left, concept, value, count, is_rough=True)
            for text, edits in zip(left, rough, strict=True):
                found[text] = [(edit.control, edit.text) for edit in edits or [] if edit.control]
        return [found[text] for text in listed]

    def effect(
        self, black_box: Any, texts: Iterable[str], concept: str, value: str, count: int = 8
    ) -> np.ndarray:
        """The (texts, classes) change in the black box's probabilities when the texts are edited.

        `black_box` is a function from a list of texts to their probabilities, anything with such a
        ``predict_proba``, or whatever `CausalProxy` takes. Each row is the geometric median over a
        text's `comparisons`, which suits one text. For an average effect, take their mean.
        A text with none has an unknown effect, so its row is NaN.
        """
        listed = as_texts(texts)
        if not listed:
            raise InputError("Pass at least one text.")
        by_text = self.comparisons(listed, concept, value, count)
        function = black_box if is_function(black_box) else open_black_box(black_box)
        check_repeatable(function, listed)
        asked = list(dict.fromkeys(chain(listed, *chain(*by_text))))
        answer = dict(zip(asked, call_function(function, asked).to_numpy(), strict=True))
        changes = [[answer[after] - answer[before] for before, after in some] for some in by_text]
        unknown = answer[listed[0]] * np.nan
        return np.array([geometric_median(some) if some else unknown for some in changes])

    def _fitted_concepts(self) -> dict[str, list[str]]:
        if not hasattr(self, "concepts_"):
            raise InputError("This ConceptEditor has not been fitted. Call fit first.")
        return self.concepts_


def _chunks(texts: list[str]) -> list[list[str]]:
    return [texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE)]


def _held_out(
    tagger: Tagger,
    tagged: list[Tagged],
    labels: np.ndarray,
    mentions: Interventions,
    twins: np.ndarray,
) -> dict[str, HeldOut]:
    odds = np.array([one.odds.sum(0) for one in tagged])
    tags = [tagger.likeliest(one.odds) for one in tagged]
    found = {}
    for position, name in enumerate(mentions.values):
        rows = np.flatnonzero(labels[:, position] != BLANK)
        found[name] = HeldOut(
            labels[rows, position],
            {n: odds[rows, n] for n in np.flatnonzero(tagger.concept_of == position).tolist()},
            twins[rows],
            [tags[row][:, position] for row in rows],
            [tagged[row].vectors for row in rows],
        )
    return found


def _word_by_word(
    held_out: HeldOut, texts: Iterable[str], lexicon: Lexicon | None, encoder: ClauseEncoder
) -> HeldOut | None:
    """The same texts, in which each word that carries a value has the tag 0."""
    if not lexicon:
        return None
    by_text = [words_of(text) or [text] for text in texts]
    values = list(held_out.odds)
    tags = [
        np.array([any(lexicon.carries(word, n) for n in values) for word in words]) - 1
        for words in by_text
    ]
    # A mean of many words is short, and the probe's penalty expects a vector of length 1.
    vectors = [encoder.words(words) * np.sqrt(len(words)) for words in by_text]
    return held_out._replace(tags=tags, vectors=vectors)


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

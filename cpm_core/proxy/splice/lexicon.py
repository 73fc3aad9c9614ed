"""Learning which words carry a concept's values, from the clauses that the tagger marked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from cpm_core.proxy.splice.slots import NEGATION, Slot, can_carry, find_slots, is_content, words_of

# A word's lean is in units of the strongest word of a typical clause.
STRONG = 0.5  # the lean of a rare word that carries a value
WEAK = 0.15  # that of a common one, or of one in a list with such a word
USABLE = 0.4  # that of one that is put into other texts
GENERAL = 0.8  # that of one that is put into texts on any concept
COMMON = 5  # uses of a word, from which its counts are trusted
LEAST_PURITY = 0.8  # of a carrying word's uses, that have its value
LEAST_LEAD = 0.25  # of its uses, in which no other word of the clause is much stronger
BORROWED = 0.5  # the weight of another concept's clause whose value has the same name
NEGATED = 0.1  # the weight of a clause with a negation, whose words may lean either way
OWN = 0.7  # the least share of a word's uses that are about the concept, for a word of its topic
FOREIGN = 0.15  # the most, for a word of some other matter
WORDS_SUFFICE = 0.95  # the share of clauses with a carrying word, in a concept such as religion
LIKENESS = 4.0  # the weight of a substitute's likeness to the old word, against its log frequency
STRENGTH = 2.0  # and of its lean
MARGIN = 2.0  # by which a substitute may score less than the best


class Example(NamedTuple):
    clause: str
    value: int
    lender: int | None  # the other concept that it is borrowed from


class Lexicon:
    """One concept's words. `shares` has the share of each word's uses that are about the concept.

    A linear model of the words' vectors says how far each word leans to each value. A word that
    only goes with a value, as an insult may go with a religion, leans too. But it is seldom the
    strongest word of its clause, so it is not taken to carry the value.
    """

    def __init__(
        self,
        embed: Callable[[Sequence[str]], np.ndarray],
        examples: list[Example],
        shares: dict[str, float],
    ) -> None:
        self._embed = embed
        self._shares = shares
        self._leans: dict[str, dict[int, float]] = {}
        self._fit_leans(examples)
        self._count_uses(examples)
        self._collect_substitutes(examples)

    def _fit_leans(self, examples: list[Example]) -> None:
        by_clause = [words_of(one.clause) for one in examples]
        self._centre = self._embed(sorted(set().union(*by_clause))).mean(0)
        sums = [self._vectors(words).sum(0) for words in by_clause]
        weights = [
            (1 if one.lender is None else BORROWED)
            * (NEGATED if NEGATION.search(one.clause) else 1)
            for one in examples
        ]
        model = LogisticRegression(class_weight="balanced", max_iter=500)
        model.fit(sums, [one.value for one in examples], weights)
        self.values = model.classes_.tolist()
        self._weights = model.coef_
        if len(self.values) == 2:
            self._weights = np.vstack([-model.coef_, model.coef_])
        self._unit = dict.fromkeys(self.values, 1.0)
        strongest = defaultdict(list)
        for one, words in zip(examples, by_clause, strict=True):
            strongest[one.value].append(max(self.lean(word, one.value) for word in words))
        self._unit = {value: max(np.median(leans), 1e-6) for value, leans in strongest.items()}

    def _vectors(self, words: Sequence[str]) -> np.ndarray:
        vectors = self._embed(words) - self._centre
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)

    def lean(self, word: str, value: int) -> float:
        """How much more the word speaks for `value` than for any other."""
        if word not in self._leans:
            scores = self._weights @ self._vectors([word])[0]
            second, first = np.sort(scores)[-2:]
            leans = scores - np.where(scores == first, second, first)
            self._leans[word] = dict(zip(self.values, leans.tolist(), strict=True))
        return self._leans[word].get(value, 0) / self._unit.get(value, 1)

    def _count_uses(self, examples: list[Example]) -> None:
        self._uses: dict[str, Counter[int]] = defaultdict(Counter)
        self._leads: Counter[tuple[str, int]] = Counter()
        for clause, value, _ in examples:
            if NEGATION.search(clause):
                continue
            leans = {word: self.lean(word, value) for word in words_of(clause)}
            needed = max(0.75 * max(leans.values()), WEAK)
            for word, lean in leans.items():
                self._uses[word][value] += 1
                self._leads[word, value] += lean >= needed

    def carries(self, word: str, value: int) -> bool:
        uses = self._uses.get(word, Counter())
        if not can_carry(word):
            return False
        if uses.total() < COMMON:
            return is_content(word) and word[0].isalpha() and self.lean(word, value) >= STRONG
        least_lead = LEAST_LEAD if is_content(word) else 2 * LEAST_LEAD
        return (
            self._goes_along(word, value) and self._leads[word, value] >= least_lead * uses[value]
        )

    def _goes_along(self, word: str, value: int) -> bool:
        uses = self._uses.get(word, Counter())
        if uses.total() < COMMON:
            return is_content(word) and self.lean(word, value) >= -WEAK
        return uses[value] >= LEAST_PURITY * uses.total() and self.lean(word, value) >= WEAK

    def slots(self, clause: str, value: int) -> list[Slot]:
        """Where the clause says `value` of this concept, unlike "great" in "a great view"."""
        return [
            slot
            for slot in self._any_slots(clause, value)
            if self.is_own(slot.phrase) or not self._is_foreign(slot.neighbours[1])
        ]

    def _any_slots(self, clause: str, value: int) -> list[Slot]:
        def carries(word: str, is_negated: bool) -> bool:
            values = set(self.values) - {value} if is_negated else {value}
            return any(self.carries(word, one) for one in values)

        return find_slots(clause, carries, lambda word: self._goes_along(word, value))

    def is_other_opinion(self, word: str) -> bool:
        return self._is_foreign(word) and any(
            self.lean(word, value) >= USABLE for value in self.values
        )

    def is_own(self, word: str) -> bool:
        return self._shares.get(word, 0) >= OWN

    def _is_foreign(self, word: str) -> bool:
        return is_content(word) and self._shares.get(word, 1) < FOREIGN

    def _collect_substitutes(self, examples: list[Example]) -> None:
        self._counts: dict[int, Counter[str]] = defaultdict(Counter)
        self._places: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._clear_frames: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._graded: set[str] = set()
        self.general: set[str] = set()
        self._spellings: dict[str, str] = {}
        lenders = defaultdict(list)
        has_slot = []
        for clause, value, lender in examples:
            slots = self._any_slots(clause, value)
            has_slot += [bool(slots)] if lender is None else []
            for slot in [] if NEGATION.search(clause) else slots:
                lenders[slot.phrase, value].append(lender)
                if slot.start:
                    self._spellings[slot.phrase] = clause[slot.end - len(slot.phrase) : slot.end]
                self._places[slot.phrase].update({slot.frame, slot.neighbours})
                self._graded |= {slot.phrase} if slot.is_graded else set()
                if not slot.is_vague:
                    self._clear_frames[slot.phrase].add(slot.frame)
        # "Terrible" suits any concept, where "rude" suits one.
        for (phrase, value), uses in lenders.items():
            own = uses.count(None)
            lean = self.lean(phrase, value)
            if max(Counter(uses).values()) <= OWN * len(uses) and lean >= GENERAL:
                self.general.add(phrase)
            if phrase in self.general or (own >= max(2, len(uses) / 2) and lean >= USABLE):
                self._counts[value][phrase] = own + (len(uses) - own) // 4 + 1
        self.words_suffice = np.mean(has_slot) >= WORDS_SUFFICE
        self._substitutes: dict[tuple, dict[str, float]] = {}

    def has_words(self, value: int) -> bool:
        return bool(self._counts[value])

    def substitutes(self, slot: Slot, value: int) -> dict[str, float]:
        """The score of each phrase for `value` that has been seen in such a place."""
        key = (slot.phrase, slot.neighbours, slot.frame, slot.is_graded, value)
        if key not in self._substitutes:
            phrases = [one for one in self._counts[value] if self._fits(one, slot)]
            scores = {phrase: self._score(phrase, slot, value) for phrase in phrases}
            least = max(scores.values(), default=0) - MARGIN
            self._substitutes[key] = {one: score for one, score in scores.items() if score > least}
        return self._substitutes[key]

    def _fits(self, phrase: str, slot: Slot) -> bool:
        if slot.is_graded and phrase not in self._graded:
            return False
        if is_content(slot.phrase) and not is_content(phrase):
            return False
        places = self._places[phrase]
        if all(slot.neighbours) and places[slot.neighbours]:
            return True
        is_alike = self._clear_frames[phrase] & self._clear_frames[slot.phrase]
        return bool(places[slot.frame] and (is_alike or not slot.is_vague))

    def _score(self, phrase: str, slot: Slot, value: int) -> float:
        likeness = np.dot(*self._vectors([slot.phrase, phrase])) if slot.phrase else 0
        places = self._places[phrase]
        seen = self._counts[value][phrase] * (places[slot.frame] + places[slot.neighbours])
        strength = min(self.lean(phrase, value), 1.5)
        return float(np.log(seen) / 2 + LIKENESS * likeness + STRENGTH * strength)

    def fits_between(self, neighbours: tuple[str, str], value: int) -> list[str]:
        """The phrases for `value` that often stand between these two words."""
        fitting = (one for one in self._counts[value] if self._places[one][neighbours] >= 2)
        return [self._spellings.get(one, one) for one in fitting]

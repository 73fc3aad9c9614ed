"""Setting a concept by changing the fewest words, and a clause only where words will not do."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from cpm_core.proxy.splice.clauses import count_words, is_complete, reworded, rewrite
from cpm_core.proxy.splice.encoder import ClauseEncoder
from cpm_core.proxy.splice.labels import NOT_MENTIONED
from cpm_core.proxy.splice.lexicon import COMMON, USABLE, Example, Lexicon
from cpm_core.proxy.splice.slots import (
    NEGATION,
    OTHER_WORD,
    WORD,
    Slot,
    content_groups,
    fill,
    words_of,
)
from cpm_core.proxy.splice.splicing import MARKED, Donors, Edit, Request, Splicer, Tagged, Way
from cpm_core.proxy.splice.tagger import Tagger

MOST_DRIFT = 0.5  # in the chance of any value of another concept
LEAST_KEPT = 0.25  # of a text's words, when clauses are taken out
SPARE_TRIES = 2
_PLAIN = re.compile(r"(?:the |our |my )?(\w+(?: \w+)?) (?:is|are|was|were) (?:very |really )?_")
PHRASES = 2  # for each plain donor


def learn_lexicons(
    encoder: ClauseEncoder, tagger: Tagger, tagged: list[Tagged], labels: np.ndarray
) -> dict[int, Lexicon]:
    """A lexicon for each concept whose clauses show two values, or one and "not mentioned"."""
    clauses = [
        (clause.words, tagger.chances(odds) > MARKED, own_labels)
        for text, own_labels in zip(tagged, labels, strict=True)
        for clause, odds in zip(text.clauses, text.odds, strict=True)
        if words_of(clause.words)
    ]
    uses = Counter(word for clause, *_ in clauses for word in set(words_of(clause)))
    encoder.words(list(uses))
    lexicons = {}
    for concept in range(labels.shape[1]):
        values = np.flatnonzero(tagger.concept_of == concept).tolist()
        by_name = {tagger.name_of[value]: value for value in values}
        examples = []
        own_uses: Counter[str] = Counter()
        for clause, is_marked, own_labels in clauses:
            agreed = [label for label in own_labels.tolist() if label >= 0 and is_marked[label]]
            own_uses.update(set(words_of(clause)) if is_marked[values].any() else ())
            if own_labels[concept] in agreed:
                examples.append(Example(clause, int(own_labels[concept]), None))
            elif len(values) == 1 and own_labels[concept] == NOT_MENTIONED:
                examples.append(Example(clause, NOT_MENTIONED, NOT_MENTIONED))
            elif len(values) > 1 and agreed and tagger.name_of[agreed[0]] in by_name:
                value = by_name[tagger.name_of[agreed[0]]]
                examples.append(Example(clause, value, tagger.concept_of[agreed[0]]))
        if len({one.value for one in examples}) > 1 and any(one.lender is None for one in examples):
            shares = {
                word: own_uses[word] / count for word, count in uses.items() if count >= COMMON
            }
            lexicons[concept] = Lexicon(encoder.words, examples, shares)
    return lexicons


@dataclass
class Reworder(Splicer):
    """A splicer that tries words first, and moves only clauses that say nothing else."""

    lexicons: dict[int, Lexicon]

    def __post_init__(self) -> None:
        loose = self.donors
        self.donors = {value: donors for value, donors in loose.items() if value == NOT_MENTIONED}
        for value, concept in enumerate(self.tagger.concept_of.tolist()):
            rivals = {n: one for n, one in loose.items() if n in self._values(concept)}
            lexicon = self.lexicons.get(concept)
            if lexicon and (plain := _plain_donors(lexicon, rivals, value)):
                self.donors[value] = Donors(list(plain), np.stack(list(plain.values())))
            elif value in loose and not (lexicon and lexicon.words_suffice):
                self.donors[value] = loose[value]

    def _values(self, concept: int) -> list[int]:
        return np.flatnonzero(self.tagger.concept_of == concept).tolist()

    def can_set(self, value: int) -> bool:
        lexicon = self.lexicons.get(self.tagger.concept_of[value])
        return value in self.donors or bool(lexicon and lexicon.has_words(value))

    def has_value(self, text: Tagged, concept: int, value: int) -> bool:
        """The text reads as having the value, and none of its clauses has another."""
        readings = self.tagger.likeliest(np.vstack([text.odds.sum(0), text.odds]))[:, concept]
        return readings[0] == value and set(readings) <= {value, NOT_MENTIONED}

    def _ways(self, is_rough: bool) -> list[Way]:
        if is_rough:
            return [self._roughly]
        return [self._by_words, self._by_words_and_cuts, self._by_clauses]

    def _tries(self, count: int) -> int:
        return count + SPARE_TRIES

    def _passes(self, asked: Request, after: Tagged) -> bool:
        """As for clauses, but stricter: no clause may still say an old value."""
        is_same = rewrite(after.clauses, {}) == rewrite(asked.text.clauses, {})
        if is_same or not self._changed_only(asked, after, MOST_DRIFT):
            return False
        rivals = [value for value in self._values(asked.concept) if value != asked.value]
        return not (self.tagger.chances(after.odds)[:, rivals] > MARKED).any()

    def _old_value(self, asked: Request, clause: int) -> int:
        values = self._values(asked.concept)
        rivals = [value for value in values if value != asked.value] or values
        return rivals[asked.text.odds[clause, rivals].argmax()]

    def _slots(self, asked: Request) -> dict[int, list[Slot]]:
        """For each clause that says an old value, the phrases that say it."""
        text, lexicon = asked.text, self.lexicons.get(asked.concept)
        found: dict[int, list[Slot]] = {}
        marked = self._to_change(asked)
        is_another = self.tagger.by_concept(text.odds).argmax(1) != asked.concept
        is_another &= text.odds.sum(1) > 1
        old = NOT_MENTIONED
        for number, clause in enumerate(text.clauses):
            # "Limp and forgettable" goes on about the noodles, though it does not name them.
            goes_on = number - 1 in found and clause.goes_on and not is_another[number]
            if number in marked and not (goes_on and not is_complete(clause.words)):
                old = self._old_value(asked, number)
            slots = lexicon.slots(clause.words, old) if lexicon and old >= 0 else []
            is_bare = slots and not content_groups(clause.words, slots)
            if number in marked or (goes_on and is_bare):
                found[number] = slots
        return found

    def _by_words(self, asked: Request) -> Iterator[Edit]:
        if asked.concept not in self.lexicons:
            return
        slots = self._slots(asked)
        if not slots:
            yield from self._insertions(asked)
        elif asked.value == NOT_MENTIONED:
            yield from self._deletions(asked, slots)
        else:
            for new, same in self._substitutions(asked, slots):
                yield Edit(reworded(asked.text.clauses, new), reworded(asked.text.clauses, same))

    def _by_words_and_cuts(self, asked: Request) -> Iterator[Edit]:
        """Reword the clauses that allow it, and delete the others."""
        if asked.concept not in self.lexicons or asked.value == NOT_MENTIONED:
            return
        slots = self._slots(asked)
        for new, same in self._substitutions(asked, slots):
            cuts = dict.fromkeys(slots.keys() - new.keys(), "")
            if not cuts or not self._can_move(asked, list(cuts)):
                return
            yield Edit(*(rewrite(asked.text.clauses, one | cuts) for one in (new, same)))

    def _substitutions(
        self, asked: Request, slots: dict[int, list[Slot]]
    ) -> Iterator[tuple[dict[int, str], dict[int, str]]]:
        """For each try, the clauses with words for the new value, and with words for their own."""
        lexicon = self.lexicons[asked.concept]
        for _ in range(4 * asked.tries):
            new, same = {}, {}
            chosen: dict[str, str] = {}
            for number, some in slots.items():
                words = asked.text.clauses[number].words
                if edited := _reword(lexicon, words, some, asked.value, asked.generator, chosen):
                    old = self._old_value(asked, number)
                    new[number] = edited
                    same[number] = _reword(lexicon, words, some, old, asked.generator, {}) or words
            if not new or self._leaves_an_opinion(asked, slots):
                return
            yield new, same

    def _leaves_an_opinion(self, asked: Request, slots: dict[int, list[Slot]]) -> bool:
        """Whether the old opinion goes on in a fragment, as in "rude, and ruined our evening"."""
        lexicon = self.lexicons[asked.concept]
        for number, clause in enumerate(asked.text.clauses):
            if number in slots or number - 1 not in slots or not clause.goes_on:
                continue
            old = self._old_value(asked, number - 1)
            leans = any(lexicon.lean(word, old) >= USABLE for word in words_of(clause.words))
            if leans and not is_complete(clause.words) and asked.text.odds[number].sum() < 1:
                return True
        return False

    def _insertions(self, asked: Request) -> Iterator[Edit]:
        """Makes "my friends" into "my Muslim friends", where no clause says that alone."""
        if asked.value in self.donors:
            return
        lexicon, clauses = self.lexicons[asked.concept], asked.text.clauses
        for number, clause in enumerate(clauses):
            for left, right in pairwise(WORD.finditer(clause.words)):
                neighbours = (left[0].lower(), right[0].lower())
                slot = Slot("", left.end() + 1, left.end() + 1, neighbours, neighbours)
                for phrase in lexicon.fits_between(neighbours, asked.value):
                    words = fill(clause.words, {slot: f"{phrase} "})
                    yield Edit(reworded(clauses, {number: words}), reworded(clauses, {}))

    def _deletions(self, asked: Request, slots: dict[int, list[Slot]]) -> Iterator[Edit]:
        """Makes "my Muslim friends are kind" lose one word, since it says something else too."""
        clauses = asked.text.clauses
        if not self.lexicons[asked.concept].words_suffice or not self._says_more(asked, [*slots]):
            return
        if all(slot.frame[1] == OTHER_WORD for slot in chain(*slots.values())):
            new = {n: fill(clauses[n].words, dict.fromkeys(some, "")) for n, some in slots.items()}
            yield Edit(reworded(clauses, new), reworded(clauses, {}))

    def _says_more(self, asked: Request, marked: list[int]) -> bool:
        """Whether the clauses seem to hold another matter, such as the price or an insult."""
        lexicon = self.lexicons.get(asked.concept)
        if not lexicon:
            return False
        for number in marked:
            words = asked.text.clauses[number].words
            groups = content_groups(words, lexicon.slots(words, self._old_value(asked, number)))
            if lexicon.words_suffice and len(groups) > 1:
                return True
            if any(map(lexicon.is_other_opinion, chain(*groups))):
                return True
        return False

    def _can_move(self, asked: Request, marked: list[int]) -> bool:
        """Whether the clauses hold no other matter, and the text reads well without them."""
        clauses = asked.text.clauses
        sizes = np.array([count_words(clause.words) for clause in clauses])
        if np.delete(sizes, marked).sum() < LEAST_KEPT * sizes.sum():
            return False
        if len(self._lost(asked, marked)) or self._says_more(asked, marked):
            return False
        sentences = {clauses[number].sentence for number in marked}
        shared = {one.sentence for n, one in enumerate(clauses) if n not in marked} & sentences
        for number, clause in enumerate(clauses):
            # "Slow staff" can go from a list, but a donor would not fit in its place.
            is_note = 1 < sizes[number] <= 3 and asked.text.odds[number].sum() > 1
            is_note &= asked.value == NOT_MENTIONED
            follows = number in marked and number - 1 in marked and clause.goes_on
            if clause.sentence in shared and not (is_complete(clause.words) or is_note or follows):
                return False
        return True

    def _by_clauses(self, asked: Request) -> Iterator[Edit]:
        if self._can_move(asked, list(self._slots(asked))):
            yield from self._by_any_clauses(asked)

    def _roughly(self, asked: Request) -> Iterator[Edit]:
        """Edits that may read badly. Each comes with the text to compare it with."""
        says_more = self._says_more(asked, list(self._slots(asked)))
        for edit in self._by_any_clauses(asked):
            yield edit if says_more else Edit(edit.text, reworded(asked.text.clauses, {}))

    def _by_any_clauses(self, asked: Request) -> Iterator[Edit]:
        slots = self._slots(asked)
        marked = list(slots)
        for changes, added, after in self._splices(asked, marked):
            edited = rewrite(asked.text.clauses, changes, added, after)
            if not marked:
                added = [self._with_old_value(asked, donor, NOT_MENTIONED) for donor in added]
            elif asked.value == NOT_MENTIONED and any(slots.values()):
                changes = {n: _only_slots(asked.text.clauses[n].words, slots[n]) for n in marked}
            else:
                old = self._old_value(asked, marked[0])
                changes[marked[0]] = self._with_old_value(asked, changes[marked[0]], old)
            yield Edit(edited, rewrite(asked.text.clauses, changes, [*filter(None, added)], after))

    def _with_old_value(self, asked: Request, donor: str, old: int) -> str:
        """For a control: the donor with the text's own value, or else another that has it."""
        if lexicon := self.lexicons.get(asked.concept):
            slots = lexicon.slots(donor, asked.value)
            if slots and old == NOT_MENTIONED:
                return fill(donor, dict.fromkeys(slots, ""))
            if same := _reword(lexicon, donor, slots, old, asked.generator, {}):
                return same
        return str(asked.generator.choice(self.donors[old].words)) if old in self.donors else ""


def _only_slots(clause: str, slots: list[Slot]) -> str:
    """For a control: "the soup was not good for the price" becomes "it was not good"."""
    said = " and ".join(clause[slot.start : slot.end] for slot in slots)
    return said and f"it was {said}".replace(" n't", " not")


def _reword(
    lexicon: Lexicon,
    clause: str,
    slots: Sequence[Slot],
    value: int,
    generator: np.random.Generator,
    chosen: dict[str, str],
) -> str:
    """The clause with phrases for `value` in its slots, or "" if a slot has none.

    `chosen` remembers each phrase's substitute, so that a text's "he" is "she" throughout.
    """
    phrases: dict[Slot, str] = {}
    for slot in slots:
        scores = lexicon.substitutes(slot, value)
        if chosen.get(slot.phrase) not in scores:
            unused = [phrase for phrase in scores if phrase not in phrases.values()]
            if not unused:
                return ""
            noisy = [scores[phrase] for phrase in unused] + generator.gumbel(size=len(unused))
            chosen[slot.phrase] = unused[noisy.argmax()]
        phrases[slot] = chosen[slot.phrase]
    return fill(clause, phrases) if phrases else ""


def _plain_donors(lexicon: Lexicon, donors: dict[int, Donors], value: int) -> dict[str, np.ndarray]:
    """Clauses such as "the soup was good", of one subject and one opinion, reworded for `value`."""
    patterns = defaultdict(list)
    seen = set()
    for old, some in donors.items():
        for clause, vector in zip(*some, strict=True):
            clause = clause.lower()
            slots = lexicon.slots(clause, old)
            if len(slots) != 1 or NEGATION.search(clause):
                continue
            said = _PLAIN.fullmatch(fill(clause, {slots[0]: "_"}))
            if said and (said[1] == "it" or all(map(lexicon.is_own, said[1].split()))):
                patterns[said[0]].append((clause, said[1], slots[0], vector))
                seen.add((said[1], slots[0].phrase))
    # A pattern that only one writer used may be a slip.
    usual = [uses for uses in patterns.values() if len(uses) > 1] or list(patterns.values())
    found: dict[str, np.ndarray] = {}
    for (clause, subject, slot, vector), *_ in usual:
        scores = lexicon.substitutes(slot._replace(phrase=""), value)
        # A room can be noisy, and its decor cannot. "It was terrible" names no concept.
        fitting = [one for one in scores if one in lexicon.general or (subject, one) in seen]
        fitting = [one for one in fitting if subject != "it" or lexicon.is_own(one)]
        fitting.sort(key=scores.__getitem__, reverse=True)
        found |= {fill(clause, {slot: phrase}): vector for phrase in fitting[:PHRASES]}
    return found

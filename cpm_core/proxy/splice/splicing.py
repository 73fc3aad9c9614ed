"""Setting a concept in one text: take its clauses out, put donors in, and check the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from cpm_core.proxy.splice.clauses import Clause, rewrite, split, uncapitalised
from cpm_core.proxy.splice.encoder import ClauseEncoder
from cpm_core.proxy.splice.labels import NOT_MENTIONED
from cpm_core.proxy.splice.tagger import Tagger

MARKED = 0.5  # the chance above which a clause carries a concept
CONTINUES = 0.1  # enough for a clause in the same sentence as a marked one
NEAREST = 32  # donors that an edit draws from
PULL = 2.0  # of the search for donors, toward what is typical of the new value
MOST_DRIFT = 0.7  # in the chance of any value of another concept
TRIES = 3  # for each edit that is wanted


class Tagged(NamedTuple):
    """A text, clause by clause."""

    clauses: list[Clause]
    vectors: np.ndarray  # (clauses, width)
    odds: np.ndarray  # (clauses, values)


class Edit(NamedTuple):
    """`control` has the same change as `text`, but for the words that carry the concept."""

    text: str
    control: str | None


class Request(NamedTuple):
    text: Tagged
    concept: int
    value: int
    tries: int
    generator: np.random.Generator


Way = Callable[[Request], Iterable[Edit]]  # proposes edits, which are not yet checked


class Donors(NamedTuple):
    """Short training clauses that carry one value and nothing else, or no concept at all."""

    words: list[str]
    vectors: np.ndarray

    def near(self, vector: np.ndarray, generator: np.random.Generator, count: int) -> list[str]:
        """`count` of the donors nearest in meaning, in random order, repeated if there are few."""
        nearest = np.argsort(-(self.vectors @ vector), kind="stable")[: max(NEAREST, count)]
        return [self.words[row] for row in np.resize(generator.permutation(nearest), count)]


@dataclass
class Splicer:
    """`donors` has an entry for each value's number, and one for NOT_MENTIONED."""

    encoder: ClauseEncoder
    tagger: Tagger
    donors: dict[int, Donors]

    def tag(self, texts: Sequence[str]) -> list[Tagged]:
        by_text, vectors = read_clauses(self.encoder, texts)
        odds = self.tagger(torch.tensor(np.concatenate(vectors))).mean(0).exp().numpy()
        ends = np.cumsum([len(clauses) for clauses in by_text])[:-1]
        return [Tagged(*one) for one in zip(by_text, vectors, np.split(odds, ends), strict=True)]

    def can_set(self, value: int) -> bool:
        return value in self.donors

    def has_value(self, text: Tagged, concept: int, value: int) -> bool:
        """Whether to leave the text as it is. Splicing whole clauses edits every text."""
        return False

    def edit(
        self,
        tagged: Sequence[Tagged],
        concept: int,
        value: int,
        count: int,
        generators: Sequence[np.random.Generator],
        is_rough: bool,
    ) -> list[list[Edit]]:
        """For each text, up to `count` edits that pass the check, by the first way that has any.

        A rough edit may read badly or change other matters. Its control is what to compare it with.
        """
        asked = [
            Request(text, concept, value, self._tries(count), generator)
            for text, generator in zip(tagged, generators, strict=True)
        ]
        kept: list[list[Edit]] = [[] for _ in asked]
        for way in self._ways(is_rough):
            proposals = {
                row: islice(_distinct(way(one)), one.tries)
                for row, one in enumerate(asked)
                if not kept[row]
            }
            while tried := [
                (row, edit)
                for row, more in proposals.items()
                for edit in islice(more, count - len(kept[row]))
            ]:
                results = self.tag([edit.text for _, edit in tried])
                for (row, edit), after in zip(tried, results, strict=True):
                    if self._passes(asked[row], after):
                        kept[row].append(edit)
        return kept

    def _ways(self, is_rough: bool) -> list[Way]:
        return [] if is_rough else [self._by_clauses]

    def _tries(self, count: int) -> int:
        return TRIES * count

    def _passes(self, asked: Request, after: Tagged) -> bool:
        return self._changed_only(asked, after, MOST_DRIFT)

    def _changed_only(self, asked: Request, after: Tagged, most_drift: float) -> bool:
        """Whether the edit reads as having the value, and as the text did on other concepts."""
        odds = np.array([asked.text.odds.sum(0), after.odds.sum(0)])
        drift = np.ptp(self.tagger.chances(odds), axis=0)[self.tagger.concept_of != asked.concept]
        is_set = self.tagger.likeliest(odds[1])[asked.concept] == asked.value
        return is_set and (drift < most_drift).all()

    def _by_clauses(self, asked: Request) -> Iterator[Edit]:
        for splice in self._splices(asked, self._to_change(asked)):
            yield Edit(rewrite(asked.text.clauses, *splice), None)

    def _to_change(self, asked: Request) -> list[int]:
        marked = self._marked(asked.text, asked.concept)
        if asked.value == NOT_MENTIONED:
            return marked
        # A clause that has the new value already can stay.
        tags = self.tagger.likeliest(asked.text.odds)[:, asked.concept]
        return [clause for clause in marked if tags[clause] != asked.value] or marked

    def _splices(
        self, asked: Request, marked: list[int]
    ) -> Iterator[tuple[dict[int, str], list[str], int]]:
        """The last three arguments of `rewrite`, for each try."""
        text, _, value, count, generator = asked
        lost = self._lost(asked, marked)
        about = text.vectors[marked].sum(0) if marked else text.vectors.sum(0)

        def draw(number: int, vector: np.ndarray) -> list[str]:
            wanted = vector / np.linalg.norm(vector) + PULL * self._typical.get(number, 0)
            return self.donors[number].near(wanted, generator, count)

        if any(number not in self.donors for number in [*lost, value] if number >= 0):
            return
        added = [draw(number, about) for number in lost]
        replaced = {clause: [""] * count for clause in marked}
        if value != NOT_MENTIONED and marked:
            replaced[marked[0]] = draw(value, text.vectors[marked[0]])
        elif value != NOT_MENTIONED:
            added.append(draw(value, about))
        elif len(marked) == len(text.clauses) and not added:  # Nothing would be left.
            if NOT_MENTIONED not in self.donors:
                return
            added.append(draw(NOT_MENTIONED, about))
        after = text.clauses[marked[0] if marked else -1].sentence
        for turn in range(count):
            changes = {clause: donors[turn] for clause, donors in replaced.items()}
            yield changes, [donors[turn] for donors in added], after

    def _marked(self, text: Tagged, concept: int) -> list[int]:
        """The clauses that carry the concept, and more until the rest no longer does."""
        by_concept = self.tagger.by_concept(text.odds)
        odds = by_concept[:, concept]
        chance = odds / (1 + odds)
        order = np.argsort(-odds, kind="stable")
        is_marked = chance > MARKED
        is_marked[order] |= odds[order][::-1].cumsum()[::-1] > 1
        sentences = np.array([clause.sentence for clause in text.clauses])
        is_beside = np.isin(sentences, sentences[is_marked])
        is_marked |= is_beside & (chance > CONTINUES) & (by_concept.argmax(1) == concept)
        return np.flatnonzero(is_marked).tolist()

    def _lost(self, asked: Request, marked: list[int]) -> np.ndarray:
        """The values of other concepts that only the marked clauses give. Donors put them back."""
        text, concept = asked.text, asked.concept
        rest = self.tagger.likeliest(np.delete(text.odds, marked, axis=0).sum(0))
        is_sure = self.tagger.chances(text.odds.sum(0)) >= MOST_DRIFT
        return np.setdiff1d(np.flatnonzero(is_sure & (self.tagger.concept_of != concept)), rest)

    @cached_property
    def _typical(self) -> dict[int, np.ndarray]:
        """For each value, how its donors differ from those of its concept's other values.

        The donors that are nearest to "the soup was good" include "the soup was not that good",
        which is a poor way to say that it was bad.
        """
        means = {n: donors.vectors.mean(0) for n, donors in self.donors.items() if n >= 0}
        concept_of = self.tagger.concept_of
        typical = {}
        for number, mean in means.items():
            rivals = [n for n in means if n != number and concept_of[n] == concept_of[number]]
            if rivals:
                typical[number] = mean - np.mean([means[n] for n in rivals], axis=0)
        return typical


def _distinct(edits: Iterable[Edit]) -> Iterator[Edit]:
    seen = set()
    for edit in edits:
        if edit.text not in seen:
            seen.add(edit.text)
            yield edit


def read_clauses(
    encoder: ClauseEncoder, texts: Sequence[str]
) -> tuple[list[list[Clause]], list[np.ndarray]]:
    """Each text's clauses, and their (clauses, width) vectors."""
    by_text = [split(text) for text in texts]
    words = [[uncapitalised(clause.words) for clause in clauses] for clauses in by_text]
    return by_text, encoder(words)

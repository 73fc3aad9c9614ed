"""Setting a concept in one text: take its clauses out, put donors in, and check the result."""

from collections.abc import Iterator, Sequence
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

    def edit(
        self,
        texts: Sequence[str],
        concept: int,
        value: int,
        count: int,
        generators: Sequence[np.random.Generator],
    ) -> list[list[str]]:
        """For each text, up to `count` edits that pass the check."""
        tagged = self.tag(texts)
        proposals = [
            self._proposals(one, concept, value, TRIES * count, generator)
            for one, generator in zip(tagged, generators, strict=True)
        ]
        kept: list[list[str]] = [[] for _ in texts]
        while tried := [
            (row, edited)
            for row, more in enumerate(proposals)
            for edited in islice(more, count - len(kept[row]))
        ]:
            results = self.tag([edited for _, edited in tried])
            for (row, edited), after in zip(tried, results, strict=True):
                if self._changed_only(tagged[row], after, concept, value):
                    kept[row].append(edited)
        return kept

    def _changed_only(self, before: Tagged, after: Tagged, concept: int, value: int) -> bool:
        """Whether the edit reads as having `value`, and as the text did on every other concept."""
        odds = np.array([before.odds.sum(0), after.odds.sum(0)])
        drift = np.ptp(self.tagger.chances(odds), axis=0)[self.tagger.concept_of != concept]
        return self.tagger.likeliest(odds[1])[concept] == value and (drift < MOST_DRIFT).all()

    def _proposals(
        self, text: Tagged, concept: int, value: int, count: int, generator: np.random.Generator
    ) -> Iterator[str]:
        """Distinct edits, not yet checked."""
        marked = self._marked(text, concept)
        if value != NOT_MENTIONED:  # A clause that has the new value already can stay.
            tags = self.tagger.likeliest(text.odds)[:, concept]
            marked = [clause for clause in marked if tags[clause] != value] or marked
        lost = self._lost(text, marked, concept)
        about = text.vectors[marked].sum(0) if marked else text.vectors.sum(0)

        def draw(number: int, vector: np.ndarray) -> list[str]:
            wanted = vector / np.linalg.norm(vector) + PULL * self._typical.get(number, 0)
            return self.donors[number].near(wanted, generator, count)

        if any(number not in self.donors for number in lost):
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
        edits = (
            rewrite(
                text.clauses,
                {clause: donors[turn] for clause, donors in replaced.items()},
                [donors[turn] for donors in added],
                after,
            )
            for turn in range(count)
        )
        yield from dict.fromkeys(edits)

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

    def _lost(self, text: Tagged, marked: list[int], concept: int) -> np.ndarray:
        """The values of other concepts that only the marked clauses give. Donors put them back."""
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


def read_clauses(
    encoder: ClauseEncoder, texts: Sequence[str]
) -> tuple[list[list[Clause]], list[np.ndarray]]:
    """Each text's clauses, and their (clauses, width) vectors."""
    by_text = [split(text) for text in texts]
    words = [[uncapitalised(clause.words) for clause in clauses] for clauses in by_text]
    return by_text, encoder(words)

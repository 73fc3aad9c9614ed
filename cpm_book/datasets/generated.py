"""Generated reviews: a structural causal model of this project's own (the paper's Figure 1a).

A visit U sets four concepts, and a writer V turns them into a text and a rating. Because U and V
are kept, a review can be written again with one concept changed and all else the same: a true
counterfactual. No person wrote these texts.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cpm_book.datasets import phrases
from cpm_book.datasets.corpus import STARS, Corpus
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.names import choose
from cpm_core.proxy.settings import UNKNOWN

# Stars gained by praising a concept, and lost by faulting it.
WEIGHTS = {"ambiance": 0.4, "food": 1.1, "noise": 0.2, "service": 0.7}
SIGNS = {"negative": -1, UNKNOWN: 0, "positive": 1}
_MENTIONED = {"ambiance": 0.65, "food": 0.85, "noise": 0.55, "service": 0.75}
_MOOD_WEIGHT = 0.45


@dataclass(frozen=True)
class Writer:
    """V: all that shapes a review besides the concepts."""

    mood: int
    opening: int
    order: tuple[str, ...]
    wording: Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Review:
    concepts: Mapping[str, str]
    writer: Writer

    @property
    def text(self) -> str:
        sentences = [phrases.opening(self.writer.mood, self.writer.opening)]
        for concept in self.writer.order:
            if (value := self.concepts[concept]) != UNKNOWN:
                sentences.append(phrases.remark(concept, value, self.writer.wording[concept]))
        return " ".join(sentences)

    @property
    def stars(self) -> int:
        score = sum(WEIGHTS[name] * SIGNS[value] for name, value in self.concepts.items())
        # The small offset keeps every reachable score clear of a rounding boundary.
        return int(np.clip(round(3.01 + score + _MOOD_WEIGHT * self.writer.mood), 1, 5))

    def do(self, concept: str, value: str) -> "Review":
        """The same visit and writer, with one concept set by hand."""
        change = {choose(concept, WEIGHTS, "concept"): choose(value, SIGNS, "value")}
        return Review({**self.concepts, **change}, self.writer)


def draw_reviews(count: int, confounding: float = 0.5, seed: int = 0) -> list[Review]:
    """Draw reviews. `confounding` is the share of each concept's variance that all four share."""
    if not 0 <= confounding <= 1:
        raise InputError(f"confounding must be between 0 and 1, not {confounding}.")
    generator = np.random.default_rng(seed)
    return [
        Review(_draw_concepts(generator, confounding), _draw_writer(generator))
        for _ in range(count)
    ]


def _draw_concepts(generator: np.random.Generator, confounding: float) -> dict[str, str]:
    restaurant = generator.normal()
    concepts = {}
    for concept, mentioned in _MENTIONED.items():
        quality = confounding**0.5 * restaurant + (1 - confounding) ** 0.5 * generator.normal()
        verdict = "positive" if quality > 0 else "negative"
        concepts[concept] = verdict if generator.random() < mentioned else UNKNOWN
    return concepts


def _draw_writer(generator: np.random.Generator) -> Writer:
    return Writer(
        mood=int(generator.integers(-1, 2)),
        opening=int(generator.integers(phrases.CHOICES)),
        order=tuple(generator.permutation(list(WEIGHTS)).tolist()),
        wording={
            name: tuple(generator.integers(phrases.CHOICES, size=3).tolist()) for name in WEIGHTS
        },
    )


def load_generated(
    train: int = 1000, held_out: int = 150, confounding: float = 0.5, seed: int = 0
) -> Corpus:
    """A corpus laid out like CEBaB, with `held_out` reviews in each of dev and test.

    Each review comes with the true counterfactuals of two of its concepts.
    """
    generator = np.random.default_rng([seed, 1])
    rows = []
    for number, review in enumerate(draw_reviews(train + 2 * held_out, confounding, seed)):
        versions: list[tuple[str | None, Review]] = [(None, review)]
        for concept in generator.choice(list(WEIGHTS), size=2, replace=False).tolist():
            others = (value for value in SIGNS if value != review.concepts[concept])
            versions += [(concept, review.do(concept, value)) for value in others]
        rows += [
            {
                "id": f"{number:06d}_{edit:06d}",
                "group": f"{number:06d}",
                "edited": concept,
                "text": version.text,
                "label": version.stars - 1,
                **version.concepts,
            }
            for edit, (concept, version) in enumerate(versions)
        ]
    texts = pd.DataFrame(rows)
    split = np.digitize(texts["group"].astype(int), [train, train + held_out])
    inclusive, dev, test = (texts[split == part].reset_index(drop=True) for part in range(3))
    exclusive = inclusive[inclusive["edited"].isna()].reset_index(drop=True)
    checksum = digest([rows, train, held_out])
    splits = (exclusive, inclusive, dev, test)
    return Corpus("generated", "the generated reviews", checksum, tuple(WEIGHTS), STARS, *splits)

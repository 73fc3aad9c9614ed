"""A student's own generated reviews, and the small black box that rates them."""

import copy
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_book.datasets.generated import SIGNS, WEIGHTS, Review, draw_reviews

CONCEPTS = tuple(WEIGHTS)
VALUES = tuple(SIGNS)
PADDING = 0
_TRAINING_REVIEWS = 2000
_PAIRED_REVIEWS = 300
_CONFOUNDING = 0.8
_LONGEST = 40  # words in the longest review that the generator can write


class Reviews(NamedTuple):
    ids: Tensor  # (reviews, tokens): word numbers, padded on the right
    labels: Tensor  # (reviews, concepts): the number of each concept's value


class Pairs(NamedTuple):
    base: Tensor  # (pairs, tokens)
    counterfactual: Tensor  # (pairs, tokens)
    concept: Tensor  # (pairs,): the concept that differs
    value: Tensor  # (pairs,): its value in the counterfactual


class Batch(NamedTuple):
    base: Tensor
    counterfactual: Tensor
    concept: Tensor
    value: Tensor
    source: Tensor  # (pairs, tokens): any review in which the concept has the new value


class Network(nn.Module):
    """A classifier in three stages, so that a proxy can intervene between them."""

    def __init__(self, words: int, width: int = 32, hidden_width: int = 64) -> None:
        super().__init__()
        self.width = width
        self.hidden_width = hidden_width
        self.embed = nn.Embedding(words, width)
        self.layer = nn.Sequential(nn.Linear(width, hidden_width), nn.Tanh())
        self.classify = nn.Sequential(
            nn.Linear(hidden_width, hidden_width), nn.Tanh(), nn.Linear(hidden_width, 5)
        )
        nn.init.normal_(self.embed.weight, std=0.05)

    def encode(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """The hidden state, from the sum of those (texts, tokens, width) vectors that count."""
        return self.layer((mask[:, None, :].to(vectors.dtype) @ vectors)[:, 0])

    def forward(self, ids: Tensor) -> Tensor:
        return self.classify(self.encode(self.embed(ids), ids != PADDING))


class Data(NamedTuple):
    black_box: Network
    texts: list[str]
    words: dict[str, int]
    reviews: Reviews
    true_pairs: Pairs
    test_pairs: Pairs


def load(seed: int) -> Data:
    """Generate the reviews, and train the black box on their ratings. It takes a few seconds."""
    return copy.deepcopy(_build(seed))  # so that changing it does not change what is marked


def planted_weights(seed: int) -> dict[str, float]:
    """The stars that praising each concept adds to a rating. One concept adds none."""
    rng = np.random.default_rng([seed, 2])
    weights = [0.0, rng.uniform(0.3, 0.5), rng.uniform(0.45, 0.75), rng.uniform(0.7, 1.2)]
    return dict(zip(CONCEPTS, rng.permutation(weights).tolist(), strict=True))


@lru_cache(maxsize=1)
def unseen_pairs(seed: int) -> Pairs:
    """Pairs of reviews that `load` does not give."""
    return _pairs(draw_reviews(_PAIRED_REVIEWS, _CONFOUNDING, seed + 1), _build(seed).words)


@lru_cache(maxsize=1)
def _build(seed: int) -> Data:
    drawn = draw_reviews(_TRAINING_REVIEWS + _PAIRED_REVIEWS, _CONFOUNDING, seed)
    training = drawn[:_TRAINING_REVIEWS]
    texts = [review.text for review in training]
    words = {word: n for n, word in enumerate(sorted(set(_split(" ".join(texts)))), 1)}
    labels = [[VALUES.index(review.concepts[name]) for name in CONCEPTS] for review in training]
    reviews = Reviews(_ids(texts, words), torch.tensor(labels))
    black_box = _trained_network(reviews.ids, _ratings(training, seed), len(words) + 1, seed)
    true_pairs = _pairs(training[:_PAIRED_REVIEWS], words)
    test_pairs = _pairs(drawn[_TRAINING_REVIEWS:], words)
    return Data(black_box, texts, words, reviews, true_pairs, test_pairs)


def _split(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def _ids(texts: Sequence[str], words: dict[str, int]) -> Tensor:
    ids = np.full((len(texts), _LONGEST), PADDING)
    for row, text in zip(ids, texts, strict=True):
        known = [words[word] for word in _split(text) if word in words]
        row[: len(known)] = known
    return torch.tensor(ids)


def _pairs(reviews: Sequence[Review], words: dict[str, int]) -> Pairs:
    """Each review, with each concept set to each value that it does not have."""
    changes = [
        (review, concept, value)
        for review in reviews
        for concept in CONCEPTS
        for value in VALUES
        if value != review.concepts[concept]
    ]
    return Pairs(
        _ids([review.text for review, _, _ in changes], words),
        _ids([review.do(concept, value).text for review, concept, value in changes], words),
        torch.tensor([CONCEPTS.index(concept) for _, concept, _ in changes]),
        torch.tensor([VALUES.index(value) for _, _, value in changes]),
    )


def _ratings(reviews: Sequence[Review], seed: int) -> Tensor:
    """Each review's chance of each rating: highest for the rating nearest to its score."""
    weights = planted_weights(seed)
    scores = [
        3 + 0.3 * review.writer.mood + sum(weights[c] * SIGNS[review.concepts[c]] for c in CONCEPTS)
        for review in reviews
    ]
    return (-2 * (torch.tensor(scores)[:, None] - torch.arange(1, 6)) ** 2).softmax(-1)


def _trained_network(ids: Tensor, ratings: Tensor, words: int, seed: int) -> Network:
    steps = 500
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(int(seed))
        network = Network(words)
        optimizer = torch.optim.Adam(network.parameters(), 0.01)
        decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        for rows in torch.randint(len(ids), (steps, 64)):
            loss = F.cross_entropy(network(ids[rows]), ratings[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            decay.step()
    network.zero_grad()
    return network

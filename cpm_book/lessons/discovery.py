"""Concepts found in texts with no labels: CMIC's clustering, run on embeddings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer

from cpm_core.cmic.paper import detector_margins, discriminative_clusters
from cpm_explain.text.report import TextReport

TextFunction = Callable[[list[str]], np.ndarray]


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+", text.strip())


def embedder(backbone: str = "minilm") -> TextFunction:
    """A function from texts to unit vectors, which reads no text twice."""
    from cpm_book.models.backbones import sentence_encoder

    encode = sentence_encoder(backbone)

    def embed(texts: list[str]) -> np.ndarray:
        vectors = encode(texts).cpu().numpy().astype(float)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return embed


def distinctive_words(texts: Sequence[str], members: np.ndarray, count: int = 3) -> list[str]:
    """For each column of `members`, the words that best mark its texts out (by their F1)."""
    counter = CountVectorizer(binary=True, stop_words="english")
    has_word = counter.fit_transform(texts)
    both = (has_word.T @ members.astype(int)).T
    overlap = both / (np.asarray(has_word.sum(axis=0)) + members.sum(axis=0)[:, None])
    best = np.argsort(-overlap, axis=1, kind="stable")[:, :count]
    return [", ".join(words) for words in counter.get_feature_names_out()[best]]


@dataclass(eq=False)
class TextConcepts:
    """Cluster the parts of texts. A text has a concept if any of its parts does.

    The clustering sees each part's first principal components and, given `rate`, the black box's
    answer to that part alone, which counts `rating_weight` times as much as a component.
    """

    embed: TextFunction
    rate: TextFunction | None = None
    split: Callable[[str], list[str]] = sentences
    clusters: int = 12
    components: int = 6
    rating_weight: float = 2.0

    def fit(self, texts: Sequence[str], seed: int = 0) -> Self:
        parts = [part for text in texts for part in self.split(text)]
        self._axes = PCA(self.components, svd_solver="covariance_eigh").fit(self.embed(parts))
        inputs = self._inputs(parts)
        self._mean = inputs.mean(axis=0)
        self._scale = inputs.std(axis=0)
        self._scale[self.components :] /= self.rating_weight
        scaled = (inputs - self._mean) / self._scale
        generator = np.random.default_rng(seed)
        self._detectors = discriminative_clusters(scaled, self.clusters, None, generator)
        words = distinctive_words(parts, self._detect(parts))
        self.names = [f"A{number}: {name}" for number, name in enumerate(words, 1)]
        return self

    def transform(self, texts: Sequence[str]) -> pd.DataFrame:
        """Whether each text has each concept, indexed by text."""
        parts = [self.split(text) for text in texts]
        found = self._detect([part for own in parts for part in own])
        starts = np.cumsum([0, *map(len, parts[:-1])])
        return pd.DataFrame(np.logical_or.reduceat(found, starts), list(texts), self.names)

    def _inputs(self, parts: list[str]) -> np.ndarray:
        ratings = [self.rate(parts)] if self.rate else []
        return np.column_stack([self._axes.transform(self.embed(parts)), *ratings])

    def _detect(self, parts: list[str]) -> np.ndarray:
        scaled = (self._inputs(parts) - self._mean) / self._scale
        return detector_margins(scaled, self._detectors) > 0


def topic_matches(report: TextReport, human: pd.DataFrame) -> pd.DataFrame:
    """For each concept, the topic whose texts overlap most with those that mention it.

    `human` is indexed by text. A text whose label is blank or disputed does not count.
    """
    has_topic = report.labels.set_index("text").drop(columns="model_labelled") != "absent"
    rows = {}
    for concept in human:
        labels = human[concept].reindex(has_topic.index)
        found = has_topic[labels.isin(["negative", "positive", "unknown"])]
        mentions = labels[found.index] != "unknown"
        both = found[mentions].sum()
        best = (both / (found.sum() + mentions.sum() - both)).idxmax()
        rows[concept] = [best, both[best] / found[best].sum(), both[best] / mentions.sum()]
    return pd.DataFrame.from_dict(rows, "index", columns=["topic", "precision", "recall"])

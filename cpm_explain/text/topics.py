"""Topics, found with no labels: clusters of clauses that speak of one thing, for or against."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import Ridge
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from cpm_core.proxy.splice.clauses import Clause
from cpm_explain.models.text.answers import Answers
from cpm_explain.text.words import distinct_words

FEWEST_CLAUSES = 200
_COMPONENTS = 48
_CLUSTERS = (24, 28, 32, 36)  # One run's clusters vary with its seed, so several runs are pooled.
_CLAUSES_A_CLUSTER = 20
# The next three were chosen on CEBaB's training reviews.
_SAME_TOPIC = 0.5  # a cosine
_NEAR_ENOUGH = {0.07: 0.42, 0.1: 0.29, 0.2: 0.35}  # the cosine that a clause needs, by share
_NAMES_IT = 0.2  # the least F1 of a word, as a test for the topic's clauses
_AS_TYPICAL = 0.6  # A second word joins the name if its F1 is this share of the first one's.
_MOST_WORDS = 5
_NO_NAMES = ENGLISH_STOP_WORDS | {"text"}
_WORD_WEIGHT = 0.5  # of a clause's words, beside its unit vector

Encoder = Callable[[list[list[str]]], list[np.ndarray]]  # from each text's clauses to their vectors


@dataclass(frozen=True)
class Topic:
    """`leans` has the expected push on the class `column`, for each text that has the topic."""

    name: str
    words: list[str]  # the most typical first
    column: str
    clauses: dict[str, list[int]]  # by text
    leans: dict[str, float]

    def values(self) -> dict[str, str]:
        """Labels for the splice editor."""
        return {text: "lowers" if lean < 0 else "raises" for text, lean in self.leans.items()}


def find_topics(
    clauses: dict[str, list[Clause]],
    encoder: Encoder,
    known: list[str],
    answers: Answers,
    names: set[str],
    seed: int,
) -> list[Topic]:
    """The topics that a word of `names` marks out. Only the answers to `known` texts are used."""
    wording = [[clause.words for clause in own] for own in clauses.values()]
    by_text = dict(zip(clauses, encoder(wording), strict=True))
    vectors = np.vstack(list(by_text.values()))
    vectors = vectors - vectors.mean(axis=0)
    means = [by_text[text].mean(axis=0) for text in known]
    slopes = np.atleast_2d(Ridge().fit(means, answers.of(known)).coef_)
    places = [(text, number) for text, own in clauses.items() for number in range(len(own))]
    words = MultiLabelBinarizer(sparse_output=True)
    has_word = words.fit_transform(distinct_words(one) for own in wording for one in own)
    leans = _leans(sparse.hstack([vectors, _WORD_WEIGHT * has_word]), places, known, answers)
    is_name = np.array([one in names and one not in _NO_NAMES for one in words.classes_])

    def typical_words(members: np.ndarray) -> pd.Series:
        f1 = 2 * (has_word.T @ members) / (members.sum() + np.ravel(has_word.sum(axis=0)))
        return pd.Series(f1, words.classes_)[is_name].nlargest(_MOST_WORDS)

    named: dict[str, np.ndarray] = {}
    for members in _clusters(_without_leaning(vectors, vectors @ slopes.T), seed).T:
        if (f1 := typical_words(members)).max() >= _NAMES_IT:
            named[f1.idxmax()] = named.get(f1.idxmax(), False) | members
    topics = []
    for word, members in named.items():
        f1 = typical_words(members)
        equals = [one for one in f1.index[f1 > _AS_TYPICAL * f1.max()] if one[:4] != word[:4]]
        column = answers.main_class(np.abs(leans[members]).mean(axis=0))
        name = "/".join([word, *equals[:1]])
        topic = Topic(name, list(f1.index[f1 > _NAMES_IT / 2]), answers.classes[column], {}, {})
        for row in np.flatnonzero(members):
            text, number = places[row]
            topic.clauses.setdefault(text, []).append(number)
            topic.leans[text] = topic.leans.get(text, 0) + leans[row, column]
        topics.append(topic)
    return topics


def _leans(
    features: Any, places: list[tuple[str, int]], known: list[str], answers: Answers
) -> np.ndarray:
    """(clauses, classes): each clause's part in a regression of the answers on sums of clauses."""
    owners = MultiLabelBinarizer(sparse_output=True)
    in_text = owners.fit_transform([text] for text, _ in places).T.astype(float)
    sums = normalize(in_text[pd.Index(owners.classes_).get_indexer(known)]) @ features
    return features @ np.atleast_2d(Ridge().fit(sums, answers.of(known)).coef_).T


def _without_leaning(vectors: np.ndarray, leans: np.ndarray) -> np.ndarray:
    """Remove what goes with the model's answer, so that praise and complaint of one thing meet."""
    main = np.linalg.svd(leans, full_matrices=False)[0][:, :1]
    rest = normalize(vectors - main @ (main.T @ vectors))
    components = min(_COMPONENTS, *rest.shape)
    return normalize(PCA(components, svd_solver="covariance_eigh").fit_transform(rest))


def _clusters(vectors: np.ndarray, seed: int) -> np.ndarray:
    """(clauses, topics): whether each clause speaks of each topic. It may have several, or none."""
    most = max(2, len(np.unique(vectors, axis=0)) // _CLAUSES_A_CLUSTER)
    state = np.random.RandomState(seed)
    runs = [KMeans(min(count, most), random_state=state).fit(vectors) for count in _CLUSTERS]
    centres = normalize(np.vstack([run.cluster_centers_ for run in runs]))
    groups = fcluster(linkage(centres, "average", "cosine"), 1 - _SAME_TOPIC, "distance")
    to_centres = vectors @ centres.T
    recurring = [group for group in set(groups) if (groups == group).sum() > 1] or groups
    nearness = np.column_stack([to_centres[:, groups == one].max(axis=1) for one in recurring])
    # A clause in doubt is more likely to belong to a common topic than to a rare one. The
    # commonest have so many centres that one is often near by chance.
    shares = (nearness > _SAME_TOPIC).mean(axis=0)
    return nearness > np.interp(shares, list(_NEAR_ENOUGH), list(_NEAR_ENOUGH.values()))

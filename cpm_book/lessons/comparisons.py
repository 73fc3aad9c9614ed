"""The benchmark of "Your own explainer", where CEBaB can be had and where it cannot."""

from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from cpm_book.datasets.cebab import CEBAB
from cpm_book.datasets.fetch import locate
from cpm_book.datasets.generated import load_generated
from cpm_book.lessons.sources import real_or_embedded


def benchmark_options() -> dict[str, Any]:
    """More arguments for `compare_explainers`. CEBaB and the recorded BERT need none."""
    return real_or_embedded(_cebab, _generated)


def _cebab() -> dict[str, Any]:
    locate(CEBAB)
    return {}


def _generated() -> dict[str, Any]:
    corpus = load_generated(train=500)
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression(C=100))
    model.fit(corpus.inclusive["text"], corpus.inclusive["label"] + 1)
    print(f"CEBaB is not here, so this run uses {corpus.title} and a linear black box.")
    pairs = corpus.pairs("human").drop(columns="group")
    return {"pairs": pairs, "model": model, "include": ["cace"]}

"""Default text reports on CEBaB's reviews, with labels and with none, and the default labeller.

Run it with `python -m cpm_book.bench.texts [OUT]`. The report is kept only if OUT is given.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from cpm_book.bench.stored import save_figures
from cpm_book.datasets.cebab import load_cebab
from cpm_book.datasets.corpus import Corpus
from cpm_book.datasets.pairs import NO_MAJORITY
from cpm_book.runs.black_boxes import peak_memory_gb
from cpm_explain import explain_text
from cpm_explain.text.labels import Labeller
from cpm_explain.text.options import LABELLER

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVIEWS = 3000
UNLABELLED = (900, 9000)


def labeller_agreement(cebab: Corpus) -> dict[str, Any]:
    """How many of the annotators' labels the default labeller gives too, and how quickly."""
    reviews = cebab.test.drop_duplicates("group").head(100).set_index("text")[list(cebab.concepts)]
    started = time.process_time()
    found = Labeller(LABELLER).label(list(reviews.index), dict.fromkeys(cebab.concepts, ()))
    is_known = reviews.isin(["negative", "positive", "unknown"]).to_numpy()
    return {
        "reviews": len(reviews),
        "labels": int(is_known.sum()),
        "agreed": int((found.to_numpy() == reviews.to_numpy())[is_known].sum()),
        "seconds_each": (time.process_time() - started) / reviews.size,
    }


def without_labels(cebab: Corpus, count: int) -> dict[str, Any]:
    """The calls and the time of a report. The model is linear, so the time is the report's own."""
    reviews = cebab.inclusive.drop_duplicates("text").sample(count, random_state=0)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=5))
    model.fit(reviews["text"], reviews["label"] > 2)
    asked = []

    def counted(texts: list[str]) -> Any:
        asked.extend(texts)
        return model.predict_proba(texts)

    started = time.process_time()
    explain_text(reviews["text"], counted)
    return {"reviews": count, "calls": len(asked), "seconds": time.process_time() - started}


def main() -> None:
    torch.set_num_threads(1)
    cebab = load_cebab()
    concepts = list(cebab.concepts)
    reviews = cebab.inclusive.drop_duplicates("text").sample(REVIEWS, random_state=0)
    reviews = reviews[["text", *concepts]].replace(NO_MAJORITY, None)
    with TemporaryDirectory() as scratch:
        out = sys.argv[1] if len(sys.argv) > 1 else Path(scratch) / "report"
        summary = explain_text(reviews, MODEL, concepts=concepts, out=out).summary
    figures = {
        "cpu_minutes": time.process_time() / 60,
        "peak_memory_gb": peak_memory_gb(),
        "edits": summary["edits"],
        "without_labels": [without_labels(cebab, count) for count in UNLABELLED],
    }
    save_figures("texts", figures | {"labeller": labeller_agreement(cebab)})


if __name__ == "__main__":
    main()

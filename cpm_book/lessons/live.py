"""What the four chapters that train on real text share: a black box, and the pairs to use."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import transformers

from cpm_book.datasets.corpus import Corpus
from cpm_book.models.fine_tuning import fine_tune
from cpm_book.runs.black_boxes import MODEL, BlackBoxStore, black_box_inputs
from cpm_book.runs.spec import Spec
from cpm_core.files import digest
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.loading import new_black_box, save_black_box
from cpm_core.proxy.settings import Schedule
from cpm_explain.cache import cache_dir, cached_folder
from cpm_explain.checkpoint import FileCheckpoint

# The shortest training that still shows each method working on MiniLM. Chosen on the dev pairs.
_BLACK_BOX = Schedule(epochs=3, learning_rate=4e-4, batch_size=16, frozen=3, dropout=0.0)
_PROXIES: dict[str, dict[str, Any]] = {
    "in": {"frozen": 3, "min_steps": 0, "learning_rate": 3e-4},
    "hi": {"frozen": 3, "min_steps": 0, "learning_rate": 4e-4, "site": 5, "epochs": 2},
}
_SHORT_SHARE = 0.18


class Lesson(NamedTuple):
    """A black box's folder, the tables to train and test its proxies on, and their settings."""

    black_box: Path
    pairs: pd.DataFrame
    labelled: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame
    most_words: int
    settings: dict[str, dict[str, Any]]  # by method: changes to the profile


def show_progress() -> None:
    """Show the library's progress bars, and hide transformers' report on each model it loads."""
    os.environ.setdefault("CPM_PROGRESS", "1")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def prepare(
    corpus: Corpus, backbone: str = "minilm", profile: str = "quick", seed: int = 0
) -> Lesson:
    """Train the black box, unless it is in the cache. `quick` keeps only the shortest pairs."""
    spec = Spec(corpus.name, backbone, profile=profile, seed=seed).checked()
    pairs, labelled = corpus.training_set("human")
    tables = [pairs, corpus.pairs("dev"), corpus.pairs("test")]
    most_words = max(_words(table).max() for table in tables)
    if spec.profile == "quick":
        most_words = np.quantile(_words(pairs), _SHORT_SHARE)
    pairs, dev, test = (
        table[_words(table) <= most_words].reset_index(drop=True) for table in tables
    )
    labelled = labelled[labelled["text"].isin(pairs["text"])].drop_duplicates("text")
    if (spec.backbone, spec.profile) == ("minilm", "quick"):
        folder = _briefly_trained_black_box(corpus, spec)
        settings = _PROXIES
    else:
        folder = BlackBoxStore().black_box(spec).folder / MODEL
        settings = {method: {} for method in _PROXIES}
    return Lesson(folder, pairs, labelled, dev, test, int(most_words), settings)


def batches(pairs: pd.DataFrame, size: int, seed: int) -> list[pd.DataFrame]:
    """Batches in random order. Each holds texts of about one length, to need little padding."""
    generator = np.random.default_rng(seed)
    shuffled = pairs.sample(frac=1, random_state=generator)
    by_length = shuffled.sort_values("text", key=lambda texts: texts.str.len() // 8, kind="stable")
    starts = generator.permutation(np.arange(0, len(pairs), size))
    return [by_length[start : start + size] for start in starts]


def _words(pairs: pd.DataFrame) -> pd.Series:
    """The number of words in the longer text of each pair."""
    return pairs[["text", "counterfactual"]].map(lambda text: len(text.split())).max(axis=1)


def _briefly_trained_black_box(corpus: Corpus, spec: Spec) -> Path:
    key = digest([spec.as_dict(), black_box_inputs(spec) | {"settings": asdict(_BLACK_BOX)}])
    folder = cache_dir() / "black_boxes" / f"{corpus.name}-lesson-seed{spec.seed}-{key[:12]}"
    checkpoint = FileCheckpoint(Path(f"{folder}.checkpoint"), key)

    def train(scratch: Path) -> None:
        black_box = new_black_box(spec.backbone, corpus.classes, spec.seed)
        cache = BlackBoxCache(black_box, _BLACK_BOX.frozen)
        texts = list(corpus.exclusive["text"])
        labels = list(corpus.exclusive["label"])
        fine_tune(cache, texts, labels, _BLACK_BOX, spec.seed, checkpoint)
        save_black_box(black_box, scratch)

    cached_folder(folder, train)
    checkpoint.clear()
    return folder

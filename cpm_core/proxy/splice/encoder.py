"""A frozen vector for each clause."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from transformers import AutoModel

from cpm_core.errors import InputError
from cpm_core.names import fold
from cpm_core.progress import bar
from cpm_core.proxy.loading import backbone_source, load_pretrained, load_tokenizer
from cpm_core.proxy.networks import hardware

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_BATCH = 64
_MOST_TOKENS = 128  # of one clause


class ClauseEncoder:
    """Encodes each clause once, by a pretrained model or by a function from texts to vectors."""

    def __init__(self, encoder: Any) -> None:
        self._known: dict[str, np.ndarray] = {}
        self._words: dict[str, np.ndarray] = {}
        self._function = self._word_function = encoder
        self._length: Callable[[str], int] = len
        if isinstance(encoder, str | Path):
            hardware.limit_kernel_cache()
            source = backbone_source(str(encoder))
            if fold(encoder) == "multilingual":
                source = MULTILINGUAL
            self._model = load_pretrained(AutoModel, source).float().to(hardware.device()).eval()
            self._tokenizer = load_tokenizer(source)
            self._length = lambda clause: len(self._tokenizer.tokenize(clause))
            self._function = self._mean_states
            self._word_function = self._mean_embeddings
        elif not callable(encoder):
            raise InputError(
                "The encoder must be a hub name, a folder or a function from texts to vectors, "
                f"not {type(encoder).__name__}."
            )

    def __call__(self, by_text: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Each text's (clauses, width) unit vectors. New clauses go in batches of like length."""
        new = sorted({one for clauses in by_text for one in clauses if one not in self._known})
        new.sort(key=self._length)
        with bar("Reading the clauses", len(new), "clause") as progress:
            for start in range(0, len(new), _BATCH):
                some = new[start : start + _BATCH]
                self._known.update(_unit_vectors(some, self._function(some)))
                progress.update(len(some))
        return [np.stack([self._known[one] for one in clauses]) for clauses in by_text]

    def words(self, words: Sequence[str]) -> np.ndarray:
        """(words, width) unit vectors. A pretrained model's input embeddings cost no pass."""
        if new := [word for word in words if word not in self._words]:
            self._words.update(_unit_vectors(new, self._word_function(new)))
        return np.array([self._words[word] for word in words])

    def _mean_embeddings(self, words: list[str]) -> np.ndarray:
        table = self._model.get_input_embeddings().weight.detach()
        pieces = self._tokenizer(words, add_special_tokens=False)["input_ids"]
        return torch.stack([table[numbers].sum(0) for numbers in pieces]).cpu().numpy()

    @torch.no_grad()
    def _mean_states(self, clauses: list[str]) -> np.ndarray:
        batch = self._tokenizer(
            clauses, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        ).to(self._model.device)
        states = self._model(**batch).last_hidden_state
        mask = batch["attention_mask"][..., None]
        return ((states * mask).sum(1) / mask.sum(1)).cpu().numpy()


def _unit_vectors(texts: list[str], answer: Any) -> dict[str, np.ndarray]:
    vectors = np.asarray(answer, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise InputError("The encoder must return a row of finite numbers per text.")
    return dict(zip(texts, normalize(vectors), strict=True))

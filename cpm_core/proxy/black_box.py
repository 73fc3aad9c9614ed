"""The model to be explained, and a cache of what it computes for each text."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cpm_core.errors import InputError
from cpm_core.progress import bar
from cpm_core.proxy.networks import hardware
from cpm_core.proxy.networks.families import AS_FUNCTION, family_of
from cpm_core.proxy.networks.network import Network
from cpm_core.proxy.networks.packed import Packed
from cpm_core.proxy.pairs import as_texts
from cpm_core.proxy.settings import Shape

CACHE_BYTES = 2 * 1024**3
_CHARACTERS_PER_TOKEN = 100  # no tokenizer comes near this, so longer texts need no counting
_LOGIT_TOLERANCE = 0.01  # far above rounding, and too small to matter


class BlackBox:
    """A transformers sequence classifier with its tokenizer.

    It shares `model`, unless that would mean moving it to another device or precision.
    """

    def __init__(self, model: Any, tokenizer: Any) -> None:
        hardware.limit_kernel_cache()
        config = model.config
        device = hardware.device()
        if (model.device.type, model.dtype) != (device.type, torch.float32):
            model = deepcopy(model)
        self.network = family_of(config.model_type)(model).float().to(device).eval()
        self.tokenizer = tokenizer
        self.classes = class_names(config.id2label)
        self.shape = Shape(config.model_type, self.network.depth, self.network.width)
        self.is_checked = False

    def tokenize(self, texts: Sequence[str]) -> list[Tensor]:
        """Token ids. A text past the model's limit is refused, because cutting it changes it."""
        limit = self.network.max_tokens
        heads = [text[: limit * _CHARACTERS_PER_TOKEN] for text in texts]
        encoded = self.tokenizer(heads, truncation=False, padding=False, verbose=False)["input_ids"]
        markers = self.tokenizer.num_special_tokens_to_add()
        for text, head, ids in zip(texts, heads, encoded, strict=True):
            if len(ids) > limit or head != text:
                raise InputError(
                    f"The text that begins {text[:40]!r} is longer than this model's limit of "
                    f"{limit} tokens. Shorten it or split it."
                )
            if len(ids) <= markers:
                raise InputError(f"The text {text[:40]!r} is empty once tokenized. Give it words.")
            if max(ids) >= self.network.model.config.vocab_size:
                raise InputError(
                    f"The text {text[:40]!r} has a token that the tokenizer knows and the model "
                    "does not. Use the tokenizer that the model was trained with."
                )
        return [torch.tensor(self.network.tokens_read(ids)) for ids in encoded]

    def can_read(self, text: str) -> bool:
        try:
            return bool(self.tokenize([text]))
        except InputError:
            return False

    def logits(self, texts: Sequence[str], cache: "BlackBoxCache") -> Tensor:
        """(texts, classes), for one batch."""
        return self.network.logits(cache.states(texts, self.network), cache.depth)

    @torch.no_grad()
    def check_outputs(self, texts: Sequence[str]) -> None:
        """Refuse a model whose own forward pass differs from ours, on a few of these texts."""
        by_length = sorted(texts, key=len)
        some = list(dict.fromkeys([by_length[0], by_length[len(texts) // 2], by_length[-1]]))
        for text, ours in zip(some, self.logits(some, BlackBoxCache(self, 0)), strict=True):
            inputs = self.tokenizer([text], return_attention_mask=True, return_tensors="pt")
            own = self.network.model(**inputs.to(self.network.device))[0][0]
            if not torch.allclose(ours, own, rtol=0, atol=_LOGIT_TOLERANCE):
                raise InputError(
                    f"This model does not compute what a standard {self.shape.family} does. For "
                    f"{text[:40]!r} it answers {probabilities(own).round(3)}, and its blocks run "
                    f"in turn give {probabilities(ours).round(3)}. {AS_FUNCTION}"
                )

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(texts, classes) probabilities."""
        return probabilities(BlackBoxCache(self, 0).logits(as_texts(texts)))


def class_names(labels: dict[int, str]) -> list[str]:
    """Classes that share a name are told apart by their numbers."""
    if sorted(labels) != list(range(len(labels))):
        raise InputError(
            f"The model's id2label numbers its classes {sorted(labels)}. Number them from 0, "
            "in the order of its outputs."
        )
    names = [str(labels[number]) for number in sorted(labels)]
    return [f"{name} ({at})" if names.count(name) > 1 else name for at, name in enumerate(names)]


def probabilities(logits: Tensor) -> np.ndarray:
    return logits.cpu().double().softmax(-1).numpy()


class BlackBoxCache:
    """Keeps each text's token ids, its logits, and its states after the `depth` frozen blocks.

    States are kept until they fill `cap` bytes. Those of later texts are computed again.
    """

    def __init__(self, black_box: BlackBox, depth: int, cap: int = CACHE_BYTES) -> None:
        self.black_box = black_box
        self.depth = depth
        self.cap = cap
        self.bytes = 0
        self._ids: dict[str, Tensor] = {}
        self._states: dict[str, Tensor] = {}
        self._results: dict[Hashable, dict[str, Tensor]] = defaultdict(dict)

    def ids(self, texts: Sequence[str]) -> list[Tensor]:
        if new := _missing(texts, self._ids):
            self._ids.update(zip(new, self.black_box.tokenize(new), strict=True))
        return [self._ids[text] for text in texts]

    def states(self, texts: Sequence[str], network: Network) -> Packed:
        """The input to `network`'s first trained block."""
        if self.depth == 0:
            return network.embed(self.ids(texts))
        new = _missing(texts, self._states)
        fresh = self._run_frozen_blocks(new) if new else {}
        return Packed.join([fresh[text] if text in fresh else self._states[text] for text in texts])

    @torch.no_grad()
    def _run_frozen_blocks(self, texts: list[str]) -> dict[str, Tensor]:
        network = self.black_box.network
        was_training = network.training
        with torch.autocast(network.device.type, enabled=False):
            states = network.eval().advance(network.embed(self.ids(texts)), 0, self.depth)
        network.train(was_training)
        fresh = dict(zip(texts, states.split(), strict=True))
        if self.bytes + states.rows.nbytes <= self.cap:
            self._states.update(fresh)
            self.bytes += states.rows.nbytes
        return fresh

    def warm(self, texts: Sequence[str]) -> None:
        """Fill the cache in the batches that `logits` would use, since rounding depends on them."""
        new = _missing(texts, self._states) if self.depth else []
        for rows in self.batches(new, "Reading the texts"):
            self._run_frozen_blocks([new[row] for row in rows])

    def logits(self, texts: Sequence[str]) -> Tensor:
        """The black box's (texts, classes) logits."""
        if not texts:
            return torch.zeros(0, len(self.black_box.classes), device=self.black_box.network.device)
        if not self.black_box.is_checked:
            self.black_box.check_outputs(texts)
            self.black_box.is_checked = True
        return self.cached("logits", texts, lambda some: self.black_box.logits(some, self))

    @torch.no_grad()
    def cached(self, key: Hashable, texts: Sequence[str], compute: Callable) -> Tensor:
        """`compute(texts)`, a row for each. Under one `key`, no text is computed twice."""
        known = self._results[key]
        new = _missing(texts, known)
        for rows in self.batches(new, "Reading the texts") if new else ():
            some = [new[row] for row in rows]
            known.update(zip(some, compute(some), strict=True))
        return torch.stack([known[text] for text in texts])

    def batches(self, texts: Sequence[str], label: str, copies: float = 1) -> Iterator[np.ndarray]:
        """Positions in `texts`, in batches of like length. A text becomes `copies` sequences."""
        lengths = np.array([len(ids) for ids in self.ids(texts)], dtype=int)
        order = np.argsort(lengths, kind="stable")
        budget = hardware.batch_tokens(self.black_box.network.device)
        batch_of = lengths[order].cumsum() * copies**0.5 // budget
        with bar(label, len(texts), "text") as progress:
            for rows in np.split(order, np.flatnonzero(np.diff(batch_of)) + 1) if texts else []:
                yield rows
                progress.update(len(rows))


def _missing(texts: Iterable[str], known: dict[str, Tensor]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text not in known]

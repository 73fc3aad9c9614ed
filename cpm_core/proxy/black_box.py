"""The model to be explained, and the lower blocks that it shares with its proxies."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cpm_core.errors import InputError
from cpm_core.progress import bar
from cpm_core.proxy import hardware
from cpm_core.proxy.fast.families import family_of
from cpm_core.proxy.fast.network import Network
from cpm_core.proxy.fast.packed import Packed
from cpm_core.proxy.settings import Shape

CACHE_BYTES = 2 * 1024**3
_CHARACTERS_PER_TOKEN = 100  # no tokenizer comes near this, so longer texts need no counting


def batch_tokens(network: Network) -> int:
    """A processor is fastest on a batch that fits its cache, and a GPU on a far larger one."""
    return 1024 if network.device.type == "cpu" else 32 * 1024


def as_texts(texts: Iterable[Any], what: str = "Text") -> list[str]:
    """A list of strings, none of them blank. A lone string is one text."""
    if getattr(texts, "ndim", 1) != 1 or not isinstance(texts, Iterable):
        raise InputError("Pass the texts as a string, a list or one column of a table.")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for row, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"{what} {row} is {text!r}, not a string. Fill it in or drop it.")
        if not text.strip():
            raise InputError(f"{what} {row} is empty. Give it some words, or drop it.")
    return [str(text) for text in listed]


class BlackBox:
    """A transformers sequence classifier with its tokenizer. It takes `model` over."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        config = model.config
        self.network = family_of(config.model_type)(model).float().to(hardware.device()).eval()
        self.tokenizer = tokenizer
        self.classes = [str(config.id2label[number]) for number in range(config.num_labels)]
        self.shape = Shape(config.model_type, self.network.depth, self.network.width)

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
        return [torch.tensor(ids) for ids in encoded]

    def can_read(self, text: str) -> bool:
        try:
            return bool(self.tokenize([text]))
        except InputError:
            return False

    def logits(self, texts: Sequence[str], states: Callable[[], Packed], depth: int) -> Tensor:
        """(texts, classes). `states` gives the texts' states at `depth`."""
        return self.network.logits(states(), depth)

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """(texts, classes) probabilities."""
        return probabilities(BlackBoxCache(self, 0).logits(as_texts(texts)))

    def weights_sha256(self) -> str:
        checksum = hashlib.sha256()
        for name, weight in sorted(self.network.model.state_dict().items()):
            checksum.update(name.encode())
            checksum.update(weight.cpu().contiguous().numpy().data)
        return checksum.hexdigest()


def probabilities(logits: Tensor) -> np.ndarray:
    return logits.cpu().double().softmax(-1).numpy()


class BlackBoxCache:
    """A black box's first `depth` blocks, which training leaves alone, with a memory.

    Each text is tokenized once and scored by the black box once. Its states at `depth` are kept
    until they fill `cap` bytes; those of later texts are computed again when needed.
    """

    def __init__(self, black_box: BlackBox, depth: int, cap: int = CACHE_BYTES) -> None:
        self.black_box, self.depth, self.cap = black_box, depth, cap
        self.bytes = 0
        self._ids: dict[str, Tensor] = {}
        self._states: dict[str, Tensor] = {}
        self._logits: dict[str, Tensor] = {}
        self._readouts: dict[str, Tensor] = {}
        self._means: dict[str, Tensor] = {}

    def ids(self, texts: Sequence[str]) -> list[Tensor]:
        if new := _missing(texts, self._ids):
            self._ids.update(zip(new, self.black_box.tokenize(new), strict=True))
        return [self._ids[text] for text in texts]

    def states(self, texts: Sequence[str], network: Network) -> Packed:
        """The input to `network`'s first trained block."""
        if self.depth == 0:
            return network.embed(self.ids(texts))
        fresh = self._compute(_missing(texts, self._states))
        return Packed.join([fresh[text] if text in fresh else self._states[text] for text in texts])

    @torch.no_grad()
    def _compute(self, texts: list[str]) -> dict[str, Tensor]:
        if not texts:
            return {}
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
            self._compute([new[row] for row in rows])

    def logits(self, texts: Sequence[str]) -> Tensor:
        """The black box's (texts, classes) logits."""
        network = self.black_box.network
        if not texts:
            return torch.zeros(0, len(self.black_box.classes), device=network.device)

        def compute(some: list[str]) -> Tensor:
            return self.black_box.logits(some, partial(self.states, some, network), self.depth)

        return self._remembered(texts, self._logits, compute)

    def readouts(self, texts: Sequence[str]) -> Tensor:
        """(texts, width): the vector that the black box's head reads."""
        network = self.black_box.network

        def compute(some: list[str]) -> Tensor:
            states = self.states(some, network)
            return network.readout(network.advance(states, self.depth, network.depth))

        return self._remembered(texts, self._readouts, compute)

    def mean_states(self, texts: Sequence[str]) -> Tensor:
        """(texts, width): the mean token of the last block, as sentence embeddings are made."""
        network = self.black_box.network

        def compute(some: list[str]) -> Tensor:
            states = network.tokens(self.states(some, network), self.depth, network.depth)
            return torch.stack([tokens.mean(0) for tokens in states.split()])

        return self._remembered(texts, self._means, compute)

    @torch.no_grad()
    def _remembered(
        self, texts: Sequence[str], known: dict[str, Tensor], compute: Callable[[list[str]], Tensor]
    ) -> Tensor:
        new = _missing(texts, known)
        for rows in self.batches(new, "Asking the black box") if new else ():
            some = [new[row] for row in rows]
            known.update(zip(some, compute(some), strict=True))
        return torch.stack([known[text] for text in texts])

    def batches(self, texts: Sequence[str], label: str, copies: float = 1) -> Iterator[np.ndarray]:
        """Positions in `texts`, in batches of like length that fit the processor's cache.

        `copies` says how many sequences each text will turn into.
        """
        lengths = np.array([len(ids) for ids in self.ids(texts)], dtype=int)
        order = np.argsort(lengths, kind="stable")
        budget = batch_tokens(self.black_box.network)
        numbers = lengths[order].cumsum() * copies**0.5 // budget
        with bar(label, len(texts), "text") as progress:
            for rows in np.split(order, np.flatnonzero(np.diff(numbers)) + 1) if texts else []:
                yield rows
                progress.update(len(rows))


Trunk = BlackBoxCache  # its released name


def _missing(texts: Iterable[str], known: dict[str, Tensor]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text not in known]

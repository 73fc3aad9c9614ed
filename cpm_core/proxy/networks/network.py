"""A classifier that can be stopped after any block and resumed from there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence

from cpm_core.proxy.networks.hardware import send
from cpm_core.proxy.networks.packed import Packed, pick

# All but cuDNN's, which plans anew for each shape of batch and so would be far slower.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Network(nn.Module, ABC):
    """Wraps a transformers sequence classifier, whose own modules do the work.

    Depth 0 is the embeddings' output, and depth `n` the output of block `n`. The head reads one
    vector of the last block, so at full depth each sequence has only that one.
    """

    causal: ClassVar[bool] = False
    widest_slice: ClassVar[int | None] = None  # of CPM_HI's default slices

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    @property
    def width(self) -> int:
        return self.model.config.hidden_size

    @property
    def depth(self) -> int:
        return len(self.blocks())

    @property
    def max_tokens(self) -> int:
        return self.model.config.max_position_embeddings

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def blocks(self) -> Sequence[Any]: ...

    @abstractmethod
    def embedding_layers(self) -> Sequence[nn.Module]: ...

    @abstractmethod
    def embed_padded(self, ids: Tensor) -> Tensor:
        """(sequences, longest) token ids to (sequences, longest, width)."""

    @abstractmethod
    def run_block(self, number: int, states: Packed) -> Packed:
        """Take `states` from depth `number` to depth `number + 1`."""

    @abstractmethod
    def tokens(self, states: Packed, start: int, stop: int) -> Packed:
        """Like `advance`, but keeping every token's state even at full depth."""

    @abstractmethod
    def head(self, vectors: Tensor) -> Tensor:
        """(sequences, width) to (sequences, classes) logits."""

    def tokens_read(self, ids: list[int]) -> list[int]:
        """Those of a text's tokens that the output depends on."""
        return ids

    def embed(self, ids: Sequence[Tensor]) -> Packed:
        padded = send(pad_sequence(list(ids), batch_first=True), self.device)
        rows = self.embed_padded(padded).flatten(0, 1)
        lengths = torch.tensor([len(one) for one in ids])
        filled = torch.arange(padded.shape[1]) < lengths[:, None]
        return Packed.of(pick(rows, filled.flatten().nonzero()[:, 0]), lengths)

    def advance(self, states: Packed, start: int, stop: int) -> Packed:
        for number in range(start, stop):
            states = self.run_block(number, states)
        return states

    def read_at(self, states: Packed) -> Tensor:
        """The position that the head will read: the last of a causal model, or else the first."""
        return states.lengths - 1 if self.causal else torch.zeros_like(states.lengths)

    def readout(self, states: Packed) -> Tensor:
        return states.at(self.read_at(states))

    def logits(self, states: Packed, start: int) -> Tensor:
        """Run from depth `start` to the end."""
        return self.head(self.readout(self.advance(states, start, self.depth))).float()

    def frozen_parameters(self, frozen: int) -> list[nn.Parameter]:
        """Those below depth `frozen`. With 0 nothing is frozen, not even the embeddings."""
        layers = [*self.embedding_layers(), *self.blocks()[:frozen]] if frozen else []
        return [parameter for layer in layers for parameter in layer.parameters()]

    def prepare_training(self, frozen: int, dropout: float) -> None:
        self.requires_grad_(True)
        for parameter in self.frozen_parameters(frozen):
            parameter.requires_grad_(False)
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = dropout


class Linear(NamedTuple):
    weight: Tensor  # (outputs, inputs)
    bias: Tensor


class Block(NamedTuple):
    """A transformer block, cut where tokens meet. All but attention treats each token alone."""

    query: Linear | nn.Linear
    key: Linear | nn.Linear
    value: Linear | nn.Linear
    after: Callable[[Tensor, Tensor], Tensor]  # (attention's result, the block's input)
    scale: float
    dropout: nn.Dropout
    before: Callable[[Tensor], Tensor] = nn.Identity()  # a norm, if one precedes attention


class Transformer(Network):
    """Runs a family's blocks on packed tokens, so that no matrix product is spent on padding."""

    @abstractmethod
    def parts(self, block: Any) -> Block: ...

    def run_block(self, number: int, states: Packed) -> Packed:
        block = self.parts(self.blocks()[number])
        if number == self.depth - 1:
            return self._readout_only(block, states)
        return self._every_token(block, states)

    def tokens(self, states: Packed, start: int, stop: int) -> Packed:
        for block in self.blocks()[start:stop]:
            states = self._every_token(self.parts(block), states)
        return states

    def _every_token(self, block: Block, states: Packed) -> Packed:
        normed = block.before(states.rows)
        query, key, value = (
            # (sequences, heads, longest, head width)
            states.padded(self._by_head(F.linear(normed, part.weight, part.bias))).transpose(1, 2)
            for part in (block.query, block.key, block.value)
        )
        mask = None if self.causal else states.mask[:, None, None, :]
        dropout = block.dropout.p if self.training else 0.0
        with sdpa_kernel(_ATTENTION_KERNELS), torch.autocast("cpu", enabled=False):
            if query.is_cpu:  # where attention's backward pass is far slower in bf16
                query, key, value = query.float(), key.float(), value.float()
            mixed = F.scaled_dot_product_attention(
                query, key, value, mask, dropout, is_causal=self.causal, scale=block.scale
            )
        mixed = mixed.transpose(1, 2).reshape(-1, self.width)
        places = states.filled.flatten().nonzero()[:, 0]  # of the real tokens, in `mixed`
        rows = states.layout[states.filled]  # of the same tokens, in `states.rows`
        if self.causal:
            # A token sees only those before it, so sequences that shared a row share it still.
            first = rows.new_zeros(len(states.rows))
            first = first.scatter_reduce(0, rows, places, "amin", include_self=False)
            return states._replace(rows=block.after(pick(mixed, first), states.rows))
        output = block.after(pick(mixed, places), pick(states.rows, rows))
        return Packed.of(output, states.lengths)

    def _readout_only(self, block: Block, states: Packed) -> Packed:
        """The last block, for the one token that the head reads.

        With a single query, no key or value need be computed. q·(Wx) equals (Wᵀq)·x, and the
        key's bias cancels in the softmax; likewise tokens are mixed first and projected after.
        """
        read = self.readout(states)
        tokens = states.padded(block.before(states.rows))
        query = self._by_head(F.linear(block.before(read), block.query.weight, block.query.bias))
        to_key = block.key.weight.unflatten(0, query.shape[1:])  # (heads, head width, width)
        to_value = block.value.weight.unflatten(0, query.shape[1:])
        scores = torch.einsum("shd,hdw->shw", query, to_key) @ tokens.transpose(1, 2) * block.scale
        weights = block.dropout(scores.masked_fill(~states.mask[:, None], -torch.inf).softmax(-1))
        mixed = torch.einsum("shw,hdw->shd", weights @ tokens, to_value)
        mixed = mixed + weights.sum(-1, keepdim=True) * self._by_head(block.value.bias)
        return Packed.of(block.after(mixed.flatten(1), read), torch.ones_like(states.lengths))

    def _by_head(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(-1, (self.model.config.num_attention_heads, -1))

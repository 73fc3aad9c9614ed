"""A batch of texts with no padding: each token's state is stored once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cpm_core.proxy.networks.hardware import send


def pick(rows: Tensor, numbers: Tensor) -> Tensor:
    """`rows[numbers]`, but several times faster to differentiate."""
    return rows.index_select(0, send(numbers, rows.device))


class Packed(NamedTuple):
    """Token states, and where in the batch each one stands.

    Sequences may share rows. An intervention changes one token of a text, so the intervened
    sequence needs one new row and borrows the rest. Only `rows` goes to a GPU: shapes depend on
    the rest, and reading them back would stall it at every block.
    """

    rows: Tensor  # (tokens, width)
    layout: Tensor  # (sequences, longest): the row at each position, and any row past the end
    lengths: Tensor  # (sequences,)

    @classmethod
    def of(cls, rows: Tensor, lengths: Tensor) -> "Packed":
        """Sequences that lie one after another in `rows`."""
        layout = (lengths.cumsum(0) - lengths)[:, None] + torch.arange(int(lengths.max()))
        return cls(rows, layout.clamp(max=len(rows) - 1), lengths)

    @classmethod
    def join(cls, sequences: Sequence[Tensor]) -> "Packed":
        return cls.of(torch.cat(list(sequences)), torch.tensor([len(one) for one in sequences]))

    @property
    def filled(self) -> Tensor:
        """(sequences, longest): True where a position holds a token."""
        return torch.arange(self.layout.shape[1]) < self.lengths[:, None]

    @property
    def mask(self) -> Tensor:
        """`filled`, on the states' device."""
        return send(self.filled, self.rows.device)

    def padded(self, rows: Tensor) -> Tensor:
        """Lay out `rows`, or anything computed from them, as (sequences, longest, ...)."""
        return pick(rows, self.layout.flatten()).unflatten(0, self.layout.shape)

    def at(self, positions: Tensor) -> Tensor:
        """(sequences, width): the state at one position of each sequence."""
        return pick(self.rows, self.layout.gather(1, positions[:, None])[:, 0])

    def take(self, sequences: Tensor) -> "Packed":
        lengths = self.lengths[sequences]
        return Packed(self.rows, self.layout[sequences, : int(lengths.max())], lengths)

    def split(self) -> list[Tensor]:
        """Each sequence as its own (length, width) tensor."""
        return list(pick(self.rows, self.layout[self.filled]).split(self.lengths.tolist()))

    def with_edits(self, bases: Tensor, positions: Tensor, states: Tensor) -> "Packed":
        """Add a copy of each sequence in `bases`, with a state written at a position.

        The position just past a sequence's end makes the copy one token longer.
        """
        lengths = torch.cat([self.lengths, torch.maximum(self.lengths[bases], positions + 1)])
        layout = torch.nn.functional.pad(self.layout, (0, 1))
        new_rows = len(self.rows) + torch.arange(len(states))
        copies = layout[bases].scatter(1, positions[:, None], new_rows[:, None])
        rows = torch.cat([self.rows, states.to(self.rows.dtype)])
        return Packed(rows, torch.cat([layout, copies])[:, : int(lengths.max())], lengths)

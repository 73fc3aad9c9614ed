"""Concept-aware integrated gradients (the CPM paper's Appendix A.8), computed by Captum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from cpm_core.proxy.black_box import BlackBox, batch_tokens
from cpm_core.proxy.fast.models import interchange
from cpm_core.proxy.fast.network import Network
from cpm_core.proxy.fast.packed import Packed


class Attribution(NamedTuple):
    """`total` is the change in the target logits from the blank text to the real one.

    Unmediated scores add up to it but for `gap`, the error of the numerical integral. Scores
    mediated by one slice are only a part of it.
    """

    scores: np.ndarray  # (tokens,)
    total: float

    @property
    def gap(self) -> float:
        return float(self.scores.sum()) - self.total


def integrated_gradients(
    black_box: BlackBox,
    network: Network,
    text: str,
    classes: Sequence[int],
    through: tuple[int, Tensor] | None = None,
    steps: int = 50,
) -> Attribution:
    """Share out the sum of `network`'s logits for `classes` among the tokens of `text`.

    The baseline keeps the tokenizer's markers and pads the rest. With `through = (site, slice)`,
    the gradient may cross the site only in that slice of the token which the head reads.
    """
    (ids,) = black_box.tokenize([text])
    tokenizer = black_box.tokenizer
    markers = torch.tensor(tokenizer(text, return_special_tokens_mask=True)["special_tokens_mask"])
    pad = tokenizer.pad_token_id if tokenizer.pad_token_id is not None else tokenizer.eos_token_id
    with torch.no_grad():
        real, blank = (
            network.embed([one]).rows[None] for one in (ids, ids.where(markers == 1, pad))
        )

    def score(embedded: Tensor) -> Tensor:
        states, start = Packed.join(embedded.unbind()), 0
        if through is not None:
            start, allowed = through
            states = network.advance(states, 0, start)
            read = network.readout(states)
            everyone = torch.arange(len(read))
            mediated = interchange(read.detach(), read, allowed)
            cut = states._replace(rows=states.rows.detach())
            states = cut.with_edits(everyone, network.read_at(cut), mediated).take(
                everyone + len(read)
            )
        return network.logits(states, start)[:, list(classes)].sum(-1)

    # cuDNN differentiates an LSTM only in training mode.
    with torch.backends.cudnn.flags(enabled=False):
        scores = IntegratedGradients(score).attribute(
            real,
            blank,
            n_steps=steps,
            internal_batch_size=max(1, batch_tokens(network) // len(ids)),
        )
    with torch.no_grad():
        total = score(real) - score(blank)
    return Attribution(scores[0].sum(-1).detach().cpu().numpy(), float(total))

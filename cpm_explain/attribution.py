"""Concept-aware integrated gradients (the CPM paper's Appendix A.8), computed by Captum."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from cpm_core.proxy.black_box import BlackBox
from cpm_core.proxy.fast.base import Proxy
from cpm_core.proxy.fast.models import HiddenProxy
from cpm_core.proxy.networks.hardware import batch_tokens
from cpm_core.proxy.networks.network import Network
from cpm_core.proxy.networks.packed import Packed
from cpm_core.proxy.paper import interchange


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


def concept_slices(proxy: Proxy) -> dict[str, tuple[int, Tensor]]:
    """For each concept, the site and the dimensions there that it owns. Only CPM_HI has any."""
    if not isinstance(proxy, HiddenProxy):
        return {}
    concepts = enumerate(proxy.interventions.values)
    return {name: (proxy.site, proxy.slices[number]) for number, name in concepts}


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
    blanks = (tokenizer.pad_token_id, tokenizer.eos_token_id, tokenizer.unk_token_id, 0)
    pad = next(one for one in blanks if one is not None and one < network.model.config.vocab_size)
    blank_ids = ids.where(markers[: len(ids)] == 1, pad)
    if blank_ids.equal(ids):
        warnings.warn(
            f"Every score is 0, because {text[:40]!r} is read as the blank text that it is "
            "compared with: all of its tokens are padding.",
            stacklevel=2,
        )
    with torch.no_grad():
        real = network.embed([ids]).rows[None]
        blank = network.embed([blank_ids]).rows[None]
    site, in_slice = through or (0, None)

    def score(embedded: Tensor) -> Tensor:
        states = network.advance(Packed.join(embedded.unbind()), 0, site)
        if in_slice is not None:
            hidden = network.readout(states)
            texts = torch.arange(len(hidden))
            # The same values, but the gradient flows back through the slice alone.
            mediated = interchange(hidden.detach(), hidden, in_slice)
            states = states._replace(rows=states.rows.detach())
            states = states.with_edits(texts, network.read_at(states), mediated)
            states = states.take(texts + len(texts))
        return network.logits(states, site)[:, list(classes)].sum(-1)

    batch_size = max(1, batch_tokens(network.device) // len(ids))
    # cuDNN differentiates an LSTM only in training mode.
    with torch.backends.cudnn.flags(enabled=False):
        method = IntegratedGradients(score)
        scores = method.attribute(real, blank, n_steps=steps, internal_batch_size=batch_size)
    with torch.no_grad():
        total = score(real) - score(blank)
    return Attribution(scores[0].sum(-1).detach().cpu().numpy(), float(total))

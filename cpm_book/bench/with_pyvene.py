"""CPM_HI's training step written with pyvene, padded only to each batch's longest text."""

from typing import Any

import torch
from torch import Tensor

from cpm_book.bench.reference import PlainBatch, as_in_paper, tokenized
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.fast.losses import Targets, distillation_loss
from cpm_core.proxy.paper import interchange


def intervenable(proxy: Any) -> Any:
    """The proxy's own BERT under pyvene, with every weight trained."""
    import pyvene

    # pyvene's own swap gives every example of a batch the union of their slices.
    class SliceSwap(pyvene.Intervention):
        def forward(self, base: Tensor, source: Tensor, subspaces: Tensor, **_: Any) -> Tensor:
            return interchange(base, source, subspaces)

    representation = {
        "component": f"bert.encoder.layer[{proxy.site - 1}].output",
        "intervention": SliceSwap(embed_dim=proxy.network.width),
    }
    wrapped = pyvene.IntervenableModel(representation, model=proxy.network.model)
    proxy.network.requires_grad_(True)
    return wrapped


def pyvene_loss(wrapped: Any, proxy: Any, cache: BlackBoxCache, batch: PlainBatch) -> Tensor:
    """Like the fast step, it takes the black box's logits from the cache."""
    settings = proxy.settings
    plain: Any = as_in_paper(proxy)
    inputs = tokenized(batch._replace(counterfactuals=[]), cache.black_box, padding="longest")
    factual, hidden = plain(inputs.base)
    slices = proxy.slices[proxy.concept_of[batch.asked]]
    _, intervened = wrapped(inputs.base, [inputs.source], {"sources->base": 0}, subspaces=[slices])

    def distance(logits: Tensor, texts: list[str]) -> Tensor:
        targets = Targets.merge(cache.logits(texts), torch.arange(len(texts)), settings.temperature)
        return distillation_loss(logits, targets)

    return (
        settings.mimic_weight * distance(factual, batch.texts)
        + settings.counterfactual_weight * distance(intervened.logits, batch.counterfactuals)
        + settings.probe_weight * plain.probe_loss(hidden, batch.labels)
    )

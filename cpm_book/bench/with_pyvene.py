"""CPM_HI's training step written with pyvene, padded only to each batch's longest text."""

from typing import Any

from torch import Tensor

from cpm_book.bench.reference import PlainBatch, objective, padded, pass_by_site
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.fast.models import HiddenProxy, interchange


def intervenable(proxy: HiddenProxy) -> Any:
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


def pyvene_loss(
    wrapped: Any, proxy: HiddenProxy, cache: BlackBoxCache, batch: PlainBatch
) -> Tensor:
    """Like the fast step, it takes the black box's logits from memory."""
    base, source = (padded(cache.black_box, texts, None) for texts in (batch.texts, batch.sources))
    factual, site = pass_by_site(proxy, base)
    slices = proxy.slices[proxy.concept_of[batch.asked]]
    _, intervened = wrapped(base, [source], {"sources->base": 0}, subspaces=[slices])
    targets = [cache.logits(batch.texts), cache.logits(batch.counterfactuals)]
    return objective(proxy, batch, [factual, intervened.logits], targets, site)

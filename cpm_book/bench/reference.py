"""The recipe written plainly, as the yardstick for speed and the oracle for the fast step.

Every text is padded to 128 tokens, the black box runs at each step, and base, source and
intervention each take a whole pass through the library's own `forward`, in fp32.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from cpm_core.proxy.black_box import BlackBox
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.fast.models import EditingProxy, HiddenProxy

PADDED_LENGTH = 128
Inputs = dict[str, Tensor]


class PlainBatch(NamedTuple):
    """A row for each pair, with nothing shared."""

    texts: list[str]
    counterfactuals: list[str]
    sources: list[str]
    asked: Tensor
    labels: Tensor

    @classmethod
    def like(cls, batch: Batch, rows: np.ndarray, training: TrainingPairs) -> "PlainBatch":
        """The pairs numbered `rows`, with the sources that `batch` chose for them."""
        texts = [training.texts[number] for number in training.base[rows]]
        questions = zip(
            batch.bases.tolist(), batch.asked.tolist(), batch.sources.tolist(), strict=False
        )
        source_of = {
            (batch.texts[base], asked): batch.texts[source] for base, asked, source in questions
        }
        return cls(
            texts,
            [training.texts[number] for number in training.counterfactual[rows]],
            [
                source_of[key]
                for key in zip(texts, training.asked[rows].tolist(), strict=True)
                if source_of
            ],
            torch.tensor(training.asked[rows], device=batch.asked.device),
            torch.tensor(training.labels[training.base[rows]], device=batch.asked.device),
        )


def padded(black_box: BlackBox, texts: Sequence[str], length: int | None = PADDED_LENGTH) -> Inputs:
    """Padded to `length`, or with None to the longest text."""
    padding = "max_length" if length else "longest"
    encoded = black_box.tokenizer(
        list(texts), padding=padding, max_length=length, return_tensors="pt"
    )
    return {
        name: encoded[name].to(black_box.network.device) for name in ("input_ids", "attention_mask")
    }


def smoothed_cross_entropy(logits: Tensor, targets: Tensor, temperature: float) -> Tensor:
    student, teacher = (logits / temperature).log_softmax(-1), (targets / temperature).softmax(-1)
    return temperature**2 * F.kl_div(student, teacher, reduction="batchmean")


def pass_by_site(
    proxy: HiddenProxy, inputs: Inputs, swap: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """Logits and the site's vectors, after writing `swap = (source vectors, where)` there."""
    everyone = torch.arange(len(inputs["input_ids"]), device=proxy.network.device)
    position = (inputs["attention_mask"].sum(1) - 1) * proxy.network.causal
    seen = []

    def hook(_block: Any, _inputs: Any, output: Tensor) -> Tensor:
        place = (everyone, position) if output.ndim == 3 else (everyone,)
        seen.append(output[place])
        return output if swap is None else output.index_put(place, swap[0].where(swap[1], seen[0]))

    with proxy.network.blocks()[proxy.site - 1].register_forward_hook(hook):
        return proxy.network.model(**inputs).logits, seen[0]


def _pass_with_token(proxy: EditingProxy, inputs: Inputs, asked: Tensor) -> Tensor:
    ids, mask = inputs["input_ids"], inputs["attention_mask"]
    end = (torch.arange(len(ids), device=ids.device), mask.sum(1))
    # Any real id holds the place, until its embedding is overwritten.
    longer = {
        "input_ids": ids.index_put(end, ids[:, 0]),
        "attention_mask": mask.index_put(end, mask[:, 0]),
    }

    def hook(_block: Any, arguments: tuple) -> tuple:
        return (arguments[0].index_put(end, proxy.vectors[asked]), *arguments[1:])

    with proxy.network.blocks()[0].register_forward_pre_hook(hook):
        return proxy.network.model(**longer).logits


def _intervened(proxy: EditingProxy, black_box: BlackBox, batch: PlainBatch) -> Tensor:
    base = padded(black_box, batch.texts)
    if not isinstance(proxy, HiddenProxy):
        return _pass_with_token(proxy, base, batch.asked)
    _, sources = pass_by_site(proxy, padded(black_box, batch.sources))
    return pass_by_site(proxy, base, (sources, proxy.slices[proxy.concept_of[batch.asked]]))[0]


@torch.no_grad()
def black_box_logits(black_box: BlackBox, texts: Sequence[str]) -> Tensor:
    return black_box.network.model(**padded(black_box, texts)).logits


def objective(
    proxy: EditingProxy,
    batch: PlainBatch,
    outputs: Sequence[Tensor],
    targets: Sequence[Tensor],
    site: Tensor | None,
) -> Tensor:
    """`outputs` and `targets` are the factual logits and then the counterfactual ones."""
    settings = proxy.settings
    mimic, changed = (
        smoothed_cross_entropy(*both, settings.temperature)
        for both in zip(outputs, targets, strict=True)
    )
    loss = settings.mimic_weight * mimic + settings.counterfactual_weight * changed
    if isinstance(proxy, HiddenProxy) and site is not None:
        for labels, owned in zip(batch.labels.T, proxy.slices, strict=True):
            known = labels >= 0
            total = F.cross_entropy(
                proxy.probe(site[known][:, owned]), proxy.value_of[labels[known]], reduction="sum"
            )
            loss = loss + settings.probe_weight * total / len(labels)
    return loss


def reference_loss(proxy: EditingProxy, black_box: BlackBox, batch: PlainBatch) -> Tensor:
    targets = [black_box_logits(black_box, texts) for texts in (batch.texts, batch.counterfactuals)]
    base = padded(black_box, batch.texts)
    factual, site = (
        pass_by_site(proxy, base)
        if isinstance(proxy, HiddenProxy)
        else (proxy.network.model(**base).logits, None)
    )
    return objective(proxy, batch, [factual, _intervened(proxy, black_box, batch)], targets, site)


@torch.no_grad()
def reference_effects(proxy: EditingProxy, black_box: BlackBox, batch: PlainBatch) -> Tensor:
    """A separate explanation for each row."""
    return _intervened(proxy, black_box, batch).softmax(-1) - black_box_logits(
        black_box, batch.texts
    ).softmax(-1)

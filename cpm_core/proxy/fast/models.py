"""CPM_IN and CPM_HI. Each runs a text up to its site, edits one token there, and runs on."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.fast.base import Proxy
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.fast.losses import distillation_loss
from cpm_core.proxy.fast.lstm import LSTM
from cpm_core.proxy.fast.packed import Packed, pick
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.plus import PlusProxy
from cpm_core.proxy.settings import Settings


def interchange(base: Tensor, source: Tensor, slices: Tensor) -> Tensor:
    """The one swap: `base`, holding `source`'s values wherever `slices` is True."""
    return torch.where(slices, source, base)


class EditingProxy(Proxy):
    """The paper's two proxies, which differ in where and how they edit."""

    site: int

    @abstractmethod
    def edit(self, states: Packed, bases: Tensor, asked: Tensor, vectors: Tensor) -> Packed:
        """Add a sequence for each question: `bases[i]` under `asked[i]`, by way of `vectors[i]`."""

    def reach_site(self, cache: BlackBoxCache, texts: Sequence[str]) -> Packed:
        return self.network.advance(cache.states(texts, self.network), cache.depth, self.site)

    def forward_from_site(
        self, states: Packed, factual: int, bases: Tensor, asked: Tensor, vectors: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Logits for the first `factual` texts as they are, and for each question, in one pass."""
        texts = len(states.lengths)
        wanted = torch.tensor([*range(factual), *range(texts, texts + len(bases))])
        logits = self.network.logits(
            self.edit(states, bases, asked, vectors).take(wanted), self.site
        )
        return logits[:factual], logits[factual:]

    def loss(self, cache: BlackBoxCache, batch: Batch) -> Tensor:
        states, weights = self.reach_site(cache, batch.texts), self.settings
        vectors = self.training_vectors(states, batch)
        factual, counterfactual = self.forward_from_site(
            states, len(batch.labels), batch.bases, batch.asked, vectors
        )
        return (
            weights.mimic_weight * distillation_loss(factual, batch.factual)
            + weights.counterfactual_weight
            * distillation_loss(counterfactual, batch.counterfactual)
            + weights.probe_weight * self.probe_loss(states, batch)
        )

    @abstractmethod
    def training_vectors(self, states: Packed, batch: Batch) -> Tensor: ...

    def probe_loss(self, states: Packed, batch: Batch) -> Tensor | float:
        return 0.0

    def forward_batch(
        self,
        cache: BlackBoxCache,
        texts: Sequence[str],
        bases: Tensor,
        asked: Tensor,
        vectors: Tensor,
    ) -> tuple[Tensor, Tensor]:
        return self.forward_from_site(
            self.reach_site(cache, texts), len(texts), bases, asked, vectors
        )


class InputProxy(EditingProxy):
    """CPM_IN (Equation 1): a learned token for each intervention is appended to the text.

    The token joins at the input of the first trained block.
    """

    title = "CPM_IN"

    def __init__(
        self, black_box: BlackBox, interventions: Interventions, settings: Settings
    ) -> None:
        super().__init__(black_box, interventions, settings)
        self.site = settings.frozen
        self.vectors = nn.Parameter(torch.randn(len(interventions.listed), self.network.width))

    @torch.no_grad()
    def prepare(self, cache: BlackBoxCache, training: TrainingPairs, seed: int) -> None:
        """Make the random tokens as large as real ones, whose size varies widely between models."""
        self.vectors *= self.reach_site(cache, training.texts[:16]).rows.std(-1).median()

    def edit(self, states: Packed, bases: Tensor, asked: Tensor, vectors: Tensor) -> Packed:
        return states.with_edits(bases, states.lengths[bases], vectors)

    def training_vectors(self, states: Packed, batch: Batch) -> Tensor:
        return self.vectors.index_select(0, batch.asked)


class HiddenProxy(EditingProxy):
    """CPM_HI (Equation 2): each concept owns a slice of the vector that the head will read."""

    title, needs_sources = "CPM_HI", True
    slices: Tensor  # (concepts, width): True in the dimensions that a concept owns

    def __init__(
        self, black_box: BlackBox, interventions: Interventions, settings: Settings
    ) -> None:
        super().__init__(black_box, interventions, settings)
        self.site = settings.site
        width, concepts = self.network.width, len(interventions.values)
        widest = min(64, width // concepts) if isinstance(self.network, LSTM) else width // concepts
        self.slice_width = settings.slice_width or widest
        if not 0 < self.slice_width * concepts <= width:
            raise InputError(
                f"{concepts} slices of {max(1, self.slice_width)} do not fit in this model's "
                f"{width} dimensions. Lower slice_width, or use fewer concepts."
            )
        owner = torch.arange(width) // self.slice_width
        self.slices = nn.Buffer(owner == torch.arange(concepts)[:, None], persistent=False)
        self.vectors = nn.Buffer(torch.zeros(len(interventions.listed), width))
        self.probe = nn.Sequential(
            nn.Dropout(settings.dropout),
            nn.Linear(self.slice_width, self.slice_width),
            nn.Tanh(),
            nn.Dropout(settings.dropout),
            nn.Linear(self.slice_width, int(self.value_of.max()) + 1),
        )

    def prepare(self, cache: BlackBoxCache, training: TrainingPairs, seed: int) -> None:
        self._sources = training.draw_sources(self.settings.source_count, seed)

    def concept_slices(self) -> dict[str, tuple[int, Tensor]]:
        concepts = self.interventions.values
        return {name: (self.site, self.slices[number]) for number, name in enumerate(concepts)}

    def refresh(self, cache: BlackBoxCache) -> None:
        self.store_sources(cache, self._sources)

    def edit(self, states: Packed, bases: Tensor, asked: Tensor, vectors: Tensor) -> Packed:
        own = pick(self.network.readout(states), bases)
        swapped = interchange(own, vectors, self.slices[self.concept_of[asked]])
        return states.with_edits(bases, self.network.read_at(states)[bases], swapped)

    def training_vectors(self, states: Packed, batch: Batch) -> Tensor:
        return pick(self.network.readout(states), batch.sources)

    def read_concepts(self, vectors: Tensor) -> Tensor:
        """The shared probe's (texts, concepts, values) logits."""
        owned = vectors[:, : len(self.slices) * self.slice_width]
        return self.probe(owned.unflatten(1, (len(self.slices), self.slice_width)))

    def probe_loss(self, states: Packed, batch: Batch) -> Tensor:
        logits = self.read_concepts(self.network.readout(states)[: len(batch.labels)])
        return self.label_loss(logits, batch)

    @torch.no_grad()
    def site_vectors(self, cache: BlackBoxCache, texts: Sequence[str]) -> Tensor:
        """(texts, width): what each text would lend as a source."""
        vectors = self.vectors.new_empty(len(texts), self.network.width)
        for rows in cache.batches(texts, "Reading sources"):
            vectors[rows] = self.network.readout(
                self.reach_site(cache, [texts[row] for row in rows])
            )
        return vectors

    def store_sources(self, cache: BlackBoxCache, sources: Sequence[Sequence[str]]) -> None:
        """Keep the mean site vector of each intervention's sources, and none of their words."""
        vectors = self.site_vectors(cache, [text for texts in sources for text in texts])
        parts = vectors.split([len(texts) for texts in sources])
        self.vectors = torch.stack([part.mean(0) for part in parts])


PROXIES: dict[str, type[Proxy]] = {"hi": HiddenProxy, "in": InputProxy, "plus": PlusProxy}

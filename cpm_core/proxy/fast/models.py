"""CPM_IN and CPM_HI, made quick. Each runs a text to its site, edits one token, and runs on."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache
from cpm_core.proxy.fast.base import Proxy, Questions
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.fast.losses import distillation_loss
from cpm_core.proxy.networks.packed import Packed, pick
from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.paper import interchange, new_probe
from cpm_core.proxy.settings import Settings


class EditingProxy(Proxy):
    """The paper's two proxies, which differ in where and how they edit."""

    site: int  # the number of blocks below the edit

    @abstractmethod
    def edit(self, states: Packed, questions: Questions) -> Packed:
        """`states`, followed by an edited sequence for each question."""

    def forward_to_site(self, cache: BlackBoxCache, texts: Sequence[str]) -> Packed:
        return self.network.advance(cache.states(texts, self.network), cache.depth, self.site)

    def forward_from_site(
        self, states: Packed, factual: int, questions: Questions
    ) -> tuple[Tensor, Tensor]:
        """Logits for the first `factual` texts as they are, and for each question, in one pass."""
        texts = len(states.lengths)
        wanted = torch.tensor([*range(factual), *range(texts, texts + len(questions.bases))])
        logits = self.network.logits(self.edit(states, questions).take(wanted), self.site)
        return logits[:factual], logits[factual:]

    def forward_batch(
        self, cache: BlackBoxCache, texts: Sequence[str], questions: Questions
    ) -> tuple[Tensor, Tensor]:
        return self.forward_from_site(self.forward_to_site(cache, texts), len(texts), questions)

    def distillation(self, states: Packed, batch: Batch, vectors: Tensor) -> Tensor:
        """λ1 · L_Mimic + λ2 · (Equation 1 or 2)."""
        if self.settings.counterfactual_weight == 0:
            # The questions are most of a step's work, and would count for nothing.
            bases = states.take(torch.arange(len(batch.label_ids)))
            factual = self.network.logits(bases, self.site)
            return self.settings.mimic_weight * distillation_loss(factual, batch.factual)
        questions = Questions(batch.bases, batch.intervention_ids, vectors)
        factual, intervened = self.forward_from_site(states, len(batch.label_ids), questions)
        mimic = self.settings.mimic_weight * distillation_loss(factual, batch.factual)
        counterfactual = distillation_loss(intervened, batch.counterfactual)
        return mimic + self.settings.counterfactual_weight * counterfactual


class InputProxy(EditingProxy):
    """CPM_IN: a learned token joins the text at the input of the first trained block."""

    def __init__(self, black_box: BlackBox, known: Interventions, settings: Settings) -> None:
        super().__init__(black_box, known, settings)
        self.site = settings.frozen
        self.vectors = nn.Parameter(torch.randn(len(known.listed), self.network.width))

    @torch.no_grad()
    def prepare(self, cache: BlackBoxCache, training: TrainingPairs, seed: int) -> None:
        """Make the random tokens as large as real ones, whose size varies widely between models."""
        self.vectors *= self.forward_to_site(cache, training.texts[:16]).rows.std(-1).median()

    def edit(self, states: Packed, questions: Questions) -> Packed:
        ends = states.lengths[questions.bases]
        return states.with_edits(questions.bases, ends, questions.vectors)

    def loss(self, cache: BlackBoxCache, batch: Batch) -> Tensor:
        states = self.forward_to_site(cache, batch.texts)
        return self.distillation(states, batch, pick(self.vectors, batch.intervention_ids))


class HiddenProxy(EditingProxy):
    """CPM_HI: each concept owns a slice of the vector that the head will read."""

    needs_sources = True
    slices: Tensor  # (concepts, width): True in the dimensions that a concept owns

    def __init__(self, black_box: BlackBox, known: Interventions, settings: Settings) -> None:
        super().__init__(black_box, known, settings)
        self.site = settings.site
        width = self.network.width
        concepts = len(known.values)
        default_width = min(width // concepts, self.network.widest_slice or width)
        self.slice_width = settings.slice_width or default_width
        if not 0 < self.slice_width * concepts <= width:
            raise InputError(
                f"{concepts} slices of {max(1, self.slice_width)} do not fit in this model's "
                f"{width} dimensions. Lower slice_width, or use fewer concepts."
            )
        owner = torch.arange(width) // self.slice_width
        self.slices = nn.Buffer(owner == torch.arange(concepts)[:, None], persistent=False)
        self.vectors = nn.Buffer(torch.zeros(len(known.listed), width))
        self.probe = new_probe(self.slice_width, int(self.value_of.max()) + 1, settings.dropout)

    def prepare(self, cache: BlackBoxCache, training: TrainingPairs, seed: int) -> None:
        self.sources = training.draw_sources(self.settings.source_count, seed)

    def refresh(self, cache: BlackBoxCache) -> None:
        """Keep the mean site vector of each intervention's sources. Their words are never saved."""
        vectors = self.site_vectors(cache, [text for texts in self.sources for text in texts])
        parts = vectors.split([len(texts) for texts in self.sources])
        self.vectors = torch.stack([part.mean(0) for part in parts])

    def edit(self, states: Packed, questions: Questions) -> Packed:
        hidden = pick(self.network.readout(states), questions.bases)
        slices = self.slices[self.concept_of[questions.intervention_ids]]
        swapped = interchange(hidden, questions.vectors, slices)
        positions = self.network.read_at(states)[questions.bases]
        return states.with_edits(questions.bases, positions, swapped)

    def loss(self, cache: BlackBoxCache, batch: Batch) -> Tensor:
        states = self.forward_to_site(cache, batch.texts)
        total = self.distillation(states, batch, pick(self.network.readout(states), batch.sources))
        logits = self.read_concepts(self.network.readout(states)[: len(batch.label_ids)])
        return total + self.settings.probe_weight * self.label_loss(logits, batch)

    def read_concepts(self, vectors: Tensor) -> Tensor:
        """The shared probe's (texts, concepts, values) logits."""
        owned = vectors[:, : len(self.slices) * self.slice_width]
        return self.probe(owned.unflatten(1, (len(self.slices), self.slice_width)))

    @torch.no_grad()
    def site_vectors(self, cache: BlackBoxCache, texts: Sequence[str]) -> Tensor:
        """(texts, width): each text's hidden state at the site, which it gives as a source."""
        vectors = self.vectors.new_empty(len(texts), self.network.width)
        for rows in cache.batches(texts, "Reading sources"):
            states = self.forward_to_site(cache, [texts[row] for row in rows])
            vectors[rows] = self.network.readout(states)
        return vectors

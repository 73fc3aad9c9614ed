"""The paper's model B, which predicts a text's concept labels for the two learners."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from cpm_book.baselines.base import TrainingData
from cpm_book.models.fine_tuning import task_over_rows, train_part
from cpm_core.proxy.fast.base import trainable_copy
from cpm_core.proxy.hardware import send
from cpm_core.proxy.plus import Pools
from cpm_core.proxy.training import seeded


class ConceptReader(nn.Module):
    """A copy of the black box's encoder, with a head for each concept."""

    concept_of: Tensor

    def __init__(self, evidence: TrainingData) -> None:
        super().__init__()
        self.cache, owners = evidence.cache, evidence.interventions.concept_numbers
        self.network = trainable_copy(self.cache.black_box.network, evidence.settings)
        self.concept_of = nn.Buffer(torch.tensor(owners))
        self.pools = Pools(self.network.width, owners.max() + 1)
        self.head = nn.Linear(self.pools.width, len(owners))
        self._read: dict[str, np.ndarray] = {}

    def forward(self, texts: Sequence[str]) -> Tensor:
        """(texts, concepts, interventions) logits, with -inf for another concept's values."""
        top = max(self.cache.depth + 1, self.network.depth - 1)
        states = self.network.tokens(self.cache.states(texts, self.network), self.cache.depth, top)
        logits = self.head(self.pools(states)).float()
        concepts = torch.arange(logits.shape[1], device=logits.device)
        return logits.masked_fill(self.concept_of != concepts[:, None], -torch.inf)

    @torch.no_grad()
    def chances(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, concepts, interventions)."""
        new = [text for text in dict.fromkeys(texts) if text not in self._read]
        for rows in self.cache.batches(new, "Reading concepts"):
            some = [new[row] for row in rows]
            self._read.update(zip(some, self(some).softmax(-1).cpu().numpy(), strict=True))
        return np.stack([self._read[text] for text in texts])


def concept_reader(evidence: TrainingData) -> ConceptReader:
    """Fit on the black box's own training texts alone, so every setting shares one."""
    key = (ConceptReader, evidence.settings, evidence.seed)
    if key not in evidence.shared:
        evidence.shared[key] = _trained(evidence)
    return evidence.shared[key]


def _trained(evidence: TrainingData) -> ConceptReader:
    observed, device = evidence.texts["observed"], evidence.cache.black_box.network.device
    texts, labels = list(evidence.texts["text"][observed]), torch.tensor(evidence.labels[observed])
    with seeded(evidence.seed):
        reader = ConceptReader(evidence).to(device)
    evidence.cache.warm(texts)

    def loss(rows: np.ndarray) -> Tensor:
        logits = reader([texts[row] for row in rows]).flatten(0, 1)
        wanted = send(labels[rows].flatten(), device)
        total = nn.functional.cross_entropy(logits, wanted, ignore_index=-1, reduction="sum")
        return total / len(wanted)

    size = evidence.settings.batch_size
    task = task_over_rows("Training the concept reader", len(texts), size, loss)
    train_part(reader, task, evidence.settings, evidence.seed, evidence.checkpoint_for("reader"))
    return reader

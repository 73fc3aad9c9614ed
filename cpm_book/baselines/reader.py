"""The paper's model B, which predicts a text's concept labels for the two learners."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from cpm_book.baselines.base import TrainingData
from cpm_book.models.fine_tuning import task_over_rows, train_part
from cpm_core.proxy.fast.base import trainable_copy
from cpm_core.proxy.networks.hardware import send
from cpm_core.proxy.plus.model import Pools
from cpm_core.proxy.training import seeded


class ConceptReader(nn.Module):
    """A copy of the black box's encoder, with a head for each concept."""

    concept_of: Tensor

    def __init__(self, data: TrainingData) -> None:
        super().__init__()
        self.cache = data.cache
        owners = data.interventions.concept_numbers
        self.network = trainable_copy(self.cache.black_box.network, data.settings)
        self.concept_of = nn.Buffer(torch.tensor(owners))
        self.pools = Pools(self.network.width, owners.max() + 1)
        self.head = nn.Linear(self.pools.width, len(owners))

    def forward(self, texts: Sequence[str]) -> Tensor:
        """(texts, concepts, interventions) logits, with -inf for another concept's values."""
        top = max(self.cache.depth + 1, self.network.depth - 1)
        states = self.network.tokens(self.cache.states(texts, self.network), self.cache.depth, top)
        logits = self.head(self.pools(states)).float()
        concepts = torch.arange(logits.shape[1], device=logits.device)
        return logits.masked_fill(self.concept_of != concepts[:, None], -torch.inf)

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, concepts, interventions), once training is over."""
        return self.cache.cached(self, texts, lambda some: self(some).softmax(-1)).cpu().numpy()


def concept_reader(data: TrainingData) -> ConceptReader:
    """Fit on the black box's own training texts alone, so every setting shares one."""
    key = (ConceptReader, data.settings, data.seed)
    if key in data.shared:
        return data.shared[key]
    observed = data.texts["observed"]
    texts = list(data.texts["text"][observed])
    labels = torch.tensor(data.labels[observed])
    device = data.cache.black_box.network.device
    with seeded(data.seed):
        reader = ConceptReader(data).to(device)
    data.cache.warm(texts)

    def loss(rows: np.ndarray) -> Tensor:
        logits = reader([texts[row] for row in rows]).flatten(0, 1)
        wanted = send(labels[rows].flatten(), device)
        total = nn.functional.cross_entropy(logits, wanted, ignore_index=-1, reduction="sum")
        return total / len(wanted)

    size = data.settings.batch_size
    task = task_over_rows("Training the concept reader", len(texts), size, loss)
    train_part(reader, task, data.settings, data.seed, data.checkpoint_for("reader"))
    data.shared[key] = reader
    return reader

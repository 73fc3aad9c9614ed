"""Learning which clause carries which concept from the labels of whole texts.

This is multiple-instance learning. Each clause gets odds for each value of each concept, against
"not mentioned". A text's odds are the sum of its clauses' odds, and only those meet a label.
"""

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_core.proxy.pairs import Interventions
from cpm_core.proxy.splice.labels import BLANK, NOT_MENTIONED

FOLDS = 5
HIDDEN = 48
STEPS = 300
BATCH_TEXTS = 48
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.1
DROPOUT = 0.3
# Without a cost on marking a clause, the clauses of a correlated concept would be marked too.
MARK_COST = 0.05
REPEAT_COST = 0.05  # for saying in a second clause what one clause has said
WARM_UP = STEPS // 3  # steps in which only the first guesses may account for a label
COUNTERPARTS = 20  # texts with another label, which a clause is compared with
# The chance of any label at all. Without it, some innocent clause must explain each wrong one.
LABEL_NOISE = 0.05


class Tagger(nn.Module):
    """A small network for each fold of the texts, which is trained on the other folds."""

    def __init__(self, vectors: Tensor, mentions: Interventions) -> None:
        super().__init__()
        self.centre = vectors.mean(0)
        self.scale = (vectors - self.centre).square().mean().sqrt().clamp(min=1e-6)
        self.concept_of = mentions.concept_numbers
        self.name_of = mentions.value_numbers
        self.membership = F.one_hot(torch.tensor(self.concept_of)).float()  # (values, concepts)
        # A value's logit adds three outputs: its own, its concept's and its name's. So what
        # "negative" sounds like is learned once, from the labels of every concept.
        names = F.one_hot(torch.tensor(self.name_of))
        self.parts = torch.cat([torch.eye(len(names)), self.membership, names], dim=1).T
        self.first = nn.Linear(vectors.shape[1], FOLDS * HIDDEN)
        self.second = nn.Parameter(0.02 * torch.randn(FOLDS, HIDDEN, len(self.parts)))
        self.bias = nn.Parameter(torch.full((FOLDS, 1, len(names)), -3.0))

    def forward(self, vectors: Tensor) -> Tensor:
        """(clauses, width) vectors to (folds, clauses, values) log odds."""
        inputs = F.dropout((vectors - self.centre) / self.scale, DROPOUT, self.training)
        hidden = F.gelu(self.first(inputs)).unflatten(1, (FOLDS, HIDDEN)).transpose(0, 1)
        return (hidden @ self.second @ self.parts + self.bias).clamp(-30, 30)

    def loss(self, vectors: Tensor, owners: Tensor, labels: Tensor, allowed: Tensor) -> Tensor:
        """(folds, texts). `owners` is each clause's text, and `labels` is (texts, concepts).

        `allowed` is (clauses, concepts): whether the clause may account for its text's label.
        """

        def per_text(values: Tensor) -> Tensor:
            return torch.zeros(FOLDS, len(labels), values.shape[-1]).index_add(1, owners, values)

        odds = self(vectors).exp()
        own_values = labels.clamp(min=0).expand(FOLDS, -1, -1)
        wanted = per_text(odds * allowed[:, self.concept_of]).gather(2, own_values)
        mentioned = odds @ self.membership
        total = per_text(mentioned).log1p()
        chance = torch.where(labels >= 0, wanted, 1) / total.exp()
        surprise = -(chance + LABEL_NOISE).log()
        marks = per_text(mentioned / (1 + mentioned))
        repeats = per_text(mentioned.log1p()) - total
        return (surprise + MARK_COST * marks + REPEAT_COST * repeats).mul(labels != BLANK).sum(-1)

    def chances(self, odds: np.ndarray) -> np.ndarray:
        """Each value's probability. What a concept's values leave over is "not mentioned"."""
        return odds / (1 + self.by_concept(odds))[..., self.concept_of]

    def by_concept(self, values: np.ndarray) -> np.ndarray:
        """The sum over each concept's values."""
        return values @ self.membership.numpy()

    def likeliest(self, odds: np.ndarray) -> np.ndarray:
        """(..., concepts): the number of each concept's likeliest value, or NOT_MENTIONED."""
        own = odds[..., None] * self.membership.numpy()
        return np.where(own.max(-2) > 1, own.argmax(-2), NOT_MENTIONED)


def first_guesses(vectors: list[np.ndarray], labels: np.ndarray) -> list[Tensor]:
    """For each text, (clauses, concepts): True for the clause that does most for each label.

    Training favours whichever clause it marks first, and that may be one of a topic that only goes
    with the concept. A linear model of whole texts weighs all clauses at once, so it goes first.
    """
    sums = np.array([one.sum(0) for one in vectors])
    guesses = [torch.ones(len(one), labels.shape[1], dtype=torch.bool) for one in vectors]
    for concept, column in enumerate(labels.T):
        rows = np.flatnonzero(column != BLANK)
        values, numbers = np.unique(column[rows], return_inverse=True)
        weights = RidgeCV(np.logspace(-2, 2, 5)).fit(sums[rows], np.eye(len(values))[numbers]).coef_
        for number, weight in enumerate(weights):
            others = [vectors[row] for row in rows[numbers != number][:COUNTERPARTS]]
            for row in rows[numbers == number]:
                scores = vectors[row] @ weight
                # If every text has a clause of each topic, a topic's own score is arbitrary.
                if NOT_MENTIONED not in values:
                    scores -= _counterparts(vectors[row], others) @ weight
                guesses[row][:, concept] = torch.arange(len(scores)) == scores.argmax()
    return guesses


def _counterparts(clauses: np.ndarray, texts: list[np.ndarray]) -> np.ndarray:
    """For each clause, the mean over the texts of their clause that is nearest to it."""
    return np.mean([text[(clauses @ text.T).argmax(1)] for text in texts], axis=0)


def train_tagger(
    vectors: list[np.ndarray], labels: np.ndarray, mentions: Interventions, twins: np.ndarray
) -> tuple[Tagger, list[np.ndarray]]:
    """The tagger, and each text's (clauses, values) odds from the network that did not see it.

    `vectors` has each text's (clauses, width) array. Each text goes into the fold of the text that
    `twins` numbers.
    """
    by_text = [torch.tensor(one) for one in vectors]
    guesses = first_guesses(vectors, labels)
    folds = torch.randperm(len(labels))[twins] % FOLDS
    trains_on = torch.arange(FOLDS)[:, None] != folds
    tagger = Tagger(torch.cat(by_text), mentions)
    optimiser = torch.optim.AdamW(tagger.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, STEPS)
    for step in range(STEPS):
        texts = torch.randperm(len(labels))[:BATCH_TEXTS].tolist()
        batch = [by_text[text] for text in texts]
        owners = torch.repeat_interleave(torch.tensor([len(one) for one in batch]))
        allowed = torch.cat([guesses[text] for text in texts]) | (step >= WARM_UP)
        batch_labels = torch.tensor(labels[texts])
        losses = tagger.loss(torch.cat(batch), owners, batch_labels, allowed)
        optimiser.zero_grad()
        (losses * trains_on[:, texts]).mean().backward()
        optimiser.step()
        schedule.step()
    tagger.eval().requires_grad_(False)
    odds = tagger(torch.cat(by_text)).exp().split([len(one) for one in by_text], dim=1)
    return tagger, [one[fold].numpy() for one, fold in zip(odds, folds, strict=True)]

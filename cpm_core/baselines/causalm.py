"""CausaLM (Feder et al., 2021): a language model trained to forget one concept."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cpm_core.baselines.base import Baseline
from cpm_core.proxy.hardware import send
from cpm_core.proxy.loading import open_language_model
from cpm_core.proxy.training import Task, seeded, train_part

MASKED_SHARE, _IGNORED = 0.15, -100


def reverse_gradient(values: Tensor, weight: float) -> Tensor:
    """The same values, whose gradient flows back times -`weight`."""
    return values.detach() + weight * (values.detach() - values)


class Forgetter(nn.Module):
    """A pretrained language model, with an adversary and a control reading its mean token."""

    def __init__(self, pretrained: str, values: int) -> None:
        super().__init__()
        self.network, self.tokenizer, self.causal = open_language_model(pretrained)
        self.network.loss_type = "ForCausalLM" if self.causal else "ForMaskedLM"
        width = self.network.config.hidden_size
        self.adversary, self.control = nn.Linear(width, values), nn.Linear(width, values)

    def read(self, texts: Sequence[str], learn: bool = False) -> tuple[Tensor, Tensor | None]:
        """Each text's mean state, and if `learn`, the language model's own loss."""
        # Texts of like length go together, or more than half of the work would be on padding.
        order, size = np.argsort([len(text) for text in texts], kind="stable"), 8 if learn else 64
        groups = np.split(order, range(size, len(order), size))
        means, losses, counts = zip(
            *(self._read_together([texts[row] for row in rows], learn) for rows in groups),
            strict=True,
        )
        loss = torch.stack(losses).sum() / sum(counts) if any(counts) else None
        return torch.cat(means)[order.argsort()], loss

    def _read_together(self, texts: list[str], learn: bool) -> tuple[Tensor, Tensor, int]:
        """The mean states, the summed loss on the guessed tokens, and how many those are."""
        encoded = self.tokenizer(texts, return_special_tokens_mask=True)
        ids, marker, filled = (
            pad_sequence([torch.tensor(one) for one in encoded[name]], batch_first=True)
            for name in ("input_ids", "special_tokens_mask", "attention_mask")
        )
        guessed = (filled == 1) & (marker == 0)
        if learn and not self.causal:
            guessed &= torch.rand(ids.shape) < MASKED_SHARE
        wanted = ids.where(guessed, _IGNORED)
        if learn and not self.causal:
            ids = ids.where(~guessed, self.tokenizer.mask_token_id or self.tokenizer.unk_token_id)
        count = int(guessed[:, int(self.causal) :].sum()) if learn else 0
        ids, filled, wanted = (send(one, self.network.device) for one in (ids, filled, wanted))
        if count:
            result = self.network(
                ids, attention_mask=filled, labels=wanted, output_hidden_states=True
            )
            states, loss = result.hidden_states[-1], count * result.loss
        else:
            states = self.network.base_model(ids, attention_mask=filled)[0]
            loss = states.new_zeros(())
        return (states * filled[..., None]).sum(1) / filled.sum(1, keepdim=True), loss, count

    @torch.no_grad()
    def features(self, texts: Sequence[str]) -> np.ndarray:
        return self.read(texts)[0].cpu().double().numpy()


class CausaLM(Baseline):
    """A classifier on the forgetful model, less one on a model trained alike with no adversary.

    It never consults the black box, and it ignores the value that it is asked about.
    """

    def fit(self) -> None:
        # The control is the concept with the most labels, or the next where that one is treated.
        by_labels = np.argsort(-(self.evidence.labels >= 0).sum(0), kind="stable")
        self.factual = self._classifier(None, by_labels[0])
        self.treated = [
            self._classifier(concept, next((c for c in by_labels if c != concept), None))
            for concept in range(len(by_labels))
        ]

    def _classifier(
        self, treated: int | None, control: int | None
    ) -> Callable[[list[str]], np.ndarray]:
        evidence, settings = self.evidence, self.evidence.settings
        texts, device = list(evidence.texts["text"]), evidence.trunk.black_box.network.device
        with seeded(evidence.seed):
            model = Forgetter(evidence.pretrained, len(self.concept_of)).to(device)

        def error(logits: Tensor, rows: np.ndarray, concept: int) -> Tensor:
            labels = send(torch.tensor(evidence.labels[rows, concept]), device)
            return F.cross_entropy(logits, labels, ignore_index=-1, reduction="sum") / len(rows)

        def loss(rows: np.ndarray) -> Tensor:
            states, language = model.read([texts[row] for row in rows], learn=True)
            total = 0 * states.sum() if language is None else language
            if control is not None:
                total = total + error(model.control(states), rows, control)
            if treated is not None:
                opposed = reverse_gradient(states, settings.adversary_weight)
                total = total + error(model.adversary(opposed), rows, treated)
            return total

        task = Task.over_rows("Training CausaLM", len(texts), settings.batch_size, loss)
        checkpoint = evidence.checkpoint_for("factual" if treated is None else f"concept{treated}")
        train_part(model, task, settings, evidence.seed, checkpoint)
        features = model.features(texts)
        if treated is not None:
            guesses = model.adversary(send(torch.tensor(features).float(), device))
            # The less of the concept is left, the higher this ends.
            left = error(guesses, np.arange(len(texts)), treated).item()
            concept = list(self.interventions.values)[treated]
            self.notes.setdefault("adversary_loss", {})[concept] = left
        head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
        head.fit(features, evidence.texts["label"])
        columns = np.eye(len(evidence.trunk.black_box.classes))[head.classes_]
        return lambda some: head.predict_proba(model.features(some)) @ columns

    def estimate(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        return self.treated[self.concept_of[asked]](texts) - self.factual(texts)

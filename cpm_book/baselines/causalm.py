"""CausaLM (Feder et al., 2021): a language model trained to forget one concept."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.nn import functional as F

from cpm_book.baselines.base import Baseline
from cpm_book.models.backbones import open_language_model
from cpm_book.models.fine_tuning import task_over_rows, train_part
from cpm_core.proxy.fast.families import family_of
from cpm_core.proxy.fast.network import Transformer
from cpm_core.proxy.fast.packed import pick
from cpm_core.proxy.hardware import send
from cpm_core.proxy.training import seeded

MASKED_SHARE, _TEXTS_AT_ONCE = 0.15, 32


def reverse_gradient(values: Tensor, weight: float) -> Tensor:
    """The same values, whose gradient flows back times -`weight`."""
    return values.detach() + weight * (values.detach() - values)


class Forgetter(nn.Module):
    """A pretrained language model, with an adversary and a control reading its mean token."""

    def __init__(self, pretrained: str, values: int) -> None:
        super().__init__()
        model, self.tokenizer = open_language_model(pretrained)
        network = family_of(model.config.model_type)(model)
        assert isinstance(network, Transformer)
        self.network = network
        self.adversary, self.control = (nn.Linear(network.width, values) for _ in range(2))
        self._features: dict[str, np.ndarray] = {}

    def read(self, texts: Sequence[str], learn: bool = False) -> tuple[Tensor, Tensor | None]:
        """Each text's mean state, and if `learn`, the language model's own loss."""
        network, encoded = (
            self.network,
            self.tokenizer(list(texts), return_special_tokens_mask=True),
        )
        lengths = [len(one) for one in encoded["input_ids"]]
        ids, marker = (
            torch.tensor([*chain(*encoded[name])]) for name in ("input_ids", "special_tokens_mask")
        )
        guessed, shown = (marker == 0) & learn, ids
        if network.causal:
            guessed[np.cumsum([0, *lengths[:-1]])] = False
        elif learn:
            guessed &= torch.rand(len(ids)) < MASKED_SHARE
            shown = ids.where(~guessed, self.tokenizer.mask_token_id or self.tokenizer.unk_token_id)
        blocks = network.tokens(network.embed(shown.split(lengths)), 0, network.depth)
        states = network.normalised(torch.cat(blocks.split()))
        means = torch.stack([one.mean(0) for one in states.split(lengths)])
        if not guessed.any():
            return means, None
        # A causal model guesses a token from the place before it, and a masked one from its own.
        logits = network.lm_head(pick(states, guessed.nonzero()[:, 0] - int(network.causal)))
        return means, F.cross_entropy(logits, send(ids[guessed], network.device))

    @torch.no_grad()
    def features(self, texts: Sequence[str]) -> np.ndarray:
        """The mean states, once training is over. No text is read twice."""
        new = sorted(set(texts) - set(self._features), key=lambda text: (len(text), text))
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            some = new[start : start + _TEXTS_AT_ONCE]
            self._features.update(zip(some, self.read(some)[0].cpu().double().numpy(), strict=True))
        return np.stack([self._features[text] for text in texts])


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
        texts, device = list(evidence.texts["text"]), evidence.cache.black_box.network.device
        with seeded(evidence.seed):
            model = Forgetter(evidence.pretrained, len(self.concept_of)).to(device)
        model.network.freeze(settings.frozen)
        model.network.set_dropout(settings.dropout)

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

        task = task_over_rows("Training CausaLM", len(texts), settings.batch_size, loss)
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
        columns = np.eye(len(evidence.cache.black_box.classes))[head.classes_]
        return lambda some: head.predict_proba(model.features(some)) @ columns

    def estimate(self, texts: list[str], asked: int, gold: pd.DataFrame) -> np.ndarray:
        return self.treated[self.concept_of[asked]](texts) - self.factual(texts)

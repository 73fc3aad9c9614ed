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
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.networks.families import family_of
from cpm_core.proxy.networks.hardware import send
from cpm_core.proxy.networks.packed import pick
from cpm_core.proxy.training import seeded

MASKED_SHARE = 0.15
# For each family, the modules that take a token's final state to logits over the vocabulary.
_LM_HEADS = {
    "bert": ["cls"],
    "roberta": ["lm_head"],
    "gpt2": ["lm_head"],
    "distilbert": ["vocab_transform", "activation", "vocab_layer_norm", "vocab_projector"],
}


def reverse_gradient(values: Tensor, weight: float) -> Tensor:
    """The same values, whose gradient flows back times -`weight`."""
    return values.detach() + weight * (values.detach() - values)


class AdversarialLanguageModel(nn.Module):
    """A pretrained language model, with an adversary and a control reading its mean token."""

    def __init__(self, pretrained: str, values: int) -> None:
        super().__init__()
        model, self.tokenizer = open_language_model(pretrained)
        self.network = family_of(model.config.model_type)(model)
        self.adversary = nn.Linear(self.network.width, values)
        self.control = nn.Linear(self.network.width, values)

    def lm_head(self, states: Tensor) -> Tensor:
        model = self.network.model
        for name in _LM_HEADS[model.config.model_type]:
            states = model.get_submodule(name)(states)
        return states

    def read(self, texts: Sequence[str], learn: bool = False) -> tuple[Tensor, Tensor | None]:
        """Each text's mean state, and if `learn`, the language model's own loss."""
        network = self.network
        encoded = self.tokenizer(list(texts), return_special_tokens_mask=True)
        lengths = [len(one) for one in encoded["input_ids"]]
        ids = torch.tensor([*chain(*encoded["input_ids"])])
        is_marker = torch.tensor([*chain(*encoded["special_tokens_mask"])]) == 1
        predicted = ~is_marker & learn  # the tokens that the language model must predict
        shown = ids
        if network.causal:
            predicted[np.cumsum([0, *lengths[:-1]])] = False
        elif learn:
            predicted &= torch.rand(len(ids)) < MASKED_SHARE
            mask = self.tokenizer.mask_token_id or self.tokenizer.unk_token_id
            shown = ids.where(~predicted, mask)
        states = network.tokens(network.embed(shown.split(lengths)), 0, network.depth).split()
        tokens = torch.cat(states)
        if network.causal:
            tokens = network.model.transformer.ln_f(tokens)
        means = torch.stack([one.mean(0) for one in tokens.split(lengths)])
        if not predicted.any():
            return means, None
        # A causal model predicts a token from the place before it, and a masked one from its own.
        logits = self.lm_head(pick(tokens, predicted.nonzero()[:, 0] - int(network.causal)))
        return means, F.cross_entropy(logits, send(ids[predicted], network.device))

    def features(self, texts: Sequence[str], cache: BlackBoxCache) -> np.ndarray:
        """The mean states, once training is over."""
        return cache.cached(self, texts, lambda some: self.read(some)[0]).cpu().double().numpy()


class CausaLM(Baseline):
    """A classifier on the model that forgot, minus one on a model trained alike with no adversary.

    It never consults the black box, and it ignores the value that it is asked about.
    """

    def fit(self) -> None:
        # The control is the concept with the most labels, or the next where that one is treated.
        by_labels = np.argsort(-(self.data.labels >= 0).sum(0), kind="stable")
        self.factual = self._classifier(None, by_labels[0])
        self.treated = [
            self._classifier(concept, next((c for c in by_labels if c != concept), None))
            for concept in range(len(by_labels))
        ]

    def _classifier(
        self, treated: int | None, control: int | None
    ) -> Callable[[list[str]], np.ndarray]:
        data = self.data
        settings = data.settings
        texts = list(data.texts["text"])
        device = data.cache.black_box.network.device
        with seeded(data.seed):
            model = AdversarialLanguageModel(data.pretrained, len(self.concept_of)).to(device)
        model.network.prepare_training(settings.frozen, settings.dropout)

        def error(logits: Tensor, rows: np.ndarray, concept: int) -> Tensor:
            labels = send(torch.tensor(data.labels[rows, concept]), device)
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
        checkpoint = data.checkpoint_for("factual" if treated is None else f"concept{treated}")
        train_part(model, task, settings, data.seed, checkpoint)
        features = model.features(texts, data.cache)
        if treated is not None:
            guesses = model.adversary(send(torch.tensor(features).float(), device))
            # The less of the concept is left, the higher this ends.
            left = error(guesses, np.arange(len(texts)), treated).item()
            concept = list(self.interventions.values)[treated]
            self.notes.setdefault("adversary_loss", {})[concept] = left
        head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
        head.fit(features, data.texts["label"])
        columns = np.eye(len(data.cache.black_box.classes))[head.classes_]
        return lambda some: head.predict_proba(model.features(some, data.cache)) @ columns

    def estimate(self, texts: list[str], intervention_id: int, gold: pd.DataFrame) -> np.ndarray:
        return self.treated[self.concept_of[intervention_id]](texts) - self.factual(texts)

"""Running a transformers classifier of any family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from cpm_core.proxy.black_box import class_names
from cpm_core.proxy.networks import hardware

_TOKENS_AT_ONCE = 1500
_USUAL_POSITIONS = 514


def token_limit(config: Any, tokenizer: Any) -> int:
    positions = getattr(config, "max_position_embeddings", -1)
    positions = positions if positions > 0 else _USUAL_POSITIONS
    if tokenizer.model_max_length <= positions:
        return int(tokenizer.model_max_length)
    # The tokenizer knows no limit. RoBERTa's first two positions are not for tokens.
    return positions - 2


class Classifier:
    """A model and its tokenizer. It takes `model` over."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        hardware.limit_kernel_cache()
        self.tokenizer = tokenizer
        self.model = model.float().to(hardware.device()).eval()
        self.max_tokens = token_limit(model.config, tokenizer)
        # Padding on the left, or with a token that the model takes for a word, changes its answer.
        padding = tokenizer.pad_token_id
        agreed = padding is not None and padding == getattr(model.config, "pad_token_id", None)
        self.can_pad = agreed and tokenizer.padding_side == "right"

    @torch.no_grad()
    def logits(self, texts: Sequence[str], second_texts: list[str] | None = None) -> torch.Tensor:
        """(texts, outputs). A text past the token limit is read by its beginning."""
        encoded = self.tokenizer(
            list(texts), second_texts, truncation="only_first", max_length=self.max_tokens
        )
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        result = torch.empty(len(texts), self.model.config.num_labels, dtype=torch.float64)
        order = np.argsort(lengths, kind="stable")  # Texts of like length need little padding.
        cuts = np.flatnonzero(np.diff(lengths[order].cumsum() // _TOKENS_AT_ONCE)) + 1
        for rows in np.split(order, cuts) if self.can_pad else order[:, None]:
            batch = {key: [column[row] for row in rows] for key, column in encoded.items()}
            inputs = self.tokenizer.pad(batch, padding=self.can_pad, return_tensors="pt")
            result[rows] = self.model(**inputs.to(self.model.device)).logits.cpu().double()
        return result

    def __call__(self, texts: list[str]) -> pd.DataFrame:
        """The outputs that transformers' text-classification pipeline gives."""
        config = self.model.config
        logits = self.logits(texts)
        if config.problem_type == "regression":
            outputs = logits
        elif config.problem_type == "multi_label_classification" or config.num_labels == 1:
            outputs = logits.sigmoid()
        else:
            outputs = logits.softmax(-1)
        return pd.DataFrame(outputs.numpy(), columns=class_names(config.id2label))

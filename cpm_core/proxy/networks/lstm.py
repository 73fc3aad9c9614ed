"""The paper's attention LSTM, as a transformers classifier so that it saves like the others."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.modeling_outputs import SequenceClassifierOutput

from cpm_core.proxy.networks.network import Network
from cpm_core.proxy.networks.packed import Packed


class LSTMConfig(PreTrainedConfig):
    model_type = "attention-lstm"

    vocab_size: int = 30522
    hidden_size: int = 300
    max_position_embeddings: int = 512
    num_hidden_layers: int = 1


class PooledBiLSTM(nn.Module):
    """Reads a text in both directions and pools the sum of the two by attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.Sequential(nn.LayerNorm(width), nn.Dropout(0.1))
        self.forwards = nn.LSTM(width, width, batch_first=True)
        self.backwards = nn.LSTM(width, width, batch_first=True)
        self.attention = nn.Linear(width, 1)

    def states(self, tokens: Tensor, mask: Tensor) -> Tensor:
        tokens = self.norm(tokens)
        # Reversing each text within its own length keeps the padding last in both directions.
        steps = torch.arange(mask.shape[1], device=mask.device)
        reverse = (mask.sum(1, keepdim=True) - 1 - steps).clamp(min=0)[..., None].expand_as(tokens)
        from_right = self.backwards(tokens.gather(1, reverse))[0].gather(1, reverse)
        return self.forwards(tokens)[0] + from_right

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.states(tokens, mask)
        scores = self.attention(states.tanh()).masked_fill(~mask[..., None], -torch.inf)
        return (scores.softmax(1) * states).sum(1)


class AttentionLSTM(PreTrainedModel):
    config_class = LSTMConfig

    def __init__(self, config: LSTMConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.embeddings = nn.Embedding(config.vocab_size, width)
        self.reader = PooledBiLSTM(width)
        self.head = nn.Sequential(
            nn.Tanh(),
            nn.Dropout(0.1),
            nn.Linear(width, width),
            nn.Tanh(),
            nn.Dropout(0.1),
            nn.Linear(width, config.num_labels),
        )
        self.post_init()

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, **_: Any
    ) -> SequenceClassifierOutput:
        pooled = self.reader(self.embeddings(input_ids), attention_mask.bool())
        return SequenceClassifierOutput(logits=self.head(pooled))

    def _init_weights(self, module: nn.Module) -> None:
        """Keep torch's own initialisation, which suits an LSTM."""

    @classmethod
    def with_word_vectors(cls, vectors: Tensor, **config: Any) -> "AttentionLSTM":
        """A new model whose embeddings are the leading principal components of `vectors`."""
        width = min(LSTMConfig().hidden_size, vectors.shape[1])
        model = cls(LSTMConfig(vocab_size=len(vectors), hidden_size=width, **config))
        centred = (vectors - vectors.mean(0)).detach()
        axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -width:]
        model.embeddings.weight.data = centred @ axes
        return model


AutoConfig.register(LSTMConfig.model_type, LSTMConfig)
AutoModelForSequenceClassification.register(LSTMConfig, AttentionLSTM)


class LSTM(Network):
    """One block, whose output is the attention-pooled vector."""

    widest_slice = 64

    def blocks(self) -> Sequence[Any]:
        return [self.model.reader]

    def embedding_layers(self) -> Sequence[nn.Module]:
        return [self.model.embeddings]

    def frozen_parameters(self, frozen: int) -> list[nn.Parameter]:
        """The word vectors are never trained, as in the paper."""
        return [self.model.embeddings.weight]

    def embed_padded(self, ids: Tensor) -> Tensor:
        return self.model.embeddings(ids)

    def run_block(self, number: int, states: Packed) -> Packed:
        pooled = self.model.reader(states.padded(states.rows), states.mask)
        return Packed.of(pooled, torch.ones_like(states.lengths))

    def tokens(self, states: Packed, start: int, stop: int) -> Packed:
        read = self.model.reader.states(states.padded(states.rows), states.mask)
        places = torch.arange(states.layout.numel()).view_as(states.layout)
        return Packed(read.flatten(0, 1), places, states.lengths)

    def head(self, vectors: Tensor) -> Tensor:
        return self.model.head(vectors)

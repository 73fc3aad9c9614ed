"""One small adapter for each supported family, naming the modules of the library's own model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from cpm_core.errors import InputError
from cpm_core.proxy.networks.lstm import LSTM, LSTMConfig
from cpm_core.proxy.networks.network import Block, Linear, Network, Transformer

AS_FUNCTION = 'Wrap it in a function from texts to class probabilities, and use the method "plus".'


class Bert(Transformer):
    def blocks(self) -> Sequence[Any]:
        return self.model.base_model.encoder.layer

    def embedding_layers(self) -> Sequence[nn.Module]:
        return [self.model.base_model.embeddings]

    def embed_padded(self, ids: Tensor) -> Tensor:
        return self.model.base_model.embeddings(input_ids=ids)

    def parts(self, block: Any) -> Block:
        def after(mixed: Tensor, states: Tensor) -> Tensor:
            return block.feed_forward_chunk(block.attention.output(mixed, states))

        own = block.attention.self
        return Block(own.query, own.key, own.value, after, own.scaling, own.dropout)

    def head(self, vectors: Tensor) -> Tensor:
        return self.model.classifier(self.model.dropout(self.model.bert.pooler(vectors[:, None])))


class Roberta(Bert):
    @property
    def max_tokens(self) -> int:
        # Its positions start just after the padding id.
        return super().max_tokens - self.model.config.pad_token_id - 1

    def head(self, vectors: Tensor) -> Tensor:
        return self.model.classifier(vectors[:, None])


class DistilBert(Bert):
    def blocks(self) -> Sequence[Any]:
        return self.model.base_model.transformer.layer

    def parts(self, block: Any) -> Block:
        def after(mixed: Tensor, states: Tensor) -> Tensor:
            states = block.sa_layer_norm(states + own.out_lin(mixed))
            return block.output_layer_norm(states + block.ffn(states))

        own = block.attention
        return Block(own.q_lin, own.k_lin, own.v_lin, after, own.scaling, own.dropout)

    def head(self, vectors: Tensor) -> Tensor:
        return self.model.classifier(self.model.dropout(self.model.pre_classifier(vectors).relu()))


class GPT2(Transformer):
    causal = True

    def tokens_read(self, ids: list[int]) -> list[int]:
        """The head reads the last token that is not padding, and the end token often pads too."""
        padding = self.model.config.pad_token_id
        last = max((at for at, token in enumerate(ids) if token != padding), default=0)
        return ids[: last + 1]

    def blocks(self) -> Sequence[Any]:
        return self.model.transformer.h

    def embedding_layers(self) -> Sequence[nn.Module]:
        return [self.model.transformer.wte, self.model.transformer.wpe]

    def embed_padded(self, ids: Tensor) -> Tensor:
        body = self.model.transformer
        return body.drop(body.wte(ids) + body.wpe(torch.arange(ids.shape[1], device=ids.device)))

    def parts(self, block: Any) -> Block:
        def after(mixed: Tensor, states: Tensor) -> Tensor:
            states = states + own.resid_dropout(own.c_proj(mixed))
            return states + block.mlp(block.ln_2(states))

        own = block.attn
        query, key, value = map(Linear, own.c_attn.weight.T.chunk(3), own.c_attn.bias.chunk(3))
        return Block(query, key, value, after, own.scaling, own.attn_dropout, before=block.ln_1)

    def head(self, vectors: Tensor) -> Tensor:
        return self.model.score(self.model.transformer.ln_f(vectors))


FAMILIES: dict[str, type[Network]] = {
    "bert": Bert,
    "distilbert": DistilBert,
    "gpt2": GPT2,
    "roberta": Roberta,
    LSTMConfig.model_type: LSTM,
}


def family_of(model_type: object) -> type[Network]:
    if model_type not in FAMILIES:
        raise InputError(
            f"The architecture {model_type!r} is not supported. Use a model of one of these "
            f"families: {', '.join(FAMILIES)}. Is it the classifier to explain? {AS_FUNCTION}"
        )
    return FAMILIES[str(model_type)]

"""How much of a text a transformers model can read."""

from dataclasses import dataclass
from typing import Any, Self

_USUAL_POSITIONS = 514


@dataclass(frozen=True)
class TokenLimit:
    tokenizer: Any
    most: int

    @classmethod
    def of(cls, model: Any, tokenizer: Any) -> Self:
        positions = getattr(model.config, "max_position_embeddings", -1)
        positions = positions if positions > 0 else _USUAL_POSITIONS
        if tokenizer.model_max_length <= positions:
            return cls(tokenizer, int(tokenizer.model_max_length))
        # The tokenizer knows no limit. RoBERTa's first two positions are not for tokens.
        return cls(tokenizer, positions - 2)

    def length(self, text: str) -> int:
        encoded = self.tokenizer(text, truncation=False, padding=False, verbose=False)
        return len(encoded["input_ids"])

    def fits(self, text: str) -> bool:
        return self.length(text) <= self.most

    def cut(self, text: str) -> str:
        """The part of the text that the tokenizer's own truncation keeps."""
        kept = text
        room = self.most
        while not self.fits(kept):  # A character of several tokens can take it over the limit.
            encoded = self.tokenizer(
                text, truncation=True, max_length=room, return_offsets_mapping=True
            )
            spans = [(start, end) for start, end in encoded["offset_mapping"] if end > start]
            kept = text[spans[0][0] : spans[-1][1]]
            room -= 1
        return kept

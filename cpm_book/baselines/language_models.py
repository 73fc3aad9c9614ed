"""Two ways to continue the language-model editor's prompts. Both sample, as the paper does."""

import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from cpm_book.models.backbones import open_generator
from cpm_core.errors import InputError
from cpm_core.proxy.networks import hardware
from cpm_core.proxy.training import seeded
from cpm_explain.models.chat import Chat

MOST_NEW_TOKENS = 80
TEMPERATURE = 0.9
_CHAT_INSTRUCTION = "Continue the user's text. Reply with the one missing line and nothing else."


def first_line(reply: str) -> str:
    return reply.strip().partition("\n")[0]


class LocalModel:
    """A causal language model from the hub or a folder."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.device = hardware.device()
        self.batch_size = 8 if self.device.type == "cpu" else 512

    @cached_property
    def _loaded(self) -> tuple[Any, Any, list[int]]:
        # Such models are published in bf16, which a processor may have to emulate.
        kind = torch.bfloat16 if self.device.type == "cuda" else torch.float32
        model, tokenizer = open_generator(self.name, kind)
        tokenizer.padding_side = "left"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        words = tokenizer.batch_decode([[number] for number in range(len(tokenizer))])
        stops = [number for number, word in enumerate(words) if "\n" in word]
        return model.to(self.device).eval(), tokenizer, [*stops, *tokenizer.all_special_ids]

    def __call__(self, prompts: Sequence[str]) -> list[str]:
        model, tokenizer, stops = self._loaded
        batch = tokenizer(list(prompts), padding=True, return_tensors="pt").to(self.device)
        length = batch["input_ids"].shape[1]
        if length + MOST_NEW_TOKENS > model.config.max_position_embeddings:
            raise InputError(f"A prompt of {length} tokens is too long for {self.name}.")
        with seeded(zlib.crc32(prompts[0].encode())):
            written = model.generate(
                input_ids=batch["input_ids"],
                attention_mask=batch["attention_mask"],
                do_sample=True,
                temperature=TEMPERATURE,
                top_k=0,
                max_new_tokens=MOST_NEW_TOKENS,
                eos_token_id=stops,
                pad_token_id=tokenizer.pad_token_id,
            )
        replies = tokenizer.batch_decode(written[:, length:], skip_special_tokens=True)
        return [first_line(reply) for reply in replies]


class Endpoint(Chat):
    """A line that the server did not finish is no edit, and is returned as ""."""

    def __init__(self, name: str, url: str) -> None:
        options = {"temperature": TEMPERATURE, "max_tokens": MOST_NEW_TOKENS}
        super().__init__(name, url, "CPM_EDITOR_KEY", **options)

    def __call__(self, prompt: str) -> str:
        messages = [
            {"role": "system", "content": _CHAT_INSTRUCTION},
            {"role": "user", "content": prompt},
        ]
        return first_line(self.reply(messages))

    def is_enough(self, beginning: str) -> bool:
        return "\n" in beginning

"""The language model of the baseline `editor`. All black boxes share a prompted one's replies."""

import os
from collections.abc import Sequence
from functools import partial

from transformers import AutoConfig

from cpm_book.baselines.catalogue import REWRITERS
from cpm_book.baselines.language_models import MOST_NEW_TOKENS, TEMPERATURE, Endpoint, LocalModel
from cpm_book.models.backbones import model_revision
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.progress import bar
from cpm_core.proxy.loading import load_pretrained
from cpm_explain.models.replies import ReplyStore


def chosen_language_model(profile: str = "quick") -> dict[str, str]:
    """What a record says of the model. An address may be private, so only its hash is kept."""
    name = os.environ.get("CPM_EDITOR")
    url = os.environ.get("CPM_EDITOR_URL")
    if url and not name:
        raise InputError("CPM_EDITOR_URL is set. Set CPM_EDITOR to the name of a model there.")
    name = name or REWRITERS[profile]
    if url:
        return {"model": name, "endpoint": digest(url)[:12]}
    return {"model": name, "revision": model_revision(name)}


def is_rewriter(about: dict[str, str]) -> bool:
    """A sequence-to-sequence model is fine-tuned on the pairs. Any other is prompted with a few."""
    if "endpoint" in about:
        return False
    return bool(load_pretrained(AutoConfig, about["model"]).is_encoder_decoder)


class CachedLanguageModel:
    """An endpoint's empty reply is a failure, so the next call asks for it again."""

    def __init__(self) -> None:
        self.about = chosen_language_model()
        url = os.environ.get("CPM_EDITOR_URL")
        self.model = Endpoint(self.about["model"], url) if url else LocalModel(self.about["model"])

    def __call__(self, prompts: Sequence[str]) -> list[str]:
        keys = [digest([self.about, MOST_NEW_TOKENS, TEMPERATURE, prompt]) for prompt in prompts]
        by_key = dict(zip(keys, prompts, strict=True))
        store = ReplyStore()
        if isinstance(self.model, Endpoint):
            # Each failure counts as no change, so many would make the baseline's score meaningless.
            replies = store.fill(self.model, by_key, bool, partial(_complaint, self.model))
        else:
            _write_missing(self.model, by_key, store)
            replies = store.get(keys)
        return [replies[key] for key in keys]


def _complaint(model: Endpoint, _: list[str]) -> str:
    return (
        f"from {model.name} were refused, empty or cut off ({model.last_failure}). Check "
        "CPM_EDITOR, and the server's filter and limits. The whole replies are kept."
    )


def _write_missing(model: LocalModel, prompts: dict[str, str], store: ReplyStore) -> None:
    stored = store.get(prompts)
    new = sorted((key for key in prompts if key not in stored), key=lambda key: len(prompts[key]))
    with bar("Rewriting", len(new), "text") as progress:
        for start in range(0, len(new), model.batch_size):
            some = new[start : start + model.batch_size]
            store.put(zip(some, model([prompts[key] for key in some]), strict=True))
            progress.update(len(some))

"""The editor's language model, and a cache of its replies that all black boxes share."""

import os
from collections.abc import Sequence

from cpm_book.baselines.language_models import (
    LOCAL_EDITOR,
    MOST_NEW_TOKENS,
    TEMPERATURE,
    Endpoint,
    LocalModel,
)
from cpm_book.models.backbones import model_revision
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.progress import bar
from cpm_explain.models.chat import reply_store

_ENOUGH_FAILURES = 8
_KEEP = """
    INSERT INTO replies VALUES (?, ?)
    ON CONFLICT (key) DO UPDATE SET reply = excluded.reply WHERE reply = ''
"""


def chosen_editor() -> dict[str, str]:
    """What a record says of the editor. An address may be private, so only its hash is kept."""
    name = os.environ.get("CPM_EDITOR")
    url = os.environ.get("CPM_EDITOR_URL")
    if url and not name:
        raise InputError("CPM_EDITOR_URL is set. Set CPM_EDITOR to the name of a model there.")
    name = name or LOCAL_EDITOR
    if url:
        return {"model": name, "endpoint": digest(url)[:12]}
    return {"model": name, "revision": model_revision(name)}


class CachedEditor:
    """Each batch of replies is stored as it comes, so that none is ever paid for twice.

    An endpoint's empty reply is a failure, so the next call asks for it again.
    """

    def __init__(self) -> None:
        self.about = chosen_editor()
        url = os.environ.get("CPM_EDITOR_URL")
        self.model = Endpoint(self.about["model"], url) if url else LocalModel(self.about["model"])

    def __call__(self, prompts: Sequence[str]) -> list[str]:
        keys = {
            prompt: digest([self.about, MOST_NEW_TOKENS, TEMPERATURE, prompt]) for prompt in prompts
        }
        is_remote = isinstance(self.model, Endpoint)
        with reply_store() as store:

            def stored(prompt: str) -> str | None:
                found = store.execute("SELECT reply FROM replies WHERE key = ?", [keys[prompt]])
                return next(
                    (reply for (reply,) in found.fetchall() if reply or not is_remote), None
                )

            new = sorted((prompt for prompt in keys if stored(prompt) is None), key=len)
            answered = len(keys) - len(new)
            failed = 0
            with bar("Rewriting", len(new), "text") as progress:
                for start in range(0, len(new), self.model.batch_size):
                    some = new[start : start + self.model.batch_size]
                    replies = self.model(some)
                    with store:
                        store.executemany(_KEEP, zip(map(keys.get, some), replies, strict=True))
                    progress.update(len(some))
                    answered += sum(map(bool, replies))
                    failed += replies.count("")
                    if is_remote:
                        self._check_failures(failed, answered)
            return [stored(prompt) or "" for prompt in prompts]

    def _check_failures(self, failed: int, answered: int) -> None:
        """Each failure counts as no change, so many would make the editor's score meaningless."""
        if failed >= _ENOUGH_FAILURES and failed > answered:
            raise InputError(
                f"{failed} of {failed + answered} replies from {self.about['model']} were empty "
                f"or cut off. Choose a model that answers within {MOST_NEW_TOKENS} tokens, "
                "without reasoning first. The whole replies are kept."
            )

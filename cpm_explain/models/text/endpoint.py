"""A classifier that is a language model and a prompt."""

import re
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.names import fold
from cpm_core.progress import bar
from cpm_explain.models.chat import REQUESTS_AT_ONCE, Chat, reply_store
from cpm_explain.options import Say

PLACEHOLDER = "{text}"
NO_CLASS = "(no class)"
_MOST_TOKENS = 64
_TEXTS_ASKED_TWICE = 10
_BATCH = 32


def class_named(reply: str, classes: Sequence[str]) -> str | None:
    """The one class that the reply names. The "spam" inside "not spam" is not a second one."""
    spelling = {fold(name): name for name in classes}
    longest_first = sorted(spelling, key=len, reverse=True)
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)"
    found = set(re.findall(pattern, fold(reply)))
    return spelling[found.pop()] if len(found) == 1 else None


class PromptedModel:
    """Each class that it answers is stored as it comes, so that no call is paid for twice."""

    def __init__(self, name: str, url: str, prompt: str, classes: list[str], say: Say) -> None:
        if PLACEHOLDER not in prompt:
            raise InputError(f"The prompt has no {PLACEHOLDER}. Put that where each text belongs.")
        self.fingerprint = digest([name, url, prompt, classes])
        self.warnings: list[str] = []
        self._chat = Chat(name, url)
        self._prompt = prompt
        self._classes = classes
        self._say = say

    def __call__(self, texts: list[str]) -> pd.DataFrame:
        """1 for the class that the model names, and 0 for the others."""
        again = texts[:_TEXTS_ASKED_TWICE]
        calls = {
            digest([self.fingerprint, turn, text]): text
            for turn, some in enumerate([texts, again])
            for text in some
        }
        with reply_store() as store:
            found = {key: _stored(store, key) for key in calls}
            new = {key: calls[key] for key, name in found.items() if name is None}
            self._say(
                f"Making {len(new):,} calls to {self._chat.name}. "
                f"{len(calls) - len(new):,} answers are in the cache."
            )
            found |= self._call(new, store, len(calls) - len(new))
        named = [name or NO_CLASS for name in found.values()]
        answers = named[: len(texts)]
        self._warn(answers, named[len(texts) :])
        classes = [*self._classes, NO_CLASS] if NO_CLASS in answers else self._classes
        return pd.get_dummies(pd.Categorical(answers, classes), dtype=float)

    def _call(
        self, calls: dict[str, str], store: sqlite3.Connection, cached: int
    ) -> dict[str, str | None]:
        """Each call's class. It stops as soon as most replies, with the cached, name none."""
        found: dict[str, str | None] = {}
        unusable = []
        keys = list(calls)
        with (
            bar("Asking the model", len(keys), "call") as progress,
            ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool,
        ):
            for start in range(0, len(keys), _BATCH):
                batch = keys[start : start + _BATCH]
                replies = pool.map(self._reply, [calls[key] for key in batch])
                for key, reply in zip(batch, replies, strict=True):
                    found[key] = class_named(reply, self._classes)
                    if found[key] is None:
                        unusable.append(reply)
                        continue
                    with store:
                        store.execute("REPLACE INTO replies VALUES (?, ?)", [key, found[key]])
                progress.update(len(batch))
                if len(unusable) > (cached + len(found)) / 2:
                    raise InputError(
                        f"{len(unusable)} of {len(found)} replies name none of the classes, or "
                        f"several, such as {unusable[0][:80]!r}. Have the prompt ask for one of "
                        f"{', '.join(self._classes)}, and nothing else."
                    )
        return found

    def _reply(self, text: str) -> str:
        message = {"role": "user", "content": self._prompt.replace(PLACEHOLDER, text)}
        return self._chat.reply([message], 0.0, _MOST_TOKENS)[0]

    def _warn(self, answers: list[str], second_answers: list[str]) -> None:
        if unnamed := answers.count(NO_CLASS):
            self.warnings.append(
                f"{unnamed:,} of {len(answers):,} replies named none of the classes, or several. "
                f"They count as the class “{NO_CLASS}”."
            )
        if changed := sum(
            one != other for one, other in zip(answers, second_answers, strict=False)
        ):
            self.warnings.append(
                f"Asked a second time about {len(second_answers)} texts, the model changed "
                f"{changed} of its answers. So a single edit's effect may be chance. The averages "
                "hold, with wider intervals."
            )


def _stored(store: sqlite3.Connection, key: str) -> str | None:
    row = store.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
    return row[0] if row else None

"""A classifier that is a language model and a prompt."""

import re
from collections.abc import Sequence

import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.names import fold
from cpm_explain.models.chat import Chat, ReplyStore
from cpm_explain.models.text.answers import CLASSES, Answers
from cpm_explain.models.text.model import TextModel
from cpm_explain.options import Say

PLACEHOLDER = "{text}"
NO_CLASS = "(no class)"
_MOST_TOKENS = 64
_TEXTS_ASKED_TWICE = 10


def class_named(reply: str, classes: Sequence[str]) -> str | None:
    """The one class that the reply names. The "spam" inside "not spam" is not a second one."""
    spelling = {fold(name): name for name in classes}
    longest_first = sorted(spelling, key=len, reverse=True)
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)"
    found = set(re.findall(pattern, fold(reply)))
    return spelling[found.pop()] if len(found) == 1 else None


class PromptedModel(TextModel):
    """Its answer is 1 for the class that the reply names, and 0 for the others."""

    def __init__(self, name: str, url: str, prompt: str, classes: list[str], say: Say) -> None:
        if PLACEHOLDER not in prompt:
            raise InputError(f"The prompt has no {PLACEHOLDER}. Put that where each text belongs.")
        super().__init__(name, self._named, classes)
        self.fingerprint = digest([name, url, prompt, classes])
        self._chat = Chat(name, url)
        self._prompt = prompt
        self._say = say

    def try_out(self, texts: list[str], seed: int) -> str:
        """Calls may cost money, so none is made before their number is known."""
        return self.fingerprint

    def ask(self, texts: list[str]) -> Answers:
        named = self._named(texts)
        classes = [*self.classes, NO_CLASS] if NO_CLASS in named else self.classes
        table = pd.DataFrame({name: [one == name for one in named] for name in classes}, texts)
        return Answers(table.astype(float), CLASSES)

    def _named(self, texts: list[str]) -> list[str]:
        calls = {
            digest([self.fingerprint, turn, text]): text
            for turn, some in enumerate([texts, texts[:_TEXTS_ASKED_TWICE]])
            for text in some
        }
        store = ReplyStore()
        stored = sum(map(bool, store.get(calls).values()))
        self._say(f"Making {len(calls) - stored:,} calls to {self.name}. {stored:,} are stored.")
        advice = (
            "name none of the classes, or several. Have the prompt ask for one of "
            f"{', '.join(self.classes)}, and nothing else."
        )
        store.fill(self._class_of, calls, advice)
        named = [name or NO_CLASS for name in store.get(calls).values()]
        self._warn(named[: len(texts)], named[len(texts) :])
        return named[: len(texts)]

    def _class_of(self, text: str) -> str:
        message = {"role": "user", "content": self._prompt.replace(PLACEHOLDER, text)}
        reply, _ = self._chat.reply([message], 0.0, _MOST_TOKENS)
        return class_named(reply, self.classes) or ""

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

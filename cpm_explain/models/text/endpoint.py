"""A classifier that is a language model and a prompt."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_explain.models.chat import Chat
from cpm_explain.models.replies import ReplyStore
from cpm_explain.models.text.answers import CLASSES, Answers
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.named_class import class_named
from cpm_explain.options import Say

PLACEHOLDER = "{text}"
NO_CLASS = "(no class)"
_USUAL_TOKENS = 256
_TEXTS_ASKED_TWICE = 10


class PromptedModel(TextModel):
    """Its answer is 1 for the class that the reply states, and 0 for the others."""

    def __init__(self, name: str, url: str, prompt: str, classes: list[str], say: Say) -> None:
        if PLACEHOLDER not in prompt:
            raise InputError(f"The prompt has no {PLACEHOLDER}. Put that where each text belongs.")
        super().__init__(name, self._named, classes)
        self.fingerprint = digest([name, url, prompt, classes])
        self._chat = Chat(name, url, "CPM_ENDPOINT_KEY", temperature=0, max_tokens=_USUAL_TOKENS)
        self._prompt = prompt
        self._say = say
        self._second_answers: list[str | None] = []

    def try_out(self, texts: list[str], seed: int) -> str:
        """Calls may cost money, so none is made before their number is known."""
        return self.fingerprint

    def ask(self, texts: list[str]) -> Answers:
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            again = [] if self._known else new[:_TEXTS_ASKED_TWICE]
            named = self._named(new, again)
            self._known.update(zip(new, named, strict=False))
            self._second_answers += named[len(new) :]
            self._warn(list(self._known.values()), self._second_answers)
        answers = pd.Series(self._known).dropna()
        classes = [*self.classes, NO_CLASS] if NO_CLASS in answers.array else self.classes
        return Answers(
            pd.DataFrame({name: answers == name for name in classes}, dtype=float), CLASSES
        )

    def _named(self, texts: list[str], again: Sequence[str] = ()) -> list[str | None]:
        """Each text's class, or None if the model did not get to answer."""
        calls = {
            digest(["reply", self.fingerprint, turn, text]): text
            for turn, some in enumerate([texts, again])
            for text in some
        }
        store = ReplyStore()
        stored = sum(map(bool, store.get(calls).values()))
        self._say(f"Making {len(calls) - stored:,} calls to {self.name}. {stored:,} are stored.")
        read = partial(class_named, classes=self.classes)
        replies = store.fill(self._reply, calls, read, self._complaint)
        named = [(read(replies[key]) or NO_CLASS) if replies[key] else None for key in calls]
        if None in named:
            self._say(f"Some calls got no answer, such as this one: {self._chat.last_failure}")
        return named

    def _reply(self, text: str) -> str:
        content = self._prompt.replace(PLACEHOLDER, text)
        return self._chat.reply([{"role": "user", "content": content}])

    def _complaint(self, replies: list[str]) -> str:
        if replies.count("") > len(replies) / 2:
            return (
                f"were refused, empty or cut off ({self._chat.last_failure}). Check --model, and "
                "the server's filter and limits."
            )
        return (
            f"state none of the classes, or several, such as {max(replies)[:80]!r}. Have the "
            f"prompt ask for one of {', '.join(self.classes)}, and nothing else."
        )

    def _warn(self, answers: list[str | None], second_answers: list[str | None]) -> None:
        self.warnings = []
        if unanswered := answers.count(None):
            self.warnings.append(
                f"For {unanswered:,} of {len(answers):,} texts the server refused the prompt, or "
                "its reply was empty or cut off. Their pairs were left out."
            )
        if unnamed := answers.count(NO_CLASS):
            self.warnings.append(
                f"{unnamed:,} of {len(answers):,} replies did not plainly state one class. They "
                f"count as “{NO_CLASS}”."
            )
        both = [pair for pair in zip(answers, second_answers, strict=False) if all(pair)]
        if changed := sum(one != other for one, other in both):
            self.warnings.append(
                f"Asked a second time about {len(both)} texts, the model changed {changed} of its "
                "answers. So a single edit's effect may be chance. The intervals allow for that."
            )

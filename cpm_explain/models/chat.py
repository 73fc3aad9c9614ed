"""A language model behind an OpenAI-compatible address."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from cpm_core.errors import InputError

RETRIES = 5
TIMEOUT_SECONDS = 300
MOST_TOKENS_WITH_REASONING = 16_000
_OPENAI = "https://api.openai.com"
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_REFUSED = (400, 403, 413, 422, 451)  # statuses that may concern one prompt alone
_OUT_OF_TOKENS = ("length", "max_tokens")
_CUT_OFF = (*_OUT_OF_TOKENS, "content_filter", "abort", "error")
_BUDGETS = ("max_tokens", "max_completion_tokens")
# Some servers leave out the opening tag, and a reply that was cut off lacks the closing one.
_THINK = r"(?:think|thinking|thought|reasoning)"
_REASONING = re.compile(rf"\A.*[<\[]/{_THINK}[>\]]|[<\[]{_THINK}[>\]].*", re.DOTALL | re.IGNORECASE)


class Chat:
    """Any server that speaks OpenAI's chat API. Its client retries when the server is busy.

    `options` are the request's temperature and max_tokens. They change if the model needs it.
    """

    def __init__(self, name: str, url: str, key_variable: str, **options: float) -> None:
        from openai import Omit, OpenAI  # Slow to import.

        self.name = name
        self.last_failure = ""
        self._options = options
        is_openai = urlsplit(url)[:2] == urlsplit(os.environ.get("OPENAI_BASE_URL") or _OPENAI)[:2]
        self._key_variable = "OPENAI_API_KEY" if is_openai else key_variable
        self._key = os.environ.get(self._key_variable, "").strip()
        self._client = OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )
        self._headers: dict[str, Any] = {}
        if not is_openai:  # The client adds the user's OpenAI account from the environment.
            names = self._client.default_headers
            self._headers = {name: Omit() for name in names if name.lower() not in _PLAIN_HEADERS}
            self._headers["Authorization"] = f"Bearer {self._client.api_key}"

    def reply(self, messages: list[dict[str, str]]) -> str:
        """The reply without its reasoning, or "" if it was refused or cut off."""
        options = tried_first = self._options
        while True:
            text, ending = self._request(messages, options)
            if text and (ending not in _CUT_OFF or self.is_enough(text)):
                if options != tried_first:
                    self._options = options
                return text
            changed = _to_try_next(options, ending)
            if changed == options:
                self.last_failure = ending[:300]
                return ""
            options = changed

    def is_enough(self, beginning: str) -> bool:
        """Whether a reply that was cut off can be used all the same."""
        return False

    def _request(self, messages: Any, options: dict[str, Any]) -> tuple[str, str]:
        """The text, and the server's reason for finishing or for refusing."""
        from openai import OpenAIError

        try:
            choices = self._client.chat.completions.create(
                model=self.name, messages=messages, extra_headers=self._headers, **options
            ).choices
            if not choices or not choices[0].message:
                return "", "no reply"
            content = choices[0].message.content or ""
            if isinstance(content, list):  # parts, of which some are reasoning
                content = "".join(part["text"] for part in content if part["type"] == "text")
            text = _REASONING.sub("", content).strip()
            return self._without_key(text), str(choices[0].finish_reason).lower()
        except (OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            reason = self._without_key(str(error))
            if getattr(error, "status_code", None) in _REFUSED:
                return "", reason
            raise InputError(
                f"{self.name} gave no usable reply ({reason[:200]}). Check its address and its "
                f"name. If it needs a key, set {self._key_variable}. Earlier replies are kept."
            ) from None

    def _without_key(self, text: str) -> str:
        """A server may quote the key. A local one's may be a mere word, which is no secret."""
        return text.replace(self._key, "[key]") if len(self._key) > 8 else text


def _to_try_next(options: dict[str, float], ending: str) -> dict[str, float]:
    """A reasoning model needs many more tokens, and may refuse the usual options."""
    if ending in _OUT_OF_TOKENS:
        return options | {name: MOST_TOKENS_WITH_REASONING for name in _BUDGETS if name in options}
    changed = dict(options)
    if "temperature" in ending.lower():
        changed.pop("temperature", None)
    if re.search(r"max\w*_tokens|context length", ending):
        changed.pop("max_completion_tokens", None)
        if changed.pop("max_tokens", None):
            changed["max_completion_tokens"] = MOST_TOKENS_WITH_REASONING
    return changed

"""A language model behind an OpenAI-compatible address, and the file that keeps its replies."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from cpm_core.errors import InputError
from cpm_core.progress import bar
from cpm_explain.cache import cache_dir, set_aside

KEY_VARIABLE = "OPENAI_API_KEY"
RETRIES = 5
TIMEOUT_SECONDS = 120
REQUESTS_AT_ONCE = 4
_ENOUGH_FAILURES = 8
_CUT_OFF = ("length", "content_filter", "abort", "error")  # a server's reasons for stopping early
_KEEP = """
    INSERT INTO replies VALUES (?, ?)
    ON CONFLICT (key) DO UPDATE SET reply = excluded.reply WHERE reply = ''
"""


class Chat:
    """Any server that speaks OpenAI's chat API. Its client retries when the server is busy."""

    def __init__(self, name: str, url: str) -> None:
        from openai import OpenAI  # Slow to import.

        self.name = name
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self.client = OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT_SECONDS
        )

    def reply(
        self, messages: list[dict[str, str]], temperature: float, most_tokens: int
    ) -> tuple[str, bool]:
        """The reply's text, and whether the server cut it off."""
        from openai import OpenAIError

        try:
            choice = self.client.chat.completions.create(
                model=self.name,
                messages=messages,  # type: ignore[arg-type]
                temperature=temperature,
                max_tokens=most_tokens,
            ).choices[0]
            return self._without_key(choice.message.content or ""), choice.finish_reason in _CUT_OFF
        except (OpenAIError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.name} gave no usable reply ({self._without_key(str(error))[:200]}). Check "
                f"its address, its name and {KEY_VARIABLE}. Earlier replies are kept."
            ) from None

    def _without_key(self, text: str) -> str:
        """A server may quote the key. A local one's may be a mere word, which is no secret."""
        return text.replace(self._key, "[key]") if len(self._key) > 8 else text


class ReplyStore:
    """Each reply is stored as it comes, under a key, so that none is paid for twice."""

    def __init__(self) -> None:
        self.path = cache_dir() / "replies.sqlite"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not _is_whole(self.path):
            set_aside(self.path)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path, timeout=60)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT)")
            yield store

    def get(self, keys: Iterable[str]) -> dict[str, str]:
        with self._opened() as store:
            query = "SELECT key, reply FROM replies WHERE key = ?"
            return dict(row for key in keys for row in store.execute(query, [key]))

    def put(self, replies: Iterable[tuple[str, str]]) -> None:
        """Each (key, reply). Only an empty reply is ever replaced."""
        with self._opened() as store:
            store.executemany(_KEEP, replies)

    def fill(self, ask: Callable[[str], str], prompts: Mapping[str, str], advice: str) -> None:
        """Store `ask(prompt)` under each key that has no reply. Stop if most replies are ""."""
        stored = self.get(prompts)
        keys = [key for key in prompts if not stored.get(key)]
        failed = 0
        with (
            bar("Asking the model", len(keys), "call") as progress,
            ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool,
        ):
            for start in range(0, len(keys), _ENOUGH_FAILURES):
                batch = keys[start : start + _ENOUGH_FAILURES]
                replies = list(pool.map(ask, [prompts[key] for key in batch]))
                self.put(zip(batch, replies, strict=True))
                progress.update(len(batch))
                failed += replies.count("")
                asked = len(prompts) - len(keys) + start + len(batch)
                if failed >= _ENOUGH_FAILURES and failed > asked / 2:
                    raise InputError(f"{failed} of {asked} replies {advice}")


def _is_whole(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as store:
            return bool(store.execute("PRAGMA integrity_check").fetchone() == ("ok",))
    except sqlite3.OperationalError:  # Locked or out of space, which is no damage.
        raise
    except sqlite3.DatabaseError:
        return False

"""The file that keeps a language model's replies, so that none is paid for twice."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Lock, Thread

import platformdirs

from cpm_core.errors import InputError
from cpm_core.progress import bar
from cpm_explain.cache import cache_dir, set_aside

REQUESTS_AT_ONCE = 4
_FILE_NAME = "replies.sqlite"
_MOST_EXCESS_FAILURES = 8
_SECONDS_AFTER_CTRL_C = 3  # for the replies that are on their way
_CREATE = "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT)"
_KEEP = """
    INSERT INTO replies VALUES (?, ?)
    ON CONFLICT (key) DO UPDATE SET reply = excluded.reply WHERE reply = ''
"""


class ReplyStore:
    """It lies with the user's data, because a cache may be cleared at any time."""

    def __init__(self) -> None:
        usual = platformdirs.user_data_path("cpm-core") / _FILE_NAME
        self.path = Path(os.environ.get("CPM_REPLIES") or usual).expanduser()
        if not self._is_whole():
            set_aside(self.path)
        self.put(_replies_in_cache())

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as store, store:
                store.execute(_CREATE)
                yield store
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(
                f"Replies cannot be stored in {self.path} ({error}), so no more are asked for. "
                "Make room on that disk, or move the file and set CPM_REPLIES to its path."
            ) from error

    def _is_whole(self) -> bool:
        with suppress(sqlite3.DatabaseError), self._opened() as store:
            return store.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return False

    def get(self, keys: Iterable[str]) -> dict[str, str]:
        with self._opened() as store:
            query = "SELECT key, reply FROM replies WHERE key = ?"
            return dict(row for key in keys for row in store.execute(query, [key]))

    def put(self, replies: Iterable[tuple[str, str]]) -> None:
        """Each (key, reply). Only an empty reply is ever replaced."""
        with self._opened() as store:
            store.executemany(_KEEP, replies)

    def fill(
        self,
        ask: Callable[[str], str],
        prompts: Mapping[str, str],
        is_usable: Callable[[str], object],
        complaint: Callable[[list[str]], str],
    ) -> dict[str, str]:
        """The reply under each key, from `ask(prompt)` unless one that is not empty is stored.

        It stops as soon as most replies are unusable, with a `complaint` about those.
        """
        replies = {key: reply for key, reply in self.get(prompts).items() if reply}
        known_failures = [reply for reply in replies.values() if not is_usable(reply)]
        failures: list[str] = []
        lock = Lock()

        def check(counted: list[str]) -> None:
            usable = len(replies) - len(known_failures) - len(failures)
            if len(counted) - usable >= _MOST_EXCESS_FAILURES:
                total = len(counted) + usable
                raise InputError(f"{len(counted):,} of {total:,} replies {complaint(counted)}")

        def fetch(key: str) -> None:
            reply = ask(prompts[key])
            with lock:
                self.put([(key, reply)])
                replies[key] = reply
                if not is_usable(reply):
                    failures.append(reply)
                progress.update()
                check(failures)

        # Keys are digests, so in their order the first replies are a fair sample.
        new = sorted(prompts.keys() - replies.keys())
        with bar("Asking the model", len(new), "call") as progress:
            _in_parallel(fetch, new)
        check(known_failures + failures)
        return replies


def _replies_in_cache() -> list[tuple[str, str]]:
    """Those that an earlier release stored there."""
    path = cache_dir() / _FILE_NAME
    if path.is_file():
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as store:
            return store.execute("SELECT key, reply FROM replies").fetchall()
    return []


def _in_parallel(work: Callable[[str], None], keys: list[str]) -> None:
    """After an error, the work in hand is finished. A thread pool would not let Ctrl-C end it."""
    waiting = iter(keys)
    errors: list[BaseException] = []

    def run() -> None:
        try:
            while not errors and (key := next(waiting, None)):
                work(key)
        except Exception as error:
            errors.append(error)

    def wait(seconds: float) -> None:
        end = time.monotonic() + seconds
        while any(thread.is_alive() for thread in threads) and time.monotonic() < end:
            time.sleep(0.01)

    threads = [Thread(target=run, daemon=True) for _ in range(REQUESTS_AT_ONCE)]
    try:
        for thread in threads:
            thread.start()
        wait(float("inf"))
    except KeyboardInterrupt as interruption:
        errors.insert(0, interruption)
        wait(_SECONDS_AFTER_CTRL_C)
    if errors:
        raise errors[0]

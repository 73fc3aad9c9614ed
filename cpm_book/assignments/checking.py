"""How a task's check reaches an answer, which in marking is in another process.

A check never holds the student's object. It sends a *probe*, a function that tries the object, and
judges the plain data that comes back. So a submission can neither see nor change the comparison.
"""

import operator
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from cpm_book.exercises.checker import CORRECT, WRONG, Check, Verdict, plain, returned

_UNSEEN_TRIES = 3


@dataclass(frozen=True)
class Answer:
    send: Callable[[bytes], Any]

    def probe(self, function: Callable, *arguments: Any) -> Any:
        """`function(the student's object, *arguments)`, on copies of the arguments."""
        return self.send(pickle.dumps((function, arguments)))

    def __call__(self, *arguments: Any) -> Any:
        return self.probe(operator.call, *arguments)


def run_probe(answer: Any, probe: bytes) -> Any:
    answer = returned(answer)
    function, arguments = pickle.loads(probe)
    return plain(returned(function(answer, *arguments)))


def by_name(answer: Any) -> dict[str, Any]:
    """A probe for a dictionary, a series or a data frame, with keys in any letter case."""
    return {str(key).strip().lower(): value for key, value in dict(returned(answer)).items()}


class TaskCheck(Check):
    """Its test takes an `Answer`, and a seed to draw inputs from, which is 0 in the notebook."""

    def verdict(self, answer: Any, seed: int = 0) -> Verdict:
        if not isinstance(answer, Answer):
            answer = Answer(partial(run_probe, answer))
        return super().verdict(answer, seed)

    def mark(self, answer: Any, unseen_seed: int) -> Verdict:
        """The verdict that the student saw, unless the answer knows only the notebook's inputs."""
        seen = self.verdict(answer)
        others = (self.verdict(answer, unseen_seed + n) for n in range(_UNSEEN_TRIES))
        if seen.status != CORRECT or any(other.status == CORRECT for other in others):
            return seen
        return Verdict(WRONG, "It passes on the notebook's inputs, and on no others that we tried.")


def task_check(hint: str = "") -> Callable[[Callable[[Answer, int], None]], TaskCheck]:
    return lambda test: TaskCheck(test, hint)

"""Running a user's explainer: what it is handed, and the checks on what it returns."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cpm_book.compare.pairs import Task
from cpm_book.datasets.corpus import answer_questions
from cpm_core.errors import InputError
from cpm_core.proxy.pairs import as_texts

Ask = Callable[[list[str]], np.ndarray]
Explain = Callable[[list[str], Any, Any, np.ndarray], Any]  # texts, concept, value, outputs


@dataclass(frozen=True)
class ExplainerData:
    """All that an explainer may learn from. It holds no text of dev or test.

    Attributes
    ----------
    texts : DataFrame
        A row for each training text: ``text``, the number of its class as ``label``, and a column
        for each concept, which is blank where the value is not known.
    outputs : array of shape (texts, classes)
        The black box's answer to each row of ``texts``.
    pairs : DataFrame
        ``text``, ``counterfactual``, ``concept``, its ``base_value`` and new ``value``, and the
        ``group`` that edits of one text share. ``text_row`` and ``counterfactual_row`` are the two
        texts' places in ``texts`` and ``outputs``.
    classes : list of str
        The names of the columns of ``outputs``.
    """

    texts: pd.DataFrame
    outputs: np.ndarray
    pairs: pd.DataFrame
    classes: list[str]
    _ask: Ask | None = field(repr=False)

    def ask(self, texts: Iterable[str]) -> np.ndarray:
        """The black box's (texts, classes) answers to any texts."""
        if self._ask is None:
            raise InputError(
                "The recorded BERT's weights are not kept, so it cannot be asked about new texts. "
                'Pass model="quick" for a black box that trains in minutes, or your own model.'
            )
        return self._ask(as_texts(texts))


Fit = Callable[[ExplainerData], Explain]


def explainer_data(task: Task, ask: Ask | None) -> ExplainerData:
    """A copy of its own, which an explainer is free to change."""
    corpus = task.corpus
    texts = pd.concat([corpus.exclusive, corpus.inclusive]).drop_duplicates("id")
    pairs = corpus.pairs("human")
    row_of = pd.Index(texts["id"]).get_indexer
    pairs["text_row"] = row_of(pairs.pop("base_id"))
    pairs["counterfactual_row"] = row_of(pairs.pop("counterfactual_id"))
    for column in ("base_value", "value"):
        changes = zip(pairs["concept"], pairs[column], strict=True)
        pairs[column] = [_value_as_given(task, *change) for change in changes]
    pairs["concept"] = [task.as_given.get(concept, concept) for concept in pairs["concept"]]
    shown = {"text": list(texts["text"]), "label": list(texts["label"])}
    for concept in corpus.concepts:
        name = task.as_given.get(concept, concept)
        values = [_value_as_given(task, concept, value) for value in texts[concept]]
        shown[concept if name in shown else name] = values
    outputs = task.outputs.loc[texts["id"]].to_numpy(float, copy=True)
    return ExplainerData(pd.DataFrame(shown), outputs, pairs, list(corpus.classes), ask)


def _value_as_given(task: Task, concept: str, value: Any) -> Any:
    return task.as_given.get((concept, value), value)


def own_effects(fit: Fit, task: Task, split: str, ask: Ask | None) -> np.ndarray:
    """The explainer's effect for each pair of `split`. Any failure is an `InputError`."""
    explain = _called("While fitting", fit, explainer_data(task, ask))
    if not callable(explain):
        raise InputError(
            f"It returned {type(explain).__name__}, and must return a function of "
            "(texts, concept, value, outputs)."
        )

    def effect(questions: pd.DataFrame, concept: str, value: str) -> np.ndarray:
        outputs = task.outputs.loc[questions["base_id"]].to_numpy(float, copy=True)
        change = task.as_given.get(concept, concept), _value_as_given(task, concept, value)
        when = "Asked to set {} to {}".format(*change)
        answer = _called(when, explain, list(questions["text"]), *change, outputs)
        return _checked(when, answer, outputs.shape)

    return answer_questions(task.corpus.questions(split), effect, len(task.corpus.classes))


def _called(when: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:  # It is the user's code, which can raise anything.
        _, *theirs = traceback.extract_tb(error.__traceback__)
        place = f" Its line {theirs[0].lineno} was running." if theirs else ""
        cause = f"{type(error).__name__}: {error}".rstrip(". ")
        raise InputError(f"{when}, it raised {cause}.{place}") from error


def _checked(when: str, answer: Any, shape: tuple[int, ...]) -> np.ndarray:
    if hasattr(answer, "detach"):  # a tensor, which may be part of a gradient's graph
        answer = answer.detach().cpu()
    try:
        effects = np.asarray(answer, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{when}, it returned no array of numbers ({error}).") from error
    if effects.shape != shape:
        raise InputError(
            f"{when}, it returned the shape {effects.shape}. It must be {shape}: a row for each "
            "text, and a column for each class."
        )
    if not np.isfinite(effects).all():
        raise InputError(f"{when}, it returned NaN or infinity.")
    return effects

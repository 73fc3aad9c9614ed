"""Which of a model's outputs is explained: its label, or one class's probability or log-odds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from cpm_core.errors import InputError
from cpm_core.names import cell_text, choose
from cpm_explain.table.options import TableSettings

RARE = 0.05  # Labels other than the commonest are rare below this share of the rows.
_NEAREST_TO_CERTAIN = 1e-12  # So that log-odds are finite.


@dataclass(frozen=True)
class Output:
    """`kind` is "label", "probability", "log-odds", or "number" for what a regressor says.

    With `of_class`, a label is true for that class, and false for `rest`.
    """

    kind: str
    of_class: Any = None
    rest: Any = None
    threshold: float | None = None
    because_rare: bool = False

    @property
    def uses_probability(self) -> bool:
        return self.kind in ("probability", "log-odds") or self.threshold is not None

    def of(self, answers: Any) -> Any:
        """From the class's probabilities if this output uses them, and else from predictions."""
        if not self.uses_probability:
            return answers if self.of_class is None else np.asarray(answers) == self.of_class
        chances = np.asarray(answers, dtype=float)
        if self.kind == "log-odds":
            return logit(chances.clip(_NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN))
        return chances if self.threshold is None else chances >= self.threshold

    def spell(self, answer: Any) -> Any:
        """An answer of `of`, as a reader knows it."""
        if self.kind != "label" or self.of_class is None or pd.isna(answer):
            return answer
        return self.of_class if answer else self.rest

    def notes(self, answers: pd.Series) -> list[str]:
        limit = -logit(_NEAREST_TO_CERTAIN)
        if self.kind != "log-odds" or not (certain := int((answers.abs() > limit - 0.01).sum())):
            return []
        return [
            f"The model is certain of {certain:,} row(s). Their log-odds count as ±{limit:.1f}, "
            "which can swamp the rest: --output probability avoids that."
        ]


def choose_output(
    model: Any, answers: pd.Series, is_number: bool, settings: TableSettings
) -> Output:
    """`answers` are the model's predictions. With no model, they are all that there is."""
    kind = settings.output or "label"
    wanted = Output(kind, threshold=settings.threshold)
    if _has_probabilities(model):
        return _of_classifier(np.asarray(model.classes_).tolist(), answers, wanted, settings)
    if wanted.uses_probability:
        # Not a few whole numbers, which are labels: the answers must be probabilities themselves.
        if answers.dtype.kind != "f" or not answers.between(0, 1).all() or answers.nunique() < 2:
            raise InputError(
                "There is no probability to explain: the answers are not numbers from 0 to 1, and "
                "there is no predict_proba(). Leave out --output and --threshold, or give a model "
                "or a column that has probabilities."
            )
        name = "yes" if settings.class_ is None else settings.class_
        return replace(wanted, of_class=name, rest="no" if name == "yes" else f"not {name}")
    if is_number:
        if settings.class_ is not None or settings.output is not None:
            raise InputError(
                "The answers are numbers, so there is no class or label. If they are "
                "probabilities, add --threshold P. If they are codes, add --as classes."
            )
        return Output("number")
    if settings.class_ is None:
        return wanted
    return _against_the_rest(wanted, answers.unique().tolist(), settings.class_)


def _has_probabilities(model: Any) -> bool:
    return hasattr(model, "predict_proba") and hasattr(model, "classes_")


def _of_classifier(
    classes: list[Any], answers: pd.Series, wanted: Output, settings: TableSettings
) -> Output:
    if settings.as_ == "number" and not wanted.uses_probability and settings.class_ is None:
        return Output("number")
    chosen = settings.class_
    shares = answers.value_counts(normalize=True).reindex(classes, fill_value=0)
    if settings.output is None and settings.threshold is None:
        if chosen is None and shares.max() > 1 - RARE and shares.sum() > 0:
            chosen = shares.drop(shares.idxmax()).idxmax()
        if chosen is not None:
            one = _against_the_rest(wanted, classes, chosen)
            if not RARE <= shares.loc[one.of_class] <= 1 - RARE:
                return replace(one, kind="probability", because_rare=True)
    if chosen is None and wanted.uses_probability:
        if len(classes) > 2:
            names = ", ".join(map(cell_text, classes))
            raise InputError(f"Say whose probability with --class NAME. Choose from: {names}.")
        chosen = classes[1]
    return wanted if chosen is None else _against_the_rest(wanted, classes, chosen)


def _against_the_rest(output: Output, classes: list[Any], name: Any) -> Output:
    by_text = {cell_text(one).strip(): one for one in classes}
    chosen = by_text.get(cell_text(name))
    if chosen is None:
        chosen = by_text[choose(cell_text(name), by_text, "class")]
    others = [one for one in classes if one != chosen]
    rest = others[0] if len(others) == 1 else f"not {cell_text(chosen).strip()}"
    return replace(output, of_class=chosen, rest=rest)


def answering_with(output: Output, model: Any) -> Any:
    """A model whose `predict` gives `output`."""
    if output.of_class is None:
        return model
    ask: Callable[[pd.DataFrame], Any] = model.predict
    if output.uses_probability and _has_probabilities(model):
        place = np.asarray(model.classes_).tolist().index(output.of_class)

        def ask(rows: pd.DataFrame) -> np.ndarray:
            return np.asarray(model.predict_proba(rows))[:, place]

    answering = SimpleNamespace(predict=lambda rows: output.of(ask(rows)))
    if output.kind == "label" and _has_probabilities(model):
        answering.predict_proba = model.predict_proba  # It shows which columns are read.
    return answering

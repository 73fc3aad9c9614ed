"""What a model's answers mean, and which is explained: a label, a probability or a number."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cpm_core.cmic.predictions import MAX_CLASSES, OutputType, TableModel, as_predictions
from cpm_core.errors import InputError
from cpm_core.names import cell_text, choose
from cpm_explain.models.table.opening import OpenedModel

RARE = 0.05  # Labels other than the commonest are rare below this share of the rows.
_NEAREST_TO_CERTAIN = 1e-12  # So that log-odds are finite.
_ROUNDING = 1e-6


class OutputSettings(Protocol):
    """The options that say which output is explained."""

    output: str | None
    class_: str | None
    threshold: float | None
    as_: str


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
        if (outside := np.abs(chances - 0.5) > 0.5 + _ROUNDING).any():
            raise InputError(
                f"The model gave {chances[outside][0]:.4g} as a probability. If that is a margin "
                "or a score, use --output label, or explain a function that returns it."
            )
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
        if self.kind != "log-odds" or not (certain := np.isclose(answers.abs(), limit).sum()):
            return []
        return [
            f"The model is certain of {certain:,} row(s). Their log-odds count as ±{limit:.1f}, "
            "which can swamp the rest: --output probability avoids that."
        ]


def are_amounts(answers: pd.Series, what: str, kind: str, note: str = "") -> bool:
    """Whether the answers are a number or classes, by CMIC's rule. The errors name the flags."""
    distinct = answers.nunique()
    are_numbers = answers.dtype.kind in "iuf"
    if distinct < 2:
        raise InputError(
            f"Every value in {what} is {answers.tolist()[0]!r}. A constant leaves nothing to "
            "explain: use rows on which it differs, or explain the model's probability."
        )
    if answers.dtype.kind == "M":
        raise InputError(f"There are dates in {what}. Turn them into a number, such as of days.")
    if kind == "number" and not are_numbers:
        raise InputError(f"Not all of {what} is numbers. Correct it, or use --as classes.")
    numeric = are_numbers and kind != "classes" and not OutputType.of(answers, kind).classes
    if not numeric and distinct > min(MAX_CLASSES, len(answers) / 2):
        cure = "use --as number" if are_numbers else "write each as a plain number"
        raise InputError(
            f"There are {distinct:,} classes in {what}, such as {str(answers.iloc[0])[:40]!r}. The "
            f"limit is {MAX_CLASSES}, and one for every two rows. Merge the rare ones or, if they "
            f"are amounts, {cure}. {note}".strip()
        )
    return numeric


def choose_output(
    model: OpenedModel | None, answers: pd.Series, is_number: bool, settings: OutputSettings
) -> Output:
    """`answers` are the model's predictions. With no model, they are all that there is."""
    wanted = Output(settings.output or "label", threshold=settings.threshold)
    is_classifier = model is not None and model.kind_of(answers) == "classes"
    if model and model.has_probabilities and (is_classifier or wanted.uses_probability):
        return _of_classifier(model.classes, answers, wanted, settings)
    if wanted.uses_probability:
        # Not a few whole numbers, which are labels: the answers must be probabilities themselves.
        if answers.dtype.kind != "f" or not answers.between(0, 1).all() or answers.nunique() < 2:
            raise InputError(
                "There is no probability to explain: the answers are not numbers from 0 to 1, and "
                "there is no predict_proba() with classes_. Leave out --output and --threshold, or "
                "give a model or a column that has probabilities."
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


def _of_classifier(
    classes: list[Any], answers: pd.Series, wanted: Output, settings: OutputSettings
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


def answering_with(output: Output, model: OpenedModel) -> TableModel:
    """The model, with `output` as its answer."""

    def answer(rows: pd.DataFrame) -> Any:
        if not (output.uses_probability and model.has_probabilities):
            return output.of(as_predictions(model.answer(rows), len(rows)))
        chances = as_predictions(model.probability(rows, output.of_class), len(rows))
        if output.kind == "log-odds" and model.margins and len(model.classes) == 2:
            # A logistic model's margin is its log-odds, exact where the probability rounds to 1.
            margins = np.ravel(model.margins(rows))[: len(rows)]
            margins = margins if output.of_class == model.classes[1] else -margins
            if np.allclose(expit(margins), chances, rtol=0, atol=_ROUNDING):
                return margins
        return output.of(chances)

    answering = TableModel(model)
    answering.answer = answer
    answering.scorer = model.scorer if output.kind == "label" else None
    return answering


def require_agreement(output: Output, labels: pd.Series, answers: pd.Series) -> None:
    """Whatever its threshold, a model gives a class where its probability is higher."""
    has = labels == output.of_class
    if output.uses_probability and answers[has].mean() < answers[~has].mean():
        raise InputError(
            f"The model's probability of {output.of_class!r} is lower where it predicts that class "
            "than elsewhere. See that predict_proba() is in the order of classes_, or use "
            "--output label."
        )

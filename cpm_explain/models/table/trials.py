"""Finding the form of each column that a model was trained on, by asking it about each form."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import cell_text
from cpm_explain.models.table.forms import Forms
from cpm_explain.models.table.opening import OpenedModel

_ROWS_TRIED = 1000
_PATTERNS_TRIED = 100
_UNKNOWN_WORD = "never seen"


class Trials:
    """A sample of the rows, in every form. `chosen` names the form of each column."""

    def __init__(self, model: OpenedModel, forms: dict[str, Forms], index: pd.Index) -> None:
        rows = np.random.default_rng(0).permutation(len(index))[:_ROWS_TRIED]
        self.doubtful = [name for name in forms if _differ(list(forms[name].likely.values()))]
        for name in self.doubtful:  # Also a row for each way in which its cells are written.
            cells = pd.Series(list(forms[name].likely.values())[-1].to_numpy()).drop_duplicates()
            rows = np.append(rows, _patterns(cells).drop_duplicates().index[:_PATTERNS_TRIED])
        self.model = model
        self.forms = forms
        self.rows = pd.unique(rows)
        self.chosen = {name: next(iter(forms[name].likely)) for name in forms}

    def cells(self, name: str, form: str) -> pd.Series:
        return self.forms[name].likely[form].iloc[self.rows]

    def ask(self, changes: dict[str, pd.Series]) -> np.ndarray | None:
        """The model's scores for the chosen forms with some `changes`, or None if it fails."""
        columns = {name: self.cells(name, form) for name, form in self.chosen.items()}
        try:
            scores = self.model.scores(pd.DataFrame(columns | changes))
        except (TypeError, ValueError):  # Its own failures come as InputError, a ValueError.
            return None
        return None if pd.isna(scores).any() else scores

    def find_working_forms(self) -> bool:
        """Choose some forms on which the model does not fail, if there are any."""
        for changes in self._mixtures():
            if self.ask({name: self.cells(name, changes[name]) for name in changes}) is not None:
                self.chosen |= changes
                return True
        return False

    def _mixtures(self) -> Iterator[dict[str, str]]:
        forms = {name: list(self.forms[name].likely) for name in self.doubtful}
        yield {}
        for size in {len(forms), 1, len(forms) - 1} - {0, -1}:
            for some in combinations(forms, size):
                yield {name: forms[name][-1] for name in some}
        dates = [name for name in forms if self.cells(name, forms[name][0]).dtype.kind == "M"]
        if dates:
            yield {name: forms[name][-1] for name in forms if name not in dates}
            yield {name: forms[name][-1] for name in dates}
            yield {name: forms[name][1] for name in dates}

    def settle(self, name: str) -> None:
        """Choose the form that the model makes most use of, or stop if that leaves several."""
        forms = self.forms[name]
        asked = {form: self.ask({name: self.cells(name, form)}) for form in forms.likely}
        answers = {form: scores for form, scores in asked.items() if scores is not None}
        if "text" in asked and "text" not in answers and self._parses_usual_text(name):
            raise InputError(
                f"The model parses the text of {name!r} itself, and fails on some of its cells. "
                f"Correct those or, if it was trained on parsed values, add --model-input "
                f"'{name}=values'."
            )
        if _disagree(list(answers.values())):
            use = {form: self._use_of(name, form, answers[form]) for form in answers}
            answers = {form: answers[form] for form in use if use[form] == max(use.values())}
        if "text" in answers and _disagree(list(answers.values())):
            backed = sum(same(answers["text"], scores) for scores in answers.values()) > 1
            answers = {"text": answers["text"]} if forms.text_is_usual or backed else answers
        if _disagree(list(answers.values())):
            ways = (
                f"--model-input '{name}={form}' for {self._example(name, form)}" for form in answers
            )
            raise InputError(
                f"The model takes {name!r} in several forms, and its answers differ. Say which it "
                f"was trained on: {', or '.join(ways)}."
            )
        self.chosen[name] = next(iter(answers), self.chosen[name])

    def _parses_usual_text(self, name: str) -> bool:
        """Whether the model reads a cell of the commonest pattern, and otherwise than we do."""
        texts = self.cells(name, "text")
        patterns = _patterns(texts[pd.to_numeric(texts, errors="coerce").isna()].dropna())
        is_number = self.cells(name, self.chosen[name]).dtype.kind in "iuf"
        if not is_number or len(patterns) <= texts.count() / 2:
            return False
        line = [(patterns == patterns.mode()[0]).idxmax()] * len(texts)
        as_text, as_chosen = (
            self.ask({name: self.cells(name, form).loc[line].set_axis(texts.index)})
            for form in ("text", self.chosen[name])
        )
        return as_text is not None and not same(as_text, as_chosen)

    def spellings(self, name: str, values: pd.Series) -> pd.Series | None:
        """The chosen form of each of `values`, unless one has two that the model tells apart."""
        cells = self.forms[name].likely[self.chosen[name]]
        spelled = cells.set_axis(values)[~values.duplicated().to_numpy()]
        sample = values.iloc[self.rows]
        respelled = spelled.loc[sample].set_axis(sample.index)
        return spelled if same(self.ask({}), self.ask({name: respelled})) else None

    def _use_of(self, name: str, form: str, scores: np.ndarray) -> int:
        """2 if the cells in which the forms differ move the model, 1 if others do, and else 0."""
        cells = self.cells(name, form)
        first, *_, last = (self.cells(name, one).map(cell_text) for one in self.forms[name].likely)
        for use, places in ((2, (first != last).to_numpy()), (1, np.ones(len(cells), bool))):
            if pd.api.types.infer_dtype(cells) == "string":
                other = cells.astype(object).mask(places, _UNKNOWN_WORD)
            else:
                order = np.arange(len(cells))
                order[places] = np.roll(order[places], 1)
                other = cells.iloc[order].set_axis(cells.index)
            if not same(scores, self.ask({name: other})):
                return use
        return 0

    def _example(self, name: str, form: str) -> str:
        cell = self.forms[name].likely[form].dropna().iloc[0]
        return repr(cell) if isinstance(cell, str) else str(cell)


def _patterns(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.replace(r"\d+", "0", regex=True)


def _differ(forms: list[pd.Series]) -> bool:
    return not all(forms[0].equals(other) for other in forms[1:])


def _disagree(answers: list[np.ndarray]) -> bool:
    return not all(same(answers[0], other) for other in answers[1:])


def same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    """Whether two sets of answers are there, and equal but for rounding."""
    if first is None or second is None:
        return False
    if first.dtype.kind == second.dtype.kind == "f":
        return np.allclose(first, second, rtol=0, atol=1e-6 * np.ptp(first))
    return np.array_equal(first, second)

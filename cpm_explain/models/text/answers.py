"""Whatever a model returns, as a table of numbers with a row for each text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import cell_text

CLASSES = "classes"  # probabilities that add up to 1
LABELS = "labels"  # a probability for each label, of which several may apply
SCORE = "score"
MAX_LABELS = 100
_LEAST_SPREAD = 1e-4
_WANTED = "The model must map a list of texts to one answer each: probabilities, a label or a score"


@dataclass(frozen=True)
class Answers:
    """`table` is indexed by text, and has a column for each class. `kind` is what its cells are."""

    table: pd.DataFrame
    kind: str

    @property
    def classes(self) -> list[str]:
        return list(self.table.columns)

    def of(self, texts: Iterable[str]) -> np.ndarray:
        return self.table.loc[list(texts)].to_numpy()

    def changes(self, pairs: pd.DataFrame) -> np.ndarray:
        return self.of(pairs["counterfactual"]) - self.of(pairs["text"])


def refuse_constant(answers: Answers) -> None:
    if np.ptp(answers.table.to_numpy(), axis=0).max() < _LEAST_SPREAD:
        raise InputError(
            f"The model's prediction is constant: it gave the same answer to all "
            f"{len(answers.table)} texts tried, so there is nothing to explain. "
            "Check --model and --text."
        )


def as_rows(returned: Any, count: int) -> list[Any]:
    """One call's result, as a list with an answer for each of its `count` texts."""
    if isinstance(returned, pd.DataFrame):
        rows = returned.to_dict("records")
    else:
        rows = returned.tolist() if hasattr(returned, "tolist") else returned
    if not isinstance(rows, list | tuple) or len(rows) != count:
        raise InputError(f"{_WANTED}. For {count} texts it returned {str(returned)[:80]}.")
    return [row.tolist() if hasattr(row, "tolist") else row for row in rows]


def as_answers(rows: list[Any], texts: list[str], names: list[str], is_score: bool) -> Answers:
    """`names` are the columns' names, if the model's own are to be replaced."""
    table = _numbers(rows).set_axis(pd.Index(texts))
    if not np.isfinite(table).all(axis=None):
        row = int(np.isfinite(table).all(axis=1).argmin())
        raise InputError(f"{_WANTED}. For {texts[row][:40]!r} it returned {str(rows[row])[:80]}.")
    are_probabilities = not is_score and ((table >= 0) & (table <= 1)).all(axis=None)
    if are_probabilities and table.shape[1] == 1:
        name = "yes" if table.columns[0] == 0 else table.columns[0]
        other = "no" if name == "yes" else f"not {name}"
        table = pd.DataFrame({other: 1 - table.iloc[:, 0], name: table.iloc[:, 0]})
    elif list(table.columns) == [0]:
        table.columns = [SCORE]
    table = _named(table.rename(columns=cell_text), names)
    if not are_probabilities:
        return Answers(table, SCORE)
    return Answers(table, CLASSES if np.allclose(table.sum(axis=1), 1, atol=0.02) else LABELS)


def _numbers(rows: list[Any]) -> pd.DataFrame:
    """A label becomes 1 in its own column, and 0 in the others."""
    if all(isinstance(row, str | int) for row in rows):
        labels = pd.Series(rows)
        if labels.nunique() <= MAX_LABELS:
            return pd.get_dummies(labels, dtype=float)
    try:
        return pd.DataFrame([_by_label(row) for row in rows]).astype(float)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{_WANTED}. There may be {MAX_LABELS} labels at most. It returned {str(rows[0])[:80]}."
        ) from error


def _by_label(row: Any) -> Any:
    """A transformers pipeline gives a list of {"label": ..., "score": ...} for each text."""
    if isinstance(row, list) and row and isinstance(row[0], Mapping):
        return {one.get("label"): one.get("score") for one in row}
    return row


def _named(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    if not names:
        return table
    if set(table.columns) <= set(names):
        return table.reindex(columns=names, fill_value=0.0)
    if len(names) != table.shape[1]:
        raise InputError(
            f"--classes has {len(names)} names, and the model has {table.shape[1]} outputs: "
            f"{', '.join(table.columns[:10])}. Give a name for each, in that order."
        )
    return table.set_axis(names, axis=1)

"""Reading whatever a model returns as it is meant: probabilities, logits, labels or scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype
from scipy.special import expit, logsumexp, softmax

from cpm_core.errors import InputError
from cpm_core.names import cell_text, fold
from cpm_explain.models.text.answers import CLASSES, LABELS, SCORE, Answers
from cpm_explain.models.text.classes import own_decisions, renamed

LOGITS = "logits"
DECISION = "(decision)"  # the column for predict(), beside those of predict_proba()
MAX_LABELS = 100
_ROUNDING = 0.02
_SURELY_CLASSES = range(-1, 6)  # as 0 and 1, signs and star ratings are
_PERHAPS_CLASSES = range(-1, 21)
_WANTED = "The model must map a list of texts to one answer each: probabilities, a label or a score"


def as_rows(returned: Any, count: int) -> list[Any]:
    """One call's result, as a list with an answer for each of its `count` texts."""
    if isinstance(returned, pd.DataFrame):
        rows = returned.to_dict("records")
    else:
        rows = returned.tolist() if hasattr(returned, "tolist") else returned
    if not isinstance(rows, list | tuple) or len(rows) != count:
        raise InputError(f"{_WANTED}. For {count} texts it returned {str(returned)[:80]}.")
    return [row.tolist() if hasattr(row, "tolist") else row for row in rows]


def as_answers(rows: list[Any], texts: list[str], names: list[str], output: str | None) -> Answers:
    """`names` are --classes. `output` is --output, or what the model says that it gives."""
    try:
        cells = _cells(rows)
        predicted = cells.pop(DECISION) if DECISION in cells else None
        _require_complete(cells, rows, texts)
        table = _numbers(cells, names, output).set_axis(pd.Index(texts))
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{_WANTED}. There may be {MAX_LABELS} labels at most. It returned {str(rows[0])[:80]}."
        ) from error
    if predicted is None and list(table.columns) == list(range(len(names))):
        table.columns = names
    table, kind = _as_meant(table, output)
    table = table.rename(columns=cell_text)
    decisions = None
    if predicted is not None and kind == CLASSES:
        table, decisions = own_decisions(table, predicted.map(cell_text).set_axis(table.index))
    if names and names != list(table.columns[-1:]):  # One name is enough for one probability.
        new_name = renamed(list(table.columns), names, table.isin([0, 1]).all(axis=None))
        table = table.T.groupby(new_name).sum().T.reindex(columns=names, fill_value=0.0)
        decisions = None if decisions is None else decisions.map(new_name)
    return Answers(table, kind, decisions)


def _cells(rows: list[Any]) -> pd.DataFrame:
    are_lists = all(isinstance(row, list | tuple | set) for row in rows)
    parts = [part for row in rows for part in row] if are_lists else []
    if parts and all(isinstance(part, str) for part in parts):  # the labels that apply
        if len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows):  # or one per output
            return pd.get_dummies(pd.DataFrame(rows), prefix_sep=": ", dtype=float)
        return pd.DataFrame([dict.fromkeys(sorted(row), 1.0) for row in rows]).fillna(0.0)
    if parts and all(isinstance(part, Mapping) for part in parts):  # as a pipeline answers
        if all(len(row) == 1 for row in rows):
            return pd.DataFrame(parts)
        return pd.DataFrame([{one.get("label"): one.get("score") for one in row} for row in rows])
    return pd.DataFrame(rows)


def _require_complete(cells: pd.DataFrame, rows: list[Any], texts: list[str]) -> None:
    is_lacking = (cells.isna() | cells.isin([np.inf, -np.inf])).any(axis=1)
    if is_lacking.any() or cells.empty:
        row = int(is_lacking.argmax())
        raise InputError(
            f"{_WANTED}. For {texts[row][:40]!r} it returned {str(rows[row])[:80]}. Have it answer "
            "for every text and every class. A transformers pipeline needs top_k=None for that."
        )


def _numbers(cells: pd.DataFrame, names: list[str], output: str | None) -> pd.DataFrame:
    """A label becomes 1 in its own column and 0 in the others, unless its probability is given."""
    if cells.shape[1] == 1:
        labels = cells.iloc[:, 0]
        are_labels = _are_labels(labels, names, output)
        return _indicators(labels) if are_labels else cells.astype(float)
    words = [name for name in cells if not is_numeric_dtype(cells[name])]
    called_label = [name for name in cells if fold(name) in ("label", "class", "prediction")]
    candidates = [name for name in called_label if not is_float_dtype(cells[name])] or words
    if len(candidates) != 1:
        return cells.astype(float)
    chosen = _indicators(cells[candidates[0]])
    scores = cells.select_dtypes(float).to_numpy()
    if scores.shape[1] == 1 and chosen.shape[1] == 1:
        return chosen * scores
    # Only with two classes does the best label's probability settle the other's.
    is_binary = chosen.shape[1] == 2 and len(names) <= 2 and output != LABELS
    if is_binary and scores.shape[1] == 1 and ((scores >= 0.5) & (scores <= 1)).all():
        return chosen * scores + (1 - chosen) * (1 - scores)
    return chosen


def _indicators(labels: pd.Series) -> pd.DataFrame:
    return pd.get_dummies(labels, dtype=float).rename(columns=cell_text)


def _are_labels(values: pd.Series, names: list[str], output: str | None) -> bool:
    if output in (SCORE, LOGITS) or values.nunique() > MAX_LABELS:
        return False
    if is_float_dtype(values):
        return output == CLASSES and bool((values % 1 == 0).all())
    if output or len(names) > 1 or not is_numeric_dtype(values):
        return True
    values = values.astype(int)
    if values.isin(_SURELY_CLASSES).all():
        return True
    if values.isin(_PERHAPS_CLASSES).all():
        raise InputError(
            f"The model answers with whole numbers from {values.min()} to {values.max()}. Add "
            "--output score if they are amounts, or --output classes if they stand for classes."
        )
    return False


def _as_meant(table: pd.DataFrame, output: str | None) -> tuple[pd.DataFrame, str]:
    """Probabilities with a column for every class, or else scores, and which of those it is."""
    if output == LOGITS and table.shape[1] == 2 and _add_up_to_one(table):
        table = table * [0, 1]  # XGBoost's predict_proba gives a logit m as [1 - m, m].
    has_several = table.shape[1] > 1
    are_logarithms = has_several and np.allclose(logsumexp(table, axis=1), 0, atol=_ROUNDING)
    if output == LOGITS or (are_logarithms and output != SCORE):
        chances = softmax(table, axis=1) if has_several else expit(table)
        table = pd.DataFrame(chances, table.index, table.columns)
    is_unnamed = list(table.columns) == [0]
    if output in (CLASSES, LABELS) and not _are_probabilities(table):
        raise InputError(
            f"The model's answers run from {table.min(axis=None):g} to {table.max(axis=None):g}, "
            "so they are no probabilities. Say what they are with --output logits or score."
        )
    if output == SCORE or not _are_probabilities(table):
        return (table.set_axis([SCORE], axis=1) if is_unnamed else table), SCORE
    if not has_several:
        name = "yes" if is_unnamed else table.columns[0]
        other = "no" if name == "yes" else f"not {name}"
        return pd.DataFrame({other: 1 - table.iloc[:, 0], name: table.iloc[:, 0]}), CLASSES
    return table, CLASSES if output != LABELS and _add_up_to_one(table) else LABELS


def _are_probabilities(table: pd.DataFrame) -> bool:
    return bool(table.round(5).stack().between(0, 1).all())


def _add_up_to_one(table: pd.DataFrame) -> bool:
    return np.allclose(table.sum(axis=1), 1, atol=_ROUNDING)

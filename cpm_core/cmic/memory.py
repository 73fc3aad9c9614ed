"""Remembering a model's answers, so that a slow or paid model is asked about each row once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.util import hash_array

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Odd, with well-mixed bits.


class Memory:
    """The answers of one method of a model, by a 64-bit hash of each row."""

    def __init__(self) -> None:
        self.keys = np.empty(0, np.uint64)  # In ascending order.
        self.places = np.empty(0, np.intp)  # Of each key's answer.
        self.answers: Any = None

    def recall(self, frame: pd.DataFrame, ask: Callable[[pd.DataFrame], Any]) -> Any:
        """An answer for each row of `frame`. Only the new rows go to `ask`."""
        keys, first, which = np.unique(row_keys(frame), return_index=True, return_inverse=True)
        at = np.searchsorted(self.keys, keys)
        is_new = np.searchsorted(self.keys, keys, side="right") == at
        if is_new.any():
            rows = np.sort(first[is_new])
            new = ask(frame if len(rows) == len(frame) else frame.iloc[rows])
            new = pd.Series(new) if isinstance(new, pd.Categorical) else new
            if not isinstance(new, pd.Series | pd.DataFrame):
                is_flat = isinstance(new, list) and np.isscalar(new[0] if new else None)
                new = np.array(new, dtype=object if is_flat else None)
            if new.shape[:1] != rows.shape:  # The caller says what is wrong with it.
                return new if len(rows) == len(frame) else ask(frame)
            places = len(self.keys) + np.searchsorted(rows, first[is_new])
            self.keys = np.insert(self.keys, at[is_new], keys[is_new])
            self.places = np.insert(self.places, at[is_new], places)
            join: Any = np.concatenate if isinstance(new, np.ndarray) else pd.concat
            self.answers = new.copy() if self.answers is None else join([self.answers, new])
        return self.answers.take(self.places[np.searchsorted(self.keys, keys)][which], axis=0)


def row_keys(frame: pd.DataFrame) -> np.ndarray:
    keys = np.zeros(len(frame), np.uint64)
    for _, cells in frame.items():
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biufmM":
            is_float = cells.dtype.kind == "f"  # By its bits, as -0.0 marks a sparse stored zero.
            hashes = hash_array(cells.to_numpy(float).view("u8") if is_float else cells.to_numpy())
        elif cells.dtype == object and infer_dtype(cells) != "string":  # To pandas, 1 is True.
            hashes = hash_array(cells.map(repr).to_numpy())
        else:
            codes, values = cells.array.factorize()
            texts = np.array([*map(repr, values.tolist()), ""], object)  # Code -1 is missing.
            hashes = hash_array(texts, categorize=False)[codes]
        keys = keys * _MULTIPLIER + hashes
    return keys

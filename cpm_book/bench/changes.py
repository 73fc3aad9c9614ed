"""The least changes for 100 declined rows of Bank, beside those of DiCE's random method.

Run it with `python -m cpm_book.bench.changes`. It needs the extra `bench`.
"""

import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cpm_book.bench.stored import save_figures
from cpm_book.datasets.tabular import load_bank
from cpm_explain.table.fitted import fit_model
from cpm_explain.table.report import explain_table

_ROWS = 100
Method = Callable[[pd.DataFrame, Any, pd.DataFrame], list[pd.DataFrame]]


def ours(X: pd.DataFrame, model: Any, declined: pd.DataFrame) -> list[pd.DataFrame]:
    """The whole report is timed, with its findings and each row's reasons."""
    examples = explain_table(X, model, output="label", row=list(declined.index)).summary["examples"]
    return [
        declined.loc[[one["line"]]].assign(**one["changes"][0]["cells"])
        for one in examples
        if one["changes"]
    ]


def dice(X: pd.DataFrame, model: Any, declined: pd.DataFrame) -> list[pd.DataFrame]:
    """One counterfactual for each row, with DiCE's defaults."""
    import dice_ml

    numbers = list(X.select_dtypes("number"))
    table = X.assign(answer=model.predict(X))
    data = dice_ml.Data(dataframe=table, continuous_features=numbers, outcome_name="answer")
    explainer = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method="random")
    found = explainer.generate_counterfactuals(declined, total_CFs=1, random_seed=0)
    return [
        one.final_cfs_df_sparse[X.columns].set_axis([label])
        for label, one in zip(declined.index, found.cf_examples_list, strict=True)
        if one.final_cfs_df is not None
    ]


def measure(method: Method, X: pd.DataFrame, model: Any, declined: pd.DataFrame) -> dict[str, Any]:
    """A change counts only if the model, asked again here, no longer declines the row."""
    started = time.process_time()
    edited = pd.concat(method(X, model, declined))
    seconds = time.process_time() - started
    edited = edited[model.predict(edited) == 1]
    before = X.loc[edited.index]
    numbers = list(X.select_dtypes("number"))
    moves = (edited[numbers].astype(float) - before[numbers]).abs() / X[numbers].std()
    return {
        "found": len(edited),
        "cells": float((edited != before).sum(axis=1).mean()),
        "move": float(moves.sum(axis=1).mean()),
        "seconds": seconds,
    }


def main() -> None:
    bank = load_bank()
    X = bank.X.astype(dict.fromkeys(bank.X.select_dtypes("str"), object))  # As DiCE needs.
    model, _ = fit_model(X, (bank.y == "yes").astype(int), False, seed=0, may_balance=False)
    declined = X[model.predict(X) == 0].sample(_ROWS, random_state=np.random.default_rng(0))
    figures = {"rows": _ROWS, "dice_version": version("dice-ml")}
    figures |= {method.__name__: measure(method, X, model, declined) for method in (ours, dice)}
    save_figures("changes", figures)


if __name__ == "__main__":
    main()

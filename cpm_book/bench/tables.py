"""The table report: its completeness, its speed, and whether its findings recur.

Run it with `python -m cpm_book.bench.tables`. It needs the extra `bench`.
"""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes

from cpm_book.bench.stored import save_figures
from cpm_book.datasets.tabular import load_bank, load_divorce
from cpm_book.runs.cmic_measures import overlaps
from cpm_core.cmic import CMIC
from cpm_core.cmic.fitting.tables import SAME_RULE
from cpm_explain.table.fitted import fit_model
from cpm_explain.table.report import explain_table

_SHAP_ROWS = 10


def completeness(X: pd.DataFrame, y: pd.Series) -> dict[str, Any]:
    """How well the concepts predict a fitted model, and how well that model predicts `y`."""
    summary = explain_table(X.assign(target=y), target="target").summary
    model = summary["model"]
    return {
        "rows": len(X),
        "measure": summary["completeness_measure"],
        "concepts": summary["completeness"],
        "model": model["auc"] if "auc" in model else model["r2"],
    }


def cpu_seconds(X: pd.DataFrame, model: Any) -> float:
    started = time.process_time()
    explain_table(X, model)
    return time.process_time() - started


def shap_seconds(X: pd.DataFrame, model: Any) -> dict[str, float]:
    """For 1,000 rows, from a few: SHAP explains each row on its own, with 100 background rows.

    "model" asks the whole pipeline, as the report does. "trees" spares SHAP the encoding of rows.
    """
    import shap

    texts = {name: X[name].astype("category").cat for name in X.select_dtypes(exclude="number")}

    def whole(rows: np.ndarray) -> np.ndarray:
        frame = pd.DataFrame(rows, columns=X.columns)
        cells = {name: one.categories.take(frame[name].astype(int)) for name, one in texts.items()}
        return model.predict_proba(frame.assign(**cells))[:, 1]

    coded = X.assign(**{name: one.codes for name, one in texts.items()}).to_numpy(float)
    ways = {
        "model": (whole, coded),
        "trees": (lambda rows: model[-1].predict_proba(rows)[:, 1], model[:-1].transform(X)),
    }
    seconds = {}
    for way, (ask, rows) in ways.items():
        rows = np.random.default_rng(0).permutation(rows)
        explainer = shap.PermutationExplainer(ask, rows[-100:], seed=0)
        explainer(rows[:1], silent=True)  # The first call compiles its loops.
        started = time.process_time()
        explainer(rows[:_SHAP_ROWS], silent=True)
        seconds[way] = (time.process_time() - started) * 1000 / _SHAP_ROWS
    return seconds


def generated_seconds(columns: int, classes: int) -> float:
    """For 2,000 generated rows, and a model that cuts a score of three columns into classes."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, columns)).round(3)).add_prefix("x")
    cuts = np.linspace(-1, 3, classes + 1)[1:-1]

    def model(rows: pd.DataFrame) -> np.ndarray:
        return np.digitize(rows["x0"] + (rows["x1"] > 0.5) + (rows["x2"] > 0), cuts)

    return cpu_seconds(X, model)


def recurrence(X: pd.DataFrame, model: Any, seed: int) -> tuple[int, int]:
    """How many findings two disjoint halves state, and how many of those the other half finds too.

    A finding recurs if a rule on the same columns picks much the same rows, in the same direction.
    """
    halves = np.array_split(np.random.default_rng(seed).permutation(len(X)), 2)
    stated = []
    found = []
    for rows in halves:
        summary = explain_table(X.iloc[rows], model, output="label", seed=seed, quote=True).summary
        cmic = CMIC(model, random_state=seed).fit(X.iloc[rows])
        meanings = {row["concept"]: row["meaning"] for row in summary["effects"]}
        assert meanings == {name: str(rule) for name, rule in cmic.concepts_.meanings.items()}
        stated.append([one["concept"] for one in summary["findings"] if "concept" in one])
        found.append(_raising_rows(cmic, X))
    recurs = [
        any(same_finding(found[half][name], other) for other in found[1 - half].values())
        for half in (0, 1)
        for name in stated[half]
    ]
    return len(recurs), sum(recurs)


def _raising_rows(cmic: CMIC, X: pd.DataFrame) -> dict[str, tuple[Any, np.ndarray]]:
    """For each concept, its columns and the side of it on which the model's answer is higher."""
    members = cmic.transform(X).astype(bool)
    return {
        row.concept: (row.columns, members[row.concept].to_numpy() == (row.intervention > 0))
        for row in cmic.effects_.itertuples()
    }


def same_finding(first: tuple[Any, np.ndarray], second: tuple[Any, np.ndarray]) -> bool:
    """Each is a rule's columns, and the rows on which it raises the answer."""
    sides = [np.column_stack([rows, ~rows]) for _, rows in (first, second)]
    return first[0] == second[0] and overlaps(*sides).diagonal().min() >= SAME_RULE


def main() -> None:
    bank = load_bank(full=True)
    model, _ = fit_model(bank.X, bank.y, numeric=False, seed=0, may_balance=False)
    speed = []
    for share in (0.1, 1, 10):
        rows = bank.X.sample(frac=share, replace=share > 1, random_state=0, ignore_index=True)
        speed.append({"rows": len(rows), "seconds": cpu_seconds(rows, model)})
    stated, recurred = np.sum([recurrence(bank.X, model, seed) for seed in range(3)], axis=0)
    divorce = load_divorce()
    tables = {
        "Bank Marketing, in full": (bank.X, bank.y),
        "Divorce": (divorce.X, divorce.y),
        "scikit-learn's breast cancer": load_breast_cancer(return_X_y=True, as_frame=True),
        "scikit-learn's diabetes": load_diabetes(return_X_y=True, as_frame=True),
    }
    figures = {
        "speed": speed,
        "shap": shap_seconds(bank.X, model),
        "generated": [
            {"columns": columns, "classes": classes, "seconds": generated_seconds(columns, classes)}
            for columns, classes in ((20, 2), (200, 2), (20, 20))
        ],
        "stated": int(stated),
        "recurred": int(recurred),
        "completeness": {name: completeness(*table) for name, table in tables.items()},
    }
    save_figures("tables", figures)


if __name__ == "__main__":
    main()

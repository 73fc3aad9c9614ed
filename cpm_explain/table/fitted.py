"""The model that `--target` fits, for a table that comes with none."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from cpm_core.cmic.beyond.together import originals
from cpm_core.cmic.columns import column_kinds, read_table

_HELD_OUT_EVERY = 5
_ROWS_TO_STOP_EARLY = 500
_MOST_ROWS_FITTED = 100_000


def fit_model(
    X: pd.DataFrame, y: pd.Series, numeric: bool, seed: int, may_balance: bool
) -> tuple[Pipeline, dict[str, Any]]:
    """Gradient boosting on four fifths of the rows, and how well it does on the other fifth."""
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(pd.factorize(y, sort=True)[0][order], kind="stable")]
    first = originals(read_table(X, column_kinds(X)))[order]  # A row's copies go where it goes.
    held = pd.factorize(first)[0] % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2  # Both parts are alike.
    train = order[~held][:: math.ceil(len(y) / _MOST_ROWS_FITTED)]
    test = order[held]
    about: dict[str, Any] = {"fitted_rows": len(train), "held_out_rows": len(test)}
    about["held_out"] = np.sort(test)

    model = _boosting(X.iloc[train], y.iloc[train], numeric, seed)
    if not numeric:
        # With a rare class, the most accurate model may hardly ever name it.
        rest = y != y.mode()[0]
        named = (model.predict(X) != y.mode()[0]).sum()
        about["balanced"] = may_balance and bool(named < 0.2 * rest.sum())
        if about["balanced"]:
            model = _boosting(X.iloc[train], y.iloc[train], numeric, seed, class_weight="balanced")
    truth = y.iloc[test]
    predicted = model.predict(X.iloc[test])
    if numeric:
        return model, about | {"r2": r2_score(truth, predicted)}
    probabilities = zip(model.classes_, model.predict_proba(X.iloc[test]).T, strict=True)
    areas = [roc_auc_score(truth == c, p) for c, p in probabilities if (truth == c).nunique() > 1]
    return model, about | {
        "accuracy": accuracy_score(truth, predicted),
        "majority": float((truth == y.mode()[0]).mean()),
        "auc": float(np.mean(areas)) if areas else None,
    }


def _boosting(X: pd.DataFrame, y: pd.Series, numeric: bool, seed: int, **extra: Any) -> Pipeline:
    # A column with no value in these rows cannot be binned.
    filled = [name for name in X if X[name].notna().any()]
    categories = [name for name in filled if X[name].dtype.kind == "O"]
    amounts = [name for name in filled if name not in categories]
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=250
    )
    encoder = ColumnTransformer(
        [("codes", codes, categories), ("amounts", FunctionTransformer(_as_floats), amounts)]
    )
    # Left to itself, boosting learns a small table's labels by heart, and noise has no concepts.
    enough = len(y) >= _ROWS_TO_STOP_EARLY
    speed_up = 1 if numeric else np.clip(y.nunique() / 3, 1, 3)  # Each class has trees of its own.
    booster = (HistGradientBoostingRegressor if numeric else HistGradientBoostingClassifier)(
        categorical_features=np.arange(len(filled)) < len(categories),
        max_iter=round((100 if enough else 50) / speed_up),
        learning_rate=0.1 * speed_up,
        max_depth=6 if len(y) >= 10 * _ROWS_TO_STOP_EARLY else 3,
        min_samples_leaf=int(np.clip(len(y) // 20, 2, 20)),
        l2_regularization=1.0,
        early_stopping=enough and (numeric or bool(y.value_counts().min() > 1)),
        validation_fraction=0.15,
        random_state=seed,
        **extra,
    )
    return make_pipeline(encoder, booster).fit(X, y)


def _as_floats(frame: pd.DataFrame) -> np.ndarray:
    def numbers(cells: pd.Series) -> pd.Series:
        return (
            (cells - pd.Timestamp(0)) / pd.Timedelta(days=1) if cells.dtype.kind == "M" else cells
        )

    return np.column_stack(
        [numbers(cells).to_numpy(float, na_value=np.nan) for _, cells in frame.items()]
    )

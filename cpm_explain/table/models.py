"""The model behind a table's report: read from a file, or fitted to a target column."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from cpm_core.errors import InputError

RUN_CODE = "--run-model-code"
MAX_MODEL_BYTES = 2_000_000_000
# What skops does not trust by itself, though ordinary models are made of it and it holds no code.
_PLAIN_DATA = (
    "numpy.dtype",
    "functools.partial",
    "sklearn.utils.validation.check_array",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
)
_PLAIN_MODULES = (
    "sklearn._loss._loss",
    "sklearn._loss.link",
    "sklearn._loss.loss",
    "sklearn.calibration",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.neural_network._stochastic_optimizers",
)
_HELD_OUT_EVERY = 5
_ROWS_TO_STOP_EARLY = 500
_MOST_ROWS_FITTED = 100_000


def load_model(path: Path, run_code: bool) -> Any:
    """A skops file; or with `run_code` a pickle or joblib file, or any type in a skops file."""
    try:
        if zipfile.is_zipfile(path):
            model = _load_skops(path, run_code)
        elif run_code:
            model = joblib.load(path)
        else:
            raise InputError(
                f"{path.name} is not a skops file. Loading a pickle or joblib file runs any code "
                f"that is in it: if you trust its author, add {RUN_CODE}. Or save the model with "
                "skops.io.dump(model, 'model.skops')."
            )
    except InputError:
        raise
    except Exception as error:  # Unpickling can raise anything.
        raise InputError(
            f"{path.name} cannot be loaded ({type(error).__name__}: {str(error)[:200]}). Install "
            "the packages, in the versions, that saved it. Or use --prediction on its outputs."
        ) from error
    if not callable(getattr(model, "predict", None)):
        raise InputError(
            f"{path.name} holds a {type(model).__name__}, which has no predict(). "
            "Save the fitted model or pipeline by itself."
        )
    return model


def _load_skops(path: Path, run_code: bool) -> Any:
    import skops.io

    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES:
            raise InputError(
                f"{path.name} unpacks to more than the limit of {MAX_MODEL_BYTES / 1e9:g} GB. "
                "Use --prediction on a column of its outputs."
            )
    unknown = skops.io.get_untrusted_types(file=path)
    foreign = [
        name
        for name in unknown
        if name not in _PLAIN_DATA and name.rpartition(".")[0] not in _PLAIN_MODULES
    ]
    if foreign and not run_code:
        raise InputError(
            f"{path.name} refers to {', '.join(foreign[:5])}, and using that runs code from "
            f"outside scikit-learn's models. If you trust its author, add {RUN_CODE}."
        )
    return skops.io.load(path, trusted=unknown)


def known_categories(step: Any, names: Sequence[str] = ()) -> Iterator[tuple[str, list[Any]]]:
    """Each column that an encoder inside the model reads, with the categories that it has seen."""
    names = list(getattr(step, "feature_names_in_", names))
    if len(categories := getattr(step, "categories_", ())) == len(names):
        yield from zip(names, map(list, categories), strict=True)
    if isinstance(step, ColumnTransformer):
        by_name = pd.Series(names, names)
        for _, part, chosen in getattr(step, "transformers_", ()):  # A search keeps unfitted ones.
            named = all(isinstance(one, str) for one in np.ravel(chosen).tolist())
            if not isinstance(chosen, slice):
                picked = (by_name.loc if named else by_name.iloc)[np.ravel(chosen)]
                yield from known_categories(part, picked.tolist())
    elif isinstance(step, BaseEstimator):
        parts = [part for _, part in step.steps] if isinstance(step, Pipeline) else []
        parts += [*vars(step).values(), *getattr(step, "named_estimators_", {}).values()]
        for part in parts:
            if isinstance(part, BaseEstimator):
                yield from known_categories(part, names)


def fit_model(
    X: pd.DataFrame, y: pd.Series, numeric: bool, seed: int
) -> tuple[Pipeline, dict[str, Any]]:
    """Gradient boosting on four fifths of the rows, and how well it does on the other fifth."""
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(pd.factorize(y, sort=True)[0][order], kind="stable")]
    held = np.arange(len(y)) % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2  # So both parts are alike.
    train = order[~held][:: math.ceil(len(y) / _MOST_ROWS_FITTED)]
    test = order[held]
    about: dict[str, Any] = {"fitted_rows": len(train), "held_out_rows": len(test)}

    model = _boosting(X.iloc[train], y.iloc[train], numeric, seed)
    if not numeric:
        # With a rare class, the most accurate model may hardly ever name it.
        rest = y != y.mode()[0]
        about["balanced"] = bool((model.predict(X) != y.mode()[0]).sum() < 0.2 * rest.sum())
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
    dates = frame.select_dtypes("datetime")
    days = {name: (dates[name] - pd.Timestamp(0)) / pd.Timedelta(days=1) for name in dates}
    return np.column_stack([days.get(name, frame[name]) for name in frame]).astype(float)

"""Opening a saved model, without running its code unless the user asks for that."""

import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib

from cpm_core.errors import InputError
from cpm_explain.models import boosters, damage

RUN_CODE = "--run-model-code"
MAX_MODEL_BYTES = 2_000_000_000
# What skops does not trust by itself, though ordinary models are made of it and it holds no code.
_PLAIN_DATA = (
    "numpy.dtype",
    "functools.partial",
    "sklearn.utils.validation.check_array",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "scipy.interpolate._bsplines.BSpline",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.sparse._csr.csr_matrix",
    "numpy.mean",
    "numpy.number",
    "builtins.object",
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
    "xgboost.sklearn.XGBRFClassifier",
    "xgboost.sklearn.XGBRFRegressor",
)
# Whatever these define only computes: losses, scores, kernels, splitters and parts of estimators.
_PLAIN_MODULES = (
    "sklearn._loss._loss",
    "sklearn._loss.link",
    "sklearn._loss.loss",
    "sklearn.calibration",
    "sklearn.cluster._bisect_k_means",
    "sklearn.cluster._kmeans",
    "sklearn.feature_selection._mutual_info",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.impute._iterative",
    "sklearn.metrics._classification",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._search_successive_halving",
    "sklearn.model_selection._split",
    "sklearn.multiclass",
    "sklearn.neural_network._stochastic_optimizers",
    "sklearn.preprocessing._data",
)


def load_model(
    path: Path, run_code: bool, otherwise: str = "Or use --prediction on its outputs."
) -> Any:
    """A skops, LightGBM or XGBoost file. With `run_code`, also a pickle or any type in skops.

    `otherwise` is the advice for a file that cannot be loaded.
    """
    try:
        if library := boosters.library_of_file(path):
            _check_size(path, path.stat().st_size)
            model = boosters.load(path, library)
        elif zipfile.is_zipfile(path):
            model = _load_skops(path, run_code)
        elif run_code:
            model = joblib.load(path)
            damage.check_parts(model, set())
        else:
            raise InputError(
                f"{path.name} is not a skops, LightGBM or XGBoost file. Loading a pickle or joblib "
                f"file runs any code that is in it: if you trust its author, add {RUN_CODE}. Or "
                "save the model with skops.io.dump(model, 'model.skops'), or with save_model()."
            )
    except InputError:
        raise
    except Exception as error:  # Unpickling can raise anything.
        lacking = str(error.name).partition(".")[0] if isinstance(error, ImportError) else ""
        if lacking in boosters.LIBRARIES:
            raise InputError(
                f"{path.name} needs {boosters.LIBRARIES[lacking]}, which is an extra. "
                f'In the checkout: pip install ".[{lacking}]"'
            ) from error
        why = str(error).partition("\nStack trace")[0][:200]
        raise InputError(
            f"{path.name} cannot be loaded ({type(error).__name__}: {why}). Install "
            f"the packages, in the versions, that saved it. {otherwise}"
        ) from error
    if not callable(getattr(model, "predict", None)):
        raise InputError(
            f"{path.name} holds a {type(model).__name__}, which has no predict(). "
            "Save the fitted model or pipeline by itself."
        )
    return model


def _check_size(path: Path, size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path.name} unpacks to more than the limit of {MAX_MODEL_BYTES / 1e9:g} GB. "
            "Use --prediction on a column of its outputs."
        )


def _load_skops(path: Path, run_code: bool) -> Any:
    import skops.io

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(entry.file_size for entry in archive.infolist()))
    unknown = skops.io.get_untrusted_types(file=path)
    foreign = [name for name in unknown if not _is_plain(name)]
    if foreign and not run_code:
        raise InputError(
            f"{path.name} refers to {', '.join(foreign[:5])}, and using that runs code from "
            f"outside scikit-learn's models. If you trust its author, add {RUN_CODE}."
        )
    model = skops.io.load(path, trusted=unknown)
    damage.check_parts(model, set())
    return model


def _is_plain(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if module not in _PLAIN_MODULES:
        return name in _PLAIN_DATA
    # Not what the module only imports from elsewhere.
    found = getattr(import_module(module), attribute, None)
    return getattr(found, "__module__", None) == module

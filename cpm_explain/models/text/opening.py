"""Deciding, once, what kind of text model a user has given."""

import pkgutil
import re
import sys
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from cpm_core.errors import InputError
from cpm_core.proxy.black_box import BlackBox
from cpm_core.proxy.loading import is_pipeline
from cpm_explain.models.files import RUN_CODE, load_model
from cpm_explain.models.text.endpoint import PromptedModel
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.transformer import open_pipeline, open_transformer
from cpm_explain.options import Say

_FUNCTION_NAME = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<function>[\w.]+)")


class ModelSettings(Protocol):
    """The options of `cpm explain text` that describe the model."""

    run_model_code: bool
    endpoint: str | None

    def class_names(self) -> list[str]: ...

    def prompt_text(self) -> str: ...


def open_model(given: Any, settings: ModelSettings, say: Say) -> TextModel:
    """`given` is what --model takes, or the model itself."""
    classes = settings.class_names()
    if settings.endpoint:
        return PromptedModel(given, settings.endpoint, settings.prompt_text(), classes, say)
    if isinstance(given, str | PathLike):
        model = _open_by_name(str(given), settings.run_model_code)
    else:
        model = _open_object(given)
    if classes and model.cache:
        raise InputError("This model names its own classes, in id2label. Leave out --classes.")
    return replace(model, classes=classes or model.classes)


def without_path(name: str) -> str:
    """A report is sent on, so it names a file or folder without the path to it."""
    return Path(name).resolve().name if Path(name).exists() else name


def _open_by_name(name: str, run_code: bool) -> TextModel:
    if Path(name).is_file():
        given = load_model(Path(name), run_code, "Or pass a function.")
    elif not Path(name).is_dir() and (found := _FUNCTION_NAME.fullmatch(name)):
        if not run_code:
            raise InputError(f"Importing {name} runs its code. If you trust it, add {RUN_CODE}.")
        given = _import(found["module"], found["function"])
        name = Path(name).name
    else:
        return open_transformer(name, without_path(name))
    return replace(_open_object(given), name=without_path(name))


def _import(module: str, function: str) -> Any:
    """From the working folder, as Python itself would, or from the file that is named."""
    folder = Path.cwd()
    if module.endswith(".py"):
        folder = Path(module).resolve().parent
        module = Path(module).stem
    sys.path.insert(0, str(folder))
    try:
        return pkgutil.resolve_name(f"{module}:{function}")
    except Exception as error:  # Importing runs the user's code, which can raise anything.
        raise InputError(
            f"{module}:{function} cannot be imported ({type(error).__name__}: {str(error)[:200]}). "
            "Write --model module:function, and run the command in the module's folder."
        ) from error


def _open_object(given: Any) -> TextModel:
    if isinstance(given, BlackBox):
        given = (given.network.model, given.tokenizer)
    if isinstance(given, tuple | list):
        return open_transformer(given, "the model")
    if is_pipeline(given):
        return open_pipeline(given, "the pipeline")
    name = getattr(given, "__name__", type(given).__name__).strip("<>")
    if hasattr(given, "predict_proba"):
        return TextModel(name, partial(_ask_estimator, given))
    if hasattr(given, "predict"):
        return TextModel(name, given.predict)
    if callable(given) and not hasattr(given, "config"):
        return TextModel(name, given)
    raise InputError(
        f"A {type(given).__name__} cannot be asked about texts. Pass a function, a scikit-learn "
        "or transformers pipeline, (model, tokenizer), or what --model takes."
    )


def _ask_estimator(estimator: Any, texts: list[str]) -> pd.DataFrame:
    classes = getattr(estimator, "classes_", None)
    return pd.DataFrame(estimator.predict_proba(texts), columns=classes)

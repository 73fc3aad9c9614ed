"""Deciding, once, what kind of text model a user has given."""

import pkgutil
import re
import sys
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

from cpm_core.errors import InputError
from cpm_explain.models.files import RUN_CODE, load_model
from cpm_explain.models.text.estimator import open_estimator
from cpm_explain.models.text.model import TextModel
from cpm_explain.options import Say

_FUNCTION_NAME = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<function>[\w.]+)")


class ModelSettings(Protocol):
    """The options of `cpm explain text` that describe the model."""

    run_model_code: bool
    endpoint: str | None
    output: str | None

    def class_names(self) -> list[str]: ...

    def prompt_text(self) -> str: ...


def open_model(given: Any, settings: ModelSettings, say: Say) -> TextModel:
    """`given` is what --model takes, or the model itself.

    openai and torch take seconds to import, so each waits for a model that needs it.
    """
    classes = settings.class_names()
    if settings.endpoint:
        from cpm_explain.models.text.endpoint import PromptedModel

        return PromptedModel(given, settings.endpoint, settings.prompt_text(), classes, say)
    name = None
    if isinstance(given, str | PathLike):
        given, name = _load(str(given), settings.run_model_code)
    if isinstance(given, str | tuple | list) or hasattr(given, "tokenizer"):
        from cpm_explain.models.text.transformer import open_if_transformer

        if transformer := open_if_transformer(given, name, classes, settings.output):
            return transformer
    model = _open_function(given, name or getattr(given, "__name__", type(given).__name__))
    return replace(model, classes=classes, output=settings.output or model.output)


def without_path(name: str) -> str:
    """A report is sent on, so it names a file or folder without the path to it."""
    return Path(name).resolve().name if Path(name).exists() else name


def _load(name: str, run_code: bool) -> tuple[Any, str]:
    """What a file or module holds, or else the name itself, and what the report calls it."""
    if Path(name).is_file():
        return load_model(Path(name), run_code, "Or pass a function."), without_path(name)
    if not Path(name).is_dir() and (found := _FUNCTION_NAME.fullmatch(name)):
        if not run_code:
            raise InputError(f"Importing {name} runs its code. If you trust it, add {RUN_CODE}.")
        return _import(found["module"], found["function"]), Path(name).name
    return name, without_path(name)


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


def _open_function(given: Any, name: str) -> TextModel:
    name = name.strip("<>")
    if hasattr(given, "predict_proba") or hasattr(given, "predict"):
        return open_estimator(given, name)
    if callable(given) and not hasattr(given, "config"):
        return TextModel(name, given)
    raise InputError(
        f"A {type(given).__name__} cannot be asked about texts. Pass a function, a scikit-learn "
        "or transformers pipeline, (model, tokenizer), or what --model takes."
    )

"""Opening any text model, so that a report can ask it about texts."""

import pkgutil
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.progress import bar
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, class_names, probabilities
from cpm_core.proxy.loading import chooses_one_class, is_pipeline, load_classifier
from cpm_explain.models.files import RUN_CODE, load_model
from cpm_explain.models.text.answers import Answers, as_answers, as_rows
from cpm_explain.models.text.classifier import Classifier, token_limit
from cpm_explain.models.text.endpoint import PromptedModel
from cpm_explain.options import Say
from cpm_explain.text import proxies
from cpm_explain.text.lengths import TokenLimit
from cpm_explain.text.options import TextSettings

_FUNCTION_NAME = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<function>[\w.]+)")
_TEXTS_AT_ONCE = 256
_TEXTS_TRIED = 300
_TEXTS_ASKED_TWICE = 20
_LEAST_SPREAD = 1e-4
_TOLERANCE = 0.01  # A model rounds differently from one batch to the next.
_SAMPLE_TEXT = "The soup was good, but the room was loud."


@dataclass(frozen=True)
class TextModel:
    """`function` maps a list of texts to an answer for each."""

    name: str
    function: Callable[[list[str]], Any]
    classes: list[str] = field(default_factory=list)  # if its answers do not name them
    is_score: bool = False
    limit: TokenLimit | None = None
    cache: BlackBoxCache | None = None  # of a model that a proxy can copy

    def ask(self, texts: list[str]) -> Answers:
        read = [self.limit.cut(text) for text in texts] if self.limit else texts
        if self.cache or isinstance(self.function, PromptedModel):  # These make their own batches.
            rows = as_rows(self.function(read), len(read))
        else:
            rows = self._ask_in_batches(read)
        return as_answers(rows, texts, self.classes, self.is_score)

    def _ask_in_batches(self, texts: list[str]) -> list[Any]:
        rows = []
        with bar("Asking the model", len(texts), "text") as progress:
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                some = texts[start : start + _TEXTS_AT_ONCE]
                try:
                    returned = self.function(list(some))
                except Exception as error:  # It is the user's code, which can raise anything.
                    raise InputError(
                        f"{self.name} failed on a list of {len(some)} texts "
                        f"({type(error).__name__}: {str(error)[:200]}). It must take such a list."
                    ) from error
                rows += as_rows(returned, len(some))
                progress.update(len(some))
        return rows

    @property
    def warnings(self) -> list[str]:
        return self.function.warnings if isinstance(self.function, PromptedModel) else []

    def try_out(self, texts: list[str], seed: int) -> str:
        """Refuse a constant or unrepeatable model before any long work. Returns a digest of it.

        Calls to an endpoint may cost money, so none is made before their number is known.
        """
        if isinstance(self.function, PromptedModel):
            return self.function.fingerprint
        order = np.random.default_rng(seed).permutation(len(texts))
        first = self.ask([texts[number] for number in order[:_TEXTS_TRIED]])
        refuse_constant(first)
        if self.cache:
            return self.cache.black_box.weights_sha256()
        self._refuse_unrepeatable(first)
        return digest(first.table.round(3).to_dict("list"))

    def _refuse_unrepeatable(self, first: Answers) -> None:
        texts = list(first.table.index[:_TEXTS_ASKED_TWICE])
        # A text of each class, so that a model that gives labels has the same columns again.
        texts = list(dict.fromkeys([*texts, *first.table.idxmax(), *first.table.idxmin()]))
        second = self.ask(texts[::-1]).table.reindex(texts, columns=first.classes, fill_value=0)
        gaps = np.abs(second.to_numpy() - first.of(texts)).max(axis=1)
        if gaps.max() > _TOLERANCE * max(1, np.ptp(first.table.to_numpy())):
            raise InputError(
                f"The model gave two answers to {texts[gaps.argmax()][:40]!r}. Turn off its "
                "dropout or sampling, and see that it answers in the order of the texts."
            )


def refuse_constant(answers: Answers) -> None:
    if np.ptp(answers.table.to_numpy(), axis=0).max() < _LEAST_SPREAD:
        raise InputError(
            f"The model's prediction is constant: it gave the same answer to all "
            f"{len(answers.table)} texts tried, so there is nothing to explain. "
            "Check --model and --text."
        )


def open_model(given: Any, settings: TextSettings, say: Say) -> TextModel:
    """`given` is what --model takes, or the model itself."""
    classes = settings.class_names()
    if settings.endpoint:
        prompt = settings.prompt_text()
        return TextModel(given, PromptedModel(given, settings.endpoint, prompt, classes, say))
    if isinstance(given, str | PathLike):
        model = _open_by_name(str(given), settings)
    else:
        model = _open_object(given, settings)
    if classes and model.cache:
        raise InputError("This model names its own classes, in id2label. Leave out --classes.")
    return replace(model, classes=classes or model.classes)


def without_path(name: str) -> str:
    """A report is sent on, so it names a file or folder without the path to it."""
    return Path(name).resolve().name if Path(name).exists() else name


def _open_by_name(name: str, settings: TextSettings) -> TextModel:
    if Path(name).is_file():
        given = load_model(Path(name), settings.run_model_code, "Or pass a function.")
    elif not Path(name).is_dir() and (found := _FUNCTION_NAME.fullmatch(name)):
        if not settings.run_model_code:
            raise InputError(f"Importing {name} runs its code. If you trust it, add {RUN_CODE}.")
        given = _import(found["module"], found["function"])
        name = Path(name).name
    else:
        return _open_transformer(name, without_path(name), settings.method)
    return replace(_open_object(given, settings), name=without_path(name))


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


def _open_object(given: Any, settings: TextSettings) -> TextModel:
    if isinstance(given, BlackBox):
        given = (given.network.model, given.tokenizer)
    if isinstance(given, tuple | list):
        return _open_transformer(given, "the model", settings.method)
    if is_pipeline(given):
        config = given.model.config
        return TextModel(
            "the pipeline",
            partial(_ask_pipeline, given),
            is_score=config.problem_type == "regression",
            limit=TokenLimit(given.tokenizer, token_limit(config, given.tokenizer)),
        )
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


def _ask_pipeline(pipeline: Any, texts: list[str]) -> pd.DataFrame:
    """It lists a text's labels from the likeliest down, so they are put in the model's order."""
    rows = [{one["label"]: one["score"] for one in row} for row in pipeline(texts, top_k=None)]
    return pd.DataFrame(rows, columns=class_names(pipeline.model.config.id2label))


def _ask_estimator(estimator: Any, texts: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        estimator.predict_proba(texts), columns=getattr(estimator, "classes_", None)
    )


def _open_transformer(given: Any, name: str, method: str) -> TextModel:
    model, tokenizer = load_classifier(given)
    if black_box := _if_a_proxy_can_copy(model, tokenizer):
        cache = proxies.new_cache(black_box, method)
        return TextModel(
            name,
            lambda texts: probabilities(cache.logits(texts)),
            black_box.classes,
            limit=TokenLimit(tokenizer, black_box.network.max_tokens),
            cache=cache,
        )
    classifier = Classifier(model, tokenizer)
    return TextModel(
        name,
        classifier,
        is_score=model.config.problem_type == "regression",
        limit=TokenLimit(tokenizer, classifier.max_tokens),
    )


def _if_a_proxy_can_copy(model: Any, tokenizer: Any) -> BlackBox | None:
    if not chooses_one_class(model.config):
        return None
    try:
        black_box = BlackBox(model, tokenizer)
        black_box.check_outputs([_SAMPLE_TEXT])
    except InputError:  # It is of another family, or computes something else than its family does.
        return None
    return black_box

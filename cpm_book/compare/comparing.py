"""`compare_explainers`: your explainers and the book's, on the same pairs and black box."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cpm_book.compare import recorded
from cpm_book.compare.folder import ComparisonFolder, check_folder
from cpm_book.compare.own import Fit, own_effects
from cpm_book.compare.pairs import Task, read_pairs, split_pairs, task_of, texts_of, without_twins
from cpm_book.compare.result import Comparison
from cpm_book.datasets.cebab import load_cebab
from cpm_book.runs.combined import combined_effects, median_answers
from cpm_book.runs.cpm_results import CONTROL, TITLES
from cpm_book.runs.spec import COMBINED, METHOD_VERSION, CombinedSettings, Spec
from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.metrics import icace_error, true_effect
from cpm_core.names import choose
from cpm_core.proxy.settings import PROFILES
from cpm_explain.options import Say
from cpm_explain.text.options import TextSettings

if TYPE_CHECKING:
    from cpm_book.compare.live import AskedModel

_SETTINGS = ("seed", "run_model_code", "classes", "output", "sheet", "encoding")


def compare_explainers(
    explainers: Mapping[str, Fit] | None = None,
    *,
    pairs: Any = None,
    model: Any = None,
    split: str = "dev",
    include: Iterable[str] | None = None,
    profile: str = "quick",
    out: str | PathLike[str] | None = None,
    say: Say = lambda message: None,
    **settings: Any,
) -> Comparison:
    """Score explainers by how far their effects are from those of people's edits.

    Parameters
    ----------
    explainers : dict
        A name for each of your ``fit`` functions. ``fit(data)`` is handed an `ExplainerData`, and
        returns a function of ``(texts, concept, value, outputs)``. That gives the (texts, classes)
        change in ``outputs`` that setting the concept to the value would bring.
    pairs : DataFrame or path, optional
        ``text``, ``counterfactual``, ``concept`` and ``value``, and perhaps ``split``. It needs a
        `model`. Default: CEBaB.
    model : optional
        Whatever `explain_text` takes, or "quick" for the chapters' small black box. Default: the
        recorded BERT, which needs no weights and cannot be asked about new texts.
    split : {"dev", "test"}
        The pairs that are scored. Tune on dev, and look at test once.
    include : list of str, optional
        Which of the book's explainers to score too, as `cpm train --method` names them. Default:
        all that apply. With a `model` they are trained, which for a few hundred short pairs takes
        minutes.
    profile : {"quick", "book", "paper"}
        The recipe by which they are trained.
    out : path, optional
        A folder for the result. A second run with the same folder trains nothing twice.
    say : function
        Is told what is being trained.
    **settings
        ``seed``, ``run_model_code``, ``classes``, ``output``, ``sheet`` and ``encoding``, as for
        `explain_text`.

    Examples
    --------
    .. code-block:: python

        def fit(data):
            mean = data.outputs.mean(axis=0)
            return lambda texts, concept, value, outputs: mean - outputs

        compare_explainers({"mean output": fit}).table
    """
    explainers = _checked(explainers or {})
    split = choose(split, ["dev", "test"], "split")
    profile = choose(profile, PROFILES, "profile")
    methods = _methods(include)
    options = TextSettings(
        **{choose(name, _SETTINGS, "setting"): settings[name] for name in settings}
    )
    if out is not None:
        check_folder(Path(out))
    task, asked = _open(pairs, model, split, options, say)
    scored = task.corpus.pairs(split)
    before = task.outputs.loc[scored["base_id"]]
    true = true_effect(before, task.outputs.loc[scored["counterfactual_id"]])

    effects = {CONTROL: np.zeros_like(true)}
    not_scored = {}
    with ExitStack() as stack:
        path = Path(out or stack.enter_context(TemporaryDirectory()))
        folder = ComparisonFolder(path, _key(task, split, profile, options.seed))
        for name, fit in explainers.items():
            try:
                effects[name] = own_effects(fit, task, split, asked)
            except InputError as error:
                not_scored[name] = str(error)
                warnings.warn(f"{name} was not scored. {error}", stacklevel=2)
        effects_of = _book_explainers(task, asked, split, profile, options.seed, folder, say)
        for method in methods:
            try:
                effects[TITLES[method]] = effects_of(method)
            except InputError as error:
                not_scored[TITLES[method]] = str(error)
        black_box = asked.title if asked else recorded.TITLE
        result = Comparison(
            title=f"{task.corpus.title}: errors on {len(scored):,} {split} pairs, for {black_box}.",
            errors={name: icace_error(effect, true) for name, effect in effects.items()},
            groups=scored["group"].to_numpy(),
            own=[name for name in explainers if name in effects],
            not_scored=not_scored,
            notes=task.notes,
        )
        if out is not None:
            folder.finish(result)
    return result


def _checked(explainers: Any) -> Mapping[str, Fit]:
    if not isinstance(explainers, Mapping):
        raise InputError('Give each explainer a name, as in compare_explainers({"mine": fit}).')
    for name, fit in explainers.items():
        if name in (*TITLES.values(), CONTROL):
            raise InputError(f"{name!r} is one of the book's explainers. Give yours another name.")
        if not isinstance(name, str) or not callable(fit):
            raise InputError(f"{name!r} must be a text that names a function, fit(data).")
    return explainers


def _methods(include: Iterable[str] | None) -> list[str]:
    if include is None:
        return list(TITLES)
    method_of = {title: method for method, title in TITLES.items()} | {
        name: name for name in TITLES
    }
    names = include.split(",") if isinstance(include, str) else include
    return list(dict.fromkeys(method_of[choose(name, method_of, "explainer")] for name in names))


def _open(
    pairs: Any, model: Any, split: str, options: TextSettings, say: Say
) -> tuple[Task, "AskedModel | None"]:
    if model is None and pairs is not None:
        raise InputError("The recorded BERT has answered only CEBaB's texts. Pass a model too.")
    if model is None:
        return recorded.recorded_task(without_twins(load_cebab(), split)), None
    if pairs is not None:
        pairs, notes = split_pairs(read_pairs(pairs, options, say), split, options.seed)
    from cpm_book.compare.live import AskedModel  # It imports torch.

    if pairs is not None:
        asked = AskedModel(model, options, texts_of(pairs), options.seed, say)
        return task_of(pairs, asked.first.table, notes), asked
    corpus = without_twins(load_cebab(), split)
    texts = pd.concat([corpus.exclusive, corpus.inclusive, getattr(corpus, split)])
    texts = texts.drop_duplicates("id")
    asked = AskedModel(model, options, list(texts["text"].unique()), options.seed, say)
    outputs = pd.DataFrame(asked(list(texts["text"])), texts["id"], asked.first.classes)
    # CEBaB's ratings are the true classes only of a model that gives ratings.
    gives_ratings = len(outputs.columns) == len(corpus.classes)
    if not gives_ratings:
        predicted = pd.Series(outputs.to_numpy().argmax(axis=1), outputs.index)
        for name in ("exclusive", "inclusive", split):
            table = getattr(corpus, name)
            corpus = replace(corpus, **{name: table.assign(label=table["id"].map(predicted))})
    corpus = replace(corpus, classes=tuple(outputs.columns))
    return Task(corpus, outputs, has_true_labels=gives_ratings), asked


def _key(task: Task, *settings: Any) -> str:
    corpus = task.corpus
    tables = [corpus.pairs("human"), corpus.pairs("dev"), corpus.pairs("test"), corpus.inclusive]
    tables.append(task.outputs.round(3))  # A model's last digits depend on the batch.
    hashes = [int(pd.util.hash_pandas_object(table.astype(str)).sum()) for table in tables]
    return digest([hashes, METHOD_VERSION, os.environ.get("CPM_EDITOR"), *settings])


def _book_explainers(
    task: Task,
    asked: "AskedModel | None",
    split: str,
    profile: str,
    seed: int,
    folder: ComparisonFolder,
    say: Say,
) -> Callable[[str], np.ndarray]:
    """A function from a method to its effects: the recorded ones, or new ones for a model."""
    if asked is None:
        return partial(recorded.recorded_effects, split=split)
    from cpm_book.compare.live import BookExplainers

    book = BookExplainers(task, asked, split, profile, seed, say)
    failed = set()

    def answers(method: str) -> np.ndarray:
        try:
            return folder.kept(method, partial(book.answers, method))
        except InputError:
            failed.add(method)
            raise

    def effects(method: str) -> np.ndarray:
        if method != COMBINED:
            found = answers(method)
            return median_answers(found) if found.ndim == 3 else found
        parts = [part.method for part in Spec(method=COMBINED).parts()]
        if lacking := [TITLES[part] for part in parts if part in failed]:
            raise InputError(f"It needs {' and '.join(lacking)}.")
        rewritten, spliced, estimates = map(answers, parts)
        return combined_effects(rewritten, spliced, estimates, CombinedSettings())

    return effects

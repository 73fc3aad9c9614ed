"""`cpm explain text`: from texts and a classifier to a trained proxy and a report on it."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import digest, write_json
from cpm_core.metrics import bootstrap_interval, icace_error, no_effect_error
from cpm_core.progress import bar
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fitting import FittedProxy, estimate_effects, fit_proxy, true_effects
from cpm_core.proxy.loading import open_black_box
from cpm_core.proxy.settings import PLAIN_TARGETS, Shape, proxy_settings
from cpm_core.proxy.storage import save_proxy
from cpm_core.proxy.training import Checkpoint
from cpm_explain.cache import cache_dir
from cpm_explain.reports import folder
from cpm_explain.reports.render import render
from cpm_explain.text import findings
from cpm_explain.text.averages import average_effects
from cpm_explain.text.examples import examples
from cpm_explain.text.inputs import TextInputs
from cpm_explain.text.labels import Labeller
from cpm_explain.text.options import LABELLER, TextRequest
from cpm_explain.text.pairs import DEV, TEST, TRAIN, split_edits, split_labelled

PROXY, PROFILE = "proxy", "book"
_TEXTS_TRIED, _LEAST_SPREAD, _LABELLED_AT_ONCE = 300, 1e-4, 250


def explain_text(
    study: TextInputs,
    request: TextRequest,
    out: Path,
    checkpoint_at: Callable[[Path, str], Checkpoint],
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Write the report and the proxy to `out`, and return the summary."""
    black_box = open_black_box(request.model)
    run = digest(["text", study.checksum, asdict(request), black_box.weights_sha256()])
    folder.check_out(out, run)
    study = _within_token_limit(study, black_box, request.skip_long)
    # The report averages the belief of `plus`, which soft targets would make overconfident.
    loss = PLAIN_TARGETS if request.method == "plus" else {}
    changes = loss | training_changes(black_box.shape, request.steps)
    settings = proxy_settings(black_box.shape, request.method, PROFILE, changes)
    cache, generator = (
        BlackBoxCache(black_box, settings.frozen, 1024**3),
        np.random.default_rng(request.seed),
    )
    _refuse_constant(cache, study.texts, generator)

    with _unfinished(run) as work:
        if study.to_label:
            say(f"No column labels {', '.join(study.to_label)}, so a zero-shot model will.")
            study = _model_labelled(study, request.labeller or LABELLER, work)
        if study.edits is None:
            pairs = split_labelled(study.labels, generator)
        else:
            pairs = split_edits(study.edits, generator)
        train, dev = (pairs[pairs["part"] == part] for part in (TRAIN, DEV))
        labelled = study.labels.loc[study.labels.index.isin(train["text"])]
        say(f"Training a proxy on {len(train):,} pairs of {train['text'].nunique():,} texts.")
        fit, _ = fit_proxy(
            cache,
            request.method,
            settings,
            request.seed,
            train,
            labelled.reset_index(names="text") if len(labelled) else None,
            dev,
            checkpoint_at(work / "checkpoint.pt", run),
        )
        say("Writing the report.")
        summary = _summary(study, request, fit, cache, pairs, generator)
        made_with = {
            "method": request.method,
            "random_state": request.seed,
            "profile": PROFILE,
            "settings": changes,
        }
        with folder.report_folder(out, run) as scratch:
            save_proxy(scratch / PROXY, fit, made_with)
            folder.write_effects(scratch, pd.DataFrame(summary["effects"]))
            folder.write_summary(scratch, run, summary)
            render(Path(__file__).with_name("report.ipynb"), scratch, findings.title(summary))
    return summary


def training_changes(shape: Shape, steps: int) -> dict[str, int]:
    """A set number of steps, whatever the file's length, so that the time is known beforehand.

    Dev is checked only at the end: with two classes the cosine error is a mere sign, and is too
    coarse to stop on. That leaves dev to calibrate the bounds.
    """
    changes = dict.fromkeys(["min_steps", "max_steps", "check_every"], steps)
    if shape.width >= 768 and shape.depth >= 4:  # Two blocks are all that a laptop has time for.
        changes |= {"frozen": shape.depth - 3, "site": shape.depth - 1}
    return changes | {"epochs": 1, "batch_size": 16}


@contextmanager
def _unfinished(run: str) -> Iterator[Path]:
    """A folder that outlives an interrupted run, so that the same command goes on from there."""
    work = cache_dir() / "unfinished" / run[:24]
    try:
        yield work
    except InputError:
        shutil.rmtree(work, ignore_errors=True)
        raise
    shutil.rmtree(work, ignore_errors=True)


def _within_token_limit(study: TextInputs, black_box: BlackBox, skip_long: bool) -> TextInputs:
    tokenizer, limit = black_box.tokenizer, black_box.network.max_tokens
    lengths = {
        text: len(tokenizer(text, truncation=False, padding=False, verbose=False)["input_ids"])
        for text in study.texts
    }
    long = [text for text, length in lengths.items() if length > limit]
    if long and not skip_long:
        raise InputError(
            f"{len(long):,} text(s) are longer than this model's limit of {limit} tokens, such as "
            f"that on line {study.lines[long[0]]}, which has {lengths[long[0]]:,}. Cutting a text "
            "would change it. Shorten them, or add --skip-long to leave them out."
        )
    markers = tokenizer.num_special_tokens_to_add()
    empty = [text for text, length in lengths.items() if length <= markers]
    for texts, why in ((long, f"are past the limit of {limit} tokens"), (empty, "have no token")):
        if texts:
            study = study.without(texts).noting(f"{len(texts):,} text(s) {why}, and were left out.")
    return study


def _refuse_constant(
    cache: BlackBoxCache, texts: list[str], generator: np.random.Generator
) -> None:
    tried = [texts[n] for n in generator.permutation(len(texts))[:_TEXTS_TRIED]]
    if np.ptp(probabilities(cache.logits(tried)), axis=0).max() < _LEAST_SPREAD:
        raise InputError(
            f"The model's prediction is constant: it gave the same probabilities to all "
            f"{len(tried)} texts tried, so there is nothing to explain. Check --model and --text."
        )


def _model_labelled(study: TextInputs, name: str, work: Path) -> TextInputs:
    labeller, texts, parts = Labeller(name), study.texts, []
    with bar("Labelling", len(texts), "text") as progress:
        for start in range(0, len(texts), _LABELLED_AT_ONCE):
            some, saved = texts[start : start + _LABELLED_AT_ONCE], work / f"labels-{start}.json"
            if not saved.exists():
                write_json(saved, labeller.label(some, study.to_label).to_dict("list"))
            parts.append(pd.DataFrame(json.loads(saved.read_bytes()), some))
            progress.update(len(some))
    labels = study.labels.join(pd.concat(parts))
    same = {name: labels[name].iloc[0] for name in study.to_label if labels[name].nunique() < 2}
    problems = [f"The zero-shot model labelled {c!r} {v!r} in every text." for c, v in same.items()]
    if len(same) == labels.shape[1]:
        raise InputError(
            f"{' '.join(problems)} That leaves no pairs. Name concepts that the texts speak of, "
            "give values as in price=cheap/expensive, or add columns of labels."
        )
    return replace(
        study,
        labels=labels.drop(columns=list(same)),
        to_label={name: values for name, values in study.to_label.items() if name not in same},
    ).noting(*(f"{problem} It was left out." for problem in problems))


def _summary(
    study: TextInputs,
    request: TextRequest,
    fit: FittedProxy,
    cache: BlackBoxCache,
    pairs: pd.DataFrame,
    generator: np.random.Generator,
) -> dict[str, Any]:
    sampled, classes = study.edits is None, cache.black_box.classes
    test, estimate = pairs[pairs["part"] == TEST], partial(_expected_effects, fit, cache)
    observed = true_effects(cache, pairs)
    effects = average_effects(pairs, observed, estimate, classes, sampled, generator)
    predicted = probabilities(cache.logits(study.texts)).argmax(axis=1)
    summary = {
        "command": "explain text",
        "file": study.name,
        "model": _public(request.model),
        "rows": study.rows,
        "texts": len(study.texts),
        "classes": classes,
        "predicted": np.bincount(predicted, minlength=len(classes)).tolist(),
        "concepts": _counts(study, pairs),
        "model_labelled": list(study.to_label),
        "labeller": _public(request.labeller or LABELLER) if study.to_label else None,
        "pairs": "sampled" if sampled else "human",
        "training_pairs": int((pairs["part"] == TRAIN).sum()),
        "method": request.method,
        "steps": fit.history.steps,
        "seed": request.seed,
        "held_out": _held_out(fit, cache, pairs[pairs["part"] == TRAIN], test),
        "effects": effects.round(4).to_dict("records"),
        "examples": examples(fit, cache, test, study.labels, request.examples, generator),
        "notes": list(study.notes),
    }
    return summary | findings.in_words(summary)


def _expected_effects(
    fit: FittedProxy, cache: BlackBoxCache, questions: pd.DataFrame
) -> np.ndarray:
    """The effects by the proxy's own odds, which are what an average needs.

    For a single text `plus` backs the likeliest outcome, and the mean of such bets is biased.
    """
    bases, texts = pd.factorize(questions["text"])
    asked = fit.proxy.interventions.numbers(questions)
    before = probabilities(cache.logits(list(texts)))[bases]
    _, answers = fit.proxy.predict_logits(cache, list(texts), bases, asked)
    return fit.proxy.to_probabilities(before, answers)[1] - before


def _public(model: str) -> str:
    """A report is sent on, so it names a folder without the path to it."""
    return Path(model).resolve().name if Path(model).is_dir() else model


def _counts(study: TextInputs, pairs: pd.DataFrame) -> dict[str, dict[str, int]]:
    """How many texts have each value of each concept."""
    if study.edits is None:
        return {name: study.labels[name].value_counts().to_dict() for name in study.labels}
    counts = pairs.groupby(["concept", "value"])["counterfactual"].nunique()
    return {name: counts[name].to_dict() for name in pairs["concept"].unique()}


def _held_out(
    fit: FittedProxy, cache: BlackBoxCache, train: pd.DataFrame, test: pd.DataFrame
) -> dict[str, Any]:
    """The proxy's errors beside two controls, and its gain in L2 over each, with 95% intervals.

    Across sampled pairs the whole text changes, so "no effect" is easy to beat with no knowledge
    of any concept. The second control has none: it always expects the average output.
    """
    true = true_effects(cache, test)
    seen = list(dict.fromkeys([*train["text"], *train["counterfactual"]]))
    average = probabilities(cache.logits(seen)).mean(axis=0)
    errors = {
        "proxy": icace_error(estimate_effects(fit.proxy, cache, test), true),
        "no_effect": no_effect_error(true),
        "average_output": icace_error(
            average - probabilities(cache.logits(list(test["text"]))), true
        ),
    }
    l2 = pd.DataFrame({name: each["l2"] for name, each in errors.items()})
    gains = bootstrap_interval(l2.drop(columns="proxy").sub(l2["proxy"], axis=0), test["group"])
    return {
        "pairs": len(test),
        "groups": test["group"].nunique(),
        "errors": {name: each.mean().to_dict() for name, each in errors.items()},
        "gains": gains.to_dict("index"),
    }

"""One run: the black box, the explainer, the evaluation and the record."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cpm_book.baselines.catalogue import BASELINES, EDITOR
from cpm_book.locks import try_lock
from cpm_book.runs import contents, rewriter_runs, scores, splice_runs
from cpm_book.runs.baseline_runs import explain_by_baseline
from cpm_book.runs.black_boxes import (
    BlackBoxStore,
    black_box_inputs,
    load_corpus,
    machine_details,
    training_corpus,
)
from cpm_book.runs.combined import explain_by_combining
from cpm_book.runs.records import (
    ARRAYS,
    FORMAT_VERSION,
    RECORD,
    Record,
    is_damaged,
    read_record,
    write_record,
)
from cpm_book.runs.replies import chosen_language_model, is_rewriter
from cpm_book.runs.spec import COMBINED, SPLICE, Spec
from cpm_core.errors import DamagedFile, InputError
from cpm_core.files import check_output_folder, digest, read_versioned_json, write_json
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.fitting import FittedProxy, fit_proxy
from cpm_core.proxy.fitting.estimator import CausalProxy
from cpm_core.proxy.settings import Settings, Shape
from cpm_core.proxy.training import History
from cpm_explain.cache import cache_dir, set_aside
from cpm_explain.checkpoint import FileCheckpoint

UNFINISHED = "unfinished.json"
CHECKPOINT = ".checkpoint"
PROXY = "proxy"


def _inputs_and_key(spec: Spec) -> tuple[dict[str, Any], str]:
    """What decides a run's result besides its spec and machine, and a checksum with the spec."""
    inputs = black_box_inputs(spec)
    inputs["black_box_settings"] = inputs["settings"]
    inputs["settings"] = asdict(spec.settings(Shape(**inputs["shape"])))
    inputs["scope"] = asdict(spec.scope())
    if spec.method in (EDITOR, COMBINED):
        inputs["editor"] = chosen_language_model(spec.profile)
    if spec.method == COMBINED and not is_rewriter(inputs["editor"]):
        raise InputError(f"{COMBINED} needs the rewriter. Unset CPM_EDITOR and CPM_EDITOR_URL.")
    return inputs, digest([spec.as_dict(), inputs])


def cached_run_folder(spec: Spec) -> Path:
    _, key = _inputs_and_key(spec)
    return cache_dir() / "runs" / f"{spec.name}-{key[:12]}"


def run(
    spec: Spec,
    out: Path,
    store: BlackBoxStore | None = None,
    black_box: Record | None = None,
    keep_proxy: bool = True,
    wait: bool = False,
    parts: Sequence[Record] = (),
) -> Record:
    """Write `out/record.json`, and a proxy's `out/proxy`, going on from any earlier attempt.

    `parts` has the records of `spec.parts()` on this black box, if they need not be run again.
    """
    spec = spec.checked()
    store = store or BlackBoxStore()
    _check_folder(out, spec)  # before the data set and the model are looked for
    inputs, key = _inputs_and_key(spec)
    with try_lock(cache_dir() / "locks" / digest(str(out.resolve()))[:24], wait) as ours:
        if not ours:
            raise InputError(f"Another process is writing to {out}. Wait for it to finish.")
        is_unreadable = _check_folder(out, spec, key)
        if is_unreadable or is_damaged(out):
            set_aside(out)
        if not (out / RECORD).exists():
            write_json(out / UNFINISHED, {"format_version": 1, "spec": spec.as_dict(), "key": key})
            black_box = black_box or store.black_box(spec)
            parts = parts or [
                run(part, out / f"{CHECKPOINT}-{part.method}", store, black_box, keep_proxy=False)
                for part in spec.parts()
            ]
            checkpoint = FileCheckpoint(out / CHECKPOINT, key + black_box["weights_sha256"])
            settings = spec.settings(Shape(**inputs["shape"]))
            if spec.method == COMBINED:
                arrays, details = explain_by_combining(settings, parts)
                inputs["editor"] = parts[0]["editor"]
            elif spec.method == EDITOR and is_rewriter(inputs["editor"]):
                cache = store.cache(black_box, 0)
                arrays, details = rewriter_runs.explain_by_rewriting(spec, settings, cache)
            elif spec.method in BASELINES:
                arrays, details = explain_by_baseline(spec, settings, black_box, store, checkpoint)
            elif spec.method == SPLICE:
                cache = store.cache(black_box, 0)
                arrays, details = splice_runs.explain_by_splicing(spec, settings, cache)
            else:
                cache = store.cache(black_box, settings.frozen)
                fitted, arrays, details = _explain_by_proxy(spec, settings, cache, checkpoint)
                if keep_proxy:
                    _save(spec, fitted, out / PROXY)
            write_record(
                out,
                "explainer",
                spec.as_dict(),
                scores.metrics(arrays),
                arrays,
                dev_metrics=scores.metrics(arrays, "dev"),
                black_box=black_box["weights_sha256"],
                key=key,
                examples=contents.EXAMPLES,
                seconds=round(checkpoint.seconds, 1),
                **inputs,
                **details,
                **machine_details(),
            )
        _remove_scratch_files(out)
    return read_record(out)


def _save(spec: Spec, fitted: FittedProxy, folder: Path) -> None:
    estimator = CausalProxy.from_fitted(
        fitted,
        method=spec.method,
        random_state=spec.seed,
        profile=spec.profile,
        settings=spec.changes(),
    )
    estimator.save(folder)


def _explain_by_proxy(
    spec: Spec, settings: Settings, cache: BlackBoxCache, checkpoint: FileCheckpoint
) -> tuple[FittedProxy, contents.Arrays, dict[str, Any]]:
    """Train a proxy. Returns it, its record's arrays, and more keys for `record.json`."""
    scope = spec.scope()
    corpus = load_corpus(spec.dataset)
    stages = {}
    if spec.pairs == "spliced":
        pairs, labelled = splice_runs.training_set(spec, cache)
    else:
        pairs, labelled = training_corpus(spec).training_set(spec.pairs, scope.null_pairs)

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        stages[name] = round(time.monotonic() - started, 1)

    with stage("asking the black box"):
        arrays = contents.black_box_arrays(cache, corpus)
        if settings.epochs:
            cache.logits([*pairs["text"], *pairs["counterfactual"]])

    def test_scores(proxy: Any) -> dict[str, Any]:
        answers = contents.split_arrays(proxy, cache, corpus, "test")
        return {"test": scores.metrics(arrays | answers)}

    def observe(proxy: Any) -> dict[str, Any]:
        return test_scores(proxy) | contents.example_attributions(proxy, cache)

    fitted, training = fit_proxy(
        cache,
        spec.method,
        settings,
        spec.seed,
        pairs,
        labelled,
        corpus.pairs("dev"),
        checkpoint,
        observe if scope.inspected else None,
        test_scores if "check_every" in spec.changes() else None,  # a run for a learning curve
    )
    proxy: Any = fitted.proxy  # where it is inspected, it is a CPM_HI
    with stage("answering"):
        others = None
        if scope.inspected:
            others = contents.other_sources(proxy, cache, training, spec.seed)
        arrays |= contents.split_arrays(proxy, cache, corpus, "dev")
        arrays |= contents.split_arrays(proxy, cache, corpus, "test", others)
        arrays |= contents.example_arrays(proxy, cache)
    details: dict[str, Any] = {"training_pairs": len(pairs)}
    with stage("attributing"):
        if scope.inspected:
            details["example_tokens"] = contents.example_tokens(cache)
            arrays |= _example_attributions(proxy, fitted.history, cache)
        if scope.attributed_pairs:
            arrays |= contents.sample_attributions(proxy, cache, corpus, scope.attributed_pairs)
    stages["training"] = round(checkpoint.seconds - sum(stages.values()), 1)
    keys = ("step", "epoch", "test")
    epochs = [{key: epoch[key] for key in keys} for epoch in fitted.history.epochs]
    details["history"] = vars(fitted.history) | {"epochs": epochs}
    details["stage_seconds"] = stages
    return fitted, arrays, details


def _example_attributions(proxy: Any, history: History, cache: BlackBoxCache) -> contents.Arrays:
    """The examples' attributions for the black box, after each epoch, and for the proxy kept."""
    kept = [epoch for epoch in history.epochs if epoch["step"] == history.best_step]
    moments = [
        contents.example_attributions(proxy, cache, of_black_box=True),
        *history.epochs,
        kept[0] if kept else contents.example_attributions(proxy, cache),
    ]
    return {
        f"example_{name}": np.array([moment[name] for moment in moments], dtype=np.float32)
        for name in ("attribution", "attribution_total")
    }


def _check_folder(out: Path, spec: Spec, key: str | None = None) -> bool:
    """`out` must be new, empty, or this very run's. Returns whether its marker is unreadable."""
    markers = [path for path in (out / RECORD, out / UNFINISHED) if path.is_file()]
    if not markers:
        check_output_folder(out)
        return False
    try:
        owner = read_versioned_json(markers[0], "run", FORMAT_VERSION)
    except DamagedFile:
        names = {path.name for path in out.glob("[!.]*")}
        check_output_folder(out, is_ours=names <= {RECORD, ARRAYS, UNFINISHED, PROXY})
        return True
    check_output_folder(out, owner.get("spec") == spec.as_dict(), "a run with other options")
    check_output_folder(out, key in (None, owner.get("key")), "a run with other data or settings")
    return False


def _remove_scratch_files(out: Path) -> None:
    for path in [out / UNFINISHED, *out.glob(f"{CHECKPOINT}*"), *out.glob(".*.partial")]:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)

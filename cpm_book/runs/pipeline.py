"""One run: the black box, the explainer, the evaluation and the record."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cpm_book.baselines.catalogue import BaselineSettings
from cpm_book.datasets.corpus import Corpus
from cpm_book.locks import try_lock
from cpm_book.runs import contents, scores
from cpm_book.runs.baseline_runs import explain_by_baseline
from cpm_book.runs.black_boxes import (
    BlackBoxStore,
    black_box_inputs,
    load_corpus,
    machine_details,
    training_corpus,
)
from cpm_book.runs.records import RECORD, Record, read_record, write_record
from cpm_book.runs.replies import chosen_editor
from cpm_book.runs.spec import Spec
from cpm_core.errors import InputError
from cpm_core.files import digest, read_versioned_json, write_json
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.estimator import CausalProxy
from cpm_core.proxy.fast.base import Proxy
from cpm_core.proxy.fast.models import HiddenProxy
from cpm_core.proxy.fitting import FittedProxy, fit_proxy
from cpm_core.proxy.settings import Settings, Shape
from cpm_explain.cache import cache_dir
from cpm_explain.checkpoint import FileCheckpoint

UNFINISHED, CHECKPOINT, PROXY = "unfinished.json", ".checkpoint", "proxy"


def run_inputs(spec: Spec) -> dict[str, Any]:
    """All that decides a run's result, besides its spec and the machine."""
    inputs = black_box_inputs(spec)
    return {
        **inputs,
        "black_box_settings": inputs["settings"],
        "settings": asdict(spec.settings(Shape(**inputs["shape"]))),
        "scope": asdict(spec.scope()),
        **({"editor": chosen_editor()} if spec.method == "editor" else {}),
    }


def cached_run_folder(spec: Spec) -> Path:
    return cache_dir() / "runs" / f"{spec.name}-{digest([spec.as_dict(), run_inputs(spec)])[:12]}"


def run(
    spec: Spec,
    out: Path,
    store: BlackBoxStore | None = None,
    black_box: Record | None = None,
    keep_proxy: bool = True,
    wait: bool = False,
) -> Record:
    """Write `out/record.json`, and a proxy's `out/proxy`, going on from any earlier attempt."""
    spec, store = spec.checked(), store or BlackBoxStore()
    _refuse_foreign(out, spec)
    inputs = run_inputs(spec)
    key = digest([spec.as_dict(), inputs])
    with _locked(out, wait):
        _refuse_foreign(out, spec, key)
        if not (out / RECORD).exists():
            write_json(out / UNFINISHED, {"format_version": 1, "spec": spec.as_dict(), "key": key})
            black_box = black_box or store.black_box(spec)
            checkpoint = FileCheckpoint(out / CHECKPOINT, key + black_box["weights_sha256"])
            settings = spec.settings(Shape(**inputs["shape"]))
            if isinstance(settings, BaselineSettings):
                arrays, details = explain_by_baseline(spec, settings, black_box, store, checkpoint)
            else:
                assert isinstance(settings, Settings)
                cache = store.cache(black_box, settings.frozen)
                fit, arrays, details = _explain(spec, settings, cache, checkpoint)
                if keep_proxy:
                    _save(spec, fit, out / PROXY)
            write_record(
                out,
                "explainer",
                spec.as_dict(),
                scores.metrics(arrays),
                arrays,
                dev_metrics=scores.metrics(arrays, "dev"),
                black_box=black_box["weights_sha256"],
                key=key,
                seconds=round(checkpoint.seconds, 1),
                **inputs,
                **details,
                **machine_details(),
            )
        _tidy(out)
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


def _explain(
    spec: Spec, settings: Settings, cache: BlackBoxCache, checkpoint: FileCheckpoint
) -> tuple[FittedProxy, contents.Arrays, dict[str, Any]]:
    scope, corpus, stages = spec.scope(), load_corpus(spec.dataset), {}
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

    def observe(proxy: Proxy) -> dict[str, Any]:
        assert isinstance(proxy, HiddenProxy)
        test = scores.metrics(arrays | contents.split_arrays(proxy, cache, corpus, "test"))
        return {"test": test, **contents.example_attributions(proxy, cache)}

    fit, training = fit_proxy(
        cache,
        spec.method,
        settings,
        spec.seed,
        pairs,
        labelled,
        corpus.pairs("dev"),
        checkpoint,
        observe if scope.inspected else None,
    )
    proxy = fit.proxy
    inspected = proxy if scope.inspected and isinstance(proxy, HiddenProxy) else None
    with stage("answering"):
        others = (
            contents.other_sources(inspected, cache, training, spec.seed) if inspected else None
        )
        arrays |= contents.split_arrays(proxy, cache, corpus, "dev")
        arrays |= contents.split_arrays(proxy, cache, corpus, "test", others)
        arrays |= contents.example_arrays(proxy, cache)
    details: dict[str, Any] = {"training_pairs": len(pairs), "examples": contents.EXAMPLES}
    with stage("attributing"):
        if inspected:
            details["example_tokens"] = contents.example_tokens(cache)
            arrays |= _attributions(inspected, fit, cache, corpus, scope.attributed_pairs)
    stages["training"] = round(checkpoint.seconds - sum(stages.values()), 1)
    history = vars(fit.history) | {
        "epochs": [
            {name: one[name] for name in ("step", "epoch", "test")} for one in fit.history.epochs
        ]
    }
    return fit, arrays, {**details, "history": history, "stage_seconds": stages}


def _attributions(
    proxy: HiddenProxy, fit: FittedProxy, cache: BlackBoxCache, corpus: Corpus, pairs: int
) -> contents.Arrays:
    """The examples' attributions for the black box, after each epoch, and for the proxy kept."""
    epochs = fit.history.epochs
    kept = [one for one in epochs if one["step"] == fit.history.best_step]
    moments = [
        contents.example_attributions(proxy, cache, of_black_box=True),
        *epochs,
        kept[0] if kept else contents.example_attributions(proxy, cache),
    ]
    arrays = {
        f"example_{name}": np.array([moment[name] for moment in moments], dtype=np.float32)
        for name in ("attribution", "attribution_total")
    }
    return arrays | (contents.sample_attributions(proxy, cache, corpus, pairs) if pairs else {})


def _refuse_foreign(out: Path, spec: Spec, key: str | None = None) -> None:
    """`out` must be new, empty, or this very run's."""
    if not out.exists() or (
        out.is_dir() and all(one.name.endswith(".partial") for one in out.iterdir())
    ):
        return
    if (out / RECORD).is_file():
        owner = read_record(out).content
    elif (out / UNFINISHED).is_file():
        owner = read_versioned_json(out / UNFINISHED, "run", 1)
    else:
        raise InputError(f"{out} already holds something else. Choose a new or empty folder.")
    if owner.get("spec") != spec.as_dict() or key not in (None, owner.get("key")):
        other = "other options" if owner.get("spec") != spec.as_dict() else "other data or settings"
        raise InputError(f"{out} holds a run with {other}. Choose a new or empty folder.")


@contextmanager
def _locked(out: Path, wait: bool) -> Iterator[None]:
    with try_lock(cache_dir() / "locks" / digest(str(out.resolve()))[:24], wait) as ours:
        if not ours:
            raise InputError(f"Another process is writing to {out}. Wait for it to finish.")
        yield


def _tidy(out: Path) -> None:
    for path in [out / UNFINISHED, *out.glob(f"{CHECKPOINT}*"), *out.glob(".*.partial")]:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)

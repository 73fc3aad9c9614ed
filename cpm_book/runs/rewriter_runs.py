"""The rewriter in the benchmark. Its rewrites are written once, and serve every black box."""

import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_book.baselines.catalogue import RewriterSettings
from cpm_book.baselines.editor import EXAMPLE, one_line
from cpm_book.baselines.rewriter import Rewriter
from cpm_book.runs import contents
from cpm_book.runs.black_boxes import load_corpus, machine_details, training_corpus
from cpm_book.runs.replies import chosen_language_model
from cpm_book.runs.spec import METHOD_VERSION, Spec
from cpm_book.runs.splice_runs import ask_black_box, with_answers
from cpm_core.files import digest, write_json
from cpm_core.proxy.black_box import BlackBoxCache
from cpm_core.proxy.networks import hardware
from cpm_core.proxy.pairs import Interventions
from cpm_explain.cache import cache_dir, cached_folder
from cpm_explain.checkpoint import FileCheckpoint

SEED = 0  # One rewriter serves the black boxes of all seeds.
REWRITES = "rewrites.json"


def fit_rewriter(
    spec: Spec,
    settings: RewriterSettings,
    pairs: pd.DataFrame,
    questions: pd.DataFrame,
    checkpoint: FileCheckpoint,
) -> Rewriter:
    """It learns from `pairs` alone. `questions` are those that it will be asked."""
    rewriter = Rewriter(chosen_language_model(spec.profile)["model"], settings, spec.seed)
    rewriter.check_lengths(questions)
    rewriter.fit(pairs, checkpoint.part("training"))
    return rewriter


def answers(
    rewrites: list[list[str]], cache: BlackBoxCache, questions: pd.DataFrame, count: int
) -> np.ndarray:
    """As the splice editor's. Every question asks for a change, so a copy is no edit."""
    compared = [
        [(text, rewrite) for rewrite in some if rewrite != one_line(text)]
        for text, some in zip(questions["text"], rewrites, strict=True)
    ]
    return ask_black_box(compared, cache, count)


def explain_by_rewriting(
    spec: Spec, settings: RewriterSettings, cache: BlackBoxCache
) -> tuple[contents.Arrays, dict[str, Any]]:
    """A record's arrays, and more keys for `record.json`."""
    corpus = load_corpus(spec.dataset)
    written = cached_rewrites(spec, settings)
    arrays = contents.black_box_arrays(cache, corpus)
    for split in ("dev", "test"):
        changes = answers(written[split], cache, corpus.questions(split), settings.rewrites)
        arrays |= with_answers(split, changes)
    by_text = list(zip(corpus.questions("test")["text"], written["test"], strict=True))
    usable = int((~np.isnan(arrays["test_answers"][..., 0])).sum())
    sampled = settings.rewrites * len(by_text)
    unchanged = sum(some.count(one_line(text)) for text, some in by_text)
    notes = {
        "rewrites": sampled,
        "unchanged": unchanged,
        "unusable": sampled - unchanged - usable,
        "example": EXAMPLE,
        "example_rewrites": [some[0] if some else EXAMPLE for some in written["example"]],
        "rewriter": written["cost"],
    }
    details = {"training_pairs": written["training_pairs"], "needs_gold": False, "notes": notes}
    return arrays, details


def cached_rewrites(spec: Spec, settings: RewriterSettings) -> dict[str, Any]:
    """The rewrites for `dev`, `test` and the `example`. Writes them if need be."""
    spec = replace(spec, seed=SEED)
    folder, key = _folder_and_key(spec, settings)
    checkpoint = FileCheckpoint(Path(f"{folder}.checkpoint"), key)
    cached_folder(folder, partial(_write, spec, settings, checkpoint))
    checkpoint.clear()
    return dict(json.loads((folder / REWRITES).read_bytes()))


def _folder_and_key(spec: Spec, settings: RewriterSettings) -> tuple[Path, str]:
    data = [load_corpus(spec.dataset).checksum, spec.pairs, spec.scope().reviews]
    key = digest([METHOD_VERSION, data, chosen_language_model(spec.profile), asdict(settings)])
    return cache_dir() / "rewrites" / f"{spec.dataset}-{spec.pairs}-{key[:12]}", key


def _write(
    spec: Spec, settings: RewriterSettings, checkpoint: FileCheckpoint, folder: Path
) -> None:
    corpus = training_corpus(spec)
    pairs, _ = corpus.training_set(spec.pairs)
    changes = Interventions.found_in(corpus.pairs("test")).listed
    questions = {
        "dev": corpus.questions("dev"),
        "test": corpus.questions("test"),
        "example": pd.DataFrame(changes, columns=["concept", "value"]).assign(text=EXAMPLE),
    }
    rewriter = fit_rewriter(spec, settings, pairs, pd.concat(questions), checkpoint)
    written: dict[str, Any] = {
        name: rewriter.rewrite(asked, checkpoint.part(name)) for name, asked in questions.items()
    }
    written["training_pairs"] = len(pairs)
    written["cost"] = {
        "seconds": round(checkpoint.seconds, 1),
        "precision": hardware.precision(rewriter.device),
        **machine_details(),
    }
    write_json(folder / REWRITES, written)

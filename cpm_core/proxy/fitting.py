"""From checked tables to a trained proxy."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from cpm_core.conformal import Calibration
from cpm_core.metrics import DISTANCES, icace_error, true_effect
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fast.base import Estimates, Proxy
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.fast.models import PROXIES
from cpm_core.proxy.pairs import Interventions, clean_pairs, concept_labels, hold_out, reviews_of
from cpm_core.proxy.settings import PlusSettings, Settings
from cpm_core.proxy.training import Checkpoint, History, Task, seeded, train
from cpm_core.proxy.transplants import transplant
from cpm_core.released import renamed_arguments


class FittedProxy(NamedTuple):
    """A trained proxy, with the black box that it explains."""

    black_box: BlackBox
    proxy: Proxy
    history: History
    calibration: Calibration | None  # None in a proxy saved in format version 1


def estimates_for(proxy: Proxy, cache: BlackBoxCache, questions: pd.DataFrame) -> Estimates:
    """For a table of `text`, `concept` and `value`."""
    bases, texts = pd.factorize(questions["text"])
    return proxy.estimate(cache, list(texts), bases, proxy.interventions.numbers(questions))


def estimate_effects(proxy: Proxy, cache: BlackBoxCache, questions: pd.DataFrame) -> np.ndarray:
    return estimates_for(proxy, cache, questions).effects


@renamed_arguments(trunk="cache")
def true_effects(cache: BlackBoxCache, pairs: pd.DataFrame) -> np.ndarray:
    """Equation 3: the black box on each counterfactual, less the black box on its text."""
    outputs = (
        probabilities(cache.logits(list(pairs[side]))) for side in ("text", "counterfactual")
    )
    return true_effect(*outputs)


@renamed_arguments(trunk="cache")
def new_proxy(
    cache: BlackBoxCache, method: str, interventions: Interventions, settings: Settings, seed: int
) -> Proxy:
    with seeded(seed):
        proxy = PROXIES[method](cache.black_box, interventions, settings)
        if settings.random_init:
            _forget(proxy)
    return proxy.to(cache.black_box.network.device).eval()


@torch.no_grad()
def _forget(proxy: Proxy) -> None:
    model = proxy.network.model
    for old, new in zip(model.parameters(), type(model)(model.config).parameters(), strict=True):
        if old.requires_grad:
            old.copy_(new)


class _Pupil:
    """A proxy in training, which is refreshed and scored at most once for each set of weights."""

    def __init__(self, proxy: Proxy, cache: BlackBoxCache, dev: pd.DataFrame) -> None:
        self.proxy, self.cache, self.dev = proxy, cache, dev
        self.changed()

    def changed(self) -> None:
        self._fresh = False
        self._on_dev: pd.DataFrame | None = None

    def loss(self, batch: Batch) -> torch.Tensor:
        self.changed()
        return self.proxy.loss(self.cache, batch)

    def ready(self) -> Proxy:
        if not self._fresh:
            self.proxy.refresh(self.cache)
            self._fresh = True
        return self.proxy

    def on_dev(self) -> pd.DataFrame:
        """Each dev pair's three errors, and its `doubt`."""
        if self._on_dev is None:
            found = estimates_for(self.ready(), self.cache, self.dev)
            errors = icace_error(found.effects, true_effects(self.cache, self.dev))
            self._on_dev = errors.assign(doubt=found.expected_errors)
        return self._on_dev


def fit_proxy(
    cache: BlackBoxCache,
    method: str,
    settings: Settings,
    seed: int,
    pairs: Any,
    labelled: Any = None,
    dev: Any = None,
    checkpoint: Checkpoint | None = None,
    observe: Callable[[Proxy], dict[str, Any]] | None = None,
) -> tuple[FittedProxy, TrainingPairs]:
    """Train a proxy above `cache`. `observe` sees it after each epoch, ready to answer."""
    pairs = clean_pairs(pairs)
    interventions = Interventions.found_in(pairs)
    labels = concept_labels(pairs, labelled, interventions)
    if dev is None:
        pairs, dev = hold_out(pairs, seed)
        unseen = {*dev["text"], *dev["counterfactual"]} - {*pairs["text"], *pairs["counterfactual"]}
        labels = labels[~labels.index.isin(unseen)]
    dev = clean_pairs(dev, "dev")
    interventions.numbers(dev)
    cache.ids([*dev["text"], *dev["counterfactual"]])

    if isinstance(settings, PlusSettings) and settings.transplants:
        moved = transplant(pairs, interventions, round(settings.transplants * len(pairs)), seed)
        readable = moved[["text", "counterfactual"]].map(cache.black_box.can_read).all(axis=1)
        pairs = pd.concat([pairs, moved[readable]], ignore_index=True)

    proxy = new_proxy(cache, method, interventions, settings, seed)
    training = TrainingPairs(pairs, labels, interventions, cache, scored=settings.epochs > 0)
    proxy.prepare(cache, training, seed)
    pupil = _Pupil(proxy, cache, dev)
    task = Task(
        label=f"Training {proxy.title}",
        steps_per_epoch=training.steps_per_epoch(settings),
        batches=partial(training.epoch, settings, proxy.needs_sources),
        loss=pupil.loss,
        check=lambda: {
            str(name): float(mean) for name, mean in pupil.on_dev()[[*DISTANCES]].mean().items()
        },
        observe=(lambda: observe(pupil.ready())) if observe else None,
    )
    history = train(proxy, task, settings, seed, checkpoint)
    if history.best_step != history.steps:
        pupil.changed()
    errors, expected_errors = pupil.on_dev()[["l2", "doubt"]].to_numpy().T
    calibration = Calibration.of(errors, expected_errors, reviews_of(dev))
    return FittedProxy(cache.black_box, pupil.ready(), history, calibration), training

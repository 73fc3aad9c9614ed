"""From checked tables to a trained proxy."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from cpm_core.conformal import Calibration
from cpm_core.metrics import DISTANCES, icace_error, true_effect
from cpm_core.proxy.black_box import BlackBox, BlackBoxCache, probabilities
from cpm_core.proxy.fast.base import Estimates, Proxy
from cpm_core.proxy.fast.batches import Batch, TrainingPairs
from cpm_core.proxy.fast.models import HiddenProxy, InputProxy
from cpm_core.proxy.pairs import Interventions, clean_pairs, concept_labels, hold_out, reviews_of
from cpm_core.proxy.plus.model import PlusProxy
from cpm_core.proxy.settings import METHOD_TITLES, Settings
from cpm_core.proxy.training import Checkpoint, History, Task, seeded, train

PROXIES: dict[str, type[Proxy]] = {"hi": HiddenProxy, "in": InputProxy, "plus": PlusProxy}


class FittedProxy(NamedTuple):
    """A trained proxy, with the black box that it explains."""

    black_box: BlackBox
    proxy: Proxy
    history: History
    calibration: Calibration | None  # None in a proxy saved in format version 1


def estimates_for(proxy: Proxy, cache: BlackBoxCache, questions: pd.DataFrame) -> Estimates:
    """For a table of `text`, `concept` and `value`."""
    bases, texts = pd.factorize(questions["text"])
    asked = np.column_stack([bases, proxy.interventions.numbers(questions)])
    return proxy.estimate(cache, list(texts), asked)


def true_effects(cache: BlackBoxCache, pairs: pd.DataFrame) -> np.ndarray:
    """Equation 3: the black box on each counterfactual, minus the black box on its text."""
    before = probabilities(cache.logits(list(pairs["text"])))
    return true_effect(before, probabilities(cache.logits(list(pairs["counterfactual"]))))


def new_proxy(
    cache: BlackBoxCache, method: str, interventions: Interventions, settings: Settings, seed: int
) -> Proxy:
    with seeded(seed):
        proxy = PROXIES[method](cache.black_box, interventions, settings)
        if settings.random_init:
            _reinitialise(proxy.network.model)
    return proxy.to(cache.black_box.network.device).eval()


@torch.no_grad()
def _reinitialise(model: Any) -> None:
    for old, new in zip(model.parameters(), type(model)(model.config).parameters(), strict=True):
        if old.requires_grad:
            old.copy_(new)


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
    observe_checks: Callable[[Proxy], dict[str, Any]] | None = None,
) -> tuple[FittedProxy, TrainingPairs]:
    """Train a proxy above `cache`.

    `observe` sees it after each epoch, and `observe_checks` at each check on dev, ready to answer.
    What they return joins the history, and steers nothing.
    """
    pairs = clean_pairs(pairs)
    interventions = Interventions.found_in(pairs)
    labels = concept_labels(pairs, labelled, interventions)
    if dev is None:
        pairs, dev = hold_out(pairs, seed)
        unseen = {*dev["text"], *dev["counterfactual"]} - {*pairs["text"], *pairs["counterfactual"]}
        labels = labels[~labels.index.isin(unseen)]
    dev = clean_pairs(dev, "dev")
    # An unknown value or an overlong text in dev is refused before any long work.
    interventions.numbers(dev)
    cache.ids([*dev["text"], *dev["counterfactual"]])

    proxy = new_proxy(cache, method, interventions, settings, seed)
    pairs = proxy.augment(pairs, cache.black_box, seed)
    training = TrainingPairs(pairs, labels, interventions, cache, scored=settings.epochs > 0)
    proxy.prepare(cache, training, seed)

    @functools.cache  # until the weights change
    def refreshed_proxy() -> Proxy:
        proxy.refresh(cache)
        return proxy

    @functools.cache
    def dev_errors() -> pd.DataFrame:
        """Each dev pair's three errors, and the L2 error `expected`. It refreshes the proxy."""
        found = estimates_for(refreshed_proxy(), cache, dev)
        errors = icace_error(found.effects, true_effects(cache, dev))
        return errors.assign(expected=found.expected_errors)

    def weights_changed() -> None:
        refreshed_proxy.cache_clear()
        dev_errors.cache_clear()

    def loss(batch: Batch) -> torch.Tensor:
        weights_changed()
        return proxy.loss(cache, batch)

    def check() -> dict[str, Any]:
        observed = observe_checks(refreshed_proxy()) if observe_checks else {}
        return observed | {name: float(dev_errors()[name].mean()) for name in DISTANCES}

    task = Task(
        label=f"Training {METHOD_TITLES[method]}",
        steps_per_epoch=training.steps_per_epoch(settings),
        batches=functools.partial(training.epoch, settings, proxy.needs_sources),
        loss=loss,
        check=check,
        observe=(lambda: observe(refreshed_proxy())) if observe else None,
    )
    history = train(proxy, task, settings, seed, checkpoint)
    if history.best_step != history.steps:  # earlier weights were restored
        weights_changed()
    errors, expected = dev_errors()[["l2", "expected"]].to_numpy().T
    calibration = Calibration.of(errors, expected, reviews_of(dev))
    return FittedProxy(cache.black_box, proxy, history, calibration), training

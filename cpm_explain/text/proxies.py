"""Training a report's proxy, and measuring its error."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.files import digest
from cpm_core.metrics import bootstrap_interval, icace_error, no_effect_error
from cpm_core.proxy.black_box import BlackBoxCache, probabilities
from cpm_core.proxy.fitting import FittedProxy, estimates_for, fit_proxy, true_effects
from cpm_core.proxy.fitting.estimator import CausalProxy
from cpm_core.proxy.settings import PLAIN_TARGETS, Shape, proxy_settings
from cpm_explain.checkpoint import FileCheckpoint
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.tokens import TokenLimit
from cpm_explain.options import Say
from cpm_explain.text.options import TextSettings
from cpm_explain.text.pairs import DEV, TEST, TRAIN, for_proxy

PROFILE = "book"
_CACHE_BYTES = 1024**3


def training_changes(shape: Shape, method: str, steps: int) -> dict[str, Any]:
    """A set number of steps, whatever the file's length, so that the time is known beforehand.

    Dev is checked only at the end: with two classes the cosine error is a mere sign, and is too
    coarse to stop on. That leaves dev to calibrate the bounds.
    """
    # The report averages the probabilities of `plus`, which soft targets would make overconfident.
    changes = dict(PLAIN_TARGETS) if method == "plus" else {}
    changes |= dict.fromkeys(["min_steps", "max_steps", "check_every"], steps)
    if shape.kind == "wide" and shape.depth >= 4:  # Two blocks are all that a laptop has time for.
        changes |= {"frozen": shape.depth - 3, "site": shape.depth - 1}
    return changes | {"epochs": 1, "batch_size": 16}


@dataclass(frozen=True)
class ReportProxy:
    """A trained proxy, with the pairs that it was trained and is checked on."""

    fit: FittedProxy
    estimator: CausalProxy
    cache: BlackBoxCache
    limit: TokenLimit
    train: pd.DataFrame
    test: pd.DataFrame

    def mean_effects(self, questions: pd.DataFrame) -> np.ndarray:
        """The effects by the proxy's mean probabilities, which are what an average needs.

        For one text `plus` answers with the likeliest outcome, and the mean of those is biased.
        """
        return estimates_for(
            self.fit.proxy, self.cache, _as_read(questions, self.limit)
        ).mean_effects

    def held_out(self) -> dict[str, Any]:
        """Its errors beside two controls, and its gain in L2 over each, with 95% intervals.

        Across sampled pairs the whole text changes, so "no effect" is easy to beat with no
        knowledge of any concept. The second control has none: it always expects the average output.
        """
        true = true_effects(self.cache, self.test)
        seen = list(dict.fromkeys([*self.train["text"], *self.train["counterfactual"]]))
        average = probabilities(self.cache.logits(seen)).mean(axis=0)
        before = probabilities(self.cache.logits(list(self.test["text"])))
        estimates = estimates_for(self.fit.proxy, self.cache, self.test).effects
        errors = {
            "proxy": icace_error(estimates, true),
            "no_effect": no_effect_error(true),
            "average_output": icace_error(average - before, true),
        }
        l2 = pd.DataFrame({name: each["l2"] for name, each in errors.items()})
        gains = l2.drop(columns="proxy").sub(l2["proxy"], axis=0)
        return {
            "pairs": len(self.test),
            "groups": self.test["group"].nunique(),
            "errors": {name: each.mean().to_dict() for name, each in errors.items()},
            "gains": bootstrap_interval(gains, self.test["group"]).to_dict("index"),
        }


def _as_read(pairs: pd.DataFrame, limit: TokenLimit) -> pd.DataFrame:
    """The pairs with each long text cut, as the model reads it."""
    cut = {text: limit.cut(text) for text in {*pairs["text"], *pairs["counterfactual"]}}
    return pairs.assign(
        text=pairs["text"].map(cut), counterfactual=pairs["counterfactual"].map(cut)
    )


def report_proxy(
    model: TextModel,
    pairs: pd.DataFrame,
    labels: pd.DataFrame,
    steps: int,
    options: TextSettings,
    work: Path,
    say: Say,
) -> ReportProxy:
    assert model.cache and model.limit and options.method
    cache, method, seed = model.cache, options.method, options.seed
    pairs = _as_read(for_proxy(pairs), model.limit)
    train, dev, test = (pairs[pairs["part"] == part] for part in (TRAIN, DEV, TEST))
    say(f"Training a proxy on {len(train):,} pairs of {train['text'].nunique():,} texts.")
    key = digest(train[["counterfactual", "concept", "value"]].to_numpy().tolist())
    checkpoint = FileCheckpoint(work / "checkpoint.pt", key)
    labels = labels[labels.index.isin(train["text"])]
    labelled = labels.reset_index(names="text") if len(labels) else None
    changes = training_changes(cache.black_box.shape, method, steps)
    settings = proxy_settings(cache.black_box.shape, method, PROFILE, changes)
    cache.depth = settings.frozen
    cache.cap = _CACHE_BYTES
    fit, _ = fit_proxy(cache, method, settings, seed, train, labelled, dev, checkpoint)
    estimator = CausalProxy.from_fitted(
        fit, method=method, random_state=seed, profile=PROFILE, settings=changes
    )
    return ReportProxy(fit, estimator, cache, model.limit, train, test)

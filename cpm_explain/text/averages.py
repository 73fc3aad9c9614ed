"""The average effect of each concept change: by the proxy, and by the pairs alone."""

from collections.abc import Callable

import numpy as np
import pandas as pd

CHANGE = ["concept", "base_value", "value"]
RARE = "rare"
DISAGREE = "proxy and pairs disagree"
LOOSE = "loose matches"
FEW_TEXTS = 10
_MOST_ASKED = 300
_DRAWS = 400  # of the bootstrap
_LEAST_FOR_INTERVAL = 3
_DISAGREEMENT = 0.1


def average_effects(
    pairs: pd.DataFrame,
    observed: np.ndarray,
    estimate: Callable[[pd.DataFrame], np.ndarray],
    classes: list[str],
    sampled: bool,
    generator: np.random.Generator,
) -> pd.DataFrame:
    """A row for each change and class, with 95% intervals.

    `observed` is the black box's (pairs, classes) change across each pair, and `estimate` gives
    the proxy's for some of the pairs. In `sampled` pairs one text may be the partner of many, so
    the partners are resampled too.
    """
    pairs = pairs.reset_index(drop=True).fillna({"base_value": ""})
    asked = pairs.drop_duplicates(["text", *CHANGE])
    # One order for all the changes, so that they share texts and the proxy reads few.
    turn = generator.permutation(pairs["group"].max() + 1)[asked["group"]]
    asked = asked.iloc[turn.argsort(kind="stable")].groupby(CHANGE).head(_MOST_ASKED)
    estimated = np.full_like(observed, np.nan)
    estimated[asked.index] = estimate(asked)

    tables = []
    for change, some in pairs.groupby(CHANGE):
        own = some[~np.isnan(estimated[some.index, 0])]
        effect, low, high = _bootstrap(estimated[own.index], [own["group"]], own["text"], generator)
        units = [some["group"], some["counterfactual"]] if sampled else [some["group"]]
        seen, seen_low, seen_high = _bootstrap(observed[some.index], units, some["text"], generator)
        texts = min(some["text"].nunique(), some["counterfactual"].nunique())
        flags = {
            RARE: texts < FEW_TEXTS,
            LOOSE: not some["exact"].all(),
            DISAGREE: np.maximum(seen_low - effect, effect - seen_high).max() > _DISAGREEMENT,
        }
        columns = {
            "class": classes,
            "effect": effect,
            "low": low,
            "high": high,
            "in_pairs": seen,
            "pairs_low": seen_low,
            "pairs_high": seen_high,
            "texts": texts,
            "flag": ", ".join(name for name, raised in flags.items() if raised),
        }
        tables.append(pd.DataFrame(dict(zip(CHANGE, change, strict=True)) | columns))
    return pd.concat(tables, ignore_index=True)


def _bootstrap(
    values: np.ndarray, units: list[pd.Series], bases: pd.Series, generator: np.random.Generator
) -> np.ndarray:
    """(3, classes): the mean in which each base text counts once, and a Bayesian bootstrap's ends.

    A row's weight is the product of its `units`' weights.
    """
    base = pd.factorize(bases)[0]
    shares = 1 / np.bincount(base)[base]
    mean = shares @ values / shares.sum()
    codes = [pd.factorize(unit)[0] for unit in units]
    if min(code.max() for code in codes) + 1 < _LEAST_FOR_INTERVAL:
        return np.stack([mean, mean * np.nan, mean * np.nan])
    weights = np.tile(shares.astype(np.float32), (_DRAWS, 1))
    for code in codes:
        weights *= generator.standard_exponential((_DRAWS, code.max() + 1), np.float32)[:, code]
    means = weights @ values / weights.sum(axis=1, keepdims=True)
    return np.vstack([mean, np.quantile(means, [0.025, 0.975], axis=0)])

"""The average effect of each concept change, and what the change merely goes with."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cpm_explain.text.intervals import FEWEST_EDITS, margin

CHANGE = ["concept", "base_value", "value"]
FIGURES = ["effect", "low", "high", "in_pairs", "pairs_low", "pairs_high", "by_proxy"]
RARE = "rare"
DISAGREE = "proxy and pairs disagree"
LOOSE = "loose matches"
NOT_EDITED = "not edited"
FEW_TEXTS = 10
_MOST_ASKED = 300
_DRAWS = 400  # of the bootstrap
_DISAGREEMENT = 0.1

Effects = Callable[[pd.DataFrame], np.ndarray]  # pairs to a (pairs, classes) change


def average_effects(
    pairs: pd.DataFrame,
    observe: Effects,
    estimate: Effects | None,
    classes: list[str],
    generator: np.random.Generator,
) -> pd.DataFrame:
    """A row for each change and class, with 95% intervals.

    `pairs` has edits, sampled pairs or both, which `is_edit` tells apart. `observe` gives the
    model's own change across pairs, and `estimate` the proxy's, if there is a proxy.
    """
    pairs = pairs.reset_index(drop=True).fillna({"base_value": ""})
    edits = pairs[pairs["is_edit"]]
    sampled = pairs[~pairs["is_edit"]]
    main = edits if len(edits) else sampled
    measured = _means(main, observe(main), classes, generator)
    in_pairs = measured
    if len(edits) and len(sampled):
        in_pairs = _means(sampled, observe(sampled), classes, generator)
    by_proxy = measured * np.nan
    if estimate:
        asked = _questions(main, generator)
        by_proxy = _means(asked, estimate(asked), classes, generator)

    effect = measured if len(edits) else by_proxy
    table = pd.DataFrame(
        {
            "effect": effect["mean"],
            "low": effect["low"],
            "high": effect["high"],
            "in_pairs": in_pairs["mean"],
            "pairs_low": in_pairs["low"],
            "pairs_high": in_pairs["high"],
            "by_proxy": by_proxy["mean"],
            "texts": measured["texts"].combine_first(in_pairs["texts"]).astype(int),
        }
    ).sort_index()
    outside = np.maximum(measured["low"] - by_proxy["mean"], by_proxy["mean"] - measured["high"])
    flags = {
        NOT_EDITED: pd.Series(~table.index.isin(measured.index), table.index),
        RARE: table["texts"] < FEW_TEXTS,
        LOOSE: in_pairs["loose"] > 0,
        DISAGREE: outside.groupby(CHANGE).transform("max") > _DISAGREEMENT,
    }
    raised = pd.DataFrame(flags, table.index).fillna(False).astype(bool)
    table["flag"] = [", ".join(raised.columns[row]) for row in raised.to_numpy()]
    table = table.reset_index()
    table["class"] = table["class"].map(classes.__getitem__)
    return table


def by_text(values: np.ndarray, pairs: pd.DataFrame) -> np.ndarray:
    """The mean of each text's `values`, so that a text with many edits counts once."""
    return pd.DataFrame(values).groupby(pairs["text"].to_numpy()).mean().to_numpy()


def _questions(pairs: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """Some texts for each change, in one order for all, so that the proxy reads few."""
    asked = pairs.drop_duplicates(["text", *CHANGE])
    turn = generator.permutation(pairs["group"].max() + 1)[asked["group"]]
    asked = asked.iloc[turn.argsort(kind="stable")].groupby(CHANGE).head(_MOST_ASKED)
    return asked.assign(is_edit=True)  # An estimate has no partner to resample.


def _means(
    pairs: pd.DataFrame, values: np.ndarray, classes: list[str], generator: np.random.Generator
) -> pd.DataFrame:
    """The mean of `values` with its interval, indexed by the change and the class's number.

    In sampled pairs one text may be the partner of many, so the partners are resampled too.
    """
    tables = []
    for change, some in pairs.reset_index(drop=True).groupby(CHANGE):
        if some["is_edit"].all():
            moves = by_text(values[some.index], some)
            mean, texts = moves.mean(axis=0), len(moves)
            half = np.nan_to_num(margin(moves), posinf=np.nan)
            low, high = mean - half, mean + half
        else:
            units = [some["group"], some["counterfactual"]]
            mean, low, high = _bootstrap(values[some.index], units, some["text"], generator)
            texts = min(some["text"].nunique(), some["counterfactual"].nunique())
        columns = {
            "class": range(len(classes)),
            "mean": mean,
            "low": low,
            "high": high,
            "texts": texts,
            "loose": (~some["exact"].astype(bool)).sum(),
        }
        tables.append(pd.DataFrame(dict(zip(CHANGE, change, strict=True)) | columns))
    return pd.concat(tables).set_index([*CHANGE, "class"])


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
    if min(code.max() for code in codes) + 1 < FEWEST_EDITS:
        return np.stack([mean, mean * np.nan, mean * np.nan])
    weights = np.tile(shares.astype(np.float32), (_DRAWS, 1))
    for code in codes:
        weights *= generator.standard_exponential((_DRAWS, code.max() + 1), np.float32)[:, code]
    means = weights @ values / weights.sum(axis=1, keepdims=True)
    return np.vstack([mean, np.quantile(means, [0.025, 0.975], axis=0)])

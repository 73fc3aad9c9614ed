"""The CPM paper's claims, each put to a paired test on our records.

A case is a quantity that the claim says is above some threshold. It *holds* if the whole 95%
interval and every seed are above, *fails* if the interval is all below, and is otherwise *unclear*.
The claims' words are in `ledger/cpm.yaml`.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product

import pandas as pd

from cpm_book.baselines.catalogue import BASELINES
from cpm_book.runs import measures
from cpm_book.runs.cpm_results import METRICS, MODELS, TITLES, benchmark_is_run
from cpm_book.runs.measures import Measure, Run, Score, alongside, error, macro_f1, measure
from cpm_core.proxy.settings import PAPER_METHODS

HOLDS = "holds"
FAILS = "fails"
UNCLEAR = "unclear"
NOT_RUN = "not run"
THRESHOLDS = {"f1": -0.03, "debiasing": 0.5}  # Every other claim's is 0.
_PAIRS = ("human", "sampled")
# Matching came after the paper. Our editor is fine-tuned on the pairs, and the paper's is not.
_NOT_THE_PAPERS = ("matching", "editor")

Cases = Iterator[tuple[str, Measure | None]]


def gap(worse: Run, better: Run, score: Score, score_better: Score | None = None) -> Measure | None:
    """The first's score minus the second's, on the black boxes that both have explained."""
    worse_records, better_records = alongside(worse, better)
    high = measure(worse_records, score)
    low = measure(better_records, score_better or score)
    return high - low if high and low else None


def _rivals(backbone: str, pairs: str) -> Iterator[tuple[str, Run]]:
    """The paper's baselines, with those pairs or with none, each under a title that says which."""
    for method, baseline in BASELINES.items():
        if method in _NOT_THE_PAPERS:
            continue
        if "none" in baseline.pairs:
            suffix = " with no pairs" if len(baseline.pairs) > 1 else ""
            yield TITLES[method] + suffix, Run(backbone, method, "none")
        if pairs in baseline.pairs:
            yield TITLES[method], Run(backbone, method, pairs)


def _beat_baselines(backbone: str) -> Cases:
    """Only the closest call matters: the best baseline against the weaker proxy."""
    for pairs, distance in product(_PAIRS, METRICS):
        case = f"{pairs} pairs, {METRICS[distance]}"
        rivals = _rivals(backbone, pairs) if benchmark_is_run(backbone) else []
        gaps = {}
        for (title, rival), method in product(rivals, PAPER_METHODS):
            if found := gap(rival, Run(backbone, method, pairs), error(distance)):
                gaps[f"{case}: {title} minus {TITLES[method]}"] = found
        closest = min(gaps, key=lambda name: gaps[name].mean, default=case)
        yield closest, gaps.get(closest)


def _human_pairs(backbone: str) -> Cases:
    for method in PAPER_METHODS:
        sampled = Run(backbone, method, "sampled")
        yield TITLES[method], gap(sampled, Run(backbone, method, "human"), error("l2"))


def _each_proxy(backbone: str, first: Score, second: Score) -> Cases:
    for pairs, method in product(_PAIRS, PAPER_METHODS):
        run = Run(backbone, method, pairs)
        yield f"{TITLES[method]}, {pairs} pairs", gap(run, run, first, second)


def _interchange(backbone: str) -> Cases:
    without = Run(backbone, "hi", variant="no_interchange")
    for name, variant in [("CPM_HI", ""), ("CPM_HI without the probe", "no_probe")]:
        yield f"against {name}", gap(without, Run(backbone, "hi", variant=variant), error("l2"))


def _sources(backbone: str) -> Cases:
    random = error("l2", "effect_random_source")
    labelled = error("l2", "effect_single_source")
    for pairs in _PAIRS:
        run = Run(backbone, "hi", pairs)
        yield f"{pairs} pairs", gap(run, run, random, labelled)


def _debiasing(backbone: str) -> Cases:
    before = measures.correlation("food")
    after = measures.correlation("food", debiased="food")
    records = Run(backbone, "hi").records_so_far()
    yield "food", measure(records, lambda arrays: 1 - after(arrays) / before(arrays))


_CASES: dict[str, Callable[[str], Cases]] = {
    "baselines": _beat_baselines,
    "human": _human_pairs,
    "f1": lambda backbone: _each_proxy(backbone, macro_f1("proxy"), macro_f1("black_box")),
    "self": lambda backbone: _each_proxy(backbone, error("l2"), measures.self_error("l2")),
    "interchange": _interchange,
    "sources": _sources,
    "debiasing": _debiasing,
}


def verdict(found: Measure | None, threshold: float = 0) -> str:
    if found is None:
        return NOT_RUN
    low, high = found.interval
    if min([low, *found.by_seed.values()]) > threshold:
        return HOLDS
    return FAILS if high < threshold else UNCLEAR


def cases(name: str, backbones: Iterable[str] = MODELS) -> pd.DataFrame:
    """A row for each case: `model`, `case`, its `measure` or None, and its `verdict`."""
    rows = [
        (MODELS[backbone], case, found, verdict(found, THRESHOLDS.get(name, 0)))
        for backbone in backbones
        for case, found in _CASES[name](backbone)
    ]
    return pd.DataFrame(rows, columns=["model", "case", "measure", "verdict"])


def tally(verdicts: pd.Series) -> str:
    """Such as "holds in 8 of 10 cases; unclear in 2"."""
    counts = {one: (verdicts == one).sum() for one in (UNCLEAR, FAILS, NOT_RUN)}
    others = [f"{one} in {count}" for one, count in counts.items() if count]
    return "; ".join([f"{HOLDS} in {(verdicts == HOLDS).sum()} of {len(verdicts)} cases", *others])

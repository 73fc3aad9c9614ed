"""The CPM paper's claims, each put to a paired test on our records.

A case is a quantity that the claim says is above some threshold. It *holds* if the whole 95%
interval is above, *fails* if it is all below, and is otherwise *unclear*.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from cpm_book.baselines.catalogue import BASELINES
from cpm_book.runs import measures
from cpm_book.runs.cpm_results import METRICS, MODELS, TITLES, benchmark_is_run
from cpm_book.runs.measures import Measure, Run, Score, alongside, error, measure
from cpm_core.proxy.settings import PAPER_METHODS

HOLDS, FAILS, UNCLEAR, NOT_RUN = "holds", "fails", "unclear", "not run"
F1_MARGIN = 0.03
Cases = Iterator[tuple[str, Measure | None]]


class Claim(NamedTuple):
    words: str
    quantity: str
    threshold: float
    results: str  # what `cpm reproduce` must run for it
    cases: Callable[[str], Cases]


def gap(worse: Run, better: Run, score: Score, score_better: Score | None = None) -> Measure | None:
    """The first's score less the second's, on the black boxes that both have explained."""
    first, second = alongside(worse, better)
    high, low = measure(first, score), measure(second, score_better or score)
    return high - low if high and low else None


def _least(found: dict[str, Measure | None]) -> tuple[str, Measure | None]:
    run = {name: one for name, one in found.items() if one}
    return min(run.items(), key=lambda item: item[1].mean) if run else ("", None)


def _title(rival: Run) -> str:
    """Some baselines are run both with pairs and without, and the two must be told apart."""
    could_use_pairs = rival.pairs == "none" and len(BASELINES[rival.method].pairs) > 1
    return TITLES[rival.method] + " with no pairs" * could_use_pairs


def _beat_baselines(backbone: str) -> Cases:
    for pairs in ("human", "sampled"):
        rivals = [
            Run(backbone, method, kind)
            for method, entry in BASELINES.items()
            for kind in entry.pairs
            if kind in ("none", pairs) and method != "matching"  # which came after the paper
        ]
        rivals = rivals if benchmark_is_run(backbone) else []
        for distance, heading in METRICS.items():
            # Only the closest call matters: the best baseline against the weaker proxy.
            name, least = _least(
                {
                    f"{_title(rival)} less {TITLES[method]}": gap(
                        rival, Run(backbone, method, pairs), error(distance)
                    )
                    for rival in rivals
                    for method in PAPER_METHODS
                }
            )
            yield f"{pairs} pairs, {heading}" + f": {name}" * bool(name), least


def _human_pairs(backbone: str) -> Cases:
    for method in PAPER_METHODS:
        yield (
            TITLES[method],
            gap(Run(backbone, method, "sampled"), Run(backbone, method), error("l2")),
        )


def _each_proxy(backbone: str, first: Score, second: Score) -> Cases:
    for pairs in ("human", "sampled"):
        for method in PAPER_METHODS:
            run = Run(backbone, method, pairs)
            yield f"{TITLES[method]}, {pairs} pairs", gap(run, run, first, second)


def _interchange(backbone: str) -> Cases:
    without = Run(backbone, "hi", variant="no_interchange")
    for name, variant in [("CPM_HI", ""), ("CPM_HI without the probe", "no_probe")]:
        yield f"against {name}", gap(without, Run(backbone, "hi", variant=variant), error("l2"))


def _sources(backbone: str) -> Cases:
    for pairs in ("human", "sampled"):
        run, one = Run(backbone, "hi", pairs), error("l2", "effect_single_source")
        yield f"{pairs} pairs", gap(run, run, error("l2", "effect_random_source"), one)


def _debiasing(backbone: str) -> Cases:
    before, after = measures.correlation("food"), measures.correlation("food", "food")
    records = Run(backbone, "hi").records()
    yield "food", measure(records, lambda arrays: 1 - after(arrays) / before(arrays))


CLAIMS = {
    "baselines": Claim(
        "Proxies beat every baseline",
        "The closest baseline's error less the proxy's",
        0,
        "table1 table7",
        _beat_baselines,
    ),
    "human": Claim(
        "Human pairs beat sampled ones",
        "L2 with sampled pairs less L2 with human ones",
        0,
        "table1",
        _human_pairs,
    ),
    "f1": Claim(
        "Proxies keep the task's F1",
        "The proxy's macro-F1 less the black box's",
        -F1_MARGIN,
        "table2",
        lambda name: _each_proxy(name, measures.macro_f1(), measures.macro_f1("black_box")),
    ),
    "self": Claim(
        "Self-explanation is better still",
        "L2 in explaining the black box less L2 in explaining itself",
        0,
        "table3",
        lambda name: _each_proxy(name, error("l2"), measures.self_error("l2")),
    ),
    "interchange": Claim(
        "The interchange loss does the work", "The rise in L2 without it", 0, "table8", _interchange
    ),
    "sources": Claim(
        "Random sources fail",
        "L2 with a random source less L2 with a labelled one",
        0,
        "table9",
        _sources,
    ),
    "debiasing": Claim(
        "Debiasing weakens the food correlation by more than half",
        "The share of the correlation that is removed",
        0.5,
        "table1",
        _debiasing,
    ),
}


def verdict(found: Measure | None, threshold: float = 0) -> str:
    if found is None:
        return NOT_RUN
    low, high = found.interval
    return HOLDS if low > threshold else FAILS if high < threshold else UNCLEAR


def cases(name: str, backbones: Iterable[str] = MODELS) -> pd.DataFrame:
    """A row for each case: `model`, `case`, its `measure` or None, and its `verdict`."""
    claim = CLAIMS[name]
    rows = [
        (MODELS[backbone], case, found, verdict(found, claim.threshold))
        for backbone in backbones
        for case, found in claim.cases(backbone)
    ]
    return pd.DataFrame(rows, columns=["model", "case", "measure", "verdict"])


def tally(verdicts: pd.Series) -> str:
    """Such as "holds in 8 of 10 cases; unclear in 2"."""
    counts = {one: (verdicts == one).sum() for one in (UNCLEAR, FAILS, NOT_RUN)}
    others = [f"{one} in {count}" for one, count in counts.items() if count]
    return "; ".join([f"{HOLDS} in {(verdicts == HOLDS).sum()} of {len(verdicts)} cases", *others])

"""The text chapters' two layers: models trained live, and full-size runs read from records."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from cpm_book.datasets.corpus import Corpus
from cpm_book.lessons.ratings import expected_stars
from cpm_book.lessons.results import paper_scores
from cpm_book.lessons.sources import real_or_embedded
from cpm_book.runs import scores
from cpm_book.runs.cpm_results import METRICS
from cpm_book.runs.measures import Measure, mean_by_review
from cpm_book.runs.records import Record, text_record
from cpm_book.runs.spec import Spec
from cpm_core.errors import InputError
from cpm_core.metrics import icace_error, no_effect_error
from cpm_core.plots import BLUE, GREY

if TYPE_CHECKING:
    from cpm_core.proxy.black_box import BlackBox
    from cpm_core.proxy.fitting.estimator import CausalProxy

HEADINGS = METRICS
RATIO = "L2 ÷ control"


def live_corpus() -> Corpus:
    """CEBaB, or the generated reviews where it cannot be had. Its `title` says which."""
    from cpm_book.runs.black_boxes import load_corpus

    return real_or_embedded(lambda: load_corpus("cebab"), lambda: load_corpus("generated"))


def live_black_box(
    corpus: Corpus, backbone: str, profile: str, seed: int
) -> tuple["BlackBox", Record]:
    """Fine-tune a black box, or take it from the cache if another chapter just has."""
    from cpm_book.runs.black_boxes import MODEL, BlackBoxStore
    from cpm_core.proxy.loading import open_black_box

    spec = Spec(corpus.name, backbone, profile=profile, seed=seed).checked()
    record = BlackBoxStore().black_box(spec)
    return open_black_box(record.folder / MODEL), record


def live_proxy(
    corpus: Corpus, backbone: str, method: str, profile: str, seed: int
) -> tuple["CausalProxy", Record]:
    """What `cpm train` does, into the cache."""
    from cpm_book.runs.pipeline import PROXY, cached_run_folder, run
    from cpm_core.proxy.fitting.estimator import CausalProxy

    spec = Spec(corpus.name, backbone, method, profile=profile, seed=seed).checked()
    record = run(spec, cached_run_folder(spec), wait=True)
    return CausalProxy.load(record.folder / PROXY), record


def recorded(backbone: str, method: str, variant: str = "", profile: str = "book") -> Record:
    """The committed run on CEBaB's human pairs, with seed 0."""
    spec = Spec("cebab", backbone, method, "human", variant, profile, 0)
    if record := text_record(spec.name):
        return record
    raise InputError(f"There is no record {spec.name}. `cpm reproduce` makes it.")


def scoreboard(
    records: Mapping[str, Record], quoted: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Test errors with 95% intervals, under the "no effect" control of their shared black box.

    `quoted` adds rows from the paper's Table 1 for BERT on human pairs, by method.
    """
    if len({record["black_box"] for record in records.values()}) != 1:
        raise InputError("These runs explain different black boxes, so they share no control.")
    arrays = next(iter(records.values())).arrays
    estimates = {}
    for name, record in records.items():
        if "test_effect_single_source" in record.arrays:  # CPM_HI, as the paper has it
            estimates[f"{name}, one source"] = record.arrays["test_effect_single_source"]
            name = f"{name}, many sources"
        estimates[name] = record.arrays["test_effect"]
    board = error_table(estimates, scores.true_effects(arrays), scores.pair_reviews(arrays))
    for name, method in (quoted or {}).items():
        board.loc[name] = {
            heading: f"{paper_value(method, heading):.2f}" for heading in HEADINGS.values()
        }
    return board.fillna("")


def error_table(
    estimates: Mapping[str, ArrayLike], true: ArrayLike, reviews: ArrayLike
) -> pd.DataFrame:
    """Each explainer's three errors with 95% intervals, under those of the "no effect" control."""
    control = no_effect_error(true)
    errors = {'"No effect" control': control}
    errors |= {name: icace_error(estimate, true) for name, estimate in estimates.items()}
    rows: dict[str, dict[str, Any]] = {}
    for name, each in errors.items():
        rows[name] = {
            heading: f"{Measure(mean_by_review(each[distance], reviews)):.2f}"
            for distance, heading in HEADINGS.items()
        }
        rows[name][RATIO] = f"{each['l2'].mean() / control['l2'].mean():.2f}"
    return pd.DataFrame(rows).T


def error_ratio(estimate: ArrayLike, true: ArrayLike) -> float:
    """The mean L2 error, divided by that of the "no effect" control."""
    return float(icace_error(estimate, true)["l2"].mean() / no_effect_error(true)["l2"].mean())


def paper_value(method: str, metric: str, table: str = "1", pairs: str = "human") -> float:
    """A published mean for BERT."""
    return paper_scores(table, metric)[pairs, method]


def estimate_against_truth(record: Record) -> Figure:
    """Each test pair's estimated change in expected stars, against the true change."""
    true = expected_stars(scores.true_effects(record.arrays))
    estimated = expected_stars(record.arrays["test_effect"])
    figure, axes = plt.subplots(figsize=(4.6, 4.2))
    axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    axes.scatter(true, estimated, s=7, alpha=0.25, color=BLUE, linewidths=0)
    axes.set(xlabel="True change (stars)", ylabel="Estimated change (stars)", aspect="equal")
    axes.set(xlim=(-4.2, 4.2), ylim=(-4.2, 4.2))
    return figure

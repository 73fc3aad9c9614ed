"""Our figure for each cell that the CPM paper prints."""

import pandas as pd

from cpm_book.baselines.catalogue import BASELINES, BEST_OF
from cpm_book.datasets.published import published
from cpm_book.runs import measures
from cpm_book.runs.measures import Measure, Run, Score, measure
from cpm_book.runs.spec import COMBINED, SPLICE
from cpm_core.proxy.settings import METHOD_TITLES

MODELS = {"bert": "BERT", "roberta": "RoBERTa", "gpt2": "GPT-2", "lstm": "LSTM", "minilm": "MiniLM"}
METRICS = {"l2": "L2", "cosine": "Cosine", "normdiff": "NormDiff"}
TITLES = METHOD_TITLES | {name: baseline.title for name, baseline in BASELINES.items()}
TITLES |= {SPLICE: "Splice", COMBINED: "Combined"}
ABLATIONS = {
    "CPM_HI without L_Multi": "no_probe",
    "CPM_HI without L_HI": "no_interchange",
    "CPM_HI random init": "random_init",
    "CPM_HI no training": "no_training",
}
SOURCES = {
    "CPM_HI random source": "effect_random_source",
    "CPM_HI probe-based source": "effect_probe_source",
}
MEAN_OF_SOURCES = "CPM_HI with the mean of sources"  # the library's. The paper's has one source.
MEAN_OUTPUT = "Random as the mean output"
BEST = "BEST_CEBaB"
CONTROL = "No effect"
QUOTED_ONLY = "GPT-3"


def _key(names: dict[str, str], title: str) -> str:
    return next(key for key, value in names.items() if value == title)


def benchmark_is_run(backbone: str) -> bool:
    """Whether a best baseline can be named. CausaLM takes hours, and counts where it is run."""
    cheap = (method for method in BEST_OF if method != "causalm")
    return all(Run(backbone, method, "none").records_so_far() for method in cheap)


def best_of(backbone: str, distance: str) -> Measure | None:
    """The lowest error among the benchmark's own methods."""
    if not benchmark_is_run(backbone):
        return None
    runs = (Run(backbone, method, "none") for method in BEST_OF)
    found = (measure(run.records_so_far(), measures.error(distance)) for run in runs)
    return min(filter(None, found), key=lambda one: one.mean)


def ours(table: str, model: str, pairs: str, method: str, metric: str) -> Measure | None:
    """Named as in `data/published/cpm.csv`. None if it has not been run; GPT-3 never is."""
    backbone = _key(MODELS, model)
    if method == QUOTED_ONLY:
        return None
    if method == BEST:
        return best_of(backbone, metric.lower())
    if method in ("Black-box", CONTROL):  # which need only the outputs in an explainer's record
        run = Run(backbone, "hi")
    elif method == MEAN_OUTPUT:
        run = Run(backbone, "random", pairs)
    else:
        name = "hi" if method.startswith("CPM_HI") else _key(TITLES, method)
        run = Run(backbone, name, pairs, ABLATIONS.get(method, ""))
    return measure(run.records_so_far(), _score(table, method, metric))


def _score(table: str, method: str, metric: str) -> Score:
    if metric == "Macro-F1":
        return measures.macro_f1("black_box" if method == "Black-box" else "proxy")
    if table == "fig5":
        concept = metric.rpartition("_")[2]
        before = measures.correlation(concept)
        after = measures.correlation(concept, debiased=method.partition("debias ")[2])
        if metric.startswith("percent_change"):
            return lambda arrays: 100 * (after(arrays) / before(arrays) - 1)
        return after
    if table == "3":
        return measures.self_error(metric.lower(), estimate_of(method))
    if method == CONTROL:
        return measures.control(metric.lower())
    if method == MEAN_OUTPUT:
        return measures.mean_output_error(metric.lower())
    return measures.error(metric.lower(), estimate_of(method))


def estimate_of(method: str) -> str:
    """Which of a record's sets of effects a row of the paper's tables is compared with."""
    if method.startswith("CPM_HI") and method != MEAN_OF_SOURCES:
        return SOURCES.get(method, "effect_single_source")
    return "effect"


def in_words(table: str, method: str, metric: str) -> str:
    """How `ours` computes one seed's figure from a record's arrays."""
    outputs = "test_black_box" if method == "Black-box" else "test_proxy"
    if metric == "Macro-F1":
        return f"The macro-F1 of the likeliest class in {outputs}, against test_label."
    if table == "fig5":
        return (
            "The correlation of a concept's label in test_concepts (−1, 0 or 1) with the last "
            "column of test_black_box or, after debiasing, of test_debiased."
        )
    estimate = {
        CONTROL: "an effect of zero",
        MEAN_OUTPUT: "the mean of (test_effect + the base's output), minus the base's output",
    }.get(method, f"test_{estimate_of(method)}")
    itself = " The base's output and the truth both come from test_proxy." if table == "3" else ""
    return f"The mean error, over the test pairs, of {estimate}.{itself}"


def paper_table(number: str) -> pd.DataFrame:
    """The published cells of table "1" to "9" or of "fig5". An illegible one's `mean` is NaN."""
    return published("cpm").query("table == @number")

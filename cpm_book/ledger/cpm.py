"""The ledger's entries for the CPM paper, from `cpm_results` and `claims`."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from cpm_book.datasets.published import published
from cpm_book.ledger.entry import NOT_RUN, Entry, Line, judged
from cpm_book.runs import claims, measures
from cpm_book.runs.cpm_results import METRICS, MODELS, QUOTED_ONLY, beside_paper
from cpm_book.runs.measures import Measure, Run, error
from cpm_book.runs.plan import sweep
from cpm_book.runs.queue import TEXT

TOLERANCE, PERCENT_TOLERANCE = 0.05, 10
_BENCHMARK, _SELF = "results/benchmark", "results/self-explanation"
_ABLATIONS, _ATTRIBUTION = "results/ablations", "results/attribution"
_DEBIASING = "results/debiasing"

_RECIPE = (
    "The black boxes are our own, and all models are trained briefly, most with their lower "
    "blocks frozen. The LSTM's word vectors are MiniLM's."
)
_SOURCES = "CPM_HI swaps in the mean of several sources, and not one."
_BASELINES = "The baselines are our own implementations; their reference page lists our readings."
_BEST = "BEST_CEBaB is the best of those of its methods that have a record."
_GPT3 = "GPT-3 is never run. The chapter shows a small local editor, under its own name."
_SENTENCE = "The sentence is our own, and the paper judges by eye. One sentence has no interval."

_TABLES = {
    "1": ("The benchmark", _BENCHMARK, [_SOURCES, _BASELINES, _BEST, _GPT3]),
    "2": ("The task's macro-F1", _SELF, []),
    "3": ("Self-explanation", _SELF, [_SOURCES]),
    "6": ("The CEBaB benchmark's baselines", _BENCHMARK, [_BASELINES]),
    "7": ("More baselines", _BENCHMARK, [_BASELINES]),
    "8": ("Ablations of CPM_HI", _ABLATIONS, [_SOURCES]),
    "9": ("Ways to choose a source", _ABLATIONS, []),
    "fig5": (
        "Debiasing",
        _DEBIASING,
        [_SOURCES, "The published correlations are read from the authors' released plots."],
    ),
}
_CLAIM_CHAPTERS = {
    "f1": _SELF,
    "self": _SELF,
    "interchange": _ABLATIONS,
    "sources": _ABLATIONS,
    "debiasing": _DEBIASING,
}
# The best points of Figure 2, which the paper gives in words.
_CHOSEN = {
    "bert": ("site=10", "slice_width=192"),
    "roberta": ("site=8", "slice_width=192"),
    "gpt2": ("site=12", "slice_width=192"),
    "lstm": ("slice_width=64",),
}
# Each concept's clause in the book's first example sentence, by the word that opens it.
_CLAUSES = (("noise", "the"), ("ambiance", "and"), ("service", "but"), ("food", "and"))


def _folders(names: Iterable[str]) -> list[str]:
    return [f"{TEXT}/{name}" for name in names]


def _cells(table: str) -> Iterator[Line]:
    for cell in beside_paper(table).itertuples():
        percent = cell.metric.startswith("percent")
        pairs = "" if cell.counterfactuals == "none" else f", {cell.counterfactuals} pairs"
        label = f"{cell.model}, {cell.method}{pairs}: {cell.metric.replace('_', ' ')}"
        lost, missing = np.isnan(cell.published), np.isnan(cell.ours)
        quoted = "illegible" if lost else f"{cell.published:.2f}" + "?" * (cell.legible == "no")
        if missing:
            yield Line(label, quoted, "", "" if lost else NOT_RUN)
            continue
        near = abs(cell.ours - cell.published) <= (PERCENT_TOLERANCE if percent else TOLERANCE)
        ours = f"{cell.ours:z.2f} [{cell.low:z.2f}, {cell.high:z.2f}]"
        yield Line(label, quoted, ours, "" if lost else judged(near), _folders(cell.records))


def _table(table: str) -> Entry:
    title, chapter, departures = _TABLES[table]
    item = table.replace("fig", "Figure ") if "fig" in table else f"Table {table}"
    rule = f"Our mean is within {TOLERANCE} of each published one"
    rule += f", and a percentage within {PERCENT_TOLERANCE} points." if table == "fig5" else "."
    lines = [*_cells(table)]
    return Entry(item, title, chapter, rule, lines, [_RECIPE, *departures], _command(item, lines))


def _command(item: str, lines: list[Line]) -> str:
    fillable = any(one.verdict == NOT_RUN and QUOTED_ONLY not in one.label for one in lines)
    return f"cpm reproduce {item.lower().replace(' ', '')}" if fillable else ""


def _counts() -> Iterator[Line]:
    """What the records can count. The chapter counts the training texts, from the data set."""
    cells = published("cpm").query("table == '5'").set_index(["method", "metric"])["mean"]
    for label, cell, pairs in [
        ("Dev texts", ("CEBaB (all)", "n_dev"), "human"),
        ("Human training pairs", ("CEBaB (paired human)", "n_train"), "human"),
        ("Sampled training pairs", ("CEBaB (paired sampling)", "n_train"), "sampled"),
    ]:
        record = next((one for name in MODELS for one in Run(name, "hi", pairs).records()), None)
        quoted = f"{cells[cell]:,.0f}"
        if record is None:
            yield Line(label, quoted, "", NOT_RUN)
            continue
        count = len(record.arrays["dev_id"]) if cell[1] == "n_dev" else record["training_pairs"]
        names = _folders([record.folder.name])
        yield Line(label, quoted, f"{count:,}", judged(count == cells[cell]), names)


def own_clause_share(tokens: list[str], concepts: list[str], scores: np.ndarray) -> float:
    """How much of each concept's attribution falls in its own clause, averaged over concepts."""
    starts = [tokens.index(_CLAUSES[0][1])]
    for _, word in _CLAUSES[1:]:
        starts.append(tokens.index(word, starts[-1] + 1))
    sizes, shares = np.abs(scores[:, starts[0] : len(tokens) - 1]), []
    for (concept, _), clause in zip(
        _CLAUSES, np.hsplit(sizes, np.diff(starts).cumsum()), strict=True
    ):
        row = concepts.index(concept)
        shares.append(clause[row].sum() / sizes[row].sum())
    return float(np.mean(shares))


def _more_local(label: str, first: tuple[str, int], second: tuple[str, int]) -> Line:
    """Each side is a variant of BERT's CPM_HI, and a moment of its training."""
    shares, names = [], []
    for variant, moment in (first, second):
        records = Run("bert", "hi", variant=variant).records()
        if not records:
            return Line(label, "higher", "", NOT_RUN)
        arrays, tokens = records[0].arrays, records[0]["example_tokens"][0]
        concepts = list(pd.unique(arrays["interventions"][:, 0]))
        shares.append(own_clause_share(tokens, concepts, arrays["example_attribution"][moment]))
        names.append(records[0].folder.name)
    ours = "{:.2f} against {:.2f}".format(*shares)
    return Line(label, "higher", ours, judged(shares[0] > shares[1]), _folders(names))


def _attributions() -> Iterator[Entry]:
    black_box, first_epoch, kept = 0, 1, -1
    alone, probe = ("no_probe", kept), ("no_interchange", kept)
    comparisons = {
        ("Table 4", "Which loss makes attributions follow concepts"): [
            ("Interchange alone against the probe alone", alone, probe),
            ("Interchange alone against the black box", alone, ("no_probe", black_box)),
        ],
        ("Table 10", "CPM_HI's attributions"): [
            ("CPM_HI against the black box", ("", kept), ("", black_box))
        ],
        ("Table 11", "Attributions during training"): [
            ("The proxy kept against its first epoch", ("", kept), ("", first_epoch))
        ],
    }
    rule = (
        "On BERT, a higher share of each slice's attribution falls in its own concept's clause. "
        "Chance is a quarter."
    )
    for (item, title), sides in comparisons.items():
        lines = [_more_local(*side) for side in sides]
        yield Entry(
            item, title, _ATTRIBUTION, rule, lines, [_RECIPE, _SENTENCE], _command(item, lines)
        )


def _measured(
    label: str, quoted: str, found: Measure | None, holds: object, note: str = ""
) -> Line:
    if found is None:
        return Line(label, quoted, "", NOT_RUN)
    return Line(label, quoted, f"{found:z.3f}{note}", judged(holds), _folders(found.names))


def _sweeps() -> Iterator[Line]:
    for backbone, choices in _CHOSEN.items():
        for choice in choices:
            setting = choice.partition("=")[0]
            runs = {
                point: Run(backbone, "hi", variant=variant)
                for point, variant in sweep(backbone, "book").items()
                if point.startswith(setting)
            }
            gaps = {
                name: claims.gap(runs[choice], run, error("l2", split="dev"))
                for name, run in runs.items()
                if name != choice
            }
            found = {name: gap for name, gap in gaps.items() if gap}
            rival = max(found, key=lambda name: found[name].mean, default="")
            label = f"{MODELS[backbone]}, {choice}" + f" less {rival}" * bool(rival)
            gap = found.get(rival)
            yield _measured(label, "0 or below", gap, claims.verdict(gap) != claims.HOLDS)


def _learning() -> Iterator[Line]:
    records = Run("bert", "hi").records()
    for distance, heading in METRICS.items():
        if not records:
            yield Line(heading, "falls", "", NOT_RUN)
            continue
        first, *_, last = (check[distance] for check in records[0]["history"]["checks"])
        names = _folders([records[0].folder.name])
        yield Line(heading, "falls", f"{first:.3f} to {last:.3f}", judged(last < first), names)


def _figures() -> Iterator[Entry]:
    yield Entry(
        "Figure 1",
        "The causal model and the losses",
        "text/counterfactuals",
        "A diagram. Its causal model is redrawn, and made runnable.",
    )
    sweeps = [*_sweeps()]
    yield Entry(
        "Figure 2",
        "The site's layer and width",
        _ABLATIONS,
        "The paper's best point is not clearly worse than our best other point: the interval of "
        "its dev L2 less the other's is not wholly above zero.",
        sweeps,
        [
            _RECIPE,
            "Each point is a short run, scored on dev and not on test.",
            "We also try BERT's blocks 9 and 11, where the paper tries only even ones.",
        ],
        _command("Figure 2", sweeps),
    )
    for number, pairs in ((3, "human"), (4, "sampled")):
        yield Entry(
            f"Figure {number}",
            f"A prompt made of {pairs} pairs",
            _BENCHMARK,
            "An example. Our editor builds prompts of this form.",
            departures=[_GPT3],
        )
    yield Entry(
        "Figure 6",
        "Learning curves",
        _ABLATIONS,
        "We have no published numbers. BERT's dev error falls from its first check to its last.",
        [*_learning()],
        [_RECIPE, "Our run is too short to show the cosine error levelling off before the others."],
        "cpm reproduce figure6",
    )


def _beyond(label: str, found: Measure | None, threshold: float = 0) -> Line:
    verdict = claims.verdict(found, threshold)
    note = f", {verdict}" * (verdict == claims.UNCLEAR)
    return _measured(label, f"above {threshold:g}", found, verdict == claims.HOLDS, note)


def _claims() -> Iterator[Entry]:
    """Without their numbers, which `entries` gives them."""
    for name, claim in claims.CLAIMS.items():
        lines = [
            _beyond(f"{case.model}, {case.case}", case.measure, claim.threshold)
            for case in claims.cases(name).itertuples()
        ]
        rule = f"{claim.quantity} has a paired interval wholly above {claim.threshold:g}."
        departures = [_RECIPE, *[_BASELINES, _GPT3] * (name == "baselines")]
        chapter = _CLAIM_CHAPTERS.get(name, _BENCHMARK)
        run = f"cpm reproduce {claim.results}"
        yield Entry("", claim.words, chapter, rule, lines, departures, f"{run} && {run} --paired")
    yield from _lesser_claims()


def _lesser_claims() -> Iterator[Entry]:
    def gaps(
        worse: tuple[str, ...], better: tuple[str, ...], score: measures.Score
    ) -> dict[str, Measure | None]:
        return {
            title: claims.gap(Run(name, *worse), Run(name, *better), score)
            for name, title in MODELS.items()
        }

    gains = gaps(("s_learner", "none"), ("s_learner", "human"), error("l2"))
    yield Entry(
        "",
        "Counterfactual texts barely help S-Learner",
        _BENCHMARK,
        f"The fall in its L2 with human pairs has a paired interval wholly below {TOLERANCE}.",
        [
            _measured(
                model, f"below {TOLERANCE}", gain, claims.verdict(gain, TOLERANCE) == claims.FAILS
            )
            for model, gain in gains.items()
        ],
        [_RECIPE, _BASELINES],
        "cpm reproduce table1",
    )
    gains = gaps(("in",), ("hi",), measures.self_error("l2"))
    yield Entry(
        "",
        "CPM_HI explains itself better than CPM_IN does",
        _SELF,
        "On human pairs, CPM_IN's L2 less CPM_HI's has a paired interval wholly above 0.",
        [_beyond(*gain) for gain in gains.items()],
        [_RECIPE, _SOURCES],
        "cpm reproduce table3",
    )
    gains = gaps(("hi", "human", "no_probe"), ("hi",), error("l2"))
    yield Entry(
        "",
        "The probe's loss brings a small but consistent gain",
        _ABLATIONS,
        "The rise in L2 without it has a paired interval wholly above 0.",
        [_beyond(*gain) for gain in gains.items()],
        [_RECIPE],
        "cpm reproduce table8",
    )
    yield Entry(
        "",
        "GPT-3 with human examples is about as good as a proxy",
        _BENCHMARK,
        "It would need GPT-3.",
        [Line(QUOTED_ONLY, "on a par", "", NOT_RUN)],
        [_GPT3],
    )


def _as_claimed(number: int, entry: Entry) -> Entry:
    """A model of which the paper makes no such claim is shown, and decides nothing."""
    only_bert = entry.chapter == _DEBIASING
    aside = tuple(
        title
        for name, title in MODELS.items()
        if name == "minilm" or (only_bert and name != "bert")
    )
    lines = [
        one._replace(verdict="") if one.label.startswith(aside) else one for one in entry.lines
    ]
    shown = [line for line in lines if line.verdict or line.ours]
    return entry._replace(item=f"Claim {number}", lines=shown)


def entries() -> list[Entry]:
    counts = Entry(
        "Table 5",
        "CEBaB's size",
        "text/cebab",
        "The counts are equal. The chapter also counts the training texts, which no record holds.",
        [*_counts()],
        [],
        "cpm reproduce table1",
    )
    shown = [*map(_table, _TABLES), counts, *_attributions(), *_figures()]
    shown.sort(key=lambda entry: (entry.item.startswith("Figure"), int(entry.item.split()[1])))
    return [*shown, *(_as_claimed(number, one) for number, one in enumerate(_claims(), 1))]

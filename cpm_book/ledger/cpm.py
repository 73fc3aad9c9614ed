"""The comparisons that `cpm.yaml` names, computed from the text records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from cpm_book.ledger.entry import (
    CANNOT_RUN,
    LedgerEntry,
    LedgerRule,
    Line,
    judge,
    judge_claim,
    judge_gap,
    make_entries,
    read_rules,
)
from cpm_book.runs import claims, cpm_results
from cpm_book.runs.cpm_results import MEAN_OF_SOURCES, METRICS, MODELS, QUOTED_ONLY, paper_table
from cpm_book.runs.measures import Measure, Run, error, other_black_boxes, self_error
from cpm_book.runs.plan import LEARNING_CURVE, PAPER_SEEDS, specs_for, sweep
from cpm_book.runs.records import Record, all_records, text_record
from cpm_book.runs.seeds import Sample, Spread, margin, pooled

_PRINTED_AS_ZERO = 0.005  # the largest deviation that the paper prints as 0.00
_MOMENTS = {"black box": 0, "first epoch": 1, "kept": -1}  # rows of `example_attribution`
# Each concept's clause in the book's first example sentence, by the word that opens it.
_CLAUSES = {"noise": "the", "ambiance": "and", "service": "but", "food": "and"}


def entries() -> list[LedgerEntry]:
    rules = read_rules("cpm")
    lines = (_COMPARISONS[rule["compare"]](rule) if "compare" in rule else [] for rule in rules)
    return make_entries(rules, lines)


def runs_on_a_gpu() -> pd.DataFrame:
    """A row for each model and GPU, with the runs that were made on it."""
    on_a_gpu = [one for one in all_records() if one["hardware"].get("device", "cpu") != "cpu"]
    return _runs_by("GPU", ((one["hardware"]["device"], one) for one in on_a_gpu))


def runs_on_other_black_boxes() -> pd.DataFrame:
    """A row for each black box but the main run's, with the runs that explain it."""
    records = [one for one in all_records("explainer") if one["spec"]["profile"] == "book"]
    others = other_black_boxes(records)
    return _runs_by("Black box", ((one["black_box"][:8], one) for one in others))


def missing_runs() -> pd.DataFrame:
    """A row for each model and seed, with the planned runs that have no record."""
    runs = defaultdict(list)
    for spec in specs_for([], "book"):
        if not text_record(spec.name):
            runs[MODELS[spec.backbone], spec.seed].append(_short_name(spec.name, spec.seed))
    rows = [(*key, len(names), ", ".join(names)) for key, names in runs.items()]
    return pd.DataFrame(rows, columns=["Model", "Seed", "Count", "Runs"])


def _short_name(name: str, seed: int) -> str:
    return name.partition(f"-seed{seed}-")[2]


def _runs_by(heading: str, records: Iterable[tuple[str, Record]]) -> pd.DataFrame:
    """The runs' short names, gathered by model, seed and the value that each record comes with."""
    runs = defaultdict(list)
    for value, record in records:
        backbone, seed = record["spec"]["backbone"], record["spec"]["seed"]
        runs[MODELS[backbone], seed, value].append(_short_name(record.folder.name, seed))
    rows = [(*key, ", ".join(names)) for key, names in runs.items()]
    return pd.DataFrame(rows, columns=["Model", "Seed", heading, "Runs"])


def published_cells(rule: LedgerRule) -> Iterator[Line]:
    """Each cell of a printed table, and then as context the cells that it lacks."""
    table = rule["table"].format(**rule)
    cells = paper_table(table)
    ours = cache(partial(cpm_results.ours, table))
    printed_rows = list(dict.fromkeys(zip(cells["counterfactuals"], cells["method"], strict=True)))

    def measured(model: str, pairs: str, method: str, metric: str) -> Line:
        line = Line(cell_label(model, pairs, method, metric, table), "")
        if found := ours(model, pairs, method, metric):
            how = cpm_results.in_words(table, method, metric)
            line = _with_measure(line, found, f"{found.mean:z.2f}")._replace(how=how)
        return line

    for cell in cells.itertuples():
        illegible = np.isnan(cell.mean)
        printed = "illegible" if illegible else f"{cell.mean:.2f}{'?' * (cell.legible == 'no')}"
        method = rule["computed_as"].get(cell.method, cell.method)
        if method != cell.method:  # The printed definition is context.
            place = (cell.model, cell.counterfactuals, cell.method, cell.metric)
            yield measured(*place)._replace(published=printed, verdict="")
        place = (cell.model, cell.counterfactuals, method, cell.metric)
        line = measured(*place)._replace(published=printed)
        if illegible or method == QUOTED_ONLY:
            line = line._replace(verdict="" if illegible else CANNOT_RUN)
        elif found := ours(*place):
            alike = [(pairs, method) for pairs, name in printed_rows if name == cell.method]
            spread = _spread(found, ours, alike, cell.metric)
            line = line._replace(**_judge_cell(rule, cell, Sample(found.mean, found.seeds, spread)))
        yield line
    if "more_rows" not in rule:
        return
    for model in MODELS.values():
        rows = ([] if model in set(cells["model"]) else printed_rows) + rule["more_rows"]
        for (pairs, method), metric in product(rows, cells["metric"].unique()):
            if (line := measured(model, pairs, method, metric)).ours:
                yield line._replace(verdict="")


def _spread(
    found: Measure, ours: Callable[..., Measure | None], alike: list[tuple[str, str]], metric: str
) -> Spread | None:
    """A cell's own, or else that of the rows `alike` on every model, or else the proxies'."""
    if found.seeds >= len(PAPER_SEEDS):
        return pooled([found.by_seed.values()])
    for rows in (alike, [("human", "CPM_IN"), ("human", "CPM_HI")]):
        cells = (ours(model, *row, metric) for model in MODELS.values() for row in rows)
        if spread := pooled(cell.by_seed.values() for cell in cells if cell):
            return spread
    return None


def _judge_cell(rule: LedgerRule, cell: Any, ours: Sample) -> dict[str, Any]:
    """A line's `verdict` and `basis`."""
    rule = rule | rule["for_metric"].get(cell.metric, {})
    theirs = Sample(cell.mean, 1, None)
    if not np.isnan(cell.std):
        seeds = rule["paper_seeds"]
        theirs = Sample(cell.mean, seeds, Spread(max(cell.std, _PRINTED_AS_ZERO), seeds - 1))
    gap = ours.mean - theirs.mean
    half_width = margin(ours, theirs)
    return {
        "verdict": judge_gap(rule, gap, half_width, cell.method in rule["meant_to_fail"]),
        "basis": f"gap {gap:+z.3f} ± {half_width:.3f}",
    }


def cell_label(model: str, pairs: str, method: str, metric: str, table: str = "1") -> str:
    """Names a quantity, the same in every table. Plain "CPM_HI" is the library's."""
    is_error = metric in METRICS.values()
    if method == MEAN_OF_SOURCES:
        method = "CPM_HI"
    elif is_error and cpm_results.estimate_of(method) == "effect_single_source":
        method += " (one source)"
    training = "" if pairs == "none" else f", {pairs} pairs"
    itself = " in explaining itself" if table == "3" else ""
    return f"{model}, {method}{training}: {metric.replace('_', ' ')}{itself}"


def _with_measure(line: Line, found: Measure, text: str) -> Line:
    return line._replace(ours=text, records=found.records, by_seed=found.by_seed)


def dataset_sizes(rule: LedgerRule) -> Iterator[Line]:
    sizes = paper_table("5").set_index(["method", "metric"])["mean"]
    for label, (row, column, pairs) in rule["cells"].items():
        size = sizes[row, column]
        record = next(
            (one for name in MODELS for one in Run(name, "hi", pairs).records_so_far()), None
        )
        if record is None:
            yield Line(label, f"{size:,.0f}")
            continue
        count = len(record.arrays["dev_id"]) if column == "n_dev" else record["training_pairs"]
        verdict = judge(rule, count, count, size)
        yield Line(label, f"{size:,.0f}", f"{count:,}", verdict, [record])


def attribution_shares(rule: LedgerRule) -> Iterator[Line]:
    for label, sides in rule["sides"].items():
        used = []
        columns = {}
        for side, (variant, moment) in enumerate(sides):
            records = Run("bert", "hi", variant=variant).records_so_far()
            columns[side] = {one["spec"]["seed"]: _recorded_share(one, moment) for one in records}
            used += records
        shares = pd.DataFrame(columns).dropna()  # a row for each seed that both sides have
        if shares.empty:
            yield Line(label, "higher")
            continue
        leads = shares[0] - shares[1]
        used = [record for record in used if record["spec"]["seed"] in leads]
        ours = "{:.2f} against {:.2f}".format(*shares.mean())
        line = Line(label, "higher", ours, records=used, by_seed=leads.to_dict())
        yield line._replace(**judge_claim(rule, leads.min(), leads.max(), leads))


def _recorded_share(record: Record, moment: str) -> float:
    concepts = list(pd.unique(record.arrays["interventions"][:, 0]))
    scores = record.arrays["example_attribution"][_MOMENTS[moment]]
    return own_clause_share(record["example_tokens"][0], concepts, scores)


def own_clause_share(tokens: list[str], concepts: list[str], scores: np.ndarray) -> float:
    """How much of each concept's attribution falls in its own clause, averaged over concepts."""
    starts: list[int] = []
    for word in _CLAUSES.values():
        starts.append(tokens.index(word, starts[-1] + 1 if starts else 0))
    ends = [*starts[1:], len(tokens) - 1]  # the last token is a special one
    shares = []
    for concept, start, end in zip(_CLAUSES, starts, ends, strict=True):
        sizes = np.abs(scores[concepts.index(concept)])
        shares.append(sizes[start:end].sum() / sizes[starts[0] : ends[-1]].sum())
    return float(np.mean(shares))


def sweep_points(rule: LedgerRule) -> Iterator[Line]:
    """Each of the paper's best points, against our best other point on the same curve."""
    for backbone, best_points in rule["best_points"].items():
        variants = sweep(backbone, "book")
        for best in best_points:
            run = Run(backbone, "hi", variant=variants[best])
            gaps = {}
            for point, variant in variants.items():
                if point != best and point.startswith(best.partition("=")[0]):
                    other = run._replace(variant=variant)
                    if gap := claims.gap(run, other, error("l2", split="dev")):
                        gaps[f"{best} minus {point}"] = gap
            case = max(gaps, key=lambda name: gaps[name].mean, default=best)
            yield _interval_line(rule, f"{MODELS[backbone]}, {case}", gaps.get(case))


def learning_curves(rule: LedgerRule) -> Iterator[Line]:
    records = Run("bert", "hi", variant=LEARNING_CURVE).records_so_far()
    for distance, heading in METRICS.items():
        if not records:
            yield Line(heading, "falls")
            continue
        first, *_, last = (check[distance] for check in records[0]["history"]["checks"])
        verdict = judge(rule, last - first, last - first)
        yield Line(heading, "falls", f"{first:.3f} to {last:.3f}", verdict, records[:1])


def claim_cases(rule: LedgerRule) -> Iterator[Line]:
    for case in claims.cases(rule["claim"]).itertuples():
        yield from _claim_line(rule, case.model, f"{case.model}, {case.case}", case.measure)


def l2_gaps(rule: LedgerRule) -> Iterator[Line]:
    """On each backbone, the first run's L2 minus the second's."""
    score = self_error("l2") if rule.get("self_explanation") else error("l2")
    for backbone, model in MODELS.items():
        first, second = (Run(backbone, *run) for run in rule["runs"])
        yield from _claim_line(rule, model, model, claims.gap(first, second, score))


def never_run(rule: LedgerRule) -> Iterator[Line]:
    yield Line(QUOTED_ONLY, rule["expected"], verdict=CANNOT_RUN)


def _claim_line(rule: LedgerRule, model: str, label: str, found: Measure | None) -> Iterator[Line]:
    """A model of which the paper makes no such claim is context, and is shown only if run."""
    line = _interval_line(rule, label, found)
    if model in rule["claimed_for"]:
        yield line
    elif found:
        yield line._replace(verdict="")


def _interval_line(rule: LedgerRule, label: str, found: Measure | None) -> Line:
    expected = rule["expected"].format(**rule)
    if found is None:
        return Line(label, expected)
    line = _with_measure(Line(label, expected), found, f"{found:z.3f}")
    return line._replace(**judge_claim(rule, *found.interval, found.by_seed.values()))


_COMPARISONS = {
    "published_cells": published_cells,
    "dataset_sizes": dataset_sizes,
    "attribution_shares": attribution_shares,
    "sweep_points": sweep_points,
    "learning_curves": learning_curves,
    "claim_cases": claim_cases,
    "l2_gaps": l2_gaps,
    "never_run": never_run,
}

"""The comparisons that `cpm.yaml` names, computed from the text records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
import pandas as pd

from cpm_book.ledger.entry import (
    CANNOT_RUN,
    LedgerEntry,
    LedgerRule,
    Line,
    judge,
    make_entries,
    read_rules,
)
from cpm_book.runs import claims, cpm_results
from cpm_book.runs.cpm_results import METRICS, MODELS, QUOTED_ONLY, paper_table
from cpm_book.runs.measures import Measure, Run, error, other_black_boxes, self_error
from cpm_book.runs.plan import LEARNING_CURVE, sweep
from cpm_book.runs.records import Record, all_records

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


def _runs_by(heading: str, records: Iterable[tuple[str, Record]]) -> pd.DataFrame:
    """The runs' short names, gathered by model, seed and the value that each record comes with."""
    runs = defaultdict(list)
    for value, record in records:
        backbone, seed = record["spec"]["backbone"], record["spec"]["seed"]
        runs[MODELS[backbone], seed, value].append(record.folder.name.partition(f"-seed{seed}-")[2])
    rows = [(*key, ", ".join(names)) for key, names in runs.items()]
    return pd.DataFrame(rows, columns=["Model", "Seed", heading, "Runs"])


def published_cells(rule: LedgerRule) -> Iterator[Line]:
    """Each cell of a printed table. One that is illegible has no verdict."""
    table = rule["table"].format(**rule)
    cells = paper_table(table)
    for cell in cells.itertuples():
        place = (cell.model, cell.counterfactuals, cell.method, cell.metric)
        mark = "?" if cell.legible == "no" else ""
        line = Line(cell_label(*place), f"{cell.mean:.2f}{mark}")
        if np.isnan(cell.mean):
            line = line._replace(published="illegible", verdict="")
        elif cell.method == QUOTED_ONLY:
            line = line._replace(verdict=CANNOT_RUN)
        if found := cpm_results.ours(table, *place):
            for_metric = rule | rule["for_metric"].get(cell.metric, {})
            verdict = judge(for_metric, *found.interval, cell.mean) if line.verdict else ""
            line = line._replace(ours=f"{found:z.2f}", verdict=verdict, records=found.records)
        yield line
    if "more_rows" in rule:
        yield from _unpublished_cells(rule, cells)


def _unpublished_cells(rule: LedgerRule, cells: pd.DataFrame) -> Iterator[Line]:
    """Context, where it has been run: the table's rows for MiniLM, and the rule's `more_rows`."""
    printed_rows = dict.fromkeys(zip(cells["counterfactuals"], cells["method"], strict=True))
    printed_models = set(cells["model"])
    for model in MODELS.values():
        rows = [] if model in printed_models else list(printed_rows)
        for (pairs, method), metric in product(rows + rule["more_rows"], cells["metric"].unique()):
            if found := cpm_results.ours(rule["number"], model, pairs, method, metric):
                label = cell_label(model, pairs, method, metric)
                yield Line(label, "", f"{found:z.2f}", "", found.records)


def cell_label(model: str, pairs: str, method: str, metric: str) -> str:
    training = "" if pairs == "none" else f", {pairs} pairs"
    return f"{model}, {method}{training}: {metric.replace('_', ' ')}"


def dataset_sizes(rule: LedgerRule) -> Iterator[Line]:
    sizes = paper_table("5").set_index(["method", "metric"])["mean"]
    for label, (row, column, pairs) in rule["cells"].items():
        size = sizes[row, column]
        record = next((one for name in MODELS for one in Run(name, "hi", pairs).records()), None)
        if record is None:
            yield Line(label, f"{size:,.0f}")
            continue
        count = len(record.arrays["dev_id"]) if column == "n_dev" else record["training_pairs"]
        verdict = judge(rule, count, count, size)
        yield Line(label, f"{size:,.0f}", f"{count:,}", verdict, [record])


def attribution_shares(rule: LedgerRule) -> Iterator[Line]:
    for label, sides in rule["sides"].items():
        recorded = [(Run("bert", "hi", variant=name).records(), moment) for name, moment in sides]
        if not all(records for records, _ in recorded):
            yield Line(label, "higher")
            continue
        first, second = (_recorded_share(records[0], moment) for records, moment in recorded)
        verdict = judge(rule, first - second, first - second)
        used = [records[0] for records, _ in recorded]
        yield Line(label, "higher", f"{first:.2f} against {second:.2f}", verdict, used)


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
    records = Run("bert", "hi", variant=LEARNING_CURVE).records()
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
    verdict = judge(rule, *found.interval)
    return Line(label, expected, f"{found:z.3f}", verdict, found.records)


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

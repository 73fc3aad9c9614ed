"""The comparisons that `cmic.yaml` names, computed from the CMIC records."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from cpm_book.datasets.synthetic import STUDY_CONCEPTS
from cpm_book.ledger.entry import (
    LedgerEntry,
    LedgerRule,
    Line,
    judge,
    judge_claim,
    make_entries,
    read_rules,
)
from cpm_book.runs.cmic import FIRST_SEED, GRID, TRUE_LABELS, CmicRun, CmicSpec, grid_scores
from cpm_book.runs.cmic_models import CLASSIFIERS
from cpm_book.runs.records import all_records

_MODELS = (*CLASSIFIERS, TRUE_LABELS)
_SYNTHETIC = "synthetic-100"
_SEED_COUNTS = {"bank": 3, "divorce": 3, _SYNTHETIC: 10}

Statistic = Callable[..., float]  # of one seed's runs


def entries(paper: pd.DataFrame) -> list[LedgerEntry]:
    """`paper` is `data/published/cmic.csv`."""
    paper = paper.replace({"classifier": {"ground_truth": TRUE_LABELS}})
    runs = {run.spec: run for run in map(CmicRun, all_records("cmic"))}
    rules = [rule | {"command": "python -m cpm_book.runs.cmic"} for rule in read_rules("cmic")]
    lines: Iterator[Any] = (
        getattr(Comparisons(rule, paper, runs), rule["compare"])() if "compare" in rule else []
        for rule in rules
    )
    return make_entries(rules, lines)


@dataclass
class Comparisons:
    """Each public method computes the lines of a rule that names it."""

    rule: LedgerRule
    paper: pd.DataFrame
    runs: dict[CmicSpec, CmicRun]

    def concept_ranges(self) -> Iterator[Line]:
        for name, cells in self._cells("2", "synthetic").groupby("item"):
            concept, feature = str(name).split(":")
            ranges = np.array([cells["value"], STUDY_CONCEPTS[concept][feature]])
            theirs, ours = (f"{low:g} to {high:g}" for low, high in ranges)
            largest_difference = np.ptp(ranges, axis=0).max()
            verdict = judge(self.rule, largest_difference, largest_difference)
            yield Line(f"{concept}, {feature}", theirs, ours, verdict)

    def rand_indices(self) -> Iterator[Line]:
        """The published variant is judged, and the others are context."""
        grid = _SYNTHETIC + GRID
        scores = grid_scores(run for spec, run in self.runs.items() if spec.dataset == grid)

        def ari(variant: str, run: CmicRun, _grid: CmicRun | None = None) -> float:
            metrics = run.record["metrics"]
            rival = metrics[f"ari_{self.rule['minus']}"] if "minus" in self.rule else 0
            if variant != "grid":
                return metrics[f"ari_{variant}"] - rival
            return scores[run.spec.seed].iloc[scores.mean(axis=1).argmax()] - rival

        for variant, label in self.rule["variants"].items():
            datasets = [_SYNTHETIC, grid] if variant == "grid" else [_SYNTHETIC]
            line = self._line(label, datasets, [TRUE_LABELS], partial(ari, variant))
            yield line if variant == "published" else line._replace(published="", verdict="")

    def f1_scores(self) -> Iterator[Line]:
        for dataset, model in product(self.rule["datasets"], CLASSIFIERS):
            f1 = self._cells("3", dataset, model)["value"].item()
            yield self._cell(dataset, model, f1, lambda run: run.record["metrics"]["f1"])

    def running_times(self) -> Iterator[Line]:
        def seconds(*runs: CmicRun) -> float:
            return float(np.mean([run.measure("published", "seconds") for run in runs]))

        for dataset in self.rule["datasets"]:
            value = self._cells("4", dataset)["value"].item()
            yield self._line(f"{dataset.title()}, seconds", [dataset], CLASSIFIERS, seconds, value)

    def strongest_effects(self) -> Iterator[Line]:
        for dataset, model in product(self.rule["datasets"], _MODELS):
            effect = self._cells("5", dataset, model)["value"].abs().max()
            yield self._cell(dataset, model, effect, lambda run: _causes(run).abs().max())

    def flip_rates(self) -> Iterator[Line]:
        for dataset, model in product(self.rule["datasets"], CLASSIFIERS):
            rates = self._cells("6", dataset, model)["value"]

            def of_leading_causes(run: CmicRun, count: int = len(rates)) -> float:
                return _flip_rates(run)[_causes(run).index[:count]].mean()

            yield self._cell(dataset, model, rates.mean(), of_leading_causes)

    def meaning_lengths(self) -> Iterator[Line]:
        def mean_conditions(run: CmicRun) -> float:
            return _meanings(run).str.count(" and ").mean() + 1

        for dataset in self.rule["datasets"]:
            conditions = self._cells(self.rule["number"], dataset)["item"].drop_duplicates()
            concepts = conditions.str.partition(":")[0].nunique()
            yield self._cell(dataset, TRUE_LABELS, len(conditions) / concepts, mean_conditions)

    def cause_counts(self) -> Iterator[Line]:
        def causes(run: CmicRun) -> float:
            return run.graph("published").in_degree("prediction")

        for dataset, model in product(self.rule["datasets"], _MODELS):
            count = self._cells("5", dataset, model)["value"].count()
            yield self._cell(dataset, model, count, causes)

    def missed_causes(self) -> Iterator[Line]:
        def share_missing_one(*runs: CmicRun) -> float:
            *classifiers, truth = (set(_causes(run).index) for run in runs)
            return float(np.mean([bool(truth - found) for found in classifiers]))

        for dataset in self.rule["datasets"]:
            yield self._line(dataset.title(), [dataset], _MODELS, share_missing_one)

    def f1_against_distance(self) -> Iterator[Line]:
        def correlation(*runs: CmicRun) -> float:
            points = []
            for run in (one for one in runs if one.spec.classifier != TRUE_LABELS):
                truth = self.runs[CmicSpec(run.spec.dataset, TRUE_LABELS, run.spec.seed)]
                distances = (_effects(run)["effect"] - _effects(truth)["effect"]).abs()
                points.append((run.record["metrics"]["f1"], distances.mean()))
            return np.corrcoef(np.transpose(points))[0, 1]

        yield self._line("Correlation", self.rule["datasets"], _MODELS, correlation)

    def flips_beyond_control(self) -> Iterator[Line]:
        def mean_lead(*runs: CmicRun) -> float:
            leads = []
            for run in runs:
                rates = _flip_rates(run)
                causes = _causes(run).index
                leads.append(rates[causes].mean() - rates.drop(causes).mean())
            return float(np.mean(leads))

        for dataset in self.rule["datasets"]:
            yield self._line(dataset.title(), [dataset], CLASSIFIERS, mean_lead)

    def named_columns(self) -> Iterator[Line]:
        def one_cause_names_all(run: CmicRun) -> float:
            meanings = _meanings(run)[_causes(run) > 0]
            named = [meanings.str.contains(rf"\b{column}\b") for column in self.rule["columns"]]
            return float(np.all(named, axis=0).any())

        yield self._line("Share of seeds", ["bank"], [TRUE_LABELS], one_cause_names_all)

    def _cells(self, table: str, dataset: str, model: str | None = None) -> pd.DataFrame:
        cells = self.paper[(self.paper["table"] == table) & (self.paper["dataset"] == dataset)]
        return cells[cells["classifier"] == model] if model else cells

    def _cell(self, dataset: str, model: str, published: float, statistic: Statistic) -> Line:
        name = "true labels" if model == TRUE_LABELS else model
        label = f"{dataset.title()}, {name}: {self.rule['quantity']}"
        return self._line(label, [dataset], [model], statistic, published)

    def _line(
        self,
        label: str,
        datasets: Sequence[str],
        models: Collection[str],
        statistic: Statistic,
        published: float = np.nan,
    ) -> Line:
        """The mean over seeds, with its 95% t-interval, of a statistic of these runs."""
        style = f"z.{self.rule.get('digits', 2)}f"
        quoted = self.rule.get("expected", format(published, style))
        specs_by_seed = [
            [CmicSpec(dataset, model, seed) for dataset, model in product(datasets, models)]
            for seed in range(FIRST_SEED, FIRST_SEED + _SEED_COUNTS[datasets[0]])
        ]
        needed = [spec for specs in specs_by_seed for spec in specs]
        if not all(spec in self.runs for spec in needed):
            return Line(label, quoted)
        values = [statistic(*(self.runs[spec] for spec in specs)) for specs in specs_by_seed]
        mean = float(np.mean(values))
        margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
        low, high = np.clip([mean - margin, mean + margin], *self.rule["possible"])
        ours = f"{mean:{style}} [{low:{style}}, {high:{style}}]"
        records = [self.runs[spec].record for spec in needed]
        by_seed = dict(enumerate(values, FIRST_SEED))
        if undefined := np.isnan(values).sum():
            ours = f"no figure on {undefined} of {len(values)} seeds"
            by_seed = {}
        line = Line(label, quoted, ours, records=records, by_seed=by_seed)
        if "expected" in self.rule:
            return line._replace(**judge_claim(self.rule, low, high, values))
        return line._replace(verdict=judge(self.rule, low, high, published))


def _effects(run: CmicRun) -> pd.DataFrame:
    return run.effects("published")


def _causes(run: CmicRun) -> pd.Series:
    """The direct causes' effects, the largest in size first."""
    direct = _effects(run).query("role == 'direct'")
    return direct["effect"].dropna().sort_values(key=abs, ascending=False)


def _meanings(run: CmicRun) -> pd.Series:
    """Each direct cause's rule, in words."""
    return _effects(run).loc[_causes(run).index, "meaning"]


def _flip_rates(run: CmicRun) -> pd.Series:
    """The per cent of predictions that change when each concept is flipped."""
    return 100 * _effects(run)["changed"]

"""Where a model errs, and how a second one differs from it. review.jinja has the sentences."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.intervals import change, interval
from cpm_core.cmic.beyond.together import originals
from cpm_core.cmic.columns import column_kinds, read_table
from cpm_core.names import listed
from cpm_explain.reading.source import Source
from cpm_explain.reports import blocks
from cpm_explain.reports.privacy import FEWEST_ROWS
from cpm_explain.reports.templates import fill
from cpm_explain.table import wording
from cpm_explain.table.drivers import edits_for, moves
from cpm_explain.table.inputs import Given, TableInputs
from cpm_explain.table.masking import Mask, cell
from cpm_explain.table.options import TableSettings
from cpm_explain.table.other_answers import decisions, read_truth, second_model
from cpm_explain.table.segments import find_segments, split
from cpm_explain.table.summary import Review, TableSummary

Part = dict[str, Any]
_SENTENCES = fill("cpm_explain/table/review.jinja", wording=wording, cell=cell, listed=listed)


def review(
    source: Source, first: TableInputs, against: Given, mask: Mask, settings: TableSettings
) -> Review:
    found: Review = {"accuracy": None, "errors": [], "comparison": None, "differences": []}
    if settings.truth is None and against.model is None:
        return found
    second = None if against.model is None else second_model(source, against, first, settings)
    rows = _Rows(_all_columns(source, first, second, settings), mask, settings.seed)
    said = decisions(first)
    unit = "number" if first.output.kind == "number" else "label"
    truth = None
    if settings.truth is not None:
        truth, notes = read_truth(source, first, settings)
        whole, segments = rows.compared(said, truth, unit)
        is_cut = first.numeric and unit == "label" and first.labels is None
        whole |= {"truth": source.column(settings.truth), "notes": notes, "at_even_odds": is_cut}
        found["accuracy"] = _worded("accuracy", whole)
        found["errors"] = [_worded("error", one, whole) for one in segments]
    if second is not None:
        also_said = decisions(second)
        is_alike = first.output == second.output
        losses = None
        if truth is not None:
            judged = truth[truth.index.isin(also_said.index)]
            pairs = {"first": said, "second": also_said}
            losses = pd.DataFrame({key: _loss(one, judged, unit) for key, one in pairs.items()})
        if is_alike and first.numeric:
            said, also_said, unit = first.predictions, second.predictions, first.output.kind
        whole, segments = rows.compared(said, also_said, unit, losses)
        drivers = _changed_drivers(first, second, settings.seed) if is_alike else []
        whole |= {"against": second.about["name"], "notes": second.notes, "drivers": drivers}
        whole["class"] = mask.classes.get(first.output.of_class, first.output.of_class)
        found["comparison"] = _worded("comparison", whole)
        found["differences"] = [_worded("difference", one, whole) for one in segments]
    return found


def _all_columns(
    source: Source, first: TableInputs, second: TableInputs | None, settings: TableSettings
) -> pd.DataFrame:
    """A model may err for a group that it cannot see, so rules may use any column but answers."""
    X = first.X if second is None or second.model is None else _joined(first.X, second.X)
    unread = {one["name"] for one in first.columns if one["use"] == "not given to the model"}
    columns = source.read(unread - set(X) - source.columns(settings.ignore), settings)
    return _joined(X, pd.DataFrame({name: c.values for name, c in columns.items() if not c.aside}))


def _joined(own: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    return own.join(more[[name for name in more if name not in own]])


def _loss(answers: pd.Series, others: pd.Series, unit: str) -> pd.Series:
    """For the rows of `others`: whether two labels differ, or how far apart two numbers are."""
    answers = answers.loc[others.index]
    if unit == "label":
        return (answers.astype(object) != others.astype(object)).astype(float)
    return pd.Series(np.abs(change(answers.to_numpy(float), others.to_numpy(float))), others.index)


class _Rows:
    """The table in which two sets of answers are compared. Copies of a row count as one row."""

    def __init__(self, X: pd.DataFrame, mask: Mask, seed: int) -> None:
        self.X = X
        self.mask = Mask(replace(mask.inputs, X=X), [], mask.fewest, mask.classes)
        self.seed = seed
        self.table = read_table(X, column_kinds(X))
        self.copies = pd.Series(originals(self.table), X.index)

    def compared(
        self, answers: pd.Series, others: pd.Series, unit: str, losses: pd.DataFrame | None = None
    ) -> tuple[Part, list[Part]]:
        """All the rows of `others`, and each segment of them in which `answers` differ more."""
        index = others.index
        answers = answers.loc[index]
        loss = _loss(answers, others, unit)
        table = {name: c.take(self.X.index.get_indexer(index)) for name, c in self.table.items()}
        copies = self.copies.loc[index].to_numpy()
        searched, tested = split(copies, len(table), np.random.default_rng(self.seed))
        distinct = tested[np.unique(copies[tested], return_index=True)[1]]
        rules = find_segments(table, loss.to_numpy(), searched, distinct)

        def measured(places: np.ndarray) -> Part:
            rows = index[places]
            part = {"unit": unit, "measured": len(rows), **self._mean(loss.loc[rows], unit)}
            part["direction"] = self._direction(answers.loc[rows], others.loc[rows], unit)
            part["right"] = None if losses is None else self._right(losses, rows)
            return part

        members = [rule.holds(table) for rule in rules]
        rest = measured(tested[~np.any(members, axis=0)[tested]]) if rules else None
        whole = measured(np.arange(len(index))) | {"rest": rest, "rules": len(rules)}
        whole |= {"searched": len(searched), "tested": len(tested)}
        segments = [
            {"rule": self.mask.rule(rule), "columns": rule.columns, "rows": holds.sum()}
            | measured(tested[holds[tested]])
            for rule, holds in zip(rules, members, strict=True)
        ]
        return whole, segments

    def _mean(self, values: pd.Series, unit: str, is_signed: bool = False) -> Part:
        bounds = (-1 if is_signed else 0, 1) if unit == "label" else None
        low, high = interval(values.to_numpy(), [self.copies.loc[values.index].to_numpy()], bounds)
        return {"mean": values.mean(), "low": low if is_signed else max(low, 0), "high": high}

    def _direction(self, answers: pd.Series, others: pd.Series, unit: str) -> Part | None:
        """The mean of `answers` minus `others`, or the commonest pair of unlike labels."""
        if unit != "label":
            return self._mean(answers - others, unit, is_signed=True)
        pairs = pd.DataFrame({"said": answers, "other": others}).astype(object)
        counts = pairs[pairs["said"] != pairs["other"]].value_counts(sort=False)
        if not len(counts) or counts.max() < FEWEST_ROWS:
            return None
        said, other = counts.idxmax()
        return {"said": said, "other": other, "count": counts.max(), "of": counts.sum()}

    def _right(self, losses: pd.DataFrame, rows: pd.Index) -> Part | None:
        """Each model's mean loss against the truth, and the second's minus the first's."""
        unit = "number" if self.mask.inputs.output.kind == "number" else "label"
        losses = losses[losses.index.isin(rows)]
        if len(losses) < FEWEST_ROWS:
            return None
        gap = self._mean(losses["second"] - losses["first"], unit, is_signed=True)
        return {"unit": unit, "rows": len(losses), **losses.mean().to_dict(), **gap}


def _changed_drivers(first: TableInputs, second: TableInputs, seed: int) -> list[Part]:
    """The same edits for both models. `mean` is the second's size minus the first's."""
    if first.model is None or second.model is None:
        return []
    X = _joined(first.X, second.X)
    both = [replace(one, X=_joined(one.X, X)[X.columns]) for one in (first, second)]
    groups = both[0].together.things
    drivers = []
    moved = (moves(one, groups, seed, edits_for(one)) for one in both)
    for group, old, new in zip(groups, *moved, strict=True):
        gaps = change(new.sizes, old.sizes)
        low, high = interval(gaps, [old.rows, old.donors], None if first.numeric else (-1, 1))
        driver = {"name": group.name, "columns": group.columns, "mean": gaps.mean()}
        sizes = {"first": old.sizes.mean(), "second": new.sizes.mean(), "low": low, "high": high}
        drivers.append(driver | sizes)
    return sorted(drivers, key=lambda driver: -abs(driver["mean"]))


def _worded(kind: str, part: Part, *whole: Part) -> Part:
    """`short` is the claim's first sentence, for the top of the page."""
    short = sentence(f"{kind}_claim", part, *whole)
    claim = f"{short} {sentence(f'{kind}_more', part)}".strip()
    return {"claim": claim, "short": short, "evidence": sentence(f"{kind}_evidence", part)} | part


def sentence(macro: str, *given: Any) -> str:
    """What a macro of review.jinja says, on one line."""
    return re.sub(r"\s*\n\s*", " ", getattr(_SENTENCES, macro)(*given)).strip()


def sections(summary: TableSummary) -> Any:
    """The macros of review.html."""
    names = {"wording": wording, "draw": blocks, "sentence": sentence}
    return fill("cpm_explain/table/review.html", summary=summary, **names)


def paragraphs(summary: TableSummary) -> Iterator[str]:
    """For a terminal: errors, the second model, and each real row."""
    sections = (
        (summary["accuracy"], summary["errors"]),
        (summary["comparison"], summary["differences"]),
    )
    for whole, parts in sections:
        if whole:
            yield "\n- ".join(one["claim"] for one in (whole, *parts))
    for row in (row for row in summary["examples"] if "line" in row):
        changes = (sentence("change", one, row, summary) for one in row["changes"])
        yield "\n- ".join([sentence("row", row, summary), *changes])

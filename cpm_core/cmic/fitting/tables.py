"""The tables of a fitted `CMIC`: the model's own response beside each effect, edits and curves."""

import math
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from cpm_core.cmic.beyond.differences import Differences
from cpm_core.cmic.beyond.inputs import FitInputs
from cpm_core.cmic.beyond.interventions import Experiment, Intervention
from cpm_core.cmic.beyond.rules import Finding
from cpm_core.cmic.columns import Column
from cpm_core.cmic.effects import Effect
from cpm_core.cmic.structure import SINK

FLAGS = {
    "unread": "no edit of these columns ever moved the model, so any effect is borrowed",
    "weak response": "editing these columns moves the model far less than the effect suggests",
    "opposite sign": "editing these columns moves the model the other way",
    "little overlap": "most rows have few or no counterparts on the other side of the concept",
    "unstable": "the rule is different, or absent, when the search is repeated on part of the rows",
    "not identified": "with the hidden confounders declared, data cannot give this effect",
}
EFFECT_COLUMNS = [
    *("concept", "meaning", "columns", "support", "effect", "low", "high", "intervention"),
    *("flag", "role", "outcome", "adjustment", "unsupported", "stability", "placebo"),
    *("intervention_low", "intervention_high", "rows", "changed", "example", "shape", "recurs"),
    *("differs", "companions"),
]
EDIT_COLUMNS = ["concept", "row", "donor", "has", "before", "after"]
CURVE_COLUMNS = ["concept", "outcome", "column", "value", "mean"]
SAME_RULE = 0.5  # The least overlap at which a rule counts as found again.
_NUMBERS = [
    *("support", "effect", "low", "high", "intervention", "unsupported", "stability"),
    *("intervention_low", "intervention_high", "changed", "recurs"),
]
_WEAK_RESPONSE = 0.25
_CURVE_ROWS = 300


def role_of(graph: nx.DiGraph, concept: str) -> str:
    if graph.has_edge(concept, SINK):
        return "direct"
    return "indirect" if nx.has_path(graph, concept, SINK) else "no path"


def effects_table(
    effects: dict[str, dict[Any, Effect]],
    findings: dict[str, Finding],
    members: dict[str, np.ndarray],
    stability: dict[str, float],
    graph: nx.DiGraph,
    experiment: Experiment | None,
    inputs: FitInputs,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`effects_` in no order, and `edits_`."""
    trials = {}
    if experiment is not None:
        named = {name: one.rule.columns for name, one in findings.items() if one.rule.columns}
        trials = {name: experiment.intervene(members[name], named[name]) for name in named}
        differences = Differences(experiment, inputs, members)
    rows: list[dict[str, Any]] = []
    edits: list[pd.DataFrame] = []
    for name, finding in findings.items():
        columns = finding.rule.columns
        unstable = stability[name] < SAME_RULE
        unasked = [Intervention(np.array([math.nan]))] * len(effects[name])
        trial, responses = trials.get(name, (None, unasked))
        moved = any(response.changes.any() for response in responses)
        ignored = not moved and all(column in inputs.unread for column in columns)
        for i, (outcome, effect) in enumerate(effects[name].items()):
            asked = responses[i]
            row = {
                **vars(effect),
                "concept": name,
                "meaning": str(finding.rule),
                "columns": columns,
                "support": float(members[name].mean()),
                "intervention": asked.mean,
                "flag": _flags(effect, asked.changes, ignored, unstable),
                "role": role_of(graph, name),
                "outcome": outcome,
                "stability": stability[name],
                "placebo": effect.placebo.verdict if effect.placebo else "",
                "intervention_low": asked.low,
                "intervention_high": asked.high,
                "rows": int(members[name].sum()),
                "shape": finding.shape,
                "recurs": float(not unstable) if finding.shape else math.nan,
            }
            if ignored:  # No other row would move it either.
                row |= {"intervention_low": asked.mean, "intervention_high": asked.mean}
            if trial is not None:
                row["changed"] = float((asked.changes != 0).mean())
                row["example"] = sum(map(len, edits)) + _typical_edit(asked, trial["has"])
                differs, companions = differences.reason(name, columns, i, effect, asked)
                row |= {"differs": "travels" if ignored and companions else differs}
                row["companions"] = companions
            rows.append(row)
        edits += [] if trial is None else [trial.assign(concept=name)[EDIT_COLUMNS]]
    all_edits = pd.concat(edits, ignore_index=True) if edits else pd.DataFrame(columns=EDIT_COLUMNS)
    return as_effects(rows), all_edits


def as_effects(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """With every column, and its type, whichever of them the `rows` have."""
    blank = {"shape": "", "differs": "", "companions": ()}
    effects = pd.DataFrame([blank | row for row in rows], columns=EFFECT_COLUMNS)
    types = dict.fromkeys(_NUMBERS, "float") | {"rows": "Int64", "example": "Int64"}
    return effects.astype(types) if rows else effects


def ranked(effects: pd.DataFrame, by_intervention: bool) -> pd.DataFrame:
    """The largest first and the unread last. By Equation 4, causes come before the rest."""
    sizes = effects["intervention" if by_intervention else "effect"].astype(float)
    no_path = (effects["role"] == "no path") & (not by_intervention)
    unread = [flag.startswith("unread") for flag in effects["flag"]]
    order = np.lexsort([-sizes.fillna(0).abs().round(9), no_path, unread])
    return effects.iloc[order].reset_index(drop=True)


def curves_table(
    findings: dict[str, Finding], experiment: Experiment | None, inputs: FitInputs
) -> pd.DataFrame:
    """`curves_`: for each graded finding, the model's mean answer at several values."""
    rows = []
    for name, finding in findings.items():
        if experiment is not None and finding.shape == "curve":
            [column] = finding.rule.columns
            donors = inputs.rows[curve_points(inputs.sample[column])]
            values = inputs.frame[column].iloc[donors].tolist()
            some = experiment.rows[:: math.ceil(len(experiment.rows) / _CURVE_ROWS)]
            curves = inputs.sweep(some, column, donors).T
            for outcome, means in zip(inputs.output.names, curves, strict=True):
                rows += [(name, outcome, column, *xy) for xy in zip(values, means, strict=True)]
    return as_curves(rows)


def curve_points(column: Column) -> np.ndarray:
    """The rows whose values a curve is drawn at: common categories, or numbers in order."""
    usable = np.flatnonzero(~column.missing & np.isfinite(column.values))
    _, first, counts = np.unique(column.values[usable], return_index=True, return_counts=True)
    if column.kind == "category":
        return usable[first[np.sort(np.argsort(-counts, kind="stable")[:12])]]
    # Quantiles, but with the square root, so that one very common value does not take them all.
    mass = np.cumsum(np.sqrt(counts))
    return usable[first[np.unique(np.searchsorted(mass, np.linspace(0.02, 0.98, 11) * mass[-1]))]]


def as_curves(rows: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=CURVE_COLUMNS, dtype=object).astype({"mean": float})


def _typical_edit(asked: Intervention, has: pd.Series) -> int:
    """The edit nearest to the mean. If there is any, it goes the mean's way, and switches on."""
    distance = np.abs(asked.changes - asked.mean).round(9)
    return int(np.lexsort([distance, has, asked.changes * asked.mean <= 0])[0])


def _flags(effect: Effect, change: np.ndarray, ignored: bool, unstable: bool) -> str:
    response = change.mean()
    clear_effect = effect.effect != 0 and effect.low * effect.high >= 0
    clear_response = abs(response) > 2 * change.std() / math.sqrt(len(change))
    opposite = clear_effect and clear_response and response * effect.effect < 0
    weak = clear_effect and response / effect.effect < _WEAK_RESPONSE
    raised = {
        "unread": ignored,
        "weak response": weak and not ignored and not opposite,
        "opposite sign": opposite,
        "little overlap": effect.thin > 0.5,
        "unstable": unstable,
        "not identified": not effect.identified,
    }
    return ", ".join(flag for flag in FLAGS if raised[flag])

"""The table `CMIC.effects_`: each effect beside the model's own response, with warning flags."""

import math
from collections.abc import Collection, Hashable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from cpm_core.cmic.effects import Effect
from cpm_core.cmic.interventions import Experiment
from cpm_core.cmic.rules.conditions import Rule
from cpm_core.cmic.structure import SINK

FLAGS = {
    "unread": "no edit of these columns ever moved the model, so any effect is borrowed",
    "weak response": "editing these columns moves the model far less than the effect suggests",
    "opposite sign": "editing these columns moves the model the other way",
    "little overlap": "most rows have few or no counterparts on the other side of the concept",
    "unstable": "the rule changes much when a third of the rows are left out",
    "not identified": "with the hidden confounders declared, data cannot give this effect",
}
EFFECT_COLUMNS = [
    *("concept", "meaning", "columns", "support", "effect", "low", "high", "intervention"),
    *("flag", "role", "outcome", "adjustment", "unsupported", "stability", "placebo"),
]
_WEAK_RESPONSE = 0.25


def role_of(graph: nx.DiGraph, concept: str) -> str:
    if graph.has_edge(concept, SINK):
        return "direct"
    return "indirect" if nx.has_path(graph, concept, SINK) else "no path"


def effects_table(
    effects: dict[str, dict[Any, Effect]],
    meanings: dict[str, Rule],
    members: dict[str, np.ndarray],
    stability: dict[str, float],
    graph: nx.DiGraph,
    experiment: Experiment | None,
    unread: Collection[Hashable],
) -> pd.DataFrame:
    """A row for each concept and outcome: causes first, and among them the largest effect first."""
    rows: list[dict[str, Any]] = []
    for name, rule in meanings.items():
        changes = np.full((1, len(effects[name])), math.nan)
        if experiment is not None and rule.columns:
            changes = experiment.intervene(members[name], rule.columns)
        ignored = not changes.any() and all(column in unread for column in rule.columns)
        for (outcome, effect), change in zip(effects[name].items(), changes.T, strict=True):
            rows.append(
                {
                    **vars(effect),
                    "concept": name,
                    "meaning": str(rule),
                    "columns": rule.columns,
                    "support": float(members[name].mean()),
                    "intervention": float(change.mean()),
                    "flag": _flags(effect, change, ignored, stability.get(name, 1)),
                    "role": role_of(graph, name),
                    "outcome": outcome,
                    "stability": stability.get(name, math.nan),
                    "placebo": effect.placebo.verdict if effect.placebo else "",
                }
            )

    def rank(row: dict[str, Any]) -> tuple[bool, bool, float]:
        size = round(abs(np.nan_to_num(row["effect"])), 9)
        return row["flag"].startswith("unread"), row["role"] == "no path", -size

    return pd.DataFrame(sorted(rows, key=rank), columns=EFFECT_COLUMNS)


def _flags(effect: Effect, change: np.ndarray, ignored: bool, stability: float) -> str:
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
        "unstable": stability < 0.5,
        "not identified": not effect.identified,
    }
    return ", ".join(flag for flag in FLAGS if raised[flag])

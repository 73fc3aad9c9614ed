"""Pictures of an explanation: its graph, and its effects."""

import textwrap
from collections.abc import Hashable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from cpm_core.cmic.structure import SINK
from cpm_core.plots import BLUE, GREY, ORANGE, RED

_FEW_NODES = 10
MOST_NODES = 24
_PALE = "#E4E4E4"


def plot_graph(
    graph: nx.DiGraph,
    ax: Axes | None = None,
    sink: Hashable = SINK,
    labels: Mapping[Any, object] | None = None,
) -> Axes:
    """The sink and, as in the paper, its direct causes in blue.

    `labels` gives nodes their words. Of a large graph, only those that lead to the sink are drawn.
    """
    steps = nx.shortest_path_length(graph, target=sink)
    shown = [node for node in graph if node != sink and (node in steps or len(graph) <= _FEW_NODES)]
    shown.sort(key=lambda node: (len(str(node)), str(node)))  # So that A2 comes before A10.
    nearest = sorted(shown, key=lambda node: steps.get(node, len(graph)))[:MOST_NODES]
    nodes = [node for node in shown if node in nearest]
    if ax is None:
        _, ax = plt.subplots(figsize=(6.3, 0.4 + 0.42 * len(nodes)))
    _draw_list(ax, graph, nodes, sink, labels or {})
    if left_out := len(graph) - 1 - len(nodes):
        note = f"{left_out} of {len(graph) - 1} concepts not drawn"
        ax.text(0.5, 0, note, ha="center", va="top", size=9, transform=ax.transAxes)
    ax.set_axis_off()
    return ax


def _draw_list(ax: Axes, graph: nx.DiGraph, nodes: list, sink: Hashable, labels: Mapping) -> None:
    """A line for each node. Arrows between nodes run on the left, and the sink is on the right."""
    left = 0.17
    right = 0.72
    sink_left = 0.84
    lines: dict[Hashable, float] = {node: line for line, node in enumerate(nodes)}
    lines[sink] = max(len(nodes) - 1, 0) / 2
    for node, line in lines.items():
        start, end = (sink_left, 1.0) if node == sink else (left, right)
        fill = BLUE if graph.has_edge(node, sink) else _PALE
        fill = RED if node == sink else fill
        ax.add_patch(Rectangle((start, line - 0.42), end - start, 0.84, facecolor=fill))
        words = _wrapped(labels.get(node, node), round(82 * (end - start)), 2)
        text = ax.text((start + end) / 2, line, words, size=9, ha="center", va="center")
        text.set(color="black" if fill == _PALE else "white", parse_math=False)
    for cause, effect in graph.subgraph(lines).edges:
        gap = lines[effect] - lines[cause]
        if effect == sink:
            # Each arrow has its own point on the sink's edge, so that the heads stay apart.
            tail = right, lines[cause]
            head = sink_left, lines[sink] - 0.8 * gap / len(nodes)
        else:
            tail = left, lines[cause] + 0.2 * np.sign(gap)
            head = left, lines[effect] - 0.2 * np.sign(gap)
        bend = np.sign(gap) * min(0.9, 1.4 / np.sqrt(max(abs(gap), 1)))
        ax.annotate("", head, tail, arrowprops=_arrow(effect == sink, bend))
    ax.set(xlim=(0, 1), ylim=(max(len(nodes), 1) - 0.5, -0.5))


def _arrow(direct: bool, bend: float) -> dict[str, Any]:
    """An arrow into the sink is straight and blue, and any other is bent and grey."""
    return {
        "arrowstyle": "-|>",
        "color": BLUE if direct else GREY,
        "linewidth": 1.6 if direct else 0.7,
        "connectionstyle": f"arc3,rad={0 if direct else bend}",
    }


def plot_effects(effects: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each row's effect with its interval, and what the model did when the rows were edited."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6.3, 1.2 + 0.55 * len(effects)), layout="constrained")
    heights = np.arange(len(effects))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(heights, effects["low"], effects["high"], color=BLUE)
    ax.plot(effects["effect"], heights, "o", color=BLUE, label="effect, with 95% interval")
    if effects["intervention"].notna().any():
        below = heights + 0.18
        ax.hlines(below, effects["intervention_low"], effects["intervention_high"], ORANGE)
        ax.plot(effects["intervention"], below, "D", color=ORANGE, ms=5, label="intervention")
    outcomes = effects["outcome"].unique().tolist()
    letters = round(6 * ax.figure.bbox.width / ax.figure.dpi)  # They fill under half the width.
    labels = [
        _wrapped(f"{row.concept}: {row.meaning}", letters, 2)
        + (f" → {_wrapped(row.outcome, 20, 1)}" if len(outcomes) > 1 else "")
        + (f"\n[{row.flag}]" if row.flag else "")
        for row in effects.itertuples()
    ]
    ax.set_yticks(heights, labels, parse_math=False, size=9)
    ax.set_ylim(max(len(effects), 1) - 0.4, -0.6)
    measured = f" ({_wrapped(outcomes[0], 30, 1)})" if len(outcomes) == 1 else ""
    ax.set_xlabel(f"change in the prediction{measured}", parse_math=False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=9)
    return ax


def _wrapped(text: object, width: int, lines: int) -> str:
    return textwrap.fill(str(text), width, max_lines=lines, placeholder=" …")

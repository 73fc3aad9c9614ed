"""The figures of a table's report. They are narrow, so that a phone can show them."""

import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cpm_core.cmic.fitting.storage import graph_from_json
from cpm_core.cmic.plots import MOST_NODES, plot_graph
from cpm_core.plots import BLUE, GREY, ORANGE
from cpm_explain.reports import blocks
from cpm_explain.table.summary import Curve, Effect, TableSummary
from cpm_explain.table.wording import can_ask, in_points, measured

Image = dict[str, Any]
_WIDTH = 4.4
_LETTERS = 50  # That fit across a figure.


def _short(text: object, letters: int) -> str:
    text = " ".join(str(text).split())
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _scaled(values: Sequence[Any], summary: TableSummary) -> np.ndarray:
    return np.array(values, dtype=float) * (100 if in_points(summary) else 1)


def unit(summary: TableSummary) -> str:
    noun = "change" if can_ask(summary) else "difference"
    return f"{noun} in {measured(summary)}" + ", in percentage points" * in_points(summary)


def _row_chart(
    labels: list[str], xlabel: str, draw_marks: Callable[[Axes, np.ndarray], None], legend: bool
) -> Image:
    """Each label goes above its row's marks, because beside them it would take half the width."""
    labels = [textwrap.fill(one, _LETTERS, max_lines=2, placeholder=" …") for one in labels]
    heights = np.array([0.3 + 0.17 * (1 + one.count("\n")) for one in labels])  # In inches.
    bottoms = heights.cumsum()

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.use_sticky_edges = False
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)
        draw_marks(axes, bottoms - 0.14)
        across = axes.get_yaxis_transform()
        for label, top in zip(labels, bottoms - heights, strict=True):
            axes.axhline(top, color="#E4E4E4", linewidth=0.6)
            text = axes.text(0, top + 0.05, label, transform=across, va="top", size=10)
            text.set(in_layout=False, bbox={"facecolor": "white", "edgecolor": "none", "pad": 1})
        axes.set(yticks=[], ylim=(bottoms[-1], 0), xlabel=textwrap.fill(xlabel, _LETTERS))
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if legend:
            figure.legend(loc="outside upper left", ncols=2)

    return blocks.image(draw, _WIDTH, bottoms[-1] + (1.1 if legend else 0.8))


def effects(rows: list[Effect], summary: TableSummary) -> Image:
    experiments = [(r["intervention"], r["intervention_low"], r["intervention_high"]) for r in rows]
    comparisons = [(r["effect"], r["low"], r["high"]) for r in rows]

    def marks(axes: Axes, figures: list[Any], places: np.ndarray, **style: Any) -> None:
        value, low, high = _scaled(figures, summary).T
        axes.hlines(places, low, high, color=style["color"])
        axes.plot(value, places, linestyle="", **style)

    def draw(axes: Axes, places: np.ndarray) -> None:
        if can_ask(summary):
            marks(axes, experiments, places - 0.05, marker="o", color=BLUE, label="experiment")
            places = places + 0.06
        marks(axes, comparisons, places, marker="D", ms=4, color=ORANGE, label="Equation 4")

    def label(row: Effect) -> str:
        if len(summary["classes"]) > 2:
            return f"{row['concept']} → {_short(row['outcome'], 15)}: {row['meaning']}"
        return f"{row['concept']}: {row['meaning']}"

    return _row_chart(list(map(label, rows)), unit(summary), draw, legend=True)


def curve(points: Curve, summary: TableSummary) -> Image:
    means = _scaled(points["means"], summary)
    what = measured(summary, points["outcome"]).removeprefix("the ") + " (%)" * in_points(summary)
    values = points["values"]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.set_title(_short(points["column"], 35))
        if points["kind"] == "category":
            order = np.argsort(means)
            axes.plot(means[order], range(len(means)), "o", color=BLUE)
            axes.set_yticks(range(len(means)), [_short(values[i], 18) for i in order])
            axes.set_xlabel(textwrap.fill(what, 35))
            axes.margins(y=0.1)
            axes.grid(axis="y", color="#E4E4E4")
            return
        cells = pd.Series(values)
        if points["kind"] == "date":
            places = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
        else:
            places = pd.to_numeric(cells, errors="coerce")
        axes.plot(places, means, "o-", color=BLUE, markersize=4)
        axes.set_ylabel(textwrap.fill(what, 24))
        axes.xaxis.set_major_locator(MaxNLocator(3 if points["kind"] == "date" else 5))

    height = 1.1 + 0.19 * len(values) if points["kind"] == "category" else 2.4
    return blocks.image(draw, 3.9, height)


def gap(parts: list[tuple[str, float, list[float] | None]], summary: TableSummary) -> Image:
    """`parts` are labels, values and intervals, with the whole gap first."""

    def draw(axes: Axes, places: np.ndarray) -> None:
        sizes = _scaled([value for _, value, _ in parts], summary)
        axes.barh(places, sizes, height=0.17, color=[GREY] + [BLUE] * (len(parts) - 1))
        for place, (_, _, interval) in zip(places, parts, strict=True):
            if interval:
                axes.hlines(place, *_scaled(interval, summary), color="black", linewidth=1)

    xlabel = unit(summary).replace("change", "difference", 1)
    return _row_chart([label for label, _, _ in parts], xlabel, draw, legend=False)


def graph(summary: TableSummary) -> Image:
    rules = {row["concept"]: f"{row['concept']}: {row['meaning']}" for row in summary["effects"]}

    def draw(figure: Figure) -> None:
        plot_graph(graph_from_json(summary["graph"]), figure.subplots(), labels=rules)

    return blocks.image(draw, 6.3, 0.5 + 0.42 * min(len(rules), MOST_NODES))

"""The figures of a table's report. They are narrow, so that a phone can show them."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cpm_core.cmic.fitting.storage import graph_from_json
from cpm_core.cmic.plots import MOST_NODES, plot_graph
from cpm_core.plots import BLUE
from cpm_explain.reports import blocks
from cpm_explain.table.summary import Curve, TableSummary
from cpm_explain.table.wording import can_ask, in_points, measured

Image = dict[str, Any]


def _scaled(values: Sequence[Any], summary: TableSummary) -> np.ndarray:
    return np.array(values, dtype=float) * (100 if in_points(summary) else 1)


def unit(summary: TableSummary) -> str:
    noun = "change" if can_ask(summary) else "difference"
    return f"{noun} in {measured(summary)}" + ", in percentage points" * in_points(summary)


def curve(points: Curve, summary: TableSummary) -> Image:
    """Of a number or a date."""
    what = measured(summary, points["outcome"]).removeprefix("the ") + " (%)" * in_points(summary)
    cells = pd.Series(points["values"])
    is_date = points["kind"] == "date"

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.set_title(textwrap.fill(points["column"][:70], 35))
        if is_date:
            places = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
        else:
            places = pd.to_numeric(cells, errors="coerce")
        if "low" in points:
            ends = (_scaled(points["low"], summary), _scaled(points["high"], summary))
            axes.fill_between(places, *ends, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(places, _scaled(points["means"], summary), "o-", color=BLUE, markersize=4)
        axes.set_ylabel(textwrap.fill(what, 24))
        axes.xaxis.set_major_locator(MaxNLocator(3 if is_date else 5))

    return blocks.image(draw, 3.6, 2.3)


def graph(summary: TableSummary) -> Image:
    rules = {row["concept"]: f"{row['concept']}: {row['meaning']}" for row in summary["effects"]}

    def draw(figure: Figure) -> None:
        plot_graph(graph_from_json(summary["graph"]), figure.subplots(), labels=rules)

    return blocks.image(draw, 6.3, 0.5 + 0.42 * min(len(rules), MOST_NODES))

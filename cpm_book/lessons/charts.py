"""Charts of recorded scores, with their 95% intervals."""

from collections.abc import Collection, Mapping
from statistics import multimode

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cpm_book.runs.claims import NOT_RUN
from cpm_book.runs.cpm_results import MODELS
from cpm_book.runs.measures import Measure
from cpm_core.plots import GREY, ORANGE, PALETTE, SKY

Rows = Mapping[str, Measure | None]  # None where there is no record
_MARKERS = "os^vD"


def bars(
    axes: Axes,
    rows: Rows,
    quoted: Mapping[str, float],
    control: Measure | None = None,
    highlight: Collection[str] = (),
) -> None:
    """A bar for each row, a diamond for its `quoted` value, and a line at the control's score."""
    for place, (name, found) in enumerate(rows.items()):
        if found is None:
            axes.text(0.01, place, NOT_RUN, va="center", transform=axes.get_yaxis_transform())
            continue
        axes.barh(place, found.mean, 0.7, color=SKY if name in highlight else "lightgrey")
        axes.plot(found.interval, [place, place], color="black", linewidth=1.2, zorder=4)
    values = [quoted.get(name, np.nan) for name in rows]
    axes.plot(values, range(len(rows)), "D", color=ORANGE, markersize=5, label="The paper's value")
    if control:
        axes.axvline(control.mean, color=GREY, linestyle="--", label='Answering "no effect"')
    axes.set_yticks(range(len(rows)), _row_labels(rows))
    axes.set_ylim(len(rows) - 0.4, -0.6)


def _row_labels(rows: Rows) -> list[str]:
    """Each row's name, with its number of seeds if most rows have another number."""
    seeds = {name: found.seeds for name, found in rows.items() if found}
    usual = min(multimode(seeds.values()), default=1)
    unusual = {
        name: f"{name} (one seed)" if count == 1 else f"{name} ({count} seeds)"
        for name, count in seeds.items()
        if count != usual
    }
    return [unusual.get(name, name) for name in rows]


def dots(series: Mapping[str, Rows], label: str, line: float | None = None) -> Figure:
    """A row for each backbone, with a dot for each series that has a score for it."""
    figure, axes = plt.subplots(figsize=(6, 2.6 + 0.35 * len(series)))
    for number, (name, rows) in enumerate(series.items()):
        offset = (number - (len(series) - 1) / 2) * 0.7 / len(series)
        colour = PALETTE[number]
        means = []
        places = []
        for place, backbone in enumerate(MODELS):
            if found := rows.get(backbone):
                means.append(found.mean)
                places.append(place + offset)
                axes.plot(found.interval, [place + offset] * 2, color=colour)
        axes.plot(means, places, _MARKERS[number], color=colour, markersize=5, label=name)
    for place in range(1, len(MODELS), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="whitesmoke", zorder=0)
    if line is not None:
        axes.axvline(line, color=GREY, linestyle="--")
    axes.set_yticks(range(len(MODELS)), list(MODELS.values()))
    axes.set(xlabel=label, ylim=(len(MODELS) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=2)
    return figure

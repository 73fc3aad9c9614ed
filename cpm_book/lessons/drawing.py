"""Boxes and arrows, for the chapters' diagrams."""

from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text

from cpm_core.plots import GREY

Point = tuple[float, float]


def canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """A blank figure whose coordinates are inches from its lower left corner."""
    figure = plt.figure(figsize=(width, height), layout="none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes


def label(axes: Axes, at: Point, text: str, align: str = "center", colour: str = "black") -> Text:
    return axes.text(*at, text, ha=align, va="center", fontsize=10, color=colour)


def box(
    axes: Axes, at: Point, text: str, size: Point = (1.2, 0.4), colour: str = GREY
) -> FancyBboxPatch:
    """A labelled box with its centre `at`."""
    corner = (at[0] - size[0] / 2, at[1] - size[1] / 2)
    style = "round,pad=0,rounding_size=0.05"
    patch = FancyBboxPatch(
        corner, *size, boxstyle=style, facecolor=to_rgba(colour, 0.2), edgecolor=colour
    )
    axes.add_patch(patch)
    label(axes, at, text)
    return patch


def arrow(
    axes: Axes,
    start: FancyBboxPatch,
    end: FancyBboxPatch,
    colour: str = "black",
    bend: float = 0.0,
    dashed: bool = False,
) -> None:
    """An arrow from the edge of one box to the edge of another."""
    style = {
        "arrowstyle": "-|>",
        "color": colour,
        "patchA": start,
        "patchB": end,
        "connectionstyle": f"arc3,rad={bend}",
        "linestyle": "--" if dashed else "-",
    }
    centre = (0.5, 0.5)
    axes.annotate("", centre, centre, xycoords=end, textcoords=start, arrowprops=style)

"""A comparison's table and chart."""

import io
from base64 import b64encode
from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cpm_book.runs.cpm_results import CONTROL, METRICS
from cpm_core.metrics import DISTANCES, bootstrap_interval
from cpm_core.names import choose
from cpm_core.plots import GREY, SKY


@dataclass(frozen=True, repr=False)
class Comparison:
    """Explainers' errors on the same pairs and the same black box. Lower is better.

    Attributes
    ----------
    title : str
        Which pairs, and which black box.
    errors : dict
        For each explainer, a table of its ``l2``, ``cosine`` and ``normdiff`` on each pair.
    groups : array
        For each pair, the text that it is an edit of. Intervals resample these.
    own : list of str
        Those of your explainers that were scored.
    not_scored : dict
        For each explainer that failed or does not apply, why.
    notes : tuple of str
    """

    title: str
    errors: dict[str, pd.DataFrame]
    groups: np.ndarray
    own: list[str]
    not_scored: dict[str, str]
    notes: tuple[str, ...] = ()

    @cached_property
    def reference(self) -> str:
        """The explainer that `table` compares the others with: your first, or else the best."""
        return (self.own or self._best_first())[0]

    @cached_property
    def table(self) -> pd.DataFrame:
        """`against` the `reference`."""
        return self.against(self.reference)

    def against(self, name: str) -> pd.DataFrame:
        """A row for each explainer, best first, with its ``l2``, ``cosine`` and ``normdiff``.

        ``l2_difference`` is its error minus that of `name`, with a paired 95% interval from
        ``l2_low`` to ``l2_high``. The other two distances have the same three columns.
        """
        theirs = self.errors[choose(name, self.errors, "explainer")]
        rows = {}
        for explainer in self._best_first():
            errors = self.errors[explainer]
            differences = bootstrap_interval(errors - theirs, self.groups)
            differences = differences.rename(columns={"mean": "difference"}).stack()
            rows[explainer] = errors.mean().to_dict()
            rows[explainer] |= {"_".join(key): value for key, value in differences.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("explainer")

    def plot(self) -> Figure:
        """Each explainer's three errors. A line is the paired interval of its difference."""
        table = self.table
        figure = Figure(figsize=(7.5, 1.3 + 0.27 * len(table)), layout="constrained")
        panels = figure.subplots(ncols=len(DISTANCES), sharey=True)
        places = np.arange(len(table))
        colours = [SKY if name in self.own else "lightgrey" for name in table.index]
        for axes, (distance, heading) in zip(panels, METRICS.items(), strict=True):
            level = table.loc[self.reference, distance]
            low = level + table[f"{distance}_low"]
            high = level + table[f"{distance}_high"]
            axes.barh(places, table[distance], 0.7, color=colours)
            axes.hlines(places, low, high, color="black", linewidth=1.2)
            axes.axvline(level, color=GREY, linestyle="--", linewidth=1)
            axes.set_xlabel(f"{heading} error")
        panels[0].set_yticks(places, table.index, parse_math=False)
        panels[0].invert_yaxis()
        key = f"A black line that misses the dashed one is a clear difference from {self.reference}"
        figure.suptitle(key, fontsize="medium", parse_math=False)
        return figure

    def png(self) -> bytes:
        image = io.BytesIO()
        self.plot().savefig(image, format="png", dpi=110, metadata={"Software": None})
        return image.getvalue()

    def _best_first(self) -> list[str]:
        return sorted(self.errors, key=lambda name: self.errors[name]["l2"].mean())

    def _shown(self) -> pd.DataFrame:
        shown = self.table[list(METRICS)].rename(columns=METRICS).map("{:.3f}".format)
        shown[f"L2 minus that of {self.reference}"] = [
            f"{row.l2_difference:+z.3f} [{row.l2_low:+z.3f}, {row.l2_high:+z.3f}]"
            for row in self.table.itertuples()
        ]
        shown.loc[self.reference, shown.columns[-1]] = ""
        return shown.rename_axis(None)

    def _remarks(self) -> list[str]:
        about = f'"{CONTROL}" always answers zero. Brackets hold a paired 95% interval.'
        reasons = [f"{name} was not scored. {why}" for name, why in self.not_scored.items()]
        return [about, *self.notes, *reasons]

    def __repr__(self) -> str:
        return "\n".join([self.title, "", self._shown().to_string(), "", *self._remarks()])

    def _repr_html_(self) -> str:
        source = f"data:image/png;base64,{b64encode(self.png()).decode()}"
        chart = f'<img src="{source}" alt="The errors of the table above, as bars.">'
        remarks = [f"<p>{escape(remark)}</p>" for remark in self._remarks()]
        return "\n".join([f"<p>{escape(self.title)}</p>", self._shown().to_html(), chart, *remarks])

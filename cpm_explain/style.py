"""The one figure style of the reports and the book."""

import seaborn as sns

from cpm_core.plots import PALETTE


def use_style() -> None:
    """Set matplotlib's defaults for this process. Importing the library never does."""
    sns.set_theme(
        style="ticks",
        palette=PALETTE,
        font="DejaVu Sans",
        font_scale=0.85,
        rc={
            "figure.figsize": (7, 3.2),
            "figure.dpi": 110,
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "legend.frameon": False,
        },
    )

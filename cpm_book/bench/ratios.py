"""The speed ratios as a table. A stored report can be read with no torch."""

from typing import Any

import pandas as pd

# Each ratio's two sides, by their names in "pairs_per_second".
RATIOS = {
    "hi_train_all_layers": ("hi_all_layers", "hi_reference"),
    "hi_train_book": ("hi_book", "hi_reference"),
    "in_train_all_layers": ("in_all_layers", "in_reference"),
    "explain_all_concepts": ("explain", "explain_reference"),
    "hi_vs_pyvene": ("hi_all_layers", "hi_pyvene"),
}


def ratio_table(report: dict[str, Any]) -> pd.DataFrame:
    rates = report["pairs_per_second"]
    rows = {
        name: [
            rates[ours],
            rates[theirs],
            report["ratios"][name],
            report["ratios_with_setup"].get(name),
        ]
        for name, (ours, theirs) in RATIOS.items()
    }
    return pd.DataFrame(
        rows, ["ours, pairs/s", "baseline, pairs/s", "ratio", "ratio with set-up"], dtype=float
    ).T

"""The numbers that the two papers print."""

from typing import Literal

import pandas as pd

from cpm_book.locations import project_root


def published(paper: Literal["cpm", "cmic"]) -> pd.DataFrame:
    """A paper's tables, one row for each cell. `data/README.md` describes the columns."""
    return pd.read_csv(project_root() / "data" / "published" / f"{paper}.csv", dtype={"table": str})

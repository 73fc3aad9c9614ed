"""Generated tables whose concepts are known: the CMIC paper's study, and a two-rule lender."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from cpm_book.datasets.tabular import TableData

# The paper's table 2, and the coefficients of its label.
STUDY_CONCEPTS: dict[str, dict[str, tuple[float, float]]] = {
    "A1": {"d1": (-1, 1), "d2": (-5, 3)},
    "A2": {"d3": (10, 14), "d4": (5, 7)},
    "A3": {"d5": (9, 11), "d6": (10, 14)},
    "A4": {"d7": (15, 17)},
}
STUDY_COEFFICIENTS = np.array([-1, 3, -2, 4])
_OPEN_RANGE = (-20, 20)


def synthetic_study(rows: int = 100, seed: int = 0) -> tuple[TableData, pd.DataFrame]:
    """The paper's section 5.1: seven features with a noisy label, and the concepts behind them."""
    rng = np.random.default_rng(seed)
    concepts = pd.DataFrame(rng.integers(0, 2, (rows, 4)), columns=list(STUDY_CONCEPTS))
    label = rng.binomial(1, expit(concepts.to_numpy() @ STUDY_COEFFICIENTS))
    features: dict[str, np.ndarray] = {}
    for concept, ranges in STUDY_CONCEPTS.items():
        low, high = np.array(list(ranges.values())).T
        values = rng.uniform(low, high, (rows, len(ranges)))
        # A row without the concept is drawn from the open range until it falls outside the box.
        redraw = concepts[concept].to_numpy() == 0
        while redraw.any():
            values[redraw] = rng.uniform(*_OPEN_RANGE, (redraw.sum(), len(ranges)))
            redraw &= ((values >= low) & (values <= high)).all(axis=1)
        features.update(zip(ranges, values.T, strict=True))
    data = TableData("synthetic study", pd.DataFrame(features), pd.Series(label, name="L"))
    return data, concepts


def study_effects() -> pd.Series:
    """Each concept's true effect on the label (equation 4), by enumerating the 16 cases."""
    cases = np.array(list(product([0, 1], repeat=4)))
    chance = expit(cases @ STUDY_COEFFICIENTS)
    return pd.Series(chance @ (2 * cases - 1) / 8, index=list(STUDY_CONCEPTS))


def loan_applicants(rows: int = 2000, seed: int = 0) -> pd.DataFrame:
    """Invented applicants. `lender` reads the first four columns, and the rest are decoys.

    `spending`, `car` and `insured` follow the columns that are read; the last two are noise.
    """
    rng = np.random.default_rng(seed)
    income = rng.lognormal(np.log(45), 0.5, rows).round(1)
    home = rng.choice(["owns", "rents", "with family"], rows, p=[0.4, 0.45, 0.15])
    cars = np.digitize(income * rng.lognormal(0, 0.15, rows), [30, 60])
    return pd.DataFrame(
        {
            "income": income,
            "debt": rng.beta(2, 4, rows).round(2),
            "home": home,
            "years_employed": rng.geometric(0.15, rows) - 1,
            "spending": (0.6 * income * rng.lognormal(0, 0.08, rows)).round(1),
            "car": np.array(["none", "used", "new"])[cars],
            "insured": (home == "owns") ^ (rng.random(rows) < 0.03),
            "age": rng.integers(20, 75, rows),
            "region": rng.choice(["north", "east", "south", "west"], rows),
        }
    )


def lender_rules(applicants: pd.DataFrame) -> pd.DataFrame:
    """The two planted rules, as a column each."""
    return pd.DataFrame(
        {
            "affluent": (applicants["income"] >= 55) & (applicants["debt"] <= 0.4),
            "settled": (applicants["home"] == "owns") & (applicants["years_employed"] >= 5),
        }
    )


def lender(applicants: pd.DataFrame) -> np.ndarray:
    """A black box that we can see into: "yes" when either planted rule holds."""
    return np.where(lender_rules(applicants).any(axis=1), "yes", "no")

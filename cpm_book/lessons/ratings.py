"""Class probabilities as stars."""

import numpy as np
from numpy.typing import ArrayLike


def expected_stars(probabilities: ArrayLike) -> np.ndarray:
    """The mean rating under each row of probabilities, or its change under each effect."""
    return np.asarray(probabilities, float) @ np.arange(1, 6)

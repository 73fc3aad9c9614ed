"""Conformal bounds from a record: calibrated on its dev pairs, and checked on its test pairs."""

import numpy as np
import pandas as pd

from cpm_book.runs import scores
from cpm_book.runs.records import Record
from cpm_core import conformal


def _pairs(arrays: scores.Arrays, split: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's estimated output, doubt and L2 error."""
    before = arrays[f"{split}_black_box"][arrays[f"{split}_base"]].astype(float)
    outputs = before + arrays[f"{split}_effect"]
    # The paper's proxies estimate just what they believe, so their doubt can be worked out again.
    expected_errors = arrays.get(
        f"{split}_doubt", conformal.expected_error(outputs, outputs.clip(min=0))
    )
    return (
        outputs,
        expected_errors.astype(float),
        scores.pair_errors(arrays, split)["l2"].to_numpy(),
    )


def bounded_pairs(record: Record, level: float) -> pd.DataFrame:
    """A row for each test pair. `constant` is one bound for all, and `size` the true effect's."""
    arrays, reviews = record.arrays, scores.pair_reviews(record.arrays, "dev")
    _, dev_doubts, dev_errors = _pairs(arrays, "dev")
    outputs, expected_errors, errors = _pairs(arrays, "test")
    bounds = conformal.Calibration.of(dev_errors, dev_doubts, reviews).bounds(
        outputs, expected_errors, level
    )
    return pd.DataFrame(
        {
            "concept": arrays["interventions"][arrays["test_asked"], 0],
            "size": np.linalg.norm(scores.true_effects(arrays), axis=1),
            "error": errors,
            "doubt": expected_errors,
            "bound": bounds,
            "covered": errors <= bounds,
            "constant": conformal.conformal_quantiles(dev_errors, reviews, [level])[0],
            "largest": conformal.distances_to_classes(outputs).max(-1),
        }
    )

"""Conformal bounds from a record: calibrated on its dev pairs, and checked on its test pairs."""

import numpy as np
import pandas as pd

from cpm_book.runs import scores
from cpm_book.runs.records import Record
from cpm_core import conformal


def _outputs_and_errors(
    arrays: scores.Arrays, split: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's estimated output, expected error and true L2 error."""
    before = arrays[f"{split}_black_box"][arrays[f"{split}_base"]].astype(float)
    outputs = before + arrays[f"{split}_effect"]
    expected_errors = arrays.get(f"{split}_expected_error")
    if expected_errors is None:
        # CPM_HI and CPM_IN store none, since it follows from their estimated probabilities.
        expected_errors = conformal.expected_error(outputs, outputs.clip(min=0))
    errors = scores.pair_errors(arrays, split)["l2"].to_numpy()
    return outputs, expected_errors.astype(float), errors


def bounded_pairs(record: Record, level: float) -> pd.DataFrame:
    """A row for each test pair.

    `doubt` is the expected error, `constant` one bound for all, and `size` the true effect's.
    """
    arrays = record.arrays
    reviews = scores.pair_reviews(arrays, "dev")
    _, dev_expected_errors, dev_errors = _outputs_and_errors(arrays, "dev")
    outputs, expected_errors, errors = _outputs_and_errors(arrays, "test")
    calibration = conformal.Calibration.of(dev_errors, dev_expected_errors, reviews)
    bounds = calibration.bounds(outputs, expected_errors, level)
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

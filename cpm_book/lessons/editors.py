"""How far two people's edits for the same change leave the black box's outputs apart."""

import numpy as np
import pandas as pd

from cpm_book.runs import scores
from cpm_core.metrics import no_effect_error


def disagreements(arrays: scores.Arrays, split: str) -> pd.DataFrame:
    """L2 distances for each question that has two counterfactuals, and the question's `review`."""
    true = scores.true_effects(arrays, split)
    errors = scores.pair_errors(arrays, split)["l2"]
    sizes = no_effect_error(true)["l2"]
    reviews = scores.pair_reviews(arrays, split)
    questions = errors.groupby([arrays[f"{split}_base"], arrays[f"{split}_asked"]]).indices
    twins = np.array([rows[:2] for rows in questions.values() if len(rows) > 1])
    apart = np.linalg.norm(true[twins[:, 0]] - true[twins[:, 1]], axis=1)
    return pd.DataFrame(
        {
            "The floor: half the distance between the two": apart / 2,
            "One editor as the explainer of the other": apart,
            "The explainer": errors.to_numpy()[twins].mean(1),
            '"No effect"': sizes.to_numpy()[twins].mean(1),
            "review": [f"{split} {review}" for review in reviews[twins[:, 0]]],
        }
    )

"""What the results chapters teach from BERT's first seed holds on every recorded seed."""

import numpy as np
import pandas as pd
import pytest

from cpm_book.lessons import attributions
from cpm_book.lessons.ratings import expected_stars
from cpm_book.runs import scores
from cpm_book.runs.measures import Run

CONCEPTS = ["ambiance", "food", "noise", "service"]


@pytest.fixture(params=Run("bert", "hi").records(), ids=lambda record: record.folder.name)
def arrays(request):
    return request.param.arrays


def test_food_is_hardest_and_the_proxy_gains_least_on_praise(arrays):
    concept, new = arrays["interventions"][arrays["test_asked"]].T
    column = np.unique(concept, return_inverse=True)[1]
    old = arrays["interventions"][arrays["test_concepts"][arrays["test_base"], column], 1]
    errors = scores.pair_errors(arrays)["l2"]
    control = pd.Series(np.linalg.norm(scores.true_effects(arrays), axis=1))
    relative = (
        errors.groupby([old, new]).mean() / control.groupby([old, new]).mean()
    ).sort_values()
    assert errors.groupby(concept).mean().idxmax() == "food"
    assert set(relative.index[:2]) == {("negative", "positive"), ("positive", "negative")}
    assert set(relative.index[-2:]) == {("unknown", "positive"), ("positive", "unknown")}


def test_the_proxy_is_less_confident_than_its_black_box(arrays):
    assert arrays["test_proxy"].max(1).mean() < arrays["test_black_box"].max(1).mean()


def test_debiasing_halves_a_concepts_influence_and_leaves_some(arrays):
    edited = arrays["interventions"][arrays["test_asked"], 0]

    def moves(outputs):
        stars = expected_stars(outputs)
        change = stars[arrays["test_counterfactual"]] - stars[arrays["test_base"]]
        return pd.Series(np.abs(change)).groupby(edited).mean()

    for concept, debiased in zip(CONCEPTS, arrays["test_debiased"], strict=True):
        left = moves(debiased) / moves(arrays["test_black_box"])
        assert left.idxmin() == concept and 0.2 < left[concept] < 0.5


@pytest.mark.parametrize("concept", CONCEPTS)
def test_a_slice_marks_the_edited_words_more_than_the_black_box_does(arrays, concept):
    proxy, black_box = (attributions.on_target(way, concept) for way in ("proxy", "black_box"))
    assert proxy(arrays)[0] > black_box(arrays)[0]

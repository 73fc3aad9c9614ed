import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from cpm_book.datasets import synthetic


def test_a_row_is_inside_a_concepts_box_exactly_when_it_has_the_concept():
    data, concepts = synthetic.synthetic_study(5000)
    for name, ranges in synthetic.STUDY_CONCEPTS.items():
        inside = np.all([data.X[c].between(*ends) for c, ends in ranges.items()], axis=0)
        assert np.array_equal(inside, concepts[name])
    assert data.X.shape == (5000, 7) and 19.9 < data.X.abs().max(axis=None) <= 20


def test_the_label_follows_the_papers_coefficients_and_the_true_effects_follow_from_them():
    data, concepts = synthetic.synthetic_study(50_000)
    fitted = LogisticRegression().fit(concepts, data.y).coef_[0]
    assert fitted == pytest.approx([-1, 3, -2, 4], abs=0.1)
    contrasts = [data.y.groupby(concepts[name]).mean().diff()[1] for name in concepts]
    assert synthetic.study_effects().tolist() == pytest.approx(contrasts, abs=0.012)


def test_the_lender_ignores_decoys_that_track_its_answer():
    applicants = synthetic.loan_applicants()
    answers = synthetic.lender(applicants)
    assert np.array_equal(answers, synthetic.lender(applicants.iloc[:, :4]))
    assert applicants[["spending", "insured"]].corrwith(pd.Series(answers == "yes")).min() > 0.3
    pd.testing.assert_frame_equal(applicants, synthetic.loan_applicants())

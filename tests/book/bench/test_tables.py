import numpy as np

from cpm_book.bench import tables
from cpm_book.datasets.synthetic import lender, loan_applicants


def test_both_of_the_lenders_rules_recur_in_both_halves():
    assert tables.recurrence(loan_applicants(1000, 0), lender, seed=0) == (4, 4)


def test_a_rule_does_not_recur_in_the_other_direction_or_on_other_columns():
    rows = np.arange(10) < 4
    assert tables.same_finding((("age",), rows), (("age",), np.arange(10) < 5))
    assert not tables.same_finding((("age",), rows), (("age",), ~rows))
    assert not tables.same_finding((("age",), rows), (("income",), rows))

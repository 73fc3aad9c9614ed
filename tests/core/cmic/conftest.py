import pytest

from cpm_book.datasets.synthetic import lender, loan_applicants
from cpm_core import CMIC


@pytest.fixture
def applicants():
    return loan_applicants(600, seed=1)


@pytest.fixture(scope="session")
def explained():
    """The planted lender, with one concept of the user's on a column that it never reads."""
    decoy = {"big spender": {"spending": (33, None)}}
    return CMIC(lender, extra_concepts=decoy, random_state=0).fit(loan_applicants(1500, seed=1))

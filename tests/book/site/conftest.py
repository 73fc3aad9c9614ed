from functools import partial

import pytest
from tiny_books import write_book


@pytest.fixture
def tiny_book(elsewhere):
    """Writes a book into the current folder."""
    return partial(write_book, elsewhere)

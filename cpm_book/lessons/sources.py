"""The choice between a real data set and the embedded one."""

from collections.abc import Callable
from typing import TypeVar

from cpm_book.datasets.fetch import DataUnavailable

Data = TypeVar("Data")


def real_or_embedded(real: Callable[[], Data], embedded: Callable[[], Data]) -> Data:
    """`real()`, or `embedded()` where that data set cannot be had. Show the result's own name."""
    try:
        return real()
    except DataUnavailable:
        return embedded()

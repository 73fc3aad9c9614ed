"""An entry of the ledger: one table, figure or claim of a paper, and what became of it here."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

REPRODUCED, DIFFERS, NOT_RUN, NO_RESULT = "reproduced", "differs", "not run", "no result to test"


class Line(NamedTuple):
    """One comparison. With no verdict it is only context."""

    label: str
    published: str
    ours: str
    verdict: str = ""
    records: Sequence[str] = ()  # folders below data/results


class Entry(NamedTuple):
    item: str  # "Table 1", "Figure 2" or "Claim 3"
    title: str
    chapter: str  # below book/, with no suffix
    rule: str
    lines: Sequence[Line] = ()
    departures: Sequence[str] = ()
    command: str = ""  # fills the lines that are not run

    @property
    def tally(self) -> Counter[str]:
        return Counter(line.verdict for line in self.lines if line.verdict)

    @property
    def verdict(self) -> str:
        """Reproduced only if every comparison that was run is."""
        return next((one for one in (DIFFERS, REPRODUCED, NOT_RUN) if self.tally[one]), NO_RESULT)


def judged(holds: object) -> str:
    return REPRODUCED if holds else DIFFERS

"""An entry of the ledger: one table, figure or claim of a paper, and what became of it here.

`cpm.yaml` and `cmic.yaml` hold each entry's rule, under its heading:

- `rule` states it in words, and `passes` as an expression, which `judge` evaluates.
- `compare` names the function, in `cpm.py` or `cmic.py`, that computes the entry's lines.
- `chapter`, `departures` and `command` are as in `LedgerEntry`.
- Any other key is an option of that function. Text such as `rule` may quote one as `{key}`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

REPRODUCED = "reproduced"
DIFFERS = "differs"
NOT_RUN = "not run"
NO_RESULT = "no result to test"

LedgerRule = dict[str, Any]


class Line(NamedTuple):
    """One comparison. With no verdict it is only context."""

    label: str
    published: str
    ours: str = ""
    verdict: str = NOT_RUN
    records: Sequence[str] = ()  # folders below data/results


class LedgerEntry(NamedTuple):
    item: str  # "Table 1", "Figure 2" or "Claim 3"
    title: str
    chapter: str  # below book/, with no suffix
    rule: str
    lines: Sequence[Line] = ()
    departures: Sequence[str] = ()  # how our experiment differs from the paper's
    command: str = ""  # fills the lines that are not run

    @property
    def tally(self) -> Counter[str]:
        return Counter(line.verdict for line in self.lines if line.verdict)

    @property
    def verdict(self) -> str:
        """Reproduced only if every comparison that was run is."""
        return next((one for one in (DIFFERS, REPRODUCED, NOT_RUN) if self.tally[one]), NO_RESULT)


def read_rules(paper: str) -> list[LedgerRule]:
    """The rules for "cpm" or "cmic". Each gains its heading's `item`, `number` and `title`."""
    content = yaml.safe_load(Path(__file__).with_name(f"{paper}.yaml").read_bytes())
    rules = []
    for heading, rule in content["entries"].items():
        item, title = heading.split(". ", 1)
        rules.append({"item": item, "number": item.split()[1], "title": title, **rule})
    return rules


def judge(rule: LedgerRule, **numbers: float) -> str:
    """The verdict of the rule's expression, such as `low > 0`, on these numbers."""
    passes = pd.eval(rule["passes"], engine="python", resolvers=[numbers, rule])
    return REPRODUCED if passes else DIFFERS


def make_entry(rule: LedgerRule, lines: Iterable[Line]) -> LedgerEntry:
    return LedgerEntry(
        item=rule["item"],
        title=rule["title"],
        chapter=rule["chapter"],
        rule=rule["rule"].format(**rule),
        lines=list(lines),
        departures=rule.get("departures", ()),
        command=rule.get("command", "").format(**rule),
    )

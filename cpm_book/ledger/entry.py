"""An entry of the ledger: one table, figure or claim of a paper, and what became of it here.

`cpm.yaml` and `cmic.yaml` hold each entry's rule, under its heading:

- `rule` states in words when a line matches. `judge_gap` takes a `tolerance`. For `judge`, `within`
  gives the two ends of a range, or `above` or `below` gives its one end. Each end is an expression.
- `how` says how one seed's figure follows from its records.
- `better` is "lower" or "higher", if a value outside the range on that side is a better result.
- `concludes` is what the paper concludes from a table or figure. The entry's own lines test that,
  unless `tested_by` names the claims that do. A claim's conclusion is its title.
- `compare` names the function, in `cpm.py` or `cmic.py`, that computes the entry's lines.
- `chapter`, `departures`, `reason` and `command` are as in `LedgerEntry`.
- Any other key is an option of that function. Text such as `rule` may quote one as `{key}`.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from cpm_book.runs.claims import NOT_RUN, THRESHOLDS
from cpm_book.runs.records import Record

MATCHES = "matches"
BETTER = "better"
WORSE = "worse"
FAILS_HARDER = "fails harder"
INCONCLUSIVE = "inconclusive"
CANNOT_RUN = "cannot be run"
VERDICTS = (MATCHES, BETTER, WORSE, FAILS_HARDER, INCONCLUSIVE, NOT_RUN, CANNOT_RUN)

# What can become of a conclusion, besides the last three verdicts.
HOLDS = "holds"
HOLDS_WHERE_CLEAR = "holds where we can tell"
MIXED = "holds only in part"
FAILS = "does not hold"
NO_RESULT = "no result to test"

LedgerRule = dict[str, Any]


class Line(NamedTuple):
    """One comparison. With no verdict it is only context."""

    label: str
    published: str
    ours: str = ""
    verdict: str = NOT_RUN
    records: Sequence[Record] = ()
    by_seed: Mapping[int, float] = {}
    basis: str = ""  # of the verdict, such as the gap
    how: str = ""  # in place of the entry's


class LedgerEntry(NamedTuple):
    item: str  # "Table 1", "Figure 2" or "Claim 3"
    title: str
    chapter: str  # below book/, with no suffix, and perhaps "#" and a section
    rule: str
    lines: Sequence[Line] = ()
    departures: Sequence[str] = ()  # how our experiment differs from the paper's
    command: str = ""  # fills the lines that are not run
    concludes: str = ""
    tested_by: Sequence["LedgerEntry"] = ()
    how: str = ""
    reason: str = ""  # why lines are worse, as far as we know

    @property
    def tally(self) -> Counter[str]:
        return Counter(line.verdict for line in self.lines if line.verdict)

    @property
    def evidence(self) -> Counter[str]:
        """The verdicts of the comparisons that test the paper's conclusion."""
        return total(self.tested_by or [self])

    @property
    def verdict(self) -> str:
        """Whether the paper's conclusion holds."""
        counts = self.evidence
        agreeing = counts[MATCHES] + counts[BETTER] + counts[FAILS_HARDER]
        if counts[WORSE]:
            return MIXED if agreeing else FAILS
        if agreeing:
            return HOLDS_WHERE_CLEAR if counts[INCONCLUSIVE] or counts[NOT_RUN] else HOLDS
        return next((one for one in (INCONCLUSIVE, NOT_RUN, CANNOT_RUN) if counts[one]), NO_RESULT)


def total(entries: Iterable[LedgerEntry]) -> Counter[str]:
    return sum((entry.tally for entry in entries), Counter())


def read_rules(paper: str) -> list[LedgerRule]:
    """The rules for "cpm" or "cmic". Each gains `item`, `number`, `title` and `threshold`."""
    content = yaml.safe_load(Path(__file__).with_name(f"{paper}.yaml").read_bytes())
    rules = []
    for heading, rule in content["entries"].items():
        item, title = heading.split(". ", 1)
        heading_parts = {"item": item, "number": item.split()[1], "title": title}
        rules.append(rule | heading_parts | {"threshold": THRESHOLDS.get(rule.get("claim"), 0)})
    return rules


def judge(rule: LedgerRule, low: float, high: float, published: float = math.nan) -> str:
    """The verdict on our interval. One that is partly inside the rule's range is inconclusive."""
    if math.isnan(low + high):
        return INCONCLUSIVE
    agreeing = _agreeing_range(rule, published)
    if low in agreeing and high in agreeing:
        return MATCHES
    if agreeing.overlaps(pd.Interval(low, high, closed="both")):
        return INCONCLUSIVE
    side = "lower" if high <= agreeing.left else "higher"
    return BETTER if rule.get("better") == side else WORSE


def judge_claim(
    rule: LedgerRule, low: float, high: float, seeds: Collection[float]
) -> dict[str, Any]:
    """A line's `verdict` and `basis`. It matches only if each seed's figure does too."""
    held = sum(judge(rule, one, one) == MATCHES for one in seeds)
    verdict = judge(rule, low, high)
    return {
        "verdict": INCONCLUSIVE if verdict == MATCHES and held < len(seeds) else verdict,
        "basis": f"holds on {held} of {len(seeds)} seeds" if len(seeds) > 1 else "",
    }


def judge_gap(rule: LedgerRule, gap: float, margin: float, meant_to_fail: bool = False) -> str:
    """The verdict on our mean minus the paper's, whose 95% interval reaches `margin` each way."""
    if abs(gap) <= rule["tolerance"]:
        return MATCHES if abs(gap) + margin < 2 * rule["tolerance"] else INCONCLUSIVE
    if abs(gap) <= margin:
        return INCONCLUSIVE
    if rule.get("better") == ("lower" if gap < 0 else "higher"):
        return BETTER
    return FAILS_HARDER if meant_to_fail else WORSE


def _agreeing_range(rule: LedgerRule, published: float) -> pd.Interval:
    def value(end: str | float) -> float:
        if isinstance(end, str):
            return float(pd.eval(end, engine="python", resolvers=[{"published": published}, rule]))
        return float(end)

    if "within" in rule:
        return pd.Interval(*map(value, rule["within"]), closed="both")
    ends = [rule.get("above", -math.inf), rule.get("below", math.inf)]
    return pd.Interval(*map(value, ends), closed="neither")


def make_entries(rules: Sequence[LedgerRule], lines: Iterable[Iterable[Line]]) -> list[LedgerEntry]:
    """An entry for each rule, with that rule's lines."""
    entries = {rule["item"]: _entry(rule, its) for rule, its in zip(rules, lines, strict=True)}
    return [
        entries[rule["item"]]._replace(tested_by=[entries[i] for i in rule.get("tested_by", [])])
        for rule in rules
    ]


def _entry(rule: LedgerRule, lines: Iterable[Line]) -> LedgerEntry:
    lines = list(lines)
    incomplete = any(line.verdict == NOT_RUN for line in lines)
    return LedgerEntry(
        item=rule["item"],
        title=rule["title"],
        chapter=rule["chapter"],
        rule=rule["rule"].format(**rule),
        lines=lines,
        departures=rule.get("departures", ()),
        command=rule.get("command", "").format(**rule) if incomplete else "",
        concludes=rule.get("concludes", ""),
        how=rule.get("how", "").format(**rule),
        reason=rule.get("reason", ""),
    )

"""How a table's report writes its numbers, and names what they measure."""

import math
from typing import Any

from cpm_explain.table.summary import TableSummary


def is_numeric(summary: TableSummary) -> bool:
    return summary["output"] == "number"


def can_ask(summary: TableSummary) -> bool:
    """Whether there was a model to experiment on, and not only its predictions."""
    return summary["model"]["source"] != "prediction"


def in_points(summary: TableSummary) -> bool:
    """Whether the output is a share, whose changes are given in percentage points."""
    return summary["measure"]["output"] in ("label", "probability")


def measured(summary: TableSummary, outcome: Any = None) -> str:
    """What an effect is an effect on. Of many classes, `outcome` says which."""
    output = summary["measure"]["output"]
    if output == "number":
        return "the prediction"
    if output != "label":
        return f"the {output} of {quoted(summary['measure']['class'])}"
    if len(summary["classes"]) == 2:
        outcome = summary["classes"][1]
    return f"the share of rows predicted {'in the class' if outcome is None else quoted(outcome)}"


def quoted(text: object) -> str:
    return f"“{str(text).strip()}”"


def _rounded(value: float, summary: TableSummary, sign: str = "") -> str:
    """To about a hundredth of the predictions' usual range."""
    spread = summary["predictions"]
    unit = 100 if in_points(summary) else 1
    scale = max(spread["high"] - spread["low"], 0) or abs(spread["mean"]) or 1
    if in_points(summary):
        scale = max(scale, spread["mean"])  # With a rare event, a few rows hold all of the range.
    digits = 2 - math.floor(math.log10(unit * scale))
    return f"{round(unit * value, digits) + 0.0:{sign},.{max(digits, 0)}f}".replace("-", "−")


def level(value: float, summary: TableSummary) -> str:
    """A predicted number, or a mean of the output."""
    if not is_numeric(summary):
        return share(value)
    return _rounded(value, summary) + "%" * in_points(summary)


def change(value: float | None, summary: TableSummary, sign: str = "+") -> str:
    """An effect: in the number's own unit, or in percentage points."""
    if value is None:
        return ""
    if value == 0:
        return "0"
    if is_numeric(summary):
        return _rounded(value, summary, sign)
    return f"{100 * value:{sign}.{1 if abs(value) < 0.095 else 0}f}".replace("-", "−")


def with_interval(
    value: float | None, low: float | None, high: float | None, summary: TableSummary
) -> str:
    """Such as "+12 (+10 to +14)"."""
    middle, least, most = (change(one, summary) for one in (value, low, high))
    return f"{middle} ({least} to {most})" if least != most else middle


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.01 else f"{value:.0%}"


def answer(value: Any, summary: TableSummary) -> str:
    """A prediction: a number, or a class in quotation marks."""
    return level(value, summary) if is_numeric(summary) else quoted(value)


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))

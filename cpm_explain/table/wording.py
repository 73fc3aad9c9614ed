"""How a table's report writes its numbers, and names what they measure."""

import math
from typing import Any

from cpm_explain.table.summary import Driver, TableSummary


def is_numeric(summary: TableSummary) -> bool:
    return summary["output"] == "number"


def can_ask(summary: TableSummary) -> bool:
    """Whether there was a model to experiment on, and not only its predictions."""
    return summary["model"]["source"] != "prediction"


def in_points(summary: TableSummary) -> bool:
    """Whether the output is a share, whose changes are given in percentage points."""
    return summary["measure"]["output"] in ("label", "probability")


def is_clear(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and (low > 0 or high < 0)


def points(summary: TableSummary) -> str:
    return " percentage points" if in_points(summary) else ""


def measured(summary: TableSummary, outcome: Any = None) -> str:
    """What an effect is an effect on. Of many classes, `outcome` says which."""
    output = summary["measure"]["output"]
    name = summary["outcome_name"]
    if output == "number":
        return "the prediction" if name is None else f"the predicted {quoted(name)}"

    def of_class(value: Any) -> str:
        return quoted(value if name is None else f"{name} = {str(value).strip()}")

    if output != "label":
        if summary["model"]["source"] == "prediction" and name is not None:
            return f"the {output} in {quoted(summary['model']['name'])}"
        return f"the {output} of {of_class(summary['measure']['class'])}"
    if len(summary["classes"]) == 2:
        outcome = summary["classes"][1]
    return f"the share of rows predicted {'in the class' if outcome is None else of_class(outcome)}"


def quoted(text: object) -> str:
    return f"“{str(text).strip()}”"


def _rounded(value: float, summary: TableSummary, sign: str = "", finer: int = 0) -> str:
    """To about a hundredth of the predictions' usual range."""
    spread = summary["predictions"]
    unit = 100 if in_points(summary) else 1
    scale = max(spread["high"] - spread["low"], 0) or abs(spread["mean"]) or 1
    if in_points(summary):
        scale = max(scale, spread["mean"])  # With a rare event, a few rows hold all of the range.
    digits = 2 + finer - math.floor(math.log10(unit * scale))
    if sign and abs(value) > 1e-5 * scale:  # A small change is not written as +0.
        digits = max(digits, -math.floor(math.log10(unit * abs(value))))
    return f"{round(unit * value, digits) + 0.0:{sign},.{max(digits, 0)}f}".replace("-", "−")


def level(value: float, summary: TableSummary) -> str:
    """A predicted number, or a mean of the output."""
    if not is_numeric(summary):
        return share(value)
    return _rounded(value, summary) + "%" * in_points(summary)


def change(value: float | None, summary: TableSummary, sign: str = "+", finer: int = 0) -> str:
    """An effect: in the number's own unit, or in percentage points. `finer` adds digits."""
    if value is None:
        return ""
    if value == 0:
        return "0"
    if is_numeric(summary):
        return _rounded(value, summary, sign, finer)
    digits = 0 if abs(value) >= 0.095 else 1 if abs(value) >= 0.0005 else 2
    return f"{100 * value:{sign}.{digits + finer}f}".replace("-", "−")


def with_interval(
    value: float | None, low: float | None, high: float | None, summary: TableSummary
) -> str:
    """Such as "+12 (+10 to +14)"."""
    middle, least, most = (change(one, summary) for one in (value, low, high))
    return f"{middle} ({least} to {most})" if least != most else middle


def driver_size(driver: Driver, summary: TableSummary) -> str:
    """Such as "12% (11 to 14)" for a label, or "3.1 (2.8 to 3.4)"."""
    figures = driver["size"], driver["low"], driver["high"]
    size, low, high = (change(one, summary).lstrip("+") for one in figures)
    return f"{size}{'' if is_numeric(summary) else '%'}" + f" ({low} to {high})" * (low != high)


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.01 else f"{value:.0%}"


def estimate(
    unit: str,
    mean: float,
    low: float | None = None,
    high: float | None = None,
    of: str = "",
    brief: bool = False,
) -> str:
    """Such as "12% of rows (95% interval 10% to 14%)". Only a `brief` one can be negative."""

    def written(value: float) -> str:
        if unit == "label":
            return share(value)
        value *= 100 if unit == "probability" else 1
        digits = (
            0 if abs(value) >= 100 else 1 if unit == "probability" and abs(value) >= 0.1 else None
        )
        return (f"{value:.3g}" if digits is None else f"{value:,.{digits}f}").replace("-", "−")

    points = " percentage points" * (unit == "probability" and not brief)
    text = written(mean if brief else abs(mean)) + points + of
    if low is None or high is None:
        return text
    low, high = (-high, -low) if mean < 0 and not brief else (low, high)
    return f"{text} ({'' if brief else '95% interval '}{written(low)} to {written(high)})"


def answer(value: Any, summary: TableSummary) -> str:
    """A prediction: a number, or a class in quotation marks."""
    return level(value, summary) if is_numeric(summary) else quoted(value)

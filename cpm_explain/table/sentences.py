"""A table report's sentences, from its summary."""

import math
import re
from functools import partial
from typing import Any

from cpm_explain.reports.folder import Summary
from cpm_explain.reports.templates import fill

_MOST_FINDINGS = 5
_FEW_ROWS = 200
# The least completeness that is called most of the model, and much of it.
_GRADES = {"AUC": (0.9, 0.8), "R²": (0.8, 0.6)}


def is_numeric(summary: Summary) -> bool:
    return summary["output"] == "number"


def amount(value: float, summary: Summary, sign: str = "") -> str:
    """A predicted number, to about a hundredth of the predictions' usual range."""
    spread = summary["predictions"]
    scale = spread["high"] - spread["low"] or abs(spread["mean"]) or 1
    digits = 2 - math.floor(math.log10(scale))
    return f"{round(value, digits) + 0.0:{sign},.{max(digits, 0)}f}".replace("-", "−")


def change(value: float | None, summary: Summary) -> str:
    """An effect: in the number's own unit, or in percentage points."""
    if value is None:
        return ""
    if value == 0:
        return "0"
    if is_numeric(summary):
        return amount(value, summary, "+")
    return f"{100 * value:+.{1 if abs(value) < 0.095 else 0}f}".replace("-", "−")


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.01 else f"{value:.0%}"


def answer(value: Any, summary: Summary) -> str:
    """A prediction: a number, or a class in quotation marks."""
    return amount(value, summary) if is_numeric(summary) else f"“{str(value).strip()}”"


def _from_template(macro: str, summary: Summary, *arguments: Any) -> str:
    """What a macro of sentences.jinja says, on one line."""
    macros = fill(
        "table/sentences.jinja",
        summary=summary,
        numeric=is_numeric(summary),
        share=share,
        answer=partial(answer, summary=summary),
        change=partial(change, summary=summary),
    )
    return re.sub(r"\s*\n\s*", " ", getattr(macros, macro)(*arguments)).strip()


def title(summary: Summary) -> str:
    model = summary["model"]
    return {
        "prediction": f"What goes with the predictions in “{model['name']}”",
        "target": f"What drives a model of “{model['name']}”",
        "model": f"What drives the model in {model['name']}",
    }[model["source"]]


def subject(summary: Summary) -> str:
    """Which model is explained, on which rows, and what it predicts."""
    return _from_template("subject", summary)


def fitted_quality(summary: Summary) -> str:
    """How good the model is that was fitted to a target."""
    return _from_template("fitted_quality", summary)


def coverage(summary: Summary) -> str:
    """How much of the model the concepts explain."""
    score = summary["completeness"]
    measure = summary["completeness_measure"]
    if score is None:
        return "The rows are too few to measure how much of the model the concepts explain."
    most, much = _GRADES[measure]
    part = "most" if score >= most else "much" if score >= much else "only part"
    scale = f"{0 if is_numeric(summary) else 0.5} is guessing and 1 is perfect"
    return (
        f"Together the concepts capture {part} of what the model does: on held-out rows they "
        f"predict its answers with an {measure} of {score:.2f}, where {scale}."
    )


def ranked(summary: Summary) -> list[dict[str, Any]]:
    """The effects, with those first that move the model most over the whole table."""

    def weight(row: dict[str, Any]) -> float:
        known = [row[key] for key in ("effect", "intervention") if row[key] is not None]
        size = sum(known) / max(len(known), 1)
        if len(summary["classes"]) > 2 and size < 0:
            size /= 2  # Of many classes, name the one that a concept makes likelier.
        return abs(size) * math.sqrt(row["support"] * (1 - row["support"]))

    return sorted(summary["effects"], key=weight, reverse=True)


def findings(summary: Summary) -> list[dict[str, str]]:
    """A `claim` about each of the leading concepts, and its `evidence`."""
    leading: dict[str, dict[str, Any]] = {}
    for row in ranked(summary):
        edits_show_it = row["effect"] is None and row["intervention"]
        if (_is_clear(row) or edits_show_it) and "unread" not in row["flag"]:
            leading.setdefault(row["concept"], row)
    if not leading:
        claim = "No concept has an effect that stands out from chance."
        why = "The rows may be too few, or the model may rest on columns that are not in the file."
        return [{"claim": claim, "evidence": why}]
    return [
        {"claim": _claim(row, summary), "evidence": _from_template("evidence", summary, row)}
        for row in list(leading.values())[:_MOST_FINDINGS]
    ]


def _is_clear(row: dict[str, Any]) -> bool:
    return bool(row["effect"]) and row["low"] is not None and row["low"] * row["high"] > 0


def _claim(row: dict[str, Any], summary: Summary) -> str:
    raises = (row["effect"] or row["intervention"]) > 0
    if is_numeric(summary):
        return f"The model predicts {'more' if raises else 'less'} when {row['meaning']}."
    said = answer(row["outcome"], summary)
    how = "more" if raises else "less"
    return f"The model is {how} likely to predict {said} when {row['meaning']}."


def warnings(summary: Summary) -> list[str]:
    """What a reader must know before trusting any finding."""
    model = summary["model"]
    found = []
    _, much = _GRADES[summary["completeness_measure"]]
    if summary["completeness"] is None or summary["completeness"] < much:
        found.append("The concepts miss much of what the model does. This is a partial account.")
    if summary["giveaways"] and model["source"] != "model":
        names = " or ".join(f"“{name}”" for name in summary["giveaways"][:3])
        found.append(
            f"The predictions can be told from {names} alone. If that is a score, the true answer "
            "or something known only afterwards, and not an input, run again with --ignore."
        )
    if model["source"] == "target" and (
        model["r2"] < 0.1 if is_numeric(summary) else (model["auc"] or 0) < 0.6
    ):
        found.append(
            f"The fitted model predicts “{model['name']}” hardly better than guessing, so its "
            "habits may be noise."
        )
    if summary["may_be_codes"]:
        if is_numeric(summary):  # Only in a summary from an earlier release.
            advice = "an amount. If they are codes for classes, run again with --as classes"
        else:
            advice = "classes. If they are amounts, run again with --as number"
        found.append(f"“{model['name']}” holds a few whole numbers, and is treated as {advice}.")
    if summary["rows_explained"] < _FEW_ROWS:
        found.append("With so few rows, another sample could well give other concepts.")
    return found


def limits(summary: Summary) -> list[str]:
    """What not to conclude."""
    source = summary["model"]["source"]
    particular = {
        "prediction": "That the model reads these columns. It could not be asked, and a column "
        "that only goes along with one that it reads shows the same effect. With the model itself "
        "(--model), each effect is checked by editing rows.",
        "target": "That any other model, or any person, decides this way. The model was fitted "
        "for this report. To explain one that is in use, give it (--model) or its outputs "
        "(--prediction).",
        "model": "That the model behaves like this on rows unlike those in the file.",
    }
    found = [
        "That changing these things in the world would change the real outcome. The effects are "
        "on the model's answers, right or wrong.",
        particular[source],
        "That a column in no concept is unused, or that the model is fair. Small influences are "
        "left out, and one column can stand in for another, as a postcode can for ethnicity.",
        "That a threshold is the model's own. A rule may be one step of a smooth slope.",
        "That the intervals cover every doubt. They take the concepts and the graph as given, "
        "though both were found in these same rows.",
    ]
    if source != "prediction":
        found.append(
            "That an edited row could exist. An edit changes a concept's own columns and no "
            "others, so it may pair values that never occur together."
        )
    return found

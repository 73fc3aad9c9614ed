"""A table report's sentences other than its findings, from its summary."""

import re

from cpm_core.names import listed
from cpm_explain.reports.templates import fill
from cpm_explain.table import review
from cpm_explain.table.findings import LARGE
from cpm_explain.table.gaps import gap_claim, group_findings
from cpm_explain.table.summary import TableSummary
from cpm_explain.table.wording import answer, is_clear, is_numeric, quoted, share

_FEW_ROWS = 200
_MOST_NAMED = 3
# The least completeness that is called most of the model, and much of it.
_GRADES = {"AUC": (0.9, 0.8), "R²": (0.8, 0.6)}


def title(summary: TableSummary) -> str:
    model = summary["model"]
    return {
        "prediction": f"What goes with the predictions in “{model['name']}”",
        "target": f"What drives a model of “{model['name']}”",
        "model": "What drives the model" + (f" in {model['name']}" if model["name"] else ""),
    }[model["source"]]


def subject(summary: TableSummary) -> str:
    """Which model is explained, on which rows, and what it predicts."""
    text = fill("cpm_explain/table/subject.jinja", summary=summary, share=share, answer=answer)
    return re.sub(r"\s*\n\s*", " ", str(text)).strip()


def as_text(summary: TableSummary) -> str:
    """The opening of the report, for a terminal."""
    notes = [f"Note: {warning}" for warning in warnings(summary)]
    claims = [f"- {finding['claim']}" for finding in summary["findings"]]
    gaps = [f"- {one['claim']} {one['evidence']}".strip() for one in group_findings(summary)]
    opening = f"{subject(summary)} {_leading_drivers(summary)}".strip()
    parts = [*notes, opening, "\n".join(claims), after_findings(summary), "\n".join(gaps)]
    parts += review.paragraphs(summary)
    return "\n\n".join(filter(None, parts))


def headline(summary: TableSummary) -> list[str]:
    """Three sentences to repeat: what matters most, how, and what else a reader must know."""
    claims = [finding.get("short", finding["claim"]) for finding in summary["findings"]]
    first = _leading_drivers(summary)
    said = [first, claims[0]] if first else claims[:2]
    return [*said, third_sentence(summary)]


def _leading_drivers(summary: TableSummary) -> str:
    """One is put before another only if their intervals are apart."""
    drivers = summary["drivers"]
    moving = [one for one in drivers if one["low"] > 0 and one["size"] > LARGE * drivers[0]["size"]]
    if not moving:
        return ""
    most = [one["name"] for one in moving if one["high"] >= moving[0]["low"]]
    then = [quoted(one["name"]) for one in moving[:_MOST_NAMED] if one["name"] not in most]
    what = "answer" if (name := summary["outcome_name"]) is None else f"answer for {quoted(name)}"
    rest = f", then on {listed(then)}" if then else ""
    return f"The model's {what} depends most on {_some(most, 'and')}{rest}."


def third_sentence(summary: TableSummary) -> str:
    if groups := list(summary["protected"].values()):
        widest = max(groups, key=lambda one: (is_clear(*one["gap_interval"]), abs(one["gap"])))
        return gap_claim(widest, summary)
    whole = summary["comparison"] or summary["accuracy"]
    if whole:
        leading = summary["differences" if summary["comparison"] else "errors"]
        return (leading[0] if leading else whole)["short"]
    drivers = summary["drivers"]
    if not drivers:
        by_edits = "It was found by editing rows and asking the model again."
        by_rows = "No row was edited, so this does not show why."
        return by_edits if summary["by_experiment"] else by_rows
    if unread := [one["name"] for one in drivers if one["high"] == 0]:
        return f"No edit of {_some(unread, 'or')} ever moved it."
    if len(drivers) <= _MOST_NAMED or not drivers[0]["size"]:
        return "Each figure comes from editing rows and asking the model again."
    sizes = [one["size"] for one in drivers]
    part = sum(sizes[:_MOST_NAMED]) / sum(sizes)
    return (
        f"The first three of its {len(drivers)} inputs make up {share(part)} of all its movement."
    )


def _some(names: list[str], joint: str) -> str:
    shown = list(map(quoted, names))
    if len(shown) > _MOST_NAMED + 1:
        shown[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} others"]
    return listed(shown, joint)


def after_findings(summary: TableSummary) -> str:
    """What the findings leave unsaid, so that a short list is not taken for the whole model."""
    stated = {finding.get("concept") for finding in summary["findings"]}
    named = {c for row in summary["effects"] if row["concept"] in stated for c in row["columns"]}
    named |= {name for finding in summary["findings"] for name in finding.get("columns", ())}
    unnamed = [one for one in summary["drivers"] if named.isdisjoint(one["columns"])]
    others = [one["name"] for one in unnamed if one["low"] > 0]
    smaller = f"The model also responds to {_some(others, 'and')}. " if others else ""
    return smaller + coverage(summary)


def coverage(summary: TableSummary) -> str:
    """How much of the model the concepts explain."""
    score = summary["completeness"]
    measure = summary["completeness_measure"]
    if score is None:
        return "The rows are too few to measure how much of the model the concepts explain."
    most, much = _GRADES[measure]
    part = "most" if score >= most else "much" if score >= much else "only part"
    scale = f"{0 if is_numeric(summary) else 0.5} is guessing and 1 is perfect"
    return (
        f"Together the report's rules imitate {part} of what the model does: on held-out rows they "
        f"match its answers with an {measure} of {score:.2f}, where {scale}. That is not the "
        "model's accuracy."
    )


def warnings(summary: TableSummary) -> list[str]:
    """What a reader must know before trusting any finding."""
    model = summary["model"]
    found = list(summary["input_warnings"])
    _, much = _GRADES[summary["completeness_measure"]]
    if summary["completeness"] is None or summary["completeness"] < much:
        found.append("The concepts miss much of what the model does. This is a partial account.")
    if summary["leaking_columns"] and model["source"] != "model":
        names = " or ".join(f"“{name}”" for name in summary["leaking_columns"][:3])
        found.append(
            f"The predictions can be told from {names} alone. If that is a score, the true answer "
            "or something known only afterwards, and not an input, run again with --ignore."
        )
    if model["source"] == "target" and (
        model["r2"] < 0.1 if "r2" in model else (model["auc"] or 0) < 0.6
    ):
        found.append(
            f"The fitted model predicts “{model['name']}” hardly better than guessing, so its "
            "habits may be noise."
        )
    if summary["may_be_codes"]:
        if is_numeric(summary):
            advice = "an amount. If they are codes for classes, run again with --as classes"
        else:
            advice = "classes. If they are amounts, run again with --as number"
        found.append(f"“{model['name']}” holds a few whole numbers, and is treated as {advice}.")
    if summary["rows_explained"] < _FEW_ROWS:
        found.append("With so few rows, another sample could well give other concepts.")
    return found

"""A table report's sentences other than its findings, from its summary."""

import re

from cpm_explain.reports.templates import fill
from cpm_explain.table.findings import group_findings, left_out
from cpm_explain.table.summary import TableSummary
from cpm_explain.table.wording import answer, is_numeric, share

_FEW_ROWS = 200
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
    parts = [*notes, subject(summary), "\n".join(claims), after_findings(summary), "\n".join(gaps)]
    return "\n\n".join(filter(None, parts))


def after_findings(summary: TableSummary) -> str:
    return f"{left_out(summary)} {coverage(summary)}".strip()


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
        f"Together all the concepts capture {part} of what the model does: on held-out rows they "
        f"predict its answers with an {measure} of {score:.2f}, where {scale}."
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

"""The tables and figures of a table's page. page.html has their order and its prose."""

from typing import Any

import pandas as pd

from cpm_core.cmic.fitting.tables import FLAGS
from cpm_core.cmic.structure import SINK
from cpm_explain.reports import blocks
from cpm_explain.reports.templates import fill
from cpm_explain.table import figures, sentences
from cpm_explain.table.findings import group_findings, ranked
from cpm_explain.table.summary import Curve, Effect, Example, GroupGap, Switch, TableSummary
from cpm_explain.table.wording import answer, can_ask, is_numeric, quoted, share, with_interval

_MOST_DRAWN = 15
_MOST_LISTED = 40
_MOST_SWITCHES = 5
_MOST_CURVES = 8
_MOST_PARTS = 6
_RECURRENCE: dict[float | None, str] = {0: "no", 0.5: "in one half", 1: "in both halves"}


def body(summary: TableSummary) -> str:
    causes = [cause for cause, effect in summary["graph"]["edges"] if effect == SINK]
    page = fill(
        "cpm_explain/table/page.html",
        summary=summary,
        can_ask=can_ask(summary),
        sentences=sentences,
        share=share,
        groups=_groups(summary),
        effects=_effects(summary),
        curves=_curves(summary),
        graph=figures.graph(summary),
        direct_causes=sorted(causes, key=lambda name: (len(name), name)),
        examples=[_example(example, summary) for example in summary["examples"]],
        columns=_columns(summary),
    )
    return str(page)


def _table(rows: list[dict[str, str]], caption: str) -> str:
    """Without the columns that are blank in every row."""
    frame = pd.DataFrame(rows)
    return blocks.table(frame.loc[:, (frame != "").any()], caption)


def _effects(summary: TableSummary) -> dict[str, Any] | None:
    rows = ranked(summary)
    if not rows:
        return None
    order = list(dict.fromkeys(row["concept"] for row in rows))
    listed = sorted(rows[:_MOST_LISTED], key=lambda row: order.index(row["concept"]))
    caption = f"Each figure is the {figures.unit(summary)}, with its 95% interval."
    if len(rows) > len(listed):
        caption += f" The other {len(rows) - len(listed)} are in effects.csv."
    raised = ", ".join(row["flag"] for row in listed)
    return {
        "image": figures.effects(rows[:_MOST_DRAWN], summary),
        "table": _table([_effect_cells(row, summary) for row in listed], caption),
        "flags": [f"{flag.capitalize()}: {why}." for flag, why in FLAGS.items() if flag in raised],
    }


def _effect_cells(row: Effect, summary: TableSummary) -> dict[str, str]:
    ends = row["intervention_low"], row["intervention_high"]
    return {
        "Concept": f"{row['concept']}: {row['meaning']}",
        "Class": str(row["outcome"]) if len(summary["classes"]) > 2 else "",
        "Experiment": _tight(with_interval(row["intervention"], *ends, summary)),
        "Equation 4": _tight(with_interval(row["effect"], row["low"], row["high"], summary)),
        "Rows": share(row["support"]),
        "Found again": _RECURRENCE.get(row["recurs"], ""),
        "Caution": row["flag"],
    }


def _tight(figure: str) -> str:
    """So that a line breaks before the interval, and not inside it."""
    return figure.replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")


def _curves(summary: TableSummary) -> dict[str, Any]:
    """Of many classes, each column's curve is drawn for the class that it moves most."""
    stored = {(one["concept"], one["outcome"]): one for one in summary["curves"]}
    leading: dict[str, Curve] = {}
    for row in ranked(summary):
        if curve := stored.get((row["concept"], row["outcome"])):
            leading.setdefault(row["concept"], curve)
    drawn = [(one, figures.curve(one, summary)) for one in list(leading.values())[:_MOST_CURVES]]
    return {"drawn": drawn, "more": len(leading) - len(drawn)}


def _groups(summary: TableSummary) -> list[dict[str, Any]]:
    shown = []
    for group, finding in zip(summary["protected"].values(), group_findings(summary), strict=True):
        image = None
        described = ""
        if group["direct"] is not None:
            parts = _gap_parts(group)
            image = figures.gap(parts, summary)
            described = "; ".join(
                f"{label}: {with_interval(value, low, high, summary)}"
                for label, value, ends in parts
                for low, high in [ends or (None, None)]
            )
        shown.append({**group, **finding, "image": image, "described": described})
    return shown


def _gap_parts(group: GroupGap) -> list[tuple[str, float, list[float] | None]]:
    direct = f"direct, from {quoted(group['column'])} itself"
    parts: list[tuple[str, float, list[float] | None]] = [
        ("the whole gap", group["gap"], group["gap_interval"]),
        (direct, group["direct"] or 0, group["direct_interval"]),
    ]
    through = [(name, part) for name, part in group["through"].items() if part]
    for name, part in through[:_MOST_PARTS]:
        parts.append((f"through {quoted(name)}", part, group["through_intervals"][name]))
    if rest := through[_MOST_PARTS:]:
        parts.append((f"through {len(rest)} other column(s)", sum(part for _, part in rest), None))
    return parts


def _example(example: Example, summary: TableSummary) -> dict[str, Any]:
    met = [row for row in ranked(summary) if row["concept"] in example["concepts"]]
    return {
        **example,
        "prediction": answer(example["prediction"], summary),
        "meanings": {row["concept"]: row["meaning"] for row in met},
        "table": _switches_table(example["switches"], summary),
    }


def _switches_table(switches: list[Switch], summary: TableSummary) -> str:
    """The switches that change the model's answer, or "" if none does."""
    changing = [one for one in switches if one["cells"] and one["after"] != one["before"]]
    rows = [
        {
            "If it": f"{'no longer met' if one['has'] else 'met'} {one['concept']}",
            "For example": "; ".join(f"{name}: {old} → {new}" for name, old, new in one["cells"]),
            "The model says": answer(one["after"], summary),
            "Edits that change it": "" if is_numeric(summary) else share(one["changed"]),
            "Also switches": ", ".join(one["also"]),
        }
        for one in changing[:_MOST_SWITCHES]
    ]
    typical = "median" if is_numeric(summary) else "commonest"
    caption = f"The {typical} answer over many edits, and the smallest edit that gets it."
    if len(changing) > len(rows):
        caption += f" {len(changing) - len(rows)} more are in summary.json."
    return _table(rows, caption) if rows else ""


def _columns(summary: TableSummary) -> str:
    rows = [
        {
            "Column": column["name"],
            "Read as": column.get("kind", ""),
            "Values": f"{column['distinct']:,}" if "kind" in column else "",
            "Missing": f"{column['missing']:,}" if column.get("missing") else "",
            "Use": column["use"],
            "Note": column.get("note", ""),
        }
        for column in summary["columns"]
    ]
    return _table(rows, f"The columns of the table's {summary['rows']:,} rows.")

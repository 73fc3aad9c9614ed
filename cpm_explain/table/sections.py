"""The sections of a table's report, as HTML. page.html has their prose."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from cpm_core.cmic.fitting.tables import FLAGS
from cpm_core.cmic.structure import SINK
from cpm_explain.reports.blocks import keep_order, table
from cpm_explain.reports.folder import Summary
from cpm_explain.reports.templates import fill
from cpm_explain.table import figures, sentences
from cpm_explain.table.findings import group_findings, left_out, ranked
from cpm_explain.table.wording import (
    answer,
    can_ask,
    is_numeric,
    quoted,
    share,
    with_interval,
)

_MOST_DRAWN = 15
_MOST_LISTED = 40
_MOST_SWITCHES = 5
_MOST_CURVES = 8
_MOST_PARTS = 6
_RECURRENCE = {0: "in neither half", 0.5: "in one half", 1: "in both halves"}


def _html(summary: Summary) -> Any:
    return fill("cpm_explain/table/page.html", summary=summary, can_ask=can_ask(summary))


def _table(rows: list[dict[str, str]], caption: str) -> str:
    """Without the columns that are blank in every row."""
    frame = pd.DataFrame(rows)
    return table(frame.loc[:, (frame != "").any()], caption)


def overview(summary: Summary) -> str:
    """What a notebook shows of a report."""
    parts = [section(summary) for section in (findings, groups, effects, curves)]
    return keep_order(str(_html(summary).overview(sentences.subject(summary), *parts)))


def findings(summary: Summary) -> str:
    after = f"{left_out(summary)} {sentences.coverage(summary)}".strip()
    return _html(summary).findings(sentences.warnings(summary), after)


def effects(summary: Summary) -> str:
    rows = ranked(summary)
    if not rows:
        return Markup("<p>No concept was found.</p>")
    order = list(dict.fromkeys(row["concept"] for row in rows))
    listed = sorted(rows[:_MOST_LISTED], key=lambda row: order.index(row["concept"]))
    caption = f"Each figure is the {figures.unit(summary)}, with its 95% interval."
    if len(rows) > len(listed):
        caption += f" The other {len(rows) - len(listed)} are in effects.csv."
    table = _table([_effect_cells(row, summary) for row in listed], caption)
    raised = ", ".join(row["flag"] for row in listed)
    flags = [f"{flag.capitalize()}: {why}." for flag, why in FLAGS.items() if flag in raised]
    return _html(summary).effects(figures.effects(rows[:_MOST_DRAWN], summary), table, flags)


def _effect_cells(row: dict[str, Any], summary: Summary) -> dict[str, str]:
    ends = row.get("intervention_low"), row.get("intervention_high")  # Version 1 has neither.
    return {
        "Concept": f"{row['concept']}: {row['meaning']}",
        "Class": str(row["outcome"]) if len(summary["classes"]) > 2 else "",
        "Experiment": _tight(with_interval(row["intervention"], *ends, summary)),
        "Equation 4": _tight(with_interval(row["effect"], row["low"], row["high"], summary)),
        "Rows": share(row["support"]),
        "Found again": _RECURRENCE.get(row.get("recurs", -1), ""),
        "Caution": row["flag"],
    }


def _tight(figure: str) -> str:
    """So that a line breaks before the interval, and not inside it."""
    return figure.replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")


def curves(summary: Summary) -> str:
    """Of many classes, each column's curve is drawn for the class that it moves most."""
    stored = {(one["concept"], one["outcome"]): one for one in summary.get("curves", ())}
    leading: dict[str, dict[str, Any]] = {}
    for row in ranked(summary):
        if curve := stored.get((row["concept"], row["outcome"])):
            leading.setdefault(row["concept"], curve)
    shown = list(leading.values())[:_MOST_CURVES]
    if not shown:
        return ""
    drawn = [(curve, figures.curve(curve, summary)) for curve in shown]
    return _html(summary).curves(drawn, len(leading) - len(shown))


def groups(summary: Summary) -> str:
    protected = summary.get("protected")
    if not protected:
        return ""
    shown = []
    for group, finding in zip(protected.values(), group_findings(summary), strict=True):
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
        shown.append(group | finding | {"image": image, "described": described})
    return _html(summary).groups(shown)


def _gap_parts(group: dict[str, Any]) -> list[tuple[str, float, list[float] | None]]:
    parts = [
        ("the whole gap", group["gap"], group["gap_interval"]),
        (
            f"direct, from {quoted(group['column'])} itself",
            group["direct"],
            group["direct_interval"],
        ),
    ]
    through = [(name, part) for name, part in group["through"].items() if part]
    for name, part in through[:_MOST_PARTS]:
        parts.append((f"through {quoted(name)}", part, group["through_intervals"][name]))
    if rest := through[_MOST_PARTS:]:
        parts.append((f"through {len(rest)} other column(s)", sum(part for _, part in rest), None))
    return parts


def graph(summary: Summary) -> str:
    causes = [cause for cause, effect in summary["graph"]["edges"] if effect == SINK]
    direct = sorted(causes, key=lambda name: (len(name), name))
    return _html(summary).graph(figures.graph(summary), ", ".join(direct) or "none")


def examples(summary: Summary) -> str:
    if not summary["examples"]:
        return Markup("<p>No rows of the table are shown.</p>")
    meanings = {row["concept"]: row["meaning"] for row in ranked(summary)}
    shown = []
    for example in summary["examples"]:
        prediction = answer(example["prediction"], summary)
        met = {name: meaning for name, meaning in meanings.items() if name in example["concepts"]}
        switches = _switches_table(example["switches"], summary)
        shown.append(_html(summary).example(example, prediction, met, switches))
    return Markup("").join(shown)


def _switches_table(switches: list[dict[str, Any]], summary: Summary) -> str:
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


def reading(summary: Summary) -> str:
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
    table = _table(rows, f"The columns of the table's {summary['rows']:,} rows.")
    return _html(summary).reading(table)

"""The tables and figures of a table's page. page.html has their order and its prose."""

from typing import Any

import pandas as pd

from cpm_core.cmic.fitting.tables import FLAGS
from cpm_core.cmic.structure import SINK
from cpm_explain.reports import blocks
from cpm_explain.reports.templates import fill
from cpm_explain.table import figures, review, sentences
from cpm_explain.table.findings import ranked
from cpm_explain.table.gaps import group_findings
from cpm_explain.table.summary import Curve, Driver, Effect, GroupGap, TableSummary
from cpm_explain.table.wording import (
    can_ask,
    driver_size,
    is_numeric,
    level,
    measured,
    points,
    quoted,
    share,
    with_interval,
)

_MOST_BARS = 20
_MOST_RULES_DRAWN = 8
_MOST_LISTED = 40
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
        chart=_first_chart(summary),
        more_drivers=_driver_bars(summary["drivers"], summary)
        if summary["drivers"][_MOST_BARS:]
        else "",
        curves=[_curve(one, summary) for one in summary["curves"][:_MOST_BARS]],
        graph=figures.graph(summary),
        direct_causes=sorted(causes, key=lambda name: (len(name), name)),
        review=review.sections(summary),
        columns=_columns(summary),
    )
    return str(page)


def _table(rows: list[dict[str, str]], caption: str) -> str:
    """Without the columns that are blank in every row."""
    frame = pd.DataFrame(rows)
    return blocks.table(frame.loc[:, (frame != "").any()], caption)


def _first_chart(summary: TableSummary) -> str:
    """The drivers or, if none were measured, the leading rules."""
    if summary["drivers"]:
        return _driver_bars(summary["drivers"][:_MOST_BARS], summary)
    bars = []
    for row in ranked(summary)[:_MOST_RULES_DRAWN]:
        figure = row["effect"], row["low"], row["high"]
        if summary["by_experiment"]:
            figure = row["intervention"], row["intervention_low"], row["intervention_high"]
        label = row["meaning"] + f" → {row['outcome']}" * (len(summary["classes"]) > 2)
        bars += [] if figure[0] is None else [_bar(label, *figure, summary)]
    return blocks.bars(
        bars, f"For each rule, the {figures.unit(summary)}. Lines are 95% intervals."
    )


def _driver_bars(drivers: list[Driver], summary: TableSummary) -> str:
    bars = [
        blocks.Bar(one["name"], one["size"], one["low"], one["high"], driver_size(one, summary))
        for one in drivers
    ]
    what = "The share of rows whose answer changes"
    if is_numeric(summary):
        what = f"The mean change, up or down, in {measured(summary)}"
        what += f" (in{points(summary)})" if points(summary) else ""
    caption = f"{what} when a column comes from another row. Lines and brackets are 95% intervals."
    return blocks.bars(bars, caption)


def _bar(label: str, value: Any, low: Any, high: Any, summary: TableSummary) -> blocks.Bar:
    return blocks.Bar(label, value, low, high, with_interval(value, low, high, summary))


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
        "table": _table([_effect_cells(row, summary) for row in listed], caption),
        "flags": [f"{flag.capitalize()}: {why}." for flag, why in FLAGS.items() if flag in raised],
    }


def _effect_cells(row: Effect, summary: TableSummary) -> dict[str, str]:
    ends = row["intervention_low"], row["intervention_high"]
    own, own_low, own_high = row.get("own_share") or (None, None, None)
    return {
        "Concept": f"{row['concept']}: {row['meaning']}",
        "Class": str(row["outcome"]) if len(summary["classes"]) > 2 else "",
        "Experiment": _tight(with_interval(row["intervention"], *ends, summary)),
        "Own share": _tight(with_interval(own, own_low, own_high, summary)),
        "Equation 4": _tight(with_interval(row["effect"], row["low"], row["high"], summary)),
        "Rows": share(row["support"]),
        "Found again": _RECURRENCE.get(row["recurs"], ""),
        "Caution": row["flag"],
    }


def _tight(figure: str) -> str:
    """So that a line breaks before the interval, and not inside it."""
    return figure.replace(" to ", "\N{NO-BREAK SPACE}to\N{NO-BREAK SPACE}")


def _curve(curve: Curve, summary: TableSummary) -> dict[str, Any]:
    if curve["kind"] != "category":
        return {**curve, "image": figures.curve(curve, summary)}
    absent = [None] * len(curve["means"])
    figures_ = curve["values"], curve["means"], curve.get("low", absent), curve.get("high", absent)
    bars = [blocks.Bar(*one, level(one[1], summary)) for one in zip(*figures_, strict=True)]
    caption = f"By {quoted(curve['column'])}: {measured(summary, curve['outcome'])}."
    return {"bars": blocks.bars(sorted(bars, key=lambda bar: -bar.value), caption)}


def _groups(summary: TableSummary) -> list[dict[str, Any]]:
    pairs = zip(summary["protected"].values(), group_findings(summary), strict=True)
    return [{**group, **finding, "chart": _gap_chart(group, summary)} for group, finding in pairs]


def _gap_chart(group: GroupGap, summary: TableSummary) -> str:
    if group["direct"] is None:
        return ""

    def bar(name: str, value: float, ends: list[float]) -> blocks.Bar:
        low, high = ends
        return _bar(name, value, low, high, summary)

    direct = f"direct, from {quoted(group['column'])} itself"
    bars = [
        bar("the whole gap", group["gap"], group["gap_interval"])._replace(is_muted=True),
        bar(direct, group["direct"], group["direct_interval"]),
    ]
    through = [(name, part) for name, part in group["through"].items() if part]
    for name, part in through[:_MOST_PARTS]:
        bars.append(bar(f"through {quoted(name)}", part, group["through_intervals"][name]))
    if rest := [part for _, part in through[_MOST_PARTS:]]:
        bars.append(_bar(f"through {len(rest)} other column(s)", sum(rest), None, None, summary))
    unit = f", in{points(summary)}" if points(summary) else ""
    return blocks.bars(bars, f"The parts add up to the whole gap{unit}. Lines are 95% intervals.")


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

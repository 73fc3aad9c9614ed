"""The gaps between protected groups, in words."""

from cpm_core.names import listed
from cpm_explain.table.summary import Finding, GroupGap, TableSummary
from cpm_explain.table.wording import (
    change,
    is_clear,
    level,
    measured,
    points,
    quoted,
    with_interval,
)

_MOST_NAMED = 3
_STAND_IN = 1 / 3  # The share of a gap that a column must carry to be called a possible stand-in.


def group_findings(summary: TableSummary) -> list[Finding]:
    """For each protected group, its gap to the largest group and where that gap comes from."""
    return [
        {"claim": gap_claim(group, summary), "evidence": _parts(group, summary)}
        for group in summary["protected"].values()
    ]


def gap_claim(group: GroupGap, summary: TableSummary) -> str:
    column = group["column"]
    low, high = group["gap_interval"]
    gap = with_interval(group["gap"], low, high, summary)
    clear = "" if is_clear(low, high) else ", which could be chance"
    return (
        f"For {column} = {group['group']}, {measured(summary)} averages "
        f"{level(group['mean'], summary)}, against {level(group['reference_mean'], summary)} for "
        f"{column} = {group['reference']}: a gap of {gap}{points(summary)}{clear}."
    )


def _direct(group: GroupGap, summary: TableSummary) -> str:
    column = quoted(group["column"])
    linked = [quoted(name) for name in group.get("columns", ()) if name != group["column"]]
    moved = f"{column} (with {listed(linked)})" if linked else column
    if not group["rows_changed"]:
        others = (one for one in summary["protected"].values() if one["column"] == group["column"])
        if any(one["rows_changed"] for one in others):
            return f"Between these two groups, changing only {moved} changed no answer."
        return f"No part is direct: changing only {moved} changed no answer."
    low, high = group["direct_interval"]
    direct = with_interval(group["direct"], low, high, summary)
    if not is_clear(low, high):
        return (
            f"Changing only {moved} changed the answer in {group['rows_changed']:,} of the group's "
            f"rows, with no clear effect on their mean: {direct}."
        )
    if not is_clear(*group["gap_interval"]):
        return f"Yet the model reads {moved}, and that alone moves this group by {direct}."
    return f"The model reads {moved}: the direct part of the gap is {direct}."


def _parts(group: GroupGap, summary: TableSummary) -> str:
    if group["direct"] is None:
        return "Without the model, the gap cannot be split."
    said = [_direct(group, summary)]
    parts = group["through"]  # The largest first.
    least = 0.1 * max(map(abs, [group["direct"], *parts.values()]))
    named = [name for name, part in parts.items() if abs(part) >= least][:_MOST_NAMED]
    clear = [name for name in parts if is_clear(*group["through_intervals"][name])]
    if not set(named) & set(clear):
        size = "large, clear" if clear else "clear"
        return f"{said[0]} No other column carries a {size} part of it."
    doubts = {name: "" if name in clear else ", could be chance" for name in named}
    amounts = [f"{quoted(name)} ({change(parts[name], summary)}{doubts[name]})" for name in named]
    passes = "parts pass" if named[1:] else "part passes"
    said.append(f"The largest indirect {passes} through {listed(amounts)}.")
    is_sure = named[0] in clear and is_clear(*group["gap_interval"])
    if is_sure and parts[named[0]] / group["gap"] >= _STAND_IN:
        said.append(f"So {quoted(named[0])} may stand in for {quoted(group['column'])}.")
    return " ".join(said)

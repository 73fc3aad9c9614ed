"""A table report's findings: experiments where there is a model, and else what goes with what."""

import math

import numpy as np

from cpm_explain.table.summary import Curve, Edit, Effect, Finding, GroupGap, TableSummary
from cpm_explain.table.wording import (
    answer,
    can_ask,
    change,
    in_points,
    is_numeric,
    level,
    listed,
    measured,
    quoted,
    share,
    with_interval,
)

_MOST_FOUND = 5
_MOST_OWN = 10
_MOST_NAMED = 3
_STAND_IN = 1 / 3  # The share of a gap that a column must carry to be called a possible stand-in.
# A curve still counts as rising if it falls back by less than this share of its range.
_WIGGLE = 0.1


def ranked(summary: TableSummary) -> list[Effect]:
    """The effects, with the largest experiment first. With no model, the widest difference."""

    def weight(row: Effect) -> float:
        size = row["intervention"]
        if size is None:
            size = (row["effect"] or 0) * math.sqrt(row["support"] * (1 - row["support"]))
        if len(summary["classes"]) > 2 and size < 0:
            size /= 2  # Of many classes, name the one that a concept makes likelier.
        return abs(size)

    return sorted(summary["effects"], key=weight, reverse=True)


def findings(summary: TableSummary) -> list[Finding]:
    """For the user's concepts and the leading found ones: a `claim`, and what it rests on."""
    own = summary["own_concepts"]
    leading: dict[str, Effect] = {}
    for row in ranked(summary):
        is_largest = all(name in own for name in leading)
        if row["concept"] in own or _is_stated(row, summary, is_largest):
            leading.setdefault(row["concept"], row)
    names = [name for name in leading if name not in own][:_MOST_FOUND]
    names += [name for name in leading if name in own][:_MOST_OWN]
    if not names:
        return [_nothing(summary)]
    describe = _experiment if can_ask(summary) else _association
    return [
        describe(row, summary) | {"concept": name, "outcome": row["outcome"]}
        for name, row in leading.items()
        if name in names
    ]


def left_out(summary: TableSummary) -> str:
    """What the findings leave unsaid, so that a short list is not taken for the whole model."""
    if not summary["by_experiment"]:
        return ""
    stated = {finding.get("concept") for finding in summary["findings"]}
    moving = [
        row
        for row in ranked(summary)
        if _is_clear(row["intervention_low"], row["intervention_high"])
    ]
    named = {column for row in moving if row["concept"] in stated for column in row["columns"]}
    others = [row for row in moving if row["concept"] not in stated]
    if not others:
        return ""
    columns = dict.fromkeys(c for row in others for c in row["columns"] if c not in named)
    also = f" They also name {listed(list(map(quoted, columns)))}." if columns else ""
    return (
        "Other concepts move the model too, but by less, or by rules that were not found again on "
        f"other rows.{also} The table of every concept has them."
    )


def _is_clear(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and (low > 0 or high < 0)


def _is_stated(row: Effect, summary: TableSummary, is_largest: bool) -> bool:
    """The largest experiment is stated even if its rule is unsteady, or the list would mislead."""
    if not can_ask(summary):
        return _is_clear(row["low"], row["high"])
    clear = _is_clear(row["intervention_low"], row["intervention_high"])
    return clear and (is_largest or "unstable" not in row["flag"])


def _nothing(summary: TableSummary) -> Finding:
    """With redundant columns no single edit matters, although the model does read them."""
    redundant = [row for row in summary["effects"] if row["differs"] == "redundant"]
    if not redundant:
        return {
            "claim": "No concept has an effect that stands out from chance.",
            "evidence": "The rows may be too few, or the model may rest on other columns.",
        }
    row = max(redundant, key=lambda row: abs(row["effect"] or 0))
    return {
        "claim": f"No one rule clearly changes {measured(summary, row['outcome'])}, because the "
        f"columns repeat each other. {_named(row, summary)} goes with it most.",
        "evidence": f"{_comparison(row, summary)} With --output probability, smaller changes show.",
    }


def _named(row: Effect, summary: TableSummary) -> str:
    return quoted(row["concept"] if row["concept"] in summary["own_concepts"] else row["meaning"])


def _rows_covered(row: Effect, summary: TableSummary) -> str:
    own = row["concept"] in summary["own_concepts"]
    rule = f"Your rule {quoted(row['meaning'])}" if own else f"The rule ({row['concept']})"
    return f"{rule} holds for {row['rows']:,} rows ({share(row['support'])})."


def _sized(value: float, low: float, high: float, summary: TableSummary) -> str:
    """Such as "12 percentage points (95% interval 10 to 14)", for a change in either direction."""
    ends = sorted(math.copysign(1, value) * end for end in (low, high))
    size, least, most = (change(one, summary, sign="") for one in (abs(value), *ends))
    return f"{size}{_unit(summary)} (95% interval {least} to {most})"


def _unit(summary: TableSummary) -> str:
    return " percentage points" if in_points(summary) else ""


def _experiment(row: Effect, summary: TableSummary) -> Finding:
    what = measured(summary, row["outcome"])
    named = _named(row, summary)
    value = row["intervention"] or 0
    ends = row["intervention_low"] or 0, row["intervention_high"] or 0
    curve = _curve_of(row, summary)
    if _is_clear(*ends):
        verb = "raises" if value > 0 else "lowers"
        claim = f"{named} {verb} {what} by {_sized(value, *ends, summary)}."
        if curve:
            claim = (
                f"{what[0].upper()}{what[1:]} {_trend(curve)} {quoted(curve['column'])}. "
                f"{named} {verb} it by {_sized(value, *ends, summary)}."
            )
    elif row["changed"]:
        figure = with_interval(value, row["intervention_low"], row["intervention_high"], summary)
        claim = f"{named} has no clear effect on {what}: {figure}{_unit(summary)}."
    else:
        claim = f"{named} did not change {what} in any edit."

    evidence = [_rows_covered(row, summary)]
    switched = f"It was switched on or off in {row['edits']:,} rows"
    if is_numeric(summary) or row["changed"] is None:
        evidence.append(f"{switched}.")
    else:
        evidence.append(f"{switched}, and that changed the answer in {share(row['changed'])}.")
    if curve:
        evidence.append(_extremes(curve, summary))
    if row["recurs"] == 1:
        evidence.append("It was found in each half of the rows, by separate searches.")
    elif "unstable" in row["flag"]:
        evidence.append(
            "The other half of the rows gave a different rule, so its wording is unsure."
        )
    edit = row["edit"]
    return {
        "claim": claim,
        "evidence": " ".join(evidence),
        "example": _edit(edit, summary) if edit and edit["cells"] and row["changed"] else "",
        "comparison": _comparison(row, summary),
    }


def _curve_of(row: Effect, summary: TableSummary) -> Curve | None:
    wanted = row["concept"], row["outcome"]
    return next((c for c in summary["curves"] if (c["concept"], c["outcome"]) == wanted), None)


def _trend(curve: Curve) -> str:
    means = np.array(curve["means"])
    if curve["kind"] == "category":
        return "differs by"
    for direction, words in ((1, "rises with"), (-1, "falls with")):
        fallen_back = np.maximum.accumulate(direction * means) - direction * means
        if fallen_back.max() <= _WIGGLE * np.ptp(means):
            return words
    return "goes up and down with"


def _extremes(curve: Curve, summary: TableSummary) -> str:
    first, last = sorted([int(np.argmin(curve["means"])), int(np.argmax(curve["means"]))])
    return (
        f"With {curve['column']} set to {curve['values'][first]} the model gives "
        f"{level(curve['means'][first], summary)} on average, and with {curve['values'][last]} it "
        f"gives {level(curve['means'][last], summary)}."
    )


def _edit(edit: Edit, summary: TableSummary) -> str:
    cells = listed([f"{name} from {old} to {new}" for name, old, new in edit["cells"]])
    place = "In a made-up row"
    if "line" in edit:
        place = f"{'On line' if summary['row_name'] == 'line' else 'In row'} {edit['line']}"
    return (
        f"{place}, changing {cells} takes the model's answer from "
        f"{answer(edit['before'], summary)} to {answer(edit['after'], summary)}."
    )


def _comparison(row: Effect, summary: TableSummary) -> str:
    """Equation 4, and why it differs from the experiment if it does."""
    name = "Equation 4, which compares rows without editing them,"
    if row["effect"] is None:
        return f"{name} gives no figure: it found no similar rows on the two sides of the rule."
    figure = with_interval(row["effect"], row["low"], row["high"], summary)
    others = listed([quoted(column) for column in row["companions"][:_MOST_NAMED]])
    why = {
        "": "",
        "travels": f"It differs because the rows that meet the rule also differ in {others}, and "
        "it counts that as well.",
        "redundant": f"It differs because the model gets much the same information from {others}, "
        "which an edit leaves as it was.",
        "members": "It differs because it sees the rule at work only in the rows that meet it. The "
        "rule does not do as much in every row.",
        "other": "It differs, and no single column explains why. The experiment is what the "
        "model does.",
    }[row["differs"]]
    return f"{name} gives {figure}{' points' if in_points(summary) else ''}. {why}".strip()


def _association(row: Effect, summary: TableSummary) -> Finding:
    what = measured(summary, row["outcome"])
    named = _named(row, summary)
    if row["effect"] is not None and _is_clear(row["low"], row["high"]):
        way = "higher" if row["effect"] > 0 else "lower"
        some = f"{way} {what[4:]}" if "log-odds" in what[:12] else f"a {way} {what[4:]}"
        reversed_ = row["effect"] * (row["mean_with"] - row["mean_without"]) < 0
        claim = f"{named} goes with {some}{', among otherwise similar rows' if reversed_ else ''}."
    else:
        claim = f"{named} goes with no clear difference in {what}, among otherwise similar rows."
    evidence = [
        _rows_covered(row, summary),
        f"There {what} {'is' if summary['measure']['output'] == 'label' else 'averages'} "
        f"{level(row['mean_with'], summary)}, against {level(row['mean_without'], summary)} in the "
        "rest.",
    ]
    if row["effect"] is not None:
        figure = with_interval(row["effect"], row["low"], row["high"], summary)
        evidence.append(
            f"Equation 4 allows for related concepts, and gives {figure}{_unit(summary)}."
        )
    if "unstable" in row["flag"]:
        evidence.append("Other rows might give a different rule.")
    return {"claim": claim, "evidence": " ".join(evidence)}


def group_findings(summary: TableSummary) -> list[Finding]:
    """For each protected group, its gap to the largest group and where that gap comes from."""
    return [
        {"claim": _gap(name, group, summary), "evidence": _parts(group, summary)}
        for name, group in summary["protected"].items()
    ]


def _gap(name: str, group: GroupGap, summary: TableSummary) -> str:
    column = group["column"]
    low, high = group["gap_interval"]
    gap = with_interval(group["gap"], low, high, summary)
    clear = "" if _is_clear(*group["gap_interval"]) else ", which could be chance"
    return (
        f"For {column} = {name}, {measured(summary)} averages {level(group['mean'], summary)}, "
        f"against {level(group['reference_mean'], summary)} for {column} = {group['reference']}: "
        f"a gap of {gap}{_unit(summary)}{clear}."
    )


def _parts(group: GroupGap, summary: TableSummary) -> str:
    column = quoted(group["column"])
    if group["direct"] is None:
        return "Without the model, the gap cannot be split."
    if group["rows_changed"]:
        low, high = group["direct_interval"]
        direct = with_interval(group["direct"], low, high, summary)
        said = [f"The model reads {column}: the direct part of the gap is {direct}."]
    else:
        said = [f"No part is direct: changing only {column} changed no answer."]
    parts = group["through"]
    largest = max(map(abs, [group["direct"], *parts.values()]))
    named = [
        name
        for name, part in parts.items()
        if _is_clear(*group["through_intervals"][name]) and abs(part) >= 0.1 * largest
    ][:_MOST_NAMED]
    if not named:
        return f"{said[0]} No other column carries a clear part of it."
    amounts = listed([f"{quoted(name)} ({change(parts[name], summary)})" for name in named])
    said.append(
        f"The largest indirect {'parts pass' if named[1:] else 'part passes'} through {amounts}."
    )
    if _is_clear(*group["gap_interval"]) and parts[named[0]] / group["gap"] >= _STAND_IN:
        said.append(f"So {quoted(named[0])} may stand in for {column}.")
    return " ".join(said)

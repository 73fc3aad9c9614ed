"""A table report's findings: experiments where there is a model, and else what goes with what."""

import math
from dataclasses import dataclass

import numpy as np

from cpm_core.names import listed
from cpm_explain.table.summary import Curve, Driver, Edit, Effect, Finding, TableSummary
from cpm_explain.table.wording import (
    answer,
    can_ask,
    change,
    driver_size,
    in_points,
    is_clear,
    is_numeric,
    level,
    measured,
    points,
    quoted,
    share,
    with_interval,
)

_USUAL_FINDINGS = 5
_MOST_FINDINGS = 10
_MOST_NAMED = 3
LARGE = 0.1  # A driver that is this share of the largest is stated, however many others are.


@dataclass
class Topic:
    """What a finding is about: a driver, a rule, or a driver and the rule that says most of it."""

    driver: Driver | None
    rule: Effect | None
    weight: float = 0  # In the unit of a driver's size.
    is_graded: bool = False  # No one rule describes the driver, so it needs a curve.
    curve: Curve | None = None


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


def topics(summary: TableSummary) -> list[Topic]:
    """The leading drivers and found rules, largest first, and then the user's own concepts."""
    leading: dict[str, Effect] = {}
    for row in ranked(summary):
        leading.setdefault(row["concept"], row)
    own = [row for name, row in leading.items() if name in summary["own_concepts"]]
    found = [row for row in leading.values() if row not in own]
    if can_ask(summary):
        stated = _of_drivers(summary["drivers"], found, own)
    else:
        stated = [Topic(None, row) for row in found if is_clear(row["low"], row["high"])]
        stated = stated[:_USUAL_FINDINGS]
    others = [row for row in own if all(row is not topic.rule for topic in stated)]
    return stated + [Topic(None, row) for row in others[:_MOST_FINDINGS]]


def _of_drivers(drivers: list[Driver], found: list[Effect], own: list[Effect]) -> list[Topic]:
    def weight(size: float | None, row: Effect) -> float:
        """How far the rule moves the answer when its columns come from a random row."""
        return abs(size or 0) * 2 * row["support"] * (1 - row["support"])

    large = LARGE * drivers[0]["size"]
    joint = [
        Topic(None, row, size)
        for row in found
        if (added := row["own_share"]) and is_clear(*added[1:])
        if (size := weight(added[0], row)) >= large or "unstable" not in row["flag"]
    ]
    clear = [r for r in [*found, *own] if is_clear(r["intervention_low"], r["intervention_high"])]
    clear.sort(key=lambda row: -weight(row["intervention"], row))
    single = []
    for driver in drivers:
        columns = set(driver["columns"])
        rules = [row for row in clear if columns.issuperset(row["columns"])]
        in_joint = sum(t.weight for t in joint if t.rule and columns & set(t.rule["columns"]))
        is_steady = any("unstable" not in row["flag"] for row in rules)
        is_large = driver["low"] > 0 and driver["size"] >= large
        if is_steady or (is_large and (rules or in_joint < driver["size"] * 2 / 3)):
            is_step = [row["shape"] for row in rules if row in found] == ["step"]
            single.append(Topic(driver, next(iter(rules), None), driver["size"], not is_step))
    stated = sorted([*joint, *single], key=lambda topic: -topic.weight)[:_MOST_FINDINGS]
    return [topic for i, topic in enumerate(stated) if i < _USUAL_FINDINGS or topic.weight >= large]


def findings(stated: list[Topic], summary: TableSummary) -> list[Finding]:
    """For each topic a `claim`, the same in `short`, and what it rests on."""
    found = []
    for topic in stated:
        row = topic.rule
        if row is None:
            assert topic.driver is not None
            found.append(_driver_alone(topic, summary) | {"columns": topic.driver["columns"]})
            continue
        said = _experiment(row, topic, summary) if can_ask(summary) else _association(row, summary)
        said |= {"concept": row["concept"], "outcome": row["outcome"], "columns": row["columns"]}
        found.append(said)
    return found or [_nothing(summary)]


def _nothing(summary: TableSummary) -> Finding:
    """With redundant columns no single edit matters, although the model does read them."""
    redundant = [row for row in summary["effects"] if row["differs"] == "redundant"]
    if not redundant:
        return {
            "claim": "No concept has an effect that stands out from chance.",
            "evidence": "The rows may be too few, or the model may rest on other columns.",
        }
    row = max(redundant, key=lambda row: abs(row["effect"] or 0))
    advice = "" if is_numeric(summary) else " If the model has a probability, explain that."
    return {
        "claim": f"No one rule clearly changes {measured(summary, row['outcome'])}, because the "
        f"columns repeat each other. {_named(row, summary)} goes with it most.",
        "evidence": f"The model still gets the same information after any one edit.{advice}",
        "comparison": _comparison(row, summary),
    }


def _named(row: Effect, summary: TableSummary) -> str:
    return quoted(row["concept"] if row["concept"] in summary["own_concepts"] else row["meaning"])


def _rows_covered(row: Effect, summary: TableSummary) -> str:
    own = row["concept"] in summary["own_concepts"]
    rule = f"Your rule {quoted(row['meaning'])}" if own else f"The rule ({row['concept']})"
    return f"{rule} holds for {row['rows']:,} rows ({share(row['support'])})."


def _driver_alone(topic: Topic, summary: TableSummary) -> Finding:
    assert topic.driver is not None
    moves = (
        f"Taking {quoted(topic.driver['name'])} from another row changes the answer "
        f"{'by' if is_numeric(summary) else 'for'} {driver_size(topic.driver, summary)}"
        f"{points(summary) + ' on average' if is_numeric(summary) else ' of rows'}."
    )
    if topic.curve is None or not (trend := _trend(topic.curve, summary)):
        return {"claim": moves, "evidence": "No short rule or curve says how."}
    evidence = f"{_levels(topic.curve, summary)} {moves}"
    return {"claim": trend, "evidence": evidence, "outcome": topic.curve["outcome"]}


def _experiment(row: Effect, topic: Topic, summary: TableSummary) -> Finding:
    what = measured(summary, row["outcome"])
    named = _named(row, summary)
    value = row["intervention"] or 0
    low, high = row["intervention_low"] or 0, row["intervention_high"] or 0
    beyond = ""
    # The whole rule's figure would also count what each of its conditions does alone.
    if (added := row["own_share"]) and (added[2] < low or high < added[1]):
        value, low, high = added
        beyond = ", beyond what its conditions do apart"
    trend = _trend(topic.curve, summary) if topic.curve else ""
    if is_clear(low, high) or beyond:
        verb = "raises" if value > 0 else "lowers"
        ends = sorted(math.copysign(1, value) * end for end in (low, high))
        size, least, most = (change(one, summary, sign="") for one in (abs(value), *ends))
        if least == most:
            least, most = (change(end, summary, sign="", finer=1) for end in ends)
        size += points(summary)
        short = f"{named} {verb} {what} by {size}{beyond}."
        start = f"{trend} {named} {verb} it" if trend else f"{named} {verb} {what}"
        claim = f"{start} by {size} (95% interval {least} to {most}){beyond}."
    elif row["changed"]:
        figure = with_interval(value, low, high, summary)
        claim = short = f"{named} has no clear effect on {what}: {figure}{points(summary)}."
    else:
        claim = short = f"{named} did not change {what} in any edit."

    switched = f"It was switched on or off in {row['edits']:,} rows"
    if not is_numeric(summary) and row["changed"] is not None:
        switched += f", and that changed the answer in {share(row['changed'])}"
    evidence = [_rows_covered(row, summary), f"{switched}."]
    if row["edits"] < row["edits_tried"]:
        evidence.append("The figures also count the rows in which it cannot be switched, as 0.")
    if topic.driver and topic.driver["columns"][1:]:
        evidence.append(f"The columns of {quoted(topic.driver['name'])} were edited as one.")
    if topic.curve and trend:
        evidence.append(_levels(topic.curve, summary))
    if row["recurs"] == 1:
        evidence.append("It was found in each half of the rows, by separate searches.")
    elif "unstable" in row["flag"]:
        evidence.append(
            "The other half of the rows gave a different rule, so its wording is unsure."
        )
    edit = row["edit"]
    has_example = edit and edit["cells"] and row["changed"] and not beyond
    return {
        "claim": claim,
        "short": short,
        "evidence": " ".join(evidence),
        "example": _edit(edit, summary) if edit and has_example else "",
        "comparison": _comparison(row, summary),
    }


def _trend(curve: Curve, summary: TableSummary) -> str:
    """The curve as it runs, or "" if it has no clear rise or fall."""
    what = measured(summary, curve["outcome"])
    what = what[0].upper() + what[1:]
    name = quoted(curve["column"])
    means, values, runs = curve["means"], curve["values"], curve["runs"]
    if curve["kind"] == "category":
        ends = [int(np.argmax(means)), int(np.argmin(means))]
        levels = [f"{level(means[i], summary)} with {quoted(values[i])}" for i in ends]
        return f"{what} differs by {name}: it is {listed(levels)}." if np.ptp(means) else ""
    verbs = ["rises" if means[last] > means[first] else "falls" for first, last in runs]
    steps = sum(last - first for first, last in runs)
    is_whole = steps >= len(values) - 1
    if len(set(verbs)) == 1 and (steps >= len(values) - 2 or len(runs) > _MOST_NAMED):
        return f"{what} {verbs[0]} with {name}."
    if len(runs) > _MOST_NAMED:
        return f"{what} goes up and down with {name}."
    parts = [
        f"{verb} {'' if i else f'as {name} goes '}from {values[first]} to {values[last]}"
        for i, (verb, (first, last)) in enumerate(zip(verbs, runs, strict=True))
    ]
    rest = "" if is_whole else ", and changes little elsewhere"
    return f"{what} {', then '.join(parts)}{rest}." if parts else ""


def _levels(curve: Curve, summary: TableSummary) -> str:
    """The mean answer at each turn of the curve, or at its two extremes."""
    means = curve["means"]
    where = "" if curve["rows"] == summary["rows_explained"] else " in the rows where it applies"
    if curve["kind"] == "category":  # The claim has them.
        return f"Each mean is of the same rows, with {curve['column']} set{where}."
    places = sorted({place for run in curve["runs"] for place in run})
    if not 0 < len(curve["runs"]) <= _MOST_NAMED:
        places = sorted([int(np.argmin(means)), int(np.argmax(means))])
    at = "at" if curve["is_exact"] else "near"
    levels = [f"{level(means[i], summary)} {at} {curve['values'][i]}" for i in places]
    return f"With {curve['column']} set{where}, the model's mean answer is {listed(levels)}."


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
    name = f"For {_named(row, summary)}, Equation 4"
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
    if row["effect"] is not None and is_clear(row["low"], row["high"]):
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
            f"Equation 4 allows for related concepts, and gives {figure}{points(summary)}."
        )
    if "unstable" in row["flag"]:
        evidence.append("Other rows might give a different rule.")
    return {"claim": claim, "evidence": " ".join(evidence)}

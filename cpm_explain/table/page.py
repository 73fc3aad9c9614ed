"""The sections of a table's report. notebook.md puts them in order, and page.html has the prose."""

import textwrap
from copy import copy
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from cpm_core.cmic.plots import plot_effects, plot_graph
from cpm_core.cmic.storage import effects_from_json, graph_from_json
from cpm_core.cmic.structure import SINK
from cpm_core.cmic.summary import FLAGS
from cpm_explain.reports import blocks
from cpm_explain.reports.folder import Summary
from cpm_explain.reports.templates import fill, html_table
from cpm_explain.table import sentences
from cpm_explain.table.sentences import answer, change, is_numeric, ranked, share

_MOST_DRAWN = 15
_MOST_LISTED = 40
_MOST_SWITCHES = 5


def _html(summary: Summary) -> Any:
    return fill("table/page.html", summary=summary)


def _table(rows: list[dict[str, str]], caption: str) -> str:
    """Without the columns that are blank in every row."""
    frame = pd.DataFrame(rows)
    return html_table(frame.loc[:, (frame != "").any()], caption)


def findings(summary: Summary) -> None:
    blocks.show(_html(summary).findings(sentences.warnings(summary), sentences.coverage(summary)))


def effects(summary: Summary) -> None:
    rows = ranked(summary)
    if not rows:
        blocks.paragraph("No concept was found.")
        return
    drawn = effects_from_json(rows[:_MOST_DRAWN]).assign(flag="")
    if is_numeric(summary):
        unit = "change in the predicted number"
    else:
        classes = summary["classes"]
        which = "the class" if len(classes) > 2 else answer(classes[1], summary)
        unit = f"change in how often the model predicts {which}, in percentage points"
        drawn[["effect", "low", "high", "intervention"]] *= 100

    def draw(figure: Figure) -> None:
        plot_effects(drawn, figure.subplots()).set_xlabel(textwrap.fill(unit, 50, max_lines=3))

    order = list(dict.fromkeys(row["concept"] for row in rows))
    listed = sorted(rows[:_MOST_LISTED], key=lambda row: order.index(row["concept"]))
    caption = f"Each figure is the {unit}."
    if len(rows) > len(listed):
        caption += f" The other {len(rows) - len(listed)} are in effects.csv."
    table = _table([_effect_cells(row, summary) for row in listed], caption)
    raised = ", ".join(row["flag"] for row in listed)
    flags = [f"{flag.capitalize()}: {why}." for flag, why in FLAGS.items() if flag in raised]
    image = blocks.image(draw, 8.5, 1.1 + 0.42 * len(drawn))
    blocks.show(_html(summary).effects(image, table, flags))


def _effect_cells(row: dict[str, Any], summary: Summary) -> dict[str, str]:
    low, high = (change(row[end], summary) for end in ("low", "high"))
    return {
        "Concept": row["concept"],
        "Rule": row["meaning"],
        "Class": str(row["outcome"]) if len(summary["classes"]) > 2 else "",
        "Rows": share(row["support"]),
        "Effect": change(row["effect"], summary),
        "95% interval": f"{low} to {high}" if low else "",
        "Intervention": change(row["intervention"], summary),
        "Caution": row["flag"],
    }


def graph(summary: Summary) -> None:
    learned = graph_from_json(summary["graph"])

    def draw(figure: Figure) -> None:
        axes = plot_graph(learned, figure.subplots())
        # The middle label once more, above the arrows of a dense graph, which would cross it out.
        axes.add_artist(copy(axes.texts[0])).set_zorder(10)

    direct = sorted(learned.predecessors(SINK), key=lambda name: (len(name), name))
    blocks.show(_html(summary).graph(blocks.image(draw, 5, 4.2), ", ".join(direct) or "none"))


def examples(summary: Summary) -> None:
    if not summary["examples"]:
        blocks.paragraph("No rows of the file are shown.")
    meanings = {row["concept"]: row["meaning"] for row in ranked(summary)}
    for example in summary["examples"]:
        prediction = answer(example["prediction"], summary)
        met = {name: meaning for name, meaning in meanings.items() if name in example["concepts"]}
        switches = _switches_table(example["switches"], summary)
        blocks.show(_html(summary).example(example, prediction, met, switches))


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


def reading(summary: Summary) -> None:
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
    table = _table(rows, f"The columns of the file's {summary['rows']:,} rows.")
    blocks.show(_html(summary).reading(table))

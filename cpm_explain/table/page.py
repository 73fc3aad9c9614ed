"""The tables and figures of a table's report, which table.ipynb puts in order."""

from __future__ import annotations

import textwrap
from copy import copy
from html import escape
from typing import Any

import pandas as pd

from cpm_core.cmic.analysis import FLAGS, SINK
from cpm_core.cmic.plots import plot_effects, plot_graph
from cpm_core.cmic.storage import effects_from_json, graph_from_json
from cpm_explain.reports import blocks
from cpm_explain.table import sentences as words
from cpm_explain.table.sentences import Summary

_MOST_DRAWN, _MOST_LISTED, _MOST_SWITCHES = 15, 40, 5


def findings(summary: Summary) -> None:
    for warning in words.warnings(summary):
        blocks.paragraph(warning, "warning")
    items = (
        f"<li><strong>{escape(one['claim'])}</strong><br>{escape(one['evidence'])}</li>"
        for one in summary["findings"]
    )
    blocks.markup(f"<ol>{''.join(items)}</ol>")
    blocks.paragraph(words.coverage(summary))


def effects(summary: Summary) -> None:
    rows, many = words.ranked(summary), len(summary["classes"]) > 2
    if not rows:
        blocks.paragraph("No concept was found.")
        return
    asked = summary["model"]["source"] != "prediction"
    if words.is_numeric(summary):
        unit, scale = "change in the predicted number", 1
    else:
        which = "the class" if many else words.answer(summary["classes"][1], summary)
        unit, scale = f"change in how often the model predicts {which}, in percentage points", 100
    blocks.paragraph(
        "A concept is a short rule that a row meets or does not. Its effect compares the rows that "
        "meet it with those that do not, allowing for the concepts that point to it in the graph."
        + " Its intervention is a direct test: the concept's cells are edited, and the model is "
        "asked again. Where the two disagree, the intervention says what the model itself uses."
        * asked
    )

    drawn = effects_from_json(rows[:_MOST_DRAWN]).assign(flag="")
    drawn[["effect", "low", "high", "intervention"]] *= scale
    alt = "Each concept's effect with its interval. The table below has the same numbers."
    caption = "Concepts that move the model most over the whole table come first."
    with blocks.figure(caption, alt, (8.5, 1.1 + 0.42 * len(drawn))) as figure:
        plot_effects(drawn, figure.subplots()).set_xlabel(textwrap.fill(unit, 50, max_lines=3))

    def line(row: dict[str, Any]) -> dict[str, str]:
        low, high = words.change(row["low"], summary), words.change(row["high"], summary)
        return {
            "Concept": row["concept"],
            "Rule": row["meaning"],
            "Class": str(row["outcome"]) * many,
            "Rows": words.share(row["support"]),
            "Effect": words.change(row["effect"], summary),
            "95% interval": low and f"{low} to {high}",
            "Intervention": words.change(row["intervention"], summary),
            "Caution": row["flag"],
        }

    order = list(dict.fromkeys(row["concept"] for row in rows))
    listed = sorted(rows[:_MOST_LISTED], key=lambda row: order.index(row["concept"]))
    rest = f" The other {len(rows) - len(listed)} are in effects.csv." * (len(rows) > len(listed))
    blocks.table(_filled([line(row) for row in listed]), f"Each figure is the {unit}.{rest}")
    raised = ", ".join(row["flag"] for row in listed)
    blocks.bullets(f"{flag.capitalize()}: {why}." for flag, why in FLAGS.items() if flag in raised)


def graph(summary: Summary) -> None:
    learned = graph_from_json(summary["graph"])
    direct = ", ".join(sorted(learned.predecessors(SINK), key=lambda n: (len(n), n))) or "none"
    alt = f"The graph of concepts. Those with an arrow to the prediction: {direct}."
    caption = "Blue concepts point straight to the prediction. The table above gives their rules."
    with blocks.figure(caption, alt, (5, 4.2)) as figure:
        ax = plot_graph(learned, figure.subplots())
        # The middle label once more, above the arrows of a dense graph, which would cross it out.
        ax.add_artist(copy(ax.texts[0])).set_zorder(10)


def examples(summary: Summary) -> None:
    if not summary["examples"]:
        blocks.paragraph("No rows of the file are shown.")
    meanings = {row["concept"]: row["meaning"] for row in words.ranked(summary)}
    for example in summary["examples"]:
        said = words.answer(example["prediction"], summary)
        blocks.heading(f"Line {example['line']}: the model predicts {said}", 3)
        cells = "; ".join(f"{name} = {value}" for name, value in example["cells"].items())
        blocks.paragraph(cells, "aside")
        if example["switches"]:
            _switches(example, summary)
        elif met := [name for name in meanings if name in example["concepts"]]:
            blocks.bullets(f"It meets {name}: {meanings[name]}." for name in met)
        else:
            blocks.paragraph("It meets none of the concepts.")


def _switches(example: dict[str, Any], summary: Summary) -> None:
    numeric = words.is_numeric(summary)
    met = ", ".join(example["concepts"]) or "none of the concepts"
    moving = [
        switch
        for switch in example["switches"]
        if switch["cells"] and switch["after"] != switch["before"]
    ]
    if not moving:
        blocks.paragraph(f"It meets {met}. Switching any one concept seldom changes the answer.")
        return
    blocks.paragraph(f"It meets {met}. These switches change the answer:")
    lines = [
        {
            "If it": f"{'no longer met' if one['has'] else 'met'} {one['concept']}",
            "For example": "; ".join(f"{name}: {old} → {new}" for name, old, new in one["cells"]),
            "The model says": words.answer(one["after"], summary),
            "Edits that change it": "" if numeric else words.share(one["changed"]),
            "Also switches": ", ".join(one["also"]),
        }
        for one in moving[:_MOST_SWITCHES]
    ]
    typical = "median" if numeric else "commonest"
    more = f" {len(moving) - len(lines)} more are in summary.json." * (len(moving) > len(lines))
    caption = f"The {typical} answer over many edits, and the smallest edit that gets it.{more}"
    blocks.table(_filled(lines), caption)


def reading(summary: Summary) -> None:
    blocks.bullets([*summary["file"]["notes"], *summary["notes"]])
    lines = [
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
    blocks.table(_filled(lines), f"The columns of the file's {summary['rows']:,} rows.")
    blocks.paragraph(
        f"Made by cpm-core {summary['version']} with seed {summary['seed']}, by a variant of CMIC "
        "(Yao et al., 2023) that finds short rules in place of the paper's clusters. "
        f"The file's SHA-256 is {summary['file']['sha256']}.",
        "aside",
    )


def _filled(lines: list[dict[str, str]]) -> pd.DataFrame:
    frame = pd.DataFrame(lines)
    return frame.loc[:, (frame != "").any()]

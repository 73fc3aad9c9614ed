"""The tables and the figure of a text report's page. page.html has their order and its prose."""

from collections.abc import Iterable
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cpm_core.plots import BLUE, GREY, ORANGE
from cpm_core.proxy.settings import METHOD_TITLES
from cpm_explain.coloured import coloured_text
from cpm_explain.models.text.answers import SCORE
from cpm_explain.reports import blocks
from cpm_explain.reports.templates import fill
from cpm_explain.text.findings import main_effects
from cpm_explain.text.marks import marked_words
from cpm_explain.text.summary import Example, HeldOut, TextSummary

_MOST_DRAWN = 16
_MOST_LISTED = 40


def body(summary: TextSummary) -> str:
    held_out = summary["held_out"]
    page = fill(
        "cpm_explain/text/page.html",
        summary=summary,
        coloured_text=coloured_text,
        marked_words=marked_words,
        effects=_effects(summary),
        examples=list(map(_example, summary["examples"])),
        errors=held_out and _errors(held_out, METHOD_TITLES[str(summary["method"])]),
        answers=_with_counts(zip(summary["classes"], summary["predicted"] or [], strict=False)),
        concepts=_concepts(summary),
    )
    return str(page)


def _headings(summary: TextSummary) -> dict[str, str]:
    """The name of each kind of figure that the report has, by its column."""
    headings = {}
    if summary["edits"]:
        headings["effect"] = "Effect of edits"
    elif summary["held_out"]:
        headings["effect"] = "By the proxy"
    if summary["pairs"] != "human":
        headings["in_pairs"] = "Goes with, in sampled pairs"
    elif not summary["edits"]:
        headings["in_pairs"] = "In the pairs"
    if summary["edits"] and summary["held_out"]:
        headings["by_proxy"] = "By the proxy"
    return headings


def _effects(summary: TextSummary) -> dict[str, Any]:
    changes = main_effects(summary)
    headings = _headings(summary)
    rows = []
    for _, row in changes.head(_MOST_LISTED).iterrows():
        figures = {
            "effect": _interval(row["effect"], row["low"], row["high"]),
            "in_pairs": _interval(row["in_pairs"], row["pairs_low"], row["pairs_high"]),
            "by_proxy": _interval(row["by_proxy"], None, None),
        }
        rows.append(
            {"Change": _change(row), "Class": row["class"]}
            | {heading: figures[column] for column, heading in headings.items()}
            | {"Texts": f"{row['texts']:,}", "Flag": row["flag"]}
        )
    table = blocks.table(
        pd.DataFrame(rows),
        f"{len(rows)} of {len(changes)} changes; effects.csv has all, for every class. The 95% "
        "intervals resample the texts. “Texts” counts the side that has fewer.",
    )
    drawn = changes.head(_MOST_DRAWN)
    image = blocks.image(lambda figure: _draw(figure, drawn, summary), 8, 1.2 + 0.34 * len(drawn))
    caption = "Every change. The lines are 95% intervals."
    if len(drawn) < len(changes):
        caption = f"The {len(drawn)} largest of {len(changes)}. The lines are 95% intervals."
    return {"image": image, "caption": caption, "table": table}


def _change(row: pd.Series) -> str:
    """Such as "food: negative → positive"."""
    return f"{row['concept']}: {row['base_value'] or 'anything'} → {row['value']}"


def _interval(middle: float | None, low: float | None, high: float | None) -> str:
    if pd.isna(middle):
        return ""
    ends = "" if pd.isna(low) else f" [{low:+z.2f}, {high:+z.2f}]"
    return f"{middle:+z.2f}{ends}".replace(" ", "\N{NO-BREAK SPACE}").replace("-", "−")


def _draw(figure: Figure, rows: pd.DataFrame, summary: TextSummary) -> None:
    def short(text: str) -> str:
        return text if len(text) <= 28 else f"{text[:27]}…"

    names = rows[["concept", "base_value", "value", "class"]].map(short)
    labels = names.apply(_change, axis=1)
    whose = f"“{names['class'].iloc[0]}”"
    if rows["class"].nunique() > 1:
        labels += "  (" + names["class"] + ")"
        whose = "the class in brackets"
    quantity = "the output" if summary["output"] == SCORE else "the probability of"
    headings = _headings(summary)
    places = np.arange(len(rows))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    if "effect" in headings:
        axes.barh(places - 0.12, rows["effect"], 0.45, color=BLUE, label=headings["effect"])
        axes.hlines(places - 0.12, rows["low"], rows["high"], color="black", linewidth=1)
    if "in_pairs" in headings:
        axes.hlines(places + 0.26, rows["pairs_low"], rows["pairs_high"], color=ORANGE)
        axes.plot(
            rows["in_pairs"], places + 0.26, "o", color=ORANGE, ms=4, label=headings["in_pairs"]
        )
    axes.set_yticks(places, labels)
    axes.set(xlabel=f"Change in {quantity} {whose}", ylim=(len(rows) - 0.4, -0.6))
    figure.legend(loc="outside upper right", ncols=2)


def _example(example: Example) -> dict[str, Any]:
    rows = [
        (w["concept"], w["value"], w["prediction"], _interval(w["change"], w["low"], w["high"]))
        for w in example["what_ifs"]
    ]
    change = f"Change in P({shorten(example['prediction'], 40)})"
    frame = pd.DataFrame(rows, columns=["If", "were", "it would say", change])
    table = blocks.table(frame, "The proxy's largest estimates for this text.")
    # One scale for all the concepts, so that their colours can be compared.
    scale = np.abs(list(example["concept_attributions"].values())).max(initial=0)
    return {**example, "table": table, "scale": scale}


def _errors(held_out: HeldOut, method: str) -> str:
    names = {
        "proxy": f"The proxy ({method})",
        "no_effect": "Control: “no effect”",
        "average_output": "Control: always the average output",
    }
    rows = []
    for key, name in names.items():
        errors = [f"{distance:.2f}" for distance in held_out["errors"][key].values()]
        gain = "" if key == "proxy" else _interval(*held_out["gains"][key].values())
        rows.append([name, *errors, gain])
    return blocks.table(
        pd.DataFrame(rows, columns=["", "L2", "Cosine", "NormDiff", "The proxy's gain in L2"]),
        "How far the estimated change in the probabilities is from the observed one: in all, in "
        "direction, and in size. Lower is better. Intervals are 95%.",
    )


def _concepts(summary: TextSummary) -> str:
    accuracy = summary["editor"]["accuracy"]
    rows = []
    for concept, counts in summary["concepts"].items():
        row = {
            "Concept": concept,
            "Labels": "model-labelled" if concept in summary["model_labelled"] else "the file",
            "Values": _with_counts(counts.items()),
        }
        if concept in accuracy:
            row["The editor reads rightly"] = f"{accuracy[concept]:.0%}"
        rows.append(row)
    caption = "Counts of texts."
    if accuracy:
        caption += " The editor's accuracy is on held-out texts, averaged over the values."
    return blocks.table(pd.DataFrame(rows), caption)


def _with_counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts)

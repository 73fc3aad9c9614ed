"""The sections of a text report. notebook.md puts them in order, and page.html has the prose."""

from collections.abc import Iterable
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cpm_core.plots import BLUE, GREY, ORANGE
from cpm_core.proxy.settings import METHOD_TITLES
from cpm_explain.coloured import coloured_text
from cpm_explain.reports import blocks
from cpm_explain.reports.folder import Summary
from cpm_explain.reports.templates import fill, html_table
from cpm_explain.text.findings import main_effects, title

_MOST_DRAWN = 16
_MOST_LISTED = 40


def _html(summary: Summary) -> Any:
    return fill("text/page.html", summary=summary, coloured_text=coloured_text)


def findings(summary: Summary) -> None:
    blocks.show(_html(summary).findings(title(summary)))


def effects(summary: Summary) -> None:
    changes = main_effects(summary)
    rows = [
        {
            "Change": _change(row),
            "Class": row["class"],
            "By the proxy": _interval(row["effect"], row["low"], row["high"]),
            "In the pairs": _interval(row["in_pairs"], row["pairs_low"], row["pairs_high"]),
            "Texts": f"{row['texts']:,}",
            "Flag": row["flag"],
        }
        for _, row in changes.head(_MOST_LISTED).iterrows()
    ]
    table = html_table(
        pd.DataFrame(rows),
        f"{len(rows)} of {len(changes)} changes; effects.csv has all, for every class. The 95% "
        "intervals resample the texts, and the proxy's takes the proxy as given. “Texts” counts "
        "the side that has fewer.",
    )
    drawn = changes.head(_MOST_DRAWN)
    height = 1.2 + 0.3 * len(drawn)
    image = blocks.image(lambda figure: _draw(figure, drawn, summary["classes"]), 8, height)
    caption = "Every change."
    if len(drawn) < len(changes):
        caption = f"The {len(drawn)} largest of {len(changes)}."
    blocks.show(_html(summary).effects(image, caption, table))


def _change(row: pd.Series) -> str:
    """Such as "food: negative → positive"."""
    return f"{row['concept']}: {row['base_value'] or 'anything'} → {row['value']}"


def _interval(middle: float, low: float | None, high: float | None) -> str:
    ends = "" if pd.isna(low) else f" [{low:+z.2f}, {high:+z.2f}]"
    return f"{middle:+z.2f}{ends}".replace(" ", "\N{NO-BREAK SPACE}").replace("-", "−")


def _draw(figure: Figure, rows: pd.DataFrame, classes: list[str]) -> None:
    def short(text: str) -> str:
        return text if len(text) <= 28 else f"{text[:27]}…"

    names = rows[["concept", "base_value", "value", "class"]].map(short)
    labels = names.apply(_change, axis=1)
    whose = f"“{short(classes[1])}”"
    if len(classes) > 2:
        labels += "  (" + names["class"] + ")"
        whose = "the class in brackets"
    places = np.arange(len(rows))
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.barh(places, rows["effect"], 0.62, color=BLUE, label="By the proxy")
    axes.hlines(places, rows["pairs_low"], rows["pairs_high"], color=ORANGE, linewidth=2)
    axes.plot(rows["in_pairs"], places, "o", color=ORANGE, label="In the pairs, 95% interval")
    axes.set_yticks(places, labels)
    axes.set(xlabel=f"Change in the probability of {whose}", ylim=(len(rows) - 0.4, -0.6))
    figure.legend(loc="outside upper right", ncols=2)


def examples(summary: Summary) -> None:
    if summary["examples"]:
        blocks.show(_html(summary).examples())
    for number, example in enumerate(summary["examples"], 1):
        rows = [
            (w["concept"], w["value"], w["prediction"], _interval(w["change"], w["low"], w["high"]))
            for w in example["what_ifs"]
        ]
        change = f"Change in P({shorten(example['prediction'], 40)})"
        frame = pd.DataFrame(rows, columns=["If", "were", "it would say", change])
        table = html_table(frame, "The proxy's largest estimates for this text.")
        # One scale for all the concepts, so that their colours can be compared.
        scale = np.abs(list(example["concept_attributions"].values())).max(initial=0)
        blocks.show(_html(summary).example(number, example, scale, table))


def error(summary: Summary) -> None:
    held_out = summary["held_out"]
    names = {
        "proxy": f"The proxy ({METHOD_TITLES[summary['method']]})",
        "no_effect": "Control: “no effect”",
        "average_output": "Control: always the average output",
    }
    rows = []
    for key, name in names.items():
        errors = [f"{distance:.2f}" for distance in held_out["errors"][key].values()]
        gain = "" if key == "proxy" else _interval(*held_out["gains"][key].values())
        rows.append([name, *errors, gain])
    table = html_table(
        pd.DataFrame(rows, columns=["", "L2", "Cosine", "NormDiff", "The proxy's gain in L2"]),
        "How far the estimated change in the probabilities is from the observed one: in all, in "
        "direction, and in size. Lower is better. Intervals are 95%.",
    )
    blocks.show(_html(summary).error(table))


def reading(summary: Summary) -> None:
    rows = [
        {
            "Concept": concept,
            "Labels": "model-labelled" if concept in summary["model_labelled"] else "the file",
            "Values": _with_counts(counts.items()),
        }
        for concept, counts in summary["concepts"].items()
    ]
    answers = _with_counts(zip(summary["classes"], summary["predicted"], strict=True))
    blocks.show(_html(summary).reading(answers, html_table(pd.DataFrame(rows), "Counts of texts.")))


def _with_counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts)

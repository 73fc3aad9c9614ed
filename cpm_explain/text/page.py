"""The sections of a text report. Its notebook calls each in turn with the summary."""

from html import escape
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.plots import BLUE, GREY, ORANGE
from cpm_explain.coloured import coloured_text
from cpm_explain.reports import blocks
from cpm_explain.text.findings import Summary, change, main_effects, title

_MOST_DRAWN, _MOST_LISTED = 16, 40
_METHODS = {"hi": "CPM_HI", "in": "CPM_IN", "plus": "plus"}


def findings(summary: Summary) -> None:
    blocks.heading(title(summary), 1)
    blocks.paragraph(
        "What would this model have said if a concept had been different? A proxy estimates that, "
        f"from {summary['texts']:,} texts.",
        "lead",
    )
    blocks.bullets(summary["findings"])
    for warning in summary["warnings"]:
        blocks.paragraph(warning, "warning")


def effects(summary: Summary) -> None:
    rows = main_effects(summary)
    blocks.heading("Average effects")
    blocks.paragraph(
        "Each is a change in the probability of a class, averaged over texts that have the first "
        "value. The proxy's estimate stands beside the same average taken from the model's own "
        "answers to both texts of each pair, which needs no proxy."
    )
    _draw(rows.head(_MOST_DRAWN), len(rows), summary["classes"])
    shown = rows.head(_MOST_LISTED)
    table = {
        "Change": [change(row) for _, row in shown.iterrows()],
        "Class": shown["class"].array,
        "By the proxy": list(map(_interval, shown["effect"], shown["low"], shown["high"])),
        "In the pairs": list(
            map(_interval, shown["in_pairs"], shown["pairs_low"], shown["pairs_high"])
        ),
        "Texts": shown["texts"].map("{:,}".format).array,
        "Flag": shown["flag"].array,
    }
    blocks.table(
        pd.DataFrame(table),
        f"{len(shown)} of {len(rows)} changes; effects.csv has all, for every class. The 95% "
        "intervals resample the texts, and the proxy's takes the proxy as given. “Texts” counts "
        "the side that has fewer.",
    )


def _interval(middle: float, low: float | None, high: float | None) -> str:
    ends = "" if pd.isna(low) else f" [{low:+z.2f}, {high:+z.2f}]"
    return f"{middle:+z.2f}{ends}".replace(" ", "\N{NO-BREAK SPACE}").replace("-", "−")


def _draw(rows: pd.DataFrame, total: int, classes: list[str]) -> None:
    def short(text: str) -> str:
        return text if len(text) <= 28 else f"{text[:27]}…"

    two = len(classes) == 2
    names = rows[["concept", "base_value", "value", "class"]].map(short)
    labels = [change(row) + ("" if two else f"  ({row['class']})") for _, row in names.iterrows()]
    caption = "Every change." if len(rows) == total else f"The {len(rows)} largest of {total}."
    alt = "The average effect of each concept change. The table below has the same numbers."
    with blocks.figure(caption, alt, (8, 1.2 + 0.3 * len(rows))) as figure:
        axes, places = figure.subplots(), np.arange(len(rows))
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.barh(places, rows["effect"], 0.62, color=BLUE, label="By the proxy")
        axes.hlines(places, rows["pairs_low"], rows["pairs_high"], color=ORANGE, linewidth=2)
        axes.plot(rows["in_pairs"], places, "o", color=ORANGE, label="In the pairs, 95% interval")
        axes.set_yticks(places, labels)
        whose = f"“{short(classes[1])}”" if two else "the class in brackets"
        axes.set(xlabel=f"Change in the probability of {whose}", ylim=(len(rows) - 0.4, -0.6))
        figure.legend(loc="outside upper right", ncols=2)


def examples(summary: Summary) -> None:
    if not summary["examples"]:
        return
    blocks.heading("What-ifs, and the words behind them")
    edits = "another text with the new label" if summary["pairs"] == "sampled" else "an edit"
    blocks.paragraph(
        "These held-out texts were drawn at random, short ones first. Blue words speak for the "
        "model's answer and orange ones against it, by integrated gradients. Over many texts, the "
        f"brackets should hold the model's answer to {edits} at least nine times in ten."
    )
    for number, example in enumerate(summary["examples"], 1):
        _example(number, example)


def _example(number: int, example: dict[str, Any]) -> None:
    said, words = example["prediction"], example["words"]
    blocks.heading(f"{number}. The model says “{said}” ({example['probability']:.2f})", 3)
    blocks.markup(f'<p class="lead">{coloured_text(words, example["attribution"])}</p>')
    routes = example["concept_attributions"]
    scale = max((np.abs(scores).max() for scores in routes.values()), default=None)
    for concept, scores in routes.items():
        route = f"Through the proxy's slice for {escape(concept)}"
        blocks.markup(f'<p class="aside">{route}: {coloured_text(words, scores, scale)}</p>')
    labels = "; ".join(f"{concept}: {value}" for concept, value in example["labels"].items())
    blocks.paragraph(
        f"Labels: {labels or 'none'}. The word scores should add up to "
        f"{example['attribution_total']:+.2f}, and miss by {abs(example['attribution_gap']):.2f}."
        + ("" if example["converged"] else " That is a large gap, so the colours are unreliable."),
        "aside",
    )
    rows = [
        (w["concept"], w["value"], w["prediction"], _interval(w["change"], w["low"], w["high"]))
        for w in example["what_ifs"]
    ]
    columns = ["If", "were", "it would say", f"Change in P({shorten(said, 40)})"]
    blocks.table(
        pd.DataFrame(rows, columns=columns), "The proxy's largest estimates for this text."
    )


def error(summary: Summary) -> None:
    held = summary["held_out"]
    blocks.heading("How far to trust the proxy")
    if summary["pairs"] == "sampled":
        kind = (
            "These are approximate pairs, and are all that it was checked on. Their two texts "
            "differ in much besides the concept, which adds to every error here and flatters the "
            "proxy against “no effect”. Beating the second control shows that the concepts matter."
        )
    else:
        kind = "These are your own edits, so the model's answer to each is the true effect."
    blocks.paragraph(
        f"It was asked about {held['pairs']:,} pairs whose texts it had never seen. {kind}"
    )
    names = {
        "proxy": f"The proxy ({_METHODS[summary['method']]})",
        "no_effect": "Control: “no effect”",
        "average_output": "Control: always the average output",
    }
    rows = [
        (
            name,
            *(f"{distance:.2f}" for distance in held["errors"][key].values()),
            _interval(*held["gains"][key].values()) if key in held["gains"] else "",
        )
        for key, name in names.items()
    ]
    blocks.table(
        pd.DataFrame(rows, columns=["", "L2", "Cosine", "NormDiff", "The proxy's gain in L2"]),
        "How far the estimated change in the probabilities is from the observed one: in all, in "
        "direction, and in size. Lower is better. Intervals are 95%.",
    )


def reading(summary: Summary) -> None:
    blocks.heading("What not to conclude")
    blocks.bullets(summary["cautions"])
    blocks.heading("What was read, and what was done")
    predicted = zip(summary["classes"], summary["predicted"], strict=True)
    source = "sampled from the labels" if summary["pairs"] == "sampled" else "from the file"
    blocks.bullets(
        [
            f"{summary['file']} has {summary['rows']:,} rows.",
            *summary["notes"],
            f"The answers of {summary['model']}: {_counted(predicted)}.",
            f"The proxy took {summary['steps']:,} steps on {summary['training_pairs']:,} pairs "
            f"{source}, with seed {summary['seed']}. Ask it about any text with: "
            'cpm whatif proxy "TEXT"',
        ]
    )
    rows = [
        (
            concept,
            "model-labelled" if concept in summary["model_labelled"] else "the file",
            _counted(counts.items()),
        )
        for concept, counts in summary["concepts"].items()
    ]
    blocks.table(pd.DataFrame(rows, columns=["Concept", "Labels", "Values"]), "Counts of texts.")


def _counted(counts: Any) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts)

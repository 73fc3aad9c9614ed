"""The chart and the tables of a text report's page. page.html has their order and its prose."""

from collections.abc import Iterable
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.proxy.settings import METHOD_TITLES
from cpm_explain.coloured import coloured_text
from cpm_explain.reports import blocks
from cpm_explain.reports.templates import fill
from cpm_explain.text import findings, verdicts
from cpm_explain.text.marks import marked_words
from cpm_explain.text.summary import PATTERN, TOPIC, WORDS, Example, HeldOut, TextSummary
from cpm_explain.text.wording import Wording

_MOST_DRAWN = 8
_MOST_LISTED = 40
_SENTENCES = 3


def body(summary: TextSummary) -> str:
    held_out = summary["held_out"]
    wording = Wording.of(summary)
    page = fill(
        "cpm_explain/text/page.html",
        summary=summary,
        wording=wording,
        coloured_text=coloured_text,
        marked_words=marked_words,
        lead=_lead(summary),
        chart=_chart(summary, wording),
        effects=summary["effects"] and _effects(summary, wording),
        found=summary["found"] and _found(summary, wording),
        examples=[_example(one, wording) for one in summary["examples"]],
        errors=held_out and _errors(held_out, METHOD_TITLES[str(summary["method"])]),
        answers=_with_counts(zip(summary["classes"], summary["predicted"] or [], strict=False)),
        concepts=summary["concepts"] and _concepts(summary),
    )
    return str(page)


def _lead(summary: TextSummary) -> list[str]:
    """The first finding with its decisions, and then the next, or how two models part."""
    stated = findings.stated(summary)
    if not stated:
        return summary["findings"][:1]
    parted = [one["claim"].partition(". ")[0] + "." for one in summary["differences"][:1]]
    return [*stated[0], *parted, *(effect for effect, _ in stated[1:])][:_SENTENCES]


def _label(row: Any) -> str:
    """Such as "food: negative → positive"."""
    if pd.isna(row["texts"]):  # It was found.
        return {WORDS: "“{}”", PATTERN: "{}", TOPIC: "topic: {}"}[row["value"]].format(
            row["concept"]
        )
    return f"{row['concept']}: {row['base_value'] or 'anything'} → {row['value']}"


def _chart(summary: TextSummary, wording: Wording) -> str:
    rows = findings.leading_effects(summary)
    about = "Change"
    if rows.empty:  # A stored report of an earlier release, or one with no edits.
        rows = findings.main_effects(summary)
        if rows["effect"].isna().all():
            rows = rows.assign(
                effect=rows["in_pairs"], low=rows["pairs_low"], high=rows["pairs_high"]
            )
            about = "Difference between unedited texts"
    rows = rows.dropna(subset="effect").head(_MOST_DRAWN)
    if rows.empty:
        return ""
    both_ways = {(one["name"], one["kind"]) for one in summary["found"] if one["both_ways"]}
    several = rows["class"].nunique() > 1
    bars = []
    for _, row in rows.iterrows():
        label = shorten(_label(row), 70, placeholder="…") + f" ({row['class']})" * several
        low, high = (None if pd.isna(end) else end for end in row[["low", "high"]])
        bar = blocks.Bar(
            label, row["effect"], low, high, wording.interval(row["effect"], low, high)
        )
        if row["verdict"] == verdicts.SOME_TEXTS or (row["concept"], row["value"]) in both_ways:
            size = row["effect"] if row["value"] == TOPIC else row["moved"]
            text = f"{wording.number(size, '')} up or down"
            bar = blocks.Bar(label, size, None, None, text, is_muted=True)
        bars.append(bar)
    outcome = "the class in brackets" if several else wording.outcome(rows["class"].iloc[0])
    caption = f"{about} in {outcome}{wording.unit}. Blue raises it and orange lowers it."
    grey = " Grey goes both ways." * any(bar.is_muted for bar in bars)
    return blocks.bars(bars, f"{caption}{grey} A black line is a 95% interval.")


def _flipped(row: Any) -> dict[str, str]:
    if pd.isna(row["edits"]):
        return {}
    return {
        "Edits": f"{row['edits']:,.0f}",
        "Flips": f"{row['gained']:,.0f} ↑ {row['lost']:,.0f} ↓",
    }


def _flips_key(wording: Wording) -> str:
    if wording.is_score:
        return "“Flips” counts the edits that move it up or down by over a tenth of its range."
    return "“Flips” counts the decisions that change to the class (↑) and away from it (↓)."


def _effects(summary: TextSummary, wording: Wording) -> str:
    changes = findings.main_effects(summary)
    has_edits = summary["pairs"] != "sampled" and summary["edits"]
    rows = []
    for _, row in changes.head(_MOST_LISTED).iterrows():
        effect = wording.interval(row["effect"], row["low"], row["high"])
        in_pairs = wording.interval(row["in_pairs"], row["pairs_low"], row["pairs_high"])
        cells = {"Change": _label(row) + (f" [{row['flag']}]" if row["flag"] else "")}
        cells["Class"] = row["class"] if changes["class"].nunique() > 1 else ""
        cells["Effect of edits" if has_edits or _flipped(row) else "By the proxy"] = effect
        cells |= _flipped(row) | {"Control": wording.interval(row["control"])}
        if summary["pairs"] != "human" or not has_edits:
            cells[
                "Goes with, in sampled pairs" if summary["pairs"] != "human" else "In the pairs"
            ] = in_pairs
        rows.append(
            cells | ({"By the proxy": wording.interval(row["by_proxy"])} if has_edits else {})
        )
    table = pd.DataFrame(rows).replace("", None).dropna(axis=1, how="all")
    flags = "".join(changes["flag"])
    caption = [
        f"{len(rows)} of {len(changes)} changes{wording.unit}, with 95% intervals.",
        "effects.csv has all, for every class.",
        _flips_key(wording) * ("Flips" in table),
        *(f"[{flag}]: {meaning}." for flag, meaning in findings.FLAGS.items() if flag in flags),
    ]
    return blocks.table(table, " ".join(caption))


def _found(summary: TextSummary, wording: Wording) -> str:
    rows = [
        {
            "Found": f"topic: {one['name']}" if one["kind"] == TOPIC else ", ".join(one["members"]),
            "Effect": wording.interval(one["effect"], one["low"], one["high"]),
            **_flipped(one),
            "Class": one["class"],
            "Typical words": ", ".join(one["members"]) if one["kind"] == TOPIC else None,
        }
        for one in summary["found"]
    ]
    caption = f"The answer with each, minus the answer without it{wording.unit}. "
    return blocks.table(pd.DataFrame(rows).dropna(axis=1, how="all"), caption + _flips_key(wording))


def _example(example: Example, wording: Wording) -> dict[str, Any]:
    source = "the model's own answers" if example.get("is_measured") else "the proxy's estimates"
    outcome = wording.outcome(shorten(example["prediction"], 40))
    caption = f"The largest changes in {outcome}{wording.unit}. They are {source}."
    table = blocks.table(wording.what_ifs(example), caption) if example["what_ifs"] else ""
    # One scale for all the concepts, so that their colours can be compared.
    scale = np.abs(list(example.get("concept_attributions", {}).values())).max(initial=0)
    return {**example, "table": table, "scale": scale, "said": wording.prediction(example)}


def _errors(held_out: HeldOut, method: str) -> str:
    names = {
        "proxy": f"The proxy ({method})",
        "no_effect": "Control: “no effect”",
        "average_output": "Control: always the average output",
    }
    rows = []
    for key, name in names.items():
        errors = [f"{distance:.2f}" for distance in held_out["errors"][key].values()]
        gain = held_out["gains"].get(key)
        rows.append([name, *errors, gain and "{mean:.2f} ({low:.2f} to {high:.2f})".format(**gain)])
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
    caption = "How many texts have each value. Only some of them may have been edited."
    if accuracy:
        caption += " The editor's accuracy is on held-out texts, averaged over the values."
    return blocks.table(pd.DataFrame(rows), caption)


def _with_counts(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts)

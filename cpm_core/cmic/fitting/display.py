"""A fitted explanation as a notebook shows it. Names and categories stay text."""

import math
from html import escape

import numpy as np
from sklearn.base import BaseEstimator

from cpm_core.cmic.fitting.tables import FLAGS

_ROWS_SHOWN = 15


def mime_bundle(cmic: BaseEstimator, intervention_first: bool) -> dict[str, str]:
    effects = cmic.effects_.head(_ROWS_SHOWN)
    classes = cmic.classes_
    if len(classes) == 2:
        measured = f"the probability that the model predicts {classes[1]}"
    else:
        measured = "the probability of each predicted class" if classes else "the predicted number"
    heading = (
        f"Effects on {measured}. On held-out rows the concepts predict the model with "
        f"{'AUC' if classes else 'R²'} {cmic.completeness_:.2f}."
    )
    names = ["concept", "meaning", "outcome"] if len(classes) > 2 else ["concept", "meaning"]
    shown = effects[names].assign(
        rows=[f"{share:.0%}" if share >= 0.01 else f"{share:.2%}" for share in effects["support"]],
        effect=list(map(_signed, effects["effect"])),
        interval=list(map(_interval, effects["low"], effects["high"])),
        intervention=list(map(_signed, effects["intervention"])),
        placebo=[verdict.partition(":")[0].lower() for verdict in effects["placebo"]],
        role=effects["role"],
        flag=effects["flag"],
    )
    if intervention_first:
        ends = effects["intervention_low"], effects["intervention_high"]
        shown["interval"] = list(map(_interval, *ends))
        shown["meaning"] += np.where(effects["shape"] == "curve", " (a curve)", "")
        shown = shown[[*names, "rows", "intervention", "interval", "effect", "flag"]]
        shown = shown.rename(columns={"effect": "Equation 4"})
    shown = shown.loc[:, (shown != "").any()]
    raised = ", ".join(effects["flag"])
    notes = [f"{flag.capitalize()}: {why}." for flag, why in FLAGS.items() if flag in raised]
    if (more := len(cmic.effects_) - len(effects)) > 0:
        notes.append(f"{more} more rows are in effects_.")
    notes += cmic.notes_
    table = shown.to_html(index=False, border=0) if len(shown) else ""
    items = "".join(f"<li>{escape(note)}</li>" for note in notes)
    # The classes stop MathJax from reading a pair of dollar signs as a formula.
    html = f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(heading)}</p>{table}'
    text = [heading, shown.to_string(index=False), *notes] if len(shown) else [heading, *notes]
    return {"text/html": f"{html}<ul>{items}</ul></div>", "text/plain": "\n".join(text)}


def _signed(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:+,.2f}" if value else "0"


def _interval(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{_signed(low)} to {_signed(high)}"

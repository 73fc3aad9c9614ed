"""What a text report says in plain sentences, from the numbers of its summary."""

import numpy as np
import pandas as pd

from cpm_explain.reports.folder import Summary
from cpm_explain.text.averages import DISAGREE, FEW_TEXTS, LOOSE, RARE

_LEAST_EFFECT = 0.02
_FEW_GROUPS = 30


def title(summary: Summary) -> str:
    return f"What moves {summary['model'].split('/')[-1]} on {summary['file']}"


def main_effects(summary: Summary) -> pd.DataFrame:
    """One row for each change, the largest first: the class that gains most, or the last of two."""
    effects = pd.DataFrame(summary["effects"]).astype({"pairs_low": float, "pairs_high": float})
    if len(summary["classes"]) == 2:
        effects = effects.iloc[1::2]
    effects = effects.sort_values("effect", ascending=False, kind="stable")
    effects = effects.drop_duplicates(["concept", "base_value", "value"])
    return effects.sort_values("effect", key=abs, ascending=False, kind="stable")


def in_words(summary: Summary) -> dict[str, list[str]]:
    effects = main_effects(summary)
    at_least = np.maximum(effects["pairs_low"], -effects["pairs_high"])
    leading = effects.assign(at_least=at_least).sort_values("at_least", ascending=False)
    findings = [_finding(rows) for _, rows in leading.groupby("concept", sort=False)]
    return {
        "findings": [*findings, _held_out_error(summary)],
        "warnings": _warnings(summary, effects),
        "cautions": _cautions(summary),
    }


def _finding(rows: pd.DataFrame) -> str:
    """A concept's firmest effect that the proxy and the pairs both bear out."""
    in_pairs = rows["at_least"] > _LEAST_EFFECT
    borne_out = in_pairs & (rows["effect"] * np.sign(rows["in_pairs"]) > _LEAST_EFFECT)
    borne_out &= ~rows["flag"].str.contains(DISAGREE)
    row = next(some for some in (rows[borne_out], rows[in_pairs], rows) if len(some)).iloc[0]
    start = f"from “{row['base_value']}” " if row["base_value"] else ""
    step = f"{start}to “{row['value']}”"
    outcome = f"the probability of “{row['class']}”"
    if borne_out.any():
        moves = f"{'raises' if row['effect'] > 0 else 'lowers'} {outcome}"
        return f"Changing “{row['concept']}” {step} {moves} by {abs(row['effect']):.2f} on average."
    verdict = "an effect that the proxy misjudges" if in_pairs.any() else "no clear effect"
    return (
        f"“{row['concept']}” has {verdict}. Changing it {step} moves {outcome} by "
        f"{row['in_pairs']:+z.2f} in the pairs, and by {row['effect']:+z.2f} in the proxy."
    )


def _held_out_error(summary: Summary) -> str:
    held = summary["held_out"]
    l2 = {name: errors["l2"] for name, errors in held["errors"].items()}
    kind = "approximate pairs" if summary["pairs"] == "sampled" else "pairs of your own"
    return (
        f"On {held['pairs']:,} held-out {kind}, the proxy's error is {l2['proxy']:.2f}, against "
        f"{l2['no_effect']:.2f} for always answering “no effect”."
    )


def _warnings(summary: Summary, effects: pd.DataFrame) -> list[str]:
    held = summary["held_out"]
    warnings = []
    controls = {"no_effect": "answering “no effect”", "average_output": "ignoring the concepts"}
    if unbeaten := [name for key, name in controls.items() if held["gains"][key]["low"] <= 0]:
        warnings.append(
            f"The proxy is not clearly better than {' or than '.join(unbeaten)}, so do not rely on "
            "its what-ifs. The concepts may matter little to this model, or the proxy may need "
            "more texts or more --steps."
        )
    if summary["pairs"] == "sampled":
        warnings.append(
            "The proxy was checked only on approximate pairs: different texts whose labels differ "
            "in one concept. Its error on true edits is unknown."
        )
    if summary["model_labelled"]:
        warnings.append(
            f"These concepts are model-labelled: {', '.join(summary['model_labelled'])}. The "
            f"zero-shot model {summary['labeller']} gave the labels, and no person has checked "
            "them. Its mistakes pass into the effects."
        )
    if held["groups"] < _FEW_GROUPS:
        warnings.append(f"The check rests on only {held['groups']} held-out texts, so it is rough.")
    if sum(count > 0 for count in summary["predicted"]) == 1:
        warnings.append("The model picks one class for every text. Only its confidence varies.")
    flagged = {
        DISAGREE: "the proxy's average lies far from that of the pairs themselves",
        LOOSE: "few texts match on all the other concepts, so those may leak into the effect",
        RARE: f"one side has fewer than {FEW_TEXTS} texts",
    }
    for flag, meaning in flagged.items():
        if count := effects["flag"].str.contains(flag).sum():
            warnings.append(f"For {count} of the {len(effects)} changes, flagged below, {meaning}.")
    return warnings


def _cautions(summary: Summary) -> list[str]:
    cautions = [
        "This describes the model, and not the world. It does not show that the model is right.",
        "A what-if is the proxy's estimate. To be sure of one, edit the text and ask the model.",
        "The effects hold for texts like these, and the intervals leave out the luck of training: "
        "another --seed shows that.",
        "The word scores share out one number. They do not say what deleting a word would do.",
    ]
    if summary["pairs"] == "sampled":
        cautions.insert(
            1,
            "The two texts of a pair differ in all that was not labelled. Whatever goes with a "
            "concept, such as its writers' tone or another topic, is credited to that concept.",
        )
    return cautions

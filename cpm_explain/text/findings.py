"""What a text report says in plain sentences, from the numbers of its summary."""

import numpy as np
import pandas as pd

from cpm_explain.models.text.answers import CLASSES, SCORE
from cpm_explain.text.averages import CHANGE, DISAGREE, FEW_TEXTS, FIGURES, LOOSE, NOT_EDITED, RARE
from cpm_explain.text.summary import HeldOut, TextSummary

# An edit also changes words that are no part of its concept, which moves most models a little.
_LEAST_EFFECT = 0.05
_LARGE_GAP = 0.1  # between a concept's effect and what it goes with
_FEW_GROUPS = 30
_PAIRS = {"sampled": "approximate pairs", "spliced": "pairs", "human": "pairs of your own"}


def title(summary: TextSummary) -> str:
    return f"What moves {summary['model'].split('/')[-1]} on {summary['file']}"


def main_effects(summary: TextSummary) -> pd.DataFrame:
    """One row for each change, the largest first.

    Its class is the last of two, or the one that gains most. Labels and scores need not add up to
    1, so there it is the one that moves most.
    """
    effects = pd.DataFrame(summary["effects"]).astype(dict.fromkeys(FIGURES, float))
    effects["size"] = effects["effect"].fillna(effects["in_pairs"])
    if summary["output"] != CLASSES:
        effects["size"] = effects["size"].abs()
    elif len(summary["classes"]) == 2:
        effects = effects.iloc[1::2]
    effects = effects.sort_values("size", ascending=False, kind="stable").drop_duplicates(CHANGE)
    effects = effects.sort_values("size", key=abs, ascending=False, kind="stable")
    return effects.sort_values("effect", key=pd.isna, kind="stable")


def _firmest(effects: pd.DataFrame, low: str, high: str) -> pd.DataFrame:
    """Each concept's change whose interval is furthest from zero, with that distance."""
    ranked = effects.assign(at_least=np.maximum(effects[low], -effects[high]))
    return ranked.sort_values("at_least", ascending=False, kind="stable").drop_duplicates("concept")


def leading_effects(summary: TextSummary) -> pd.DataFrame:
    """The change that each edited concept's finding is about, in the order of the findings."""
    effects = main_effects(summary)
    edited = effects[effects["effect"].notna() & bool(summary["edits"])]
    return _firmest(edited, "low", "high")


def in_words(summary: TextSummary) -> TextSummary:
    """The summary, with its title and sentences filled in."""
    effects = main_effects(summary)
    leading = leading_effects(summary)
    findings = [_finding(row, summary) for _, row in leading.iterrows()]
    goes_with = [] if summary["pairs"] == "human" else _associations(effects, leading, summary)
    if not findings:
        findings, goes_with = goes_with, []
    if summary["held_out"]:
        findings.append(_held_out_error(summary["held_out"], summary["pairs"]))
    return summary | {
        "title": title(summary),
        "findings": findings,
        "goes_with": goes_with,
        "warnings": _warnings(summary, effects),
        "cautions": _cautions(summary),
    }


def _unit(summary: TextSummary) -> float:
    """What the thresholds are shares of."""
    return (summary["output_range"] or 1.0) if summary["output"] == SCORE else 1.0


def _amount(number: float, summary: TextSummary, sign: str = "") -> str:
    """Two decimals for a probability, and as many as a score's range calls for."""
    decimals = max(2, 2 - int(np.log10(max(_unit(summary), 1e-6))))
    return f"{number:{sign}z.{decimals}f}"


def _step(row: pd.Series) -> str:
    start = f"from “{row['base_value']}” " if row["base_value"] else ""
    return f"{start}to “{row['value']}”"


def _outcome(row: pd.Series, summary: TextSummary) -> str:
    if summary["output"] == SCORE:
        return f"the output “{row['class']}”"
    return f"the probability of “{row['class']}”"


def _finding(row: pd.Series, summary: TextSummary) -> str:
    measured = f"on average, over {row['texts']:,} edited texts"
    if row["at_least"] > _LEAST_EFFECT * _unit(summary):
        moves = "raises" if row["effect"] > 0 else "lowers"
        return (
            f"Changing “{row['concept']}” {_step(row)} {moves} {_outcome(row, summary)} by "
            f"{_amount(abs(row['effect']), summary)} {measured}."
        )
    return (
        f"“{row['concept']}” has no clear effect. Editing it {_step(row)} moves "
        f"{_outcome(row, summary)} by {_amount(row['effect'], summary, '+')} {measured}."
    )


def _associations(effects: pd.DataFrame, leading: pd.DataFrame, summary: TextSummary) -> list[str]:
    """For each concept that was not edited, or whose edits do not bear out the sampled pairs."""
    sentences = []
    sampled = effects[effects["in_pairs"].notna()]
    for _, row in _firmest(sampled, "pairs_low", "pairs_high").iterrows():
        is_clear = row["at_least"] > _LEAST_EFFECT * _unit(summary)
        direction = "higher" if row["in_pairs"] > 0 else "lower"
        sentence = (
            f"In sampled pairs, “{row['concept']}” {_step(row)} goes with "
            f"{_outcome(row, summary)} being {_amount(abs(row['in_pairs']), summary)} {direction}."
        )
        is_edited = row["concept"] in leading["concept"].array
        gap = row["at_least"] - max(abs(row["low"]), abs(row["high"]))
        if is_edited and gap > _LARGE_GAP * _unit(summary):
            sentences.append(
                f"{sentence} Editing it gives {_amount(row['effect'], summary, '+')}, so the rest "
                "comes from whatever else differs between such texts."
            )
        elif not is_edited and is_clear:
            sentences.append(f"{sentence} No edit has tested whether it is the cause.")
        elif not is_edited:
            sentences.append(f"In sampled pairs, “{row['concept']}” goes with no clear difference.")
    return sentences


def _held_out_error(held: HeldOut, pairs: str) -> str:
    l2 = {name: errors["l2"] for name, errors in held["errors"].items()}
    return (
        f"On {held['pairs']:,} held-out {_PAIRS[pairs]}, the proxy's error is "
        f"{l2['proxy']:.2f}, against {l2['no_effect']:.2f} for always answering “no effect”."
    )


def _warnings(summary: TextSummary, effects: pd.DataFrame) -> list[str]:
    warnings = [
        f"The splice editor declined “{concept}”, so its effect was not measured. {reason}"
        for concept, reason in summary["editor"]["declined"].items()
    ]
    if summary["pairs"] == "sampled":
        warnings.append(
            "No text was edited. Every figure here comes from sampled pairs, which are different "
            "texts whose labels differ in one concept. They show what goes with what, and no cause."
        )
    if summary["model_labelled"]:
        source = "An earlier report's zero-shot model gave the labels."
        if summary["labeller"]:
            file = "labels.csv" if summary["quoted"] else "the labels.csv that --quote writes"
            source = (
                f"The zero-shot model {summary['labeller']} gave the labels, and no person has "
                f"checked them. You can correct {file}, and run the command on that file."
            )
        warnings.append(
            f"These concepts are model-labelled: {', '.join(summary['model_labelled'])}. {source} "
            "Mistakes in the labels pass into the effects."
        )
    if summary["predicted"] and sum(count > 0 for count in summary["predicted"]) == 1:
        warnings.append("The model picks one class for every text. Only its confidence varies.")
    if summary["held_out"]:
        warnings += _proxy_warnings(summary["held_out"], summary["pairs"])
    flagged = {
        NOT_EDITED: "no edit could be made, so there is only the figure from sampled pairs",
        DISAGREE: "the proxy's average lies far from that of the model's own answers",
        LOOSE: "few texts match on all the other concepts, so those may leak into sampled pairs",
        RARE: f"one side has fewer than {FEW_TEXTS} texts",
    }
    for flag, meaning in flagged.items():
        if count := effects["flag"].str.contains(flag).sum():
            warnings.append(f"For {count} of the {len(effects)} changes, flagged below, {meaning}.")
    return warnings


def _proxy_warnings(held: HeldOut, pairs: str) -> list[str]:
    warnings = []
    controls = {"no_effect": "answering “no effect”", "average_output": "ignoring the concepts"}
    if unbeaten := [name for key, name in controls.items() if held["gains"][key]["low"] <= 0]:
        warnings.append(
            f"The proxy is not clearly better than {' or than '.join(unbeaten)}, so do not rely on "
            "its what-ifs. The concepts may matter little to this model, or the proxy may need "
            "more texts or more --steps."
        )
    if pairs == "sampled":
        warnings.append(
            "The proxy was checked only on approximate pairs. Its error on true edits is unknown."
        )
    if held["groups"] < _FEW_GROUPS:
        warnings.append(
            f"The proxy's check rests on only {held['groups']} held-out texts, so it is rough."
        )
    return warnings


def _cautions(summary: TextSummary) -> list[str]:
    cautions = [
        "This describes the model, and not the world. It does not show that the model is right.",
        "The effects hold for texts like these. The intervals allow for the choice of texts, and "
        "another --seed shows how much else is chance.",
    ]
    if summary["pairs"] == "spliced":
        cautions.append(
            "A program made the edits, from clauses of your other texts. Where one clause carries "
            "two topics, an edit can change both. With --quote, edits.csv has them all to read."
        )
    if summary["pairs"] != "human":
        cautions.append(
            "The two texts of a sampled pair differ in all that was not labelled. Whatever goes "
            "with a concept, such as its writers' tone or another topic, is credited to it there."
        )
    if summary["held_out"]:
        cautions += [
            "A what-if is the proxy's estimate. To test one, edit the text and ask the model.",
            "The word scores share out one number. They do not say what deleting a word would do.",
        ]
    return cautions

"""What a text report says in plain sentences, from the numbers of its summary."""

import numpy as np
import pandas as pd

from cpm_explain.text import verdicts
from cpm_explain.text.averages import CHANGE, DISAGREE, FEW_TEXTS, FIGURES, LOOSE, NOT_EDITED, RARE
from cpm_explain.text.inputs import ABSENT
from cpm_explain.text.summary import HeldOut, TextSummary
from cpm_explain.text.wording import Wording

MOST_STATED = 10  # of the words, patterns and topics that were found
_LARGE_GAP = 0.1  # between a concept's effect and what it goes with
_FEW_GROUPS = 30
_PAIRS = {"sampled": "approximate pairs", "spliced": "pairs", "human": "pairs of your own"}
FLAGS = {
    NOT_EDITED: "no edit could be made, so two different texts were compared",
    DISAGREE: "the proxy's average lies far from that of the model's own answers",
    LOOSE: "the texts that were compared also differ in other labels",
    RARE: f"it rests on fewer than {FEW_TEXTS} texts",
}
_COLUMNS = [*CHANGE, "class", *FIGURES, "texts", "flag", *verdicts.COLUMNS]


def title(summary: TextSummary) -> str:
    if Wording.of(summary).is_score:
        return "What moves the model's score?"
    if len(summary["classes"]) == 2:
        return f"What makes the model say “{summary['classes'][1]}”?"
    return "What moves the model's answer?"


def concept_effects(summary: TextSummary) -> pd.DataFrame:
    return pd.DataFrame(list(summary["effects"]), columns=_COLUMNS).astype(
        dict.fromkeys(FIGURES, float)
    )


def found_effects(summary: TextSummary) -> pd.DataFrame:
    """What was found, as changes from "absent" to its kind."""
    rows = [one | {"concept": one["name"], "value": one["kind"]} for one in summary["found"]]
    return pd.DataFrame(rows, columns=_COLUMNS).assign(base_value=ABSENT, flag="")


def main_effects(summary: TextSummary) -> pd.DataFrame:
    """One row for each change of a concept, the largest first."""
    return verdicts.one_class_each(concept_effects(summary), summary["output"], summary["classes"])


def leading_effects(summary: TextSummary) -> pd.DataFrame:
    """The change that each finding is about, in the order of the findings."""
    leading = verdicts.leading(main_effects(summary))
    return pd.concat([leading, found_effects(summary).head(MOST_STATED)], ignore_index=True)


def stated(summary: TextSummary) -> list[tuple[str, str]]:
    """For each of `leading_effects`, a sentence on its effect and one on the decisions."""
    wording = Wording.of(summary)
    leading = verdicts.leading(main_effects(summary))
    return [
        *((wording.effect(row), wording.flips(row)) for _, row in leading.iterrows()),
        *((wording.found(one), wording.flips(one)) for one in summary["found"][:MOST_STATED]),
    ]


def in_words(summary: TextSummary) -> TextSummary:
    """The summary, with its title and sentences filled in."""
    effects = main_effects(summary)
    findings = [" ".join(sentences) for sentences in stated(summary)]
    goes_with = [] if summary["pairs"] == "human" else _associations(effects, Wording.of(summary))
    if summary["tried"] is not None and not summary["found"]:
        findings.append(
            "No word, pattern or topic moved the model by more than chance explains. It may read "
            "rare words or whole phrases. More texts, or a larger --edits, can show those."
        )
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


def _associations(effects: pd.DataFrame, wording: Wording) -> list[str]:
    """For each concept that was not edited, or whose edits do not bear out the sampled pairs."""
    sentences = []
    edited = set(effects["concept"][effects["verdict"].notna()])
    sampled = effects[effects["in_pairs"].notna()]
    sampled = sampled.assign(at_least=np.maximum(sampled["pairs_low"], -sampled["pairs_high"]))
    firmest = sampled.sort_values("at_least", ascending=False, kind="stable")
    for _, row in firmest.drop_duplicates("concept").iterrows():
        direction = "higher" if row["in_pairs"] > 0 else "lower"
        sentence = (
            f"In sampled pairs, “{row['concept']}” {wording.step(row)} goes with "
            f"{wording.outcome(row['class'])} being {wording.amount(abs(row['in_pairs']))} "
            f"{direction}."
        )
        is_edited = row["concept"] in edited
        gap = row["at_least"] - max(abs(row["low"]), abs(row["high"]))
        if is_edited and gap > _LARGE_GAP * wording.range:
            sentences.append(
                f"{sentence} Editing it gives {wording.number(row['effect'])}, so the rest "
                "comes from whatever else differs between such texts."
            )
        elif not is_edited and row["at_least"] > wording.small:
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
        f"“{concept}” could not be edited, so its effect was not measured. {reason}"
        for concept, reason in summary["editor"]["declined"].items()
    ]
    if summary["pairs"] == "sampled":
        warnings.append(
            "No labelled concept was edited. Their figures come from sampled pairs, which are "
            "different texts whose labels differ in one concept. Those show no cause."
        )
    if summary["model_labelled"]:
        source = "A model gave the labels, for an earlier report."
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
    if count := sum(DISAGREE in flags for flags in effects["flag"]):
        warnings.append(f"For {count} of the {len(effects)} changes, {FLAGS[DISAGREE]}.")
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
            "A program made the edits, from the words of your other texts. An edit can change "
            "more than its concept. With --quote, edits.csv has them all to read."
        )
    if summary["tried"] is not None:
        cautions.append(
            "The list is not complete. A word that few texts have, or that matters only beside "
            "another, can be missed. A program made the topics and their names."
        )
    if summary["pairs"] in ("spliced", "sampled"):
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

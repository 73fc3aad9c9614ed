"""From checked texts and an open model to all that a text report says."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import plain
from cpm_explain.models.text.answers import Answers, refuse_constant
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.opening import without_path
from cpm_explain.options import Say
from cpm_explain.reports.privacy import pseudonyms
from cpm_explain.reports.summary import FORMAT_VERSION
from cpm_explain.text import findings, shown, verdicts
from cpm_explain.text.averages import CHANGE, average_effects
from cpm_explain.text.differences import aligned, differences
from cpm_explain.text.discovery import Discovered, discover
from cpm_explain.text.editing import Spliced, splice
from cpm_explain.text.inputs import MODEL_LABELLED, TextInputs, first_rows
from cpm_explain.text.made_up import Phrases
from cpm_explain.text.options import LABELLER, STEPS, TextSettings
from cpm_explain.text.pairs import COLUMNS, EDIT_COLUMNS, split_edits, split_labelled
from cpm_explain.text.summary import TextSummary
from cpm_explain.text.swaps import Swaps, swap_edits

if TYPE_CHECKING:
    from cpm_core.proxy.fitting.estimator import CausalProxy
    from cpm_explain.text.proxies import ReportProxy

_MOST_COMPARED = 500  # texts for the sampled pairs, where edits give the effects
_PAIR_COLUMNS = [*COLUMNS, "is_edit", "group", "part", "control", "is_checked"]


def analyse(
    inputs: TextInputs,
    file_name: str,
    models: list[TextModel],
    swaps: Swaps,
    settings: TextSettings,
    work: Path,
    say: Say,
) -> tuple[TextSummary, pd.DataFrame, pd.DataFrame, "CausalProxy | None"]:
    """The summary, edits, labels and proxy. A second model is compared with the first.

    `work` is a folder for whatever an interrupted run should go on from.
    """
    model = models[0]
    generator = np.random.default_rng(settings.seed)
    # One random order for everything, so that the experiments share their texts.
    texts = pd.Series(inputs.texts).iloc[generator.permutation(len(inputs.texts))].tolist()
    swapped = swap_edits(texts, swaps, settings.edits)
    labeller = settings.labeller or LABELLER
    if inputs.to_label:
        from cpm_explain.text.labels import model_labelled  # It imports transformers.

        say(f"No column labels {', '.join(inputs.to_label)}, so a zero-shot model will.")
        inputs = model_labelled(inputs, labeller, work)
    by_model = [*inputs.to_label, *inputs.labelled_earlier]
    labels = _labels_table(inputs.labels, by_model)
    if not settings.quote:
        inputs = _with_pseudonyms(inputs)

    discovered = Discovered()
    if not inputs.has_concepts:
        discovered = discover(texts, models, settings, say)
        labels = _labels_table(discovered.labels, list(discovered.labels))
    kind, own, spliced = _concept_pairs(inputs, texts, model, settings, generator, say)
    if clash := set(swaps) & set(own["concept"]):
        raise InputError(f"{min(clash)!r} is both a concept and a swap. Rename the swap.")
    phrases = None
    # Each call to an endpoint may cost money, so none is spent on a made-up text.
    if settings.examples and len(own) and not (settings.endpoint or settings.quote):
        phrases = Phrases(own, inputs.texts, kind == "human")
    groups = pd.factorize(swapped["text"])[0]
    pairs = pd.concat([own, swapped.assign(exact=True, is_edit=True, group=groups)])
    pairs = pairs.reindex(columns=_PAIR_COLUMNS).astype({"is_edit": bool, "group": int})
    pairs = pairs.assign(is_checked=pairs["is_checked"].eq(True)).reset_index(drop=True)

    answers = model.ask([*pairs["text"], *pairs["counterfactual"]])
    refuse_constant(answers)
    pairs = answers.answered(pairs)
    edits = pairs[pairs["is_edit"]]
    proxy = None
    if settings.proxy and model.cache:
        from cpm_explain.text.proxies import report_proxy

        steps = settings.steps or STEPS[kind]
        proxy = report_proxy(
            model, pairs.dropna(subset="part"), inputs.labels, steps, settings, work, say
        )
    asked = [text for text in texts if text in answers.table.index]
    names = _class_names(answers, asked, settings)
    answers = answers.renamed(names, list(names.values()))
    effects = _effects(pairs, answers, proxy, set(swaps), generator)

    editor = spliced.editor
    summary: TextSummary = {
        "title": "",
        "run": "",
        "quoted": settings.quote,
        "format_version": FORMAT_VERSION,
        "command": "explain text",
        "file": file_name,
        "model": model.name,
        "rows": inputs.rows,
        "texts": len(texts),
        "output": answers.kind,
        "output_range": float(np.ptp(answers.of(asked), axis=0).max()),
        "classes": answers.classes,
        "predicted": answers.predicted(asked),
        "concepts": _value_counts(inputs, own),
        "model_labelled": by_model,
        "labeller": without_path(labeller) if inputs.to_label else None,
        "pairs": kind,
        "edits": len(edits) + len(discovered.edits),
        "editor": {
            "encoder": without_path(settings.encoder) if editor else None,
            "accuracy": editor.accuracy_ if editor else {},
            "declined": spliced.declined,
        },
        "seed": settings.seed,
        "training_pairs": len(proxy.train) if proxy else None,
        "method": settings.method if proxy else None,
        "steps": proxy.fit.history.steps if proxy else None,
        "held_out": plain(proxy.held_out()) if proxy else None,
        "examples": [],
        "effects": plain(effects.to_dict("records")),
        "swaps": list(swaps),
        "found": [one | {"class": names[one["class"]]} for one in discovered.found],
        "tried": None if inputs.has_concepts else discovered.tried,
        "against": models[1].name if models[1:] else None,
        "differences": [],
        "notes": [*inputs.notes, *spliced.notes, *discovered.notes],
        "findings": [],
        "goes_with": [],
        "warnings": [],
        "cautions": [],
        "shown_edits": [],
    }
    if settings.proxy and not proxy:
        summary["notes"].append("No proxy was trained: that needs a supported transformer.")
    summary = findings.in_words(summary)
    edits = pd.concat([edits, discovered.edits], ignore_index=True)
    edits = edits.reindex(columns=[*EDIT_COLUMNS, "sign"])
    table = _edits_table(edits, {"": answers})
    for other in models[1:]:
        theirs = other.ask([*asked, *edits["text"], *edits["counterfactual"]])
        ours, theirs = _comparable(model.ask([]), theirs, names, asked, settings)
        summary["differences"] = differences(asked, edits, ours, theirs, summary)
        table = _edits_table(edits, {"": ours, "against, ": theirs})

    illustrator = shown.Illustrator(model, names, edits, phrases, settings)
    summary["examples"] = illustrator.chosen(inputs.chosen, inputs.labels, editor, swaps)
    if settings.examples:
        # A function may fail on texts unlike the file's. The report then does without examples.
        summary["shown_edits"] = [[] for _ in findings.stated(summary)]
        with suppress(InputError):
            summary["shown_edits"] = illustrator.edits(findings.leading_effects(summary))
            summary["examples"] = summary["examples"] or illustrator.examples(inputs.labels, proxy)
    summary["warnings"] += [warning for one in models for warning in one.warnings]
    return plain(summary), table, labels, proxy.estimator if proxy else None


def _concept_pairs(
    inputs: TextInputs,
    texts: list[str],
    model: TextModel,
    settings: TextSettings,
    generator: np.random.Generator,
    say: Say,
) -> tuple[str, pd.DataFrame, Spliced]:
    """Where the edits of the user's concepts come from, those edits, and any sampled pairs."""
    if not inputs.has_concepts:
        return "found", pd.DataFrame(columns=_PAIR_COLUMNS), Spliced()
    if inputs.edits is not None:
        return "human", split_edits(inputs.edits, generator), Spliced()
    labels = inputs.labels.loc[texts]
    spliced = Spliced() if settings.pairs == "sampled" else splice(labels, model, settings, say)
    if spliced.edits.empty:
        return "sampled", split_labelled(labels, generator), spliced
    if not (settings.proxy or spliced.declined):
        is_compared = labels.index.isin(spliced.edits["text"])
        is_compared[first_rows(labels, [[name] for name in labels], _MOST_COMPARED)] = True
        labels = labels[is_compared]
    return "spliced", split_labelled(labels, generator, spliced.edits), spliced


def _effects(
    pairs: pd.DataFrame,
    answers: Answers,
    proxy: "ReportProxy | None",
    swaps: set[str],
    generator: np.random.Generator,
) -> pd.DataFrame:
    """The rows of effects.csv. The proxy knows nothing of the swaps."""
    is_swap = pairs["concept"].isin(swaps)
    parts = [(pairs[~is_swap], proxy.mean_effects if proxy else None), (pairs[is_swap], None)]
    tables = [
        average_effects(some, answers.changes, estimate, answers.classes, generator)
        for some, estimate in parts
        if len(some)
    ]
    if not tables:
        return pd.DataFrame()
    table = pd.concat(tables)
    table.loc[table["concept"].isin(swaps).to_numpy(), ["in_pairs", "pairs_low", "pairs_high"]] = (
        np.nan
    )
    judged = verdicts.judged(pairs[pairs["is_edit"]], answers).drop(columns=["effect", "margin"])
    return table.merge(judged, "left", [*CHANGE, "class"]).round(4)


def _with_pseudonyms(inputs: TextInputs) -> TextInputs:
    """Rare values and concepts are renamed at the start, so that not even the proxy names them."""
    labels = inputs.labels.copy()
    for name in set(labels) - set(inputs.to_label):
        counts = labels[name].value_counts()
        labels[name] = labels[name].replace(pseudonyms(counts.to_dict(), "value"))
    if inputs.edits is None:
        return replace(inputs, labels=labels)
    edits = inputs.edits.copy()
    sides = ["base_value", "value"]
    for _, some in edits.groupby("concept"):
        counts = some.melt("text", sides, value_name="name").groupby("name")["text"].nunique()
        edits.loc[some.index, sides] = some[sides].replace(pseudonyms(counts.to_dict(), "value"))
    counts = edits.groupby("concept")["text"].nunique()
    edits["concept"] = edits["concept"].replace(pseudonyms(counts.to_dict(), "concept"))
    return replace(inputs, edits=edits)


def _class_names(answers: Answers, texts: list[str], settings: TextSettings) -> dict[str, str]:
    """A model that answers in words may take a rare one from the text, so that gets a pseudonym."""
    table = answers.table[answers.table.index.isin(texts)]
    is_words = table.shape[1] > 2 and table.isin([0, 1]).all(axis=None)
    hides = is_words and not (settings.quote or settings.classes)
    rare = pseudonyms(table.sum().to_dict(), "class") if hides else {}
    return {name: rare.get(name, name) for name in answers.classes}


def _comparable(
    ours: Answers, theirs: Answers, names: dict[str, str], texts: list[str], settings: TextSettings
) -> tuple[Answers, Answers]:
    """With the same classes, under the names that the report gives them."""
    ours, theirs = aligned(ours, theirs)
    hidden = _class_names(theirs, texts, settings)
    names = {own: new if new == own else f"other {new}" for own, new in hidden.items()} | names
    classes = list(names.values())
    return ours.renamed(names, classes), theirs.renamed(names, classes)


def _value_counts(inputs: TextInputs, pairs: pd.DataFrame) -> dict[str, dict[str, int]]:
    """How many texts have each value of each concept."""
    if inputs.edits is None:
        return {name: inputs.labels[name].value_counts().to_dict() for name in inputs.labels}
    sides = [["text", "base_value"], ["counterfactual", "value"]]
    both = pd.concat(pairs[["concept", *side]].set_axis(range(3), axis=1) for side in sides)
    counts = both.groupby([0, 2])[1].nunique()
    return {name: counts[name].to_dict() for name in pairs["concept"].unique()}


def _edits_table(edits: pd.DataFrame, answers: dict[str, Answers]) -> pd.DataFrame:
    """`answers` has each model's, by the start of its columns' names."""
    table = edits[["text", "counterfactual", "concept", "value", "base_value"]]
    sides = [
        own.table.reindex(table[column]).add_prefix(f"{whose}{side}: ").set_axis(table.index)
        for whose, own in answers.items()
        for side, column in (("before", "text"), ("after", "counterfactual"))
    ]
    table = table.rename(columns={"counterfactual": "edited"})
    return pd.concat([table, *sides], axis=1).round(4)


def _labels_table(labels: pd.DataFrame, by_model: list[str]) -> pd.DataFrame:
    return labels.reset_index(names="text").assign(**{MODEL_LABELLED: ", ".join(by_model)})

"""From checked texts and an open model to all that a text report says."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.files import digest
from cpm_core.proxy.fitting.estimator import CausalProxy
from cpm_explain.checkpoint import FileCheckpoint
from cpm_explain.models.text.answers import Answers, refuse_constant
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.opening import without_path
from cpm_explain.options import Say
from cpm_explain.reports.privacy import pseudonyms
from cpm_explain.reports.summary import FORMAT_VERSION, as_stored
from cpm_explain.text import findings
from cpm_explain.text.averages import CHANGE, average_effects
from cpm_explain.text.examples import example, held_out_texts
from cpm_explain.text.inputs import MODEL_LABELLED, TextInputs
from cpm_explain.text.labels import model_labelled
from cpm_explain.text.made_up import Phrases
from cpm_explain.text.options import LABELLER, STEPS, TextSettings
from cpm_explain.text.pairs import TRAIN, for_proxy, split_edits, split_labelled
from cpm_explain.text.proxies import ReportProxy, train_proxy
from cpm_explain.text.splicing import Spliced, splice
from cpm_explain.text.summary import TextSummary

_SMALL_MISS = 0.05  # A made-up edit that misses the effect by more, and by its size, is not shown.


def analyse(
    inputs: TextInputs,
    file_name: str,
    model: TextModel,
    settings: TextSettings,
    work: Path,
    say: Say,
) -> tuple[TextSummary, pd.DataFrame, pd.DataFrame, pd.DataFrame, CausalProxy | None]:
    """The summary, effects, edits, labels and proxy.

    `work` is a folder for whatever an interrupted run should go on from.
    """
    generator = np.random.default_rng(settings.seed)
    labeller = settings.labeller or LABELLER
    if inputs.to_label:
        say(f"No column labels {', '.join(inputs.to_label)}, so a zero-shot model will.")
        inputs = model_labelled(inputs, labeller, work)
    own_labels = inputs.labels
    if not settings.quote:
        inputs = _with_pseudonyms(inputs)
    spliced = Spliced()
    if inputs.edits is not None:
        kind = "human"
        pairs = split_edits(inputs.edits, generator)
    else:
        if settings.pairs != "sampled":
            say("Editing the texts.")
            spliced = splice(inputs.labels, model.limit, settings)
        kind = "spliced" if len(spliced.edits) else "sampled"
        pairs = split_labelled(inputs.labels, generator, spliced.edits)
    edits = pairs[pairs["is_edit"]]
    phrases = None
    made_up = edits.iloc[:0]
    # Each call to an endpoint may cost money, so none is spent on a made-up text.
    is_illustrated = settings.examples and not settings.endpoint and (len(edits) or model.cache)
    if is_illustrated and not settings.quote:
        phrases = Phrases(pairs, inputs.texts, kind == "human")
        made_up = phrases.edits(edits[CHANGE].fillna("").drop_duplicates())

    answers = _ask(model, [*inputs.texts, *edits["counterfactual"]], made_up)
    refuse_constant(answers)
    pairs = answers.answered(pairs)
    edits = pairs[pairs["is_edit"]]
    proxy = _proxy(model, pairs, inputs.labels, settings, settings.steps or STEPS[kind], work, say)
    estimate = (lambda asked: proxy.mean_effects(_as_read(asked, model))) if proxy else None
    classes = _class_names(answers, inputs.texts, settings)
    effects = average_effects(pairs, answers.changes, estimate, classes, generator).round(4)
    texts = phrases.texts(settings.examples, generator) if phrases else {}
    if proxy and settings.quote:
        texts = held_out_texts(proxy, inputs.labels, settings.examples, generator)

    outputs = answers.table[answers.table.index.isin(inputs.texts)].to_numpy()
    summary: TextSummary = {
        "title": "",
        "run": "",
        "quoted": settings.quote,
        "format_version": FORMAT_VERSION,
        "command": "explain text",
        "file": file_name,
        "model": model.name,
        "rows": inputs.rows,
        "texts": len(inputs.texts),
        "output": answers.kind,
        "output_range": float(np.ptp(outputs, axis=0).max()),
        "classes": classes,
        "predicted": answers.predicted(inputs.texts),
        "concepts": _value_counts(inputs, pairs),
        "model_labelled": [*inputs.to_label, *inputs.labelled_earlier],
        "labeller": without_path(labeller) if inputs.to_label else None,
        "pairs": kind,
        "edits": len(edits),
        "editor": {
            "encoder": without_path(settings.encoder) if spliced.accuracy else None,
            "accuracy": spliced.accuracy,
            "declined": spliced.declined,
        },
        "seed": settings.seed,
        "training_pairs": len(proxy.train) if proxy else None,
        "method": settings.method if proxy else None,
        "steps": proxy.fit.history.steps if proxy else None,
        "held_out": as_stored(proxy.held_out()) if proxy else None,
        "examples": [example(proxy, text, texts[text]) for text in texts] if proxy else [],
        "effects": as_stored(effects.to_dict("records")),
        "notes": [*inputs.notes, *spliced.notes],
        "findings": [],
        "goes_with": [],
        "warnings": [],
        "cautions": [],
        "shown_edits": [],
    }
    summary = findings.in_words(summary)
    summary["warnings"] += model.warnings
    if settings.examples:
        to_show = edits if settings.quote else made_up
        summary["shown_edits"] = _shown_edits(summary, to_show, answers)
    return (
        as_stored(summary),
        effects,
        _edits_table(edits, answers),
        _labels_table(own_labels, summary["model_labelled"]),
        proxy.estimator if proxy else None,
    )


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


def _ask(model: TextModel, texts: list[str], made_up: pd.DataFrame) -> Answers:
    """A function may fail on texts unlike the file's. The report then does without made-up ones."""
    extra = [*made_up["text"], *made_up["counterfactual"]]
    try:
        return model.ask(list(dict.fromkeys(extra + texts)))
    except InputError:
        if not extra:
            raise
    return model.ask(list(dict.fromkeys(texts)))


def _class_names(answers: Answers, texts: list[str], settings: TextSettings) -> list[str]:
    """A model that answers in words may take a rare one from the text, so that gets a pseudonym."""
    table = answers.table[answers.table.index.isin(texts)]
    is_words = table.shape[1] > 2 and table.isin([0, 1]).all(axis=None)
    hides = is_words and not (settings.quote or settings.classes)
    rare = pseudonyms(table.sum().to_dict(), "class") if hides else {}
    return [rare.get(name, name) for name in answers.classes]


def _as_read(pairs: pd.DataFrame, model: TextModel) -> pd.DataFrame:
    """The pairs with each long text cut, as the model reads it."""
    assert model.limit is not None
    texts = {*pairs["text"], *pairs["counterfactual"]}
    cut = {text: model.limit.cut(text) for text in texts}
    return pairs.assign(
        text=pairs["text"].map(cut), counterfactual=pairs["counterfactual"].map(cut)
    )


def _proxy(
    model: TextModel,
    pairs: pd.DataFrame,
    labels: pd.DataFrame,
    settings: TextSettings,
    steps: int,
    work: Path,
    say: Say,
) -> ReportProxy | None:
    if model.cache is None:
        return None
    pairs = _as_read(for_proxy(pairs), model)
    train = pairs[pairs["part"] == TRAIN]
    say(f"Training a proxy on {len(train):,} pairs of {train['text'].nunique():,} texts.")
    key = digest(train[["counterfactual", "concept", "value"]].to_numpy().tolist())
    checkpoint = FileCheckpoint(work / "checkpoint.pt", key)
    return train_proxy(
        model.cache, pairs, labels, settings.method, steps, settings.seed, checkpoint
    )


def _value_counts(inputs: TextInputs, pairs: pd.DataFrame) -> dict[str, dict[str, int]]:
    """How many texts have each value of each concept."""
    if inputs.edits is None:
        return {name: inputs.labels[name].value_counts().to_dict() for name in inputs.labels}
    counts = pairs.groupby(["concept", "value"])["counterfactual"].nunique()
    return {name: counts[name].to_dict() for name in pairs["concept"].unique()}


def _shown_edits(summary: TextSummary, edits: pd.DataFrame, answers: Answers) -> list[list[Any]]:
    """For each concept's finding, the made-up edit that is most like it.

    Of real edits, the median and the strongest, among the shorter texts.
    """
    edits = edits.fillna({"base_value": ""}).rename(columns={"counterfactual": "edited"})
    shown = []
    for _, row in findings.leading_effects(summary).iterrows():
        some = edits.loc[(edits[CHANGE] == row[CHANGE]).all(axis=1), ["text", "edited", *CHANGE]]
        column = answers.table.iloc[:, summary["classes"].index(row["class"])]
        before, after = (column.reindex(some[side]).to_numpy() for side in ("text", "edited"))
        some = some.assign(before=before, after=after, **{"class": row["class"]}).dropna()
        moves = some["after"] - some["before"]
        if summary["quoted"]:
            lengths = some["text"].str.len()
            moves = moves[lengths <= lengths.median()] * (-1 if row["effect"] < 0 else 1)
            ranked = some.loc[moves.sort_values(kind="stable").index]
            chosen = ranked.iloc[[len(ranked) // 2, -1]].assign(which=["typical", "strongest"])
        else:
            misses = (moves - row["effect"]).abs().sort_values(kind="stable")
            nearest = misses.index[misses < max(abs(row["effect"]), _SMALL_MISS)][:1]
            chosen = some.loc[nearest].assign(which="made up")
        shown.append(chosen.drop_duplicates("edited").to_dict("records"))
    return shown


def _edits_table(edits: pd.DataFrame, answers: Answers) -> pd.DataFrame:
    table = edits[["text", "counterfactual", "concept", "value", "base_value"]]
    sides = [
        answers.table.loc[table[column]].add_prefix(prefix).set_axis(table.index).round(4)
        for prefix, column in (("before: ", "text"), ("after: ", "counterfactual"))
    ]
    table = table.rename(columns={"counterfactual": "edited"})
    return pd.concat([table, *sides], axis=1).reset_index(drop=True)


def _labels_table(labels: pd.DataFrame, by_model: list[str]) -> pd.DataFrame:
    return labels.reset_index(names="text").assign(**{MODEL_LABELLED: ", ".join(by_model)})

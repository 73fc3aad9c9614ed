"""From checked texts and an open model to all that a text report says."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.files import digest
from cpm_core.proxy.fitting.estimator import CausalProxy
from cpm_explain.checkpoint import FileCheckpoint
from cpm_explain.models.text.answers import CLASSES, Answers, refuse_constant
from cpm_explain.models.text.model import TextModel
from cpm_explain.models.text.opening import without_path
from cpm_explain.options import Say
from cpm_explain.reports.summary import FORMAT_VERSION, as_stored
from cpm_explain.text import findings
from cpm_explain.text.averages import CHANGE, average_effects
from cpm_explain.text.examples import examples
from cpm_explain.text.inputs import MODEL_LABELLED, TextInputs
from cpm_explain.text.labels import model_labelled
from cpm_explain.text.options import LABELLER, STEPS, TextSettings
from cpm_explain.text.pairs import TRAIN, for_proxy, split_edits, split_labelled
from cpm_explain.text.proxies import ReportProxy, train_proxy
from cpm_explain.text.splicing import Spliced, splice
from cpm_explain.text.summary import TextSummary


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

    answers = model.ask(list(dict.fromkeys([*inputs.texts, *edits["counterfactual"]])))
    refuse_constant(answers)
    proxy = _proxy(model, pairs, inputs.labels, settings, settings.steps or STEPS[kind], work, say)
    estimate = (lambda asked: proxy.mean_effects(_as_read(asked, model))) if proxy else None
    effects = average_effects(pairs, answers.changes, estimate, answers.classes, generator).round(4)

    outputs = answers.of(inputs.texts)
    predicted = np.bincount(outputs.argmax(axis=1), minlength=outputs.shape[1]).tolist()
    summary: TextSummary = {
        "title": "",
        "run": "",
        "format_version": FORMAT_VERSION,
        "command": "explain text",
        "file": file_name,
        "model": model.name,
        "rows": inputs.rows,
        "texts": len(inputs.texts),
        "output": answers.kind,
        "output_range": float(np.ptp(outputs, axis=0).max()),
        "classes": answers.classes,
        "predicted": predicted if answers.kind == CLASSES else None,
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
        "examples": examples(proxy, inputs.labels, settings.examples, generator) if proxy else [],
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
    summary["shown_edits"] = _shown_edits(summary, edits, answers) if settings.examples else []
    return (
        as_stored(summary),
        effects,
        _edits_table(edits, answers),
        _labels_table(inputs.labels, summary["model_labelled"]),
        proxy.estimator if proxy else None,
    )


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
    checkpoint = FileCheckpoint(work / "checkpoint.pt", digest(train["counterfactual"].tolist()))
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
    """For each concept's finding, the median edit and the strongest, among the shorter texts."""
    by_change = dict(iter(edits.fillna({"base_value": ""}).groupby(CHANGE)))
    shown = []
    for _, row in findings.leading_effects(summary).iterrows():
        some = by_change[tuple(row[CHANGE])]
        lengths = some["text"].str.len()
        some = some[lengths <= lengths.median()]
        column = answers.table[row["class"]]
        table = pd.DataFrame(
            {
                "text": some["text"],
                "edited": some["counterfactual"],
                "class": row["class"],
                "before": some["text"].map(column),
                "after": some["counterfactual"].map(column),
            }
        )
        moves = (table["after"] - table["before"]) * (-1 if row["effect"] < 0 else 1)
        ranked = table.iloc[moves.to_numpy().argsort(kind="stable")]
        chosen = ranked.iloc[[len(ranked) // 2, -1]].assign(which=["typical", "strongest"])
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

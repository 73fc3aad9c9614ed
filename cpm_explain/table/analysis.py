"""Run CMIC on a user's table, and gather all that the report shows as plain data."""

import math
import warnings
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic import CMIC
from cpm_core.cmic.fitting.storage import graph_to_json
from cpm_core.cmic.predictions import OutputType
from cpm_core.errors import InputError
from cpm_core.files import plain
from cpm_core.names import cell_text
from cpm_explain.options import Say
from cpm_explain.reading.source import Source
from cpm_explain.reading.user_files import label_key
from cpm_explain.reports.privacy import FEWEST_ROWS, pseudonyms
from cpm_explain.reports.summary import FORMAT_VERSION
from cpm_explain.table import rows, sentences
from cpm_explain.table.curves import curve_of
from cpm_explain.table.drivers import drivers, own_shares
from cpm_explain.table.findings import Topic, findings, topics
from cpm_explain.table.inputs import Given, TableInputs, inputs_without_outcomes
from cpm_explain.table.masking import Mask
from cpm_explain.table.options import MAX_CONCEPTS, TableSettings
from cpm_explain.table.own_concepts import OwnConcepts
from cpm_explain.table.protected import group_gaps, protected_groups
from cpm_explain.table.review import review
from cpm_explain.table.search import search_in_words
from cpm_explain.table.summary import Curve, Edit, Effect, Measure, TableSummary

_USUAL_CONCEPTS = (12, 20)  # Two for each class within these limits, but at least one.
_MANY_CLASSES = 5  # Beyond this, a logistic fit for each class makes the graph too slow.
_CELLS_SEARCHED = 500_000
_ROWS_SEARCHED = (3000, 20_000)  # at least, and at most
_ROWS_CHECKED_FOR_LEAKS = 5000


def analyse(
    source: Source,
    model: Given,
    against: Given,
    own: OwnConcepts,
    settings: TableSettings,
    say: Say,
) -> tuple[TableSummary, pd.DataFrame, pd.DataFrame]:
    """The summary, the table of effects, and the edits that the effects were measured on."""
    with warnings.catch_warnings(action="ignore"):  # The notes say what CMIC warns of.
        also = [*own.columns(), *rows.fixed_in_file(source, settings)]
        inputs, settings = inputs_without_outcomes(source, model, against, settings, also)
        fixed = rows.fixed_columns(source, inputs, settings)
        lines = _lines_asked_for(inputs, settings, source)
        rules = own.rules(inputs.X)
        groups = protected_groups(settings.protected or [], source, inputs, own)
        say(f"Finding concepts in {len(inputs.X):,} rows and {inputs.X.shape[1]} columns.")
        cmic = _fit_cmic(inputs, rules, own.roots, settings)
        largest_first = drivers(inputs, settings.seed, cmic.unread_)
        members = cmic.transform(inputs.X).astype(bool)
        mask = _mask(cmic, source, inputs, settings)
        reviewed = review(source, inputs, against, mask, settings)
        shown = rows.ShownRows(cmic, mask, members, settings.quote)
        examples = shown.examples(lines, fixed, largest_first, settings)
        meanings = {
            name: mask.own_rule(own.texts[name], rule) if name in own.texts else mask.rule(rule)
            for name, rule in cmic.concepts_.meanings.items()
        }
        effects = cmic.effects_.assign(meaning=cmic.effects_["concept"].map(meanings))
        edits = rows.edits_table(cmic, inputs)
        described = [
            _described(row, mask, members, edits, shown.edit(row) if settings.examples else None)
            for row in effects.to_dict("records")
        ]
        _add_own_shares(described, cmic, mask, settings.seed)
        protected, small_groups = group_gaps(groups, inputs, settings.seed)
        leaking_columns = [] if inputs.about["source"] == "model" else _leaking_columns(inputs)

    effects["outcome"] = [row["outcome"] for row in described]
    summary: TableSummary = {
        "title": "",
        "findings": [],
        "run": "",
        "quoted": settings.quote,
        "format_version": FORMAT_VERSION,
        "command": "explain table",
        "version": version("cpm-core"),
        "file": source.about,
        "rows": len(source.file.cells),
        "rows_explained": len(inputs.X),
        "row_name": "line" if source.is_file else "row",
        "seed": settings.seed,
        "model": inputs.about,
        "by_experiment": inputs.model is not None,
        "outcome_name": _outcome_name(source, settings),
        "output": "number" if inputs.numeric else "classes",
        "measure": _measure(inputs, mask),
        "classes": list(map(mask.answer, cmic.classes_)),
        "predictions": _distribution(inputs, mask),
        "completeness": cmic.completeness_,
        "completeness_measure": "R²" if inputs.numeric else "AUC",
        "search": search_in_words(cmic.search_),
        "drivers": largest_first,
        "effects": described,
        "curves": [],
        "own_concepts": {name: meanings[name] for name in own.texts},
        "roots": own.roots,
        "protected": protected,
        "graph": graph_to_json(cmic.graph_),
        "examples": examples,
        **reviewed,
        "columns": inputs.columns,
        "may_be_codes": inputs.may_be_codes,
        "leaking_columns": leaking_columns,
        "input_warnings": [],
        "notes": [*inputs.notes, *small_groups, *cmic.notes_],
    }
    summary = plain(summary)
    stated = topics(summary)
    with warnings.catch_warnings(action="ignore"):
        curves = _with_curves(stated, mask, OutputType(cmic.classes_), settings.seed)
    summary |= {"title": sentences.title(summary), "curves": plain(curves)}
    summary["findings"] = plain(findings(stated, summary))
    return summary, effects, edits


def _lines_asked_for(inputs: TableInputs, settings: TableSettings, source: Source) -> list[Any]:
    index = inputs.X.index
    lines = list(dict.fromkeys(settings.row or ()))
    if absent := [line for line in lines if line not in index]:
        if not source.is_file:
            raise InputError(f"No row is labelled {absent[0]!r}. Give labels from the index.")
        raise InputError(
            f"No row on line {absent[0]} is explained. Give --row a line number of the file, "
            f"from {index[0]} to {index[-1]}."
        )
    return lines


def _fit_cmic(
    inputs: TableInputs, rules: dict[str, Any], roots: list[str], settings: TableSettings
) -> CMIC:
    classes = 0 if inputs.numeric else inputs.predictions.nunique()
    usual_concepts = min(max(int(np.clip(2 * classes, *_USUAL_CONCEPTS)), classes), MAX_CONCEPTS)
    return CMIC(
        inputs.model,
        output="number" if inputs.numeric else "classes",
        max_concepts=usual_concepts if settings.max_concepts is None else settings.max_concepts,
        extra_concepts=rules or None,
        graph_score="bic" if classes > _MANY_CLASSES else "logistic",
        roots=roots,
        together=inputs.together,
        max_rows=int(np.clip(_CELLS_SEARCHED // inputs.X.shape[1], *_ROWS_SEARCHED)),
        random_state=settings.seed,
    ).fit(inputs.X, inputs.predictions if inputs.model is None else None)


def _mask(cmic: CMIC, source: Source, inputs: TableInputs, settings: TableSettings) -> Mask:
    names = list(dict.fromkeys(name for columns in cmic.effects_["columns"] for name in columns))
    if settings.quote:
        return Mask(inputs, names, 1, {})
    return Mask(inputs, names, FEWEST_ROWS, _rare_classes(source, inputs, settings))


def _rare_classes(source: Source, inputs: TableInputs, settings: TableSettings) -> dict[Any, str]:
    """Pseudonyms. A class from --class, or one of a user's model's two, is no row's secret."""
    output = inputs.output
    counts = {} if output.of_class is None else {output.of_class: 0}
    if not inputs.numeric:
        counts |= inputs.predictions.value_counts().rename(output.spell).to_dict()
    is_own_model = inputs.about["source"] == "model"
    is_unnamed = inputs.model is None and output.uses_probability  # Its class is just "yes".
    if settings.class_ is not None or is_unnamed or (is_own_model and len(counts) <= 2):
        return {}
    if counts and not is_own_model:  # A fitted model may seldom give a class that many rows have.
        cells = source.file.labels(inputs.about["name"]).value_counts().rename(label_key)
        counts = {c: max(n, cells.get(label_key(cell_text(c)), 0)) for c, n in counts.items()}
    return pseudonyms(counts, "class")


def _measure(inputs: TableInputs, mask: Mask) -> Measure:
    output = inputs.output
    labels = inputs.labels
    return {
        "output": output.kind,
        "class": mask.classes.get(output.of_class, output.of_class),
        "threshold": output.threshold,
        "because_rare": output.because_rare,
        "label_share": None if labels is None else (labels == output.of_class).mean(),
    }


def _distribution(inputs: TableInputs, mask: Mask) -> dict[str, float]:
    """Each class's share of the predictions, or a number's mean and usual range."""
    values = inputs.predictions
    if inputs.numeric:
        low, high = values.quantile([0.05, 0.95])
        if high > low:  # Rounded as the page rounds them, since each may be one row's answer.
            digits = 2 - math.floor(math.log10(high - low))
            low, high = round(low, digits), round(high, digits)
        return {"mean": values.mean(), "low": low, "high": high}
    shares = values.value_counts(normalize=True)
    return {str(mask.answer(name)): share for name, share in shares.items() if share}


def _described(
    effect: dict, mask: Mask, members: pd.DataFrame, edits: pd.DataFrame, edit: Edit | None
) -> Effect:
    """Add the mean prediction on each side of the concept, unadjusted, and one of its edits."""
    inputs = mask.inputs
    values = inputs.predictions if inputs.numeric else inputs.predictions == effect["outcome"]
    has = members[effect["concept"]]
    own_edits = edits[edits["concept"] == effect["concept"]]
    added = {
        "outcome": mask.answer(effect["outcome"]),
        "mean_with": values[has].mean(),
        "mean_without": values[~has].mean(),
        "own_share": None,
        "edits": (own_edits["line"] != own_edits["donor_line"]).sum(),
        "edits_tried": len(own_edits),
        "example": None if pd.isna(effect["example"]) else effect["example"],
        "edit": edit,
    }
    return plain(effect | added)


def _add_own_shares(effects: list[Effect], cmic: CMIC, mask: Mask, seed: int) -> None:
    output = OutputType(cmic.classes_)
    shares = {
        name: own_shares(mask.inputs, cmic.concepts_.meanings[name], output, seed)
        for name in {row["concept"] for row in effects if row["shape"] == "interaction"}
    }
    for row, outcome in zip(effects, cmic.effects_["outcome"], strict=True):
        row["own_share"] = shares.get(row["concept"], {}).get(outcome)


def _outcome_name(source: Source, settings: TableSettings) -> str | None:
    """What the model predicts, if a column says so."""
    names = (settings.target, settings.truth, settings.prediction)
    return next((source.column(name) for name in names if name is not None), None)


def _with_curves(stated: list[Topic], mask: Mask, output: OutputType, seed: int) -> list[Curve]:
    """Give a curve to each topic that needs one, and return them."""
    outcomes = {plain(mask.answer(name)): name for name in output.names}
    for topic in (topic for topic in stated if topic.is_graded):
        assert topic.driver is not None
        rule = topic.rule
        lead = mask.inputs.together.groups[topic.driver["columns"][0]].lead[0]
        name = rule["columns"][0] if rule else str(lead)
        topic.curve = curve_of(mask, name, output, rule and outcomes[rule["outcome"]], seed)
        if topic.curve and rule:
            topic.curve["concept"] = rule["concept"]
    return [topic.curve for topic in stated if topic.curve]


def _leaking_columns(inputs: TableInputs) -> list[str]:
    """Columns that alone all but repeat the predictions, as a score or the true answer would."""
    predictions = inputs.predictions.head(_ROWS_CHECKED_FOR_LEAKS)
    columns = inputs.X.head(_ROWS_CHECKED_FOR_LEAKS).items()
    return [str(name) for name, cells in columns if _repeats(cells, predictions, inputs.numeric)]


def _repeats(column: pd.Series, predictions: pd.Series, numeric: bool) -> bool:
    has_numbers = column.dtype.kind in "iuf"
    if numeric:
        return has_numbers and abs(column.corr(predictions, "spearman")) > 0.98
    rows = len(column)
    if has_numbers and column.nunique() > 50:
        column = column.rank() * min(100, rows // 10) // rows  # Bins of equally many rows.
    counts = pd.crosstab(column, predictions)
    errors = rows - counts.max(axis=1).sum()
    errors_without_it = rows - predictions.value_counts().max()
    return len(counts) <= rows / 5 and errors <= 0.05 * errors_without_it

"""From a user's file to texts, their concept labels, and their edits if the file has any."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import choose, fold
from cpm_explain.options import MAX_EXAMPLES
from cpm_explain.reading.categories import usual_spellings
from cpm_explain.reading.user_files import UserFile
from cpm_explain.reports.folder import without_formula_guards
from cpm_explain.text.options import MAX_TEXTS, MAX_TEXTS_TO_LABEL, MIN_TEXTS, TextSettings

ABSENT = "absent"
EDITED = "edited"
MODEL_LABELLED = "model_labelled"  # the column of labels.csv that names such concepts
MIN_EDITS = 30
MAX_CONCEPTS = 20
MAX_VALUES = 20
_SAMPLED_FIRST = 30  # texts of each value, so that sampling loses no rare one


@dataclass(frozen=True)
class TextInputs:
    """`labels` is indexed by text, with a column for each concept that the file labels.

    `edits` has `text`, `counterfactual`, `concept`, `base_value` and `value`. `to_label` has the
    values, if any were given, of each concept that a zero-shot model is to label.
    `labelled_earlier` are the concepts that such a model labelled for an earlier report.
    """

    rows: int
    lines: dict[str, int]  # where each text first stands in the file
    labels: pd.DataFrame
    edits: pd.DataFrame | None = None
    to_label: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    labelled_earlier: tuple[str, ...] = ()
    chosen: dict[Any, str] = field(default_factory=dict)  # the texts that --row names, by line

    @property
    def has_concepts(self) -> bool:
        return self.edits is not None or bool(self.labels.shape[1] or self.to_label)

    @property
    def texts(self) -> list[str]:
        if self.edits is None:
            return list(self.labels.index)
        return list(dict.fromkeys([*self.edits["text"], *self.edits["counterfactual"]]))

    def with_notes(self, *notes: str) -> TextInputs:
        return replace(self, notes=(*self.notes, *notes))

    def without(self, texts: Collection[str]) -> TextInputs:
        labels = self.labels[~self.labels.index.isin(texts)]
        edits = self.edits
        if edits is not None:
            edits = edits[~(edits["text"].isin(texts) | edits["counterfactual"].isin(texts))]
        return replace(self, labels=labels, edits=edits).checked()

    def checked(self) -> TextInputs:
        """These inputs, if they are enough for a report."""
        if self.edits is not None and len(self.edits) < MIN_EDITS:
            raise InputError(
                f"There are too few pairs: {len(self.edits)} rows have a text and a different "
                f"counterfactual, and a report needs at least {MIN_EDITS}. Add more."
            )
        if self.edits is None and len(self.labels) < MIN_TEXTS:
            raise InputError(
                f"There are too few rows: {len(self.labels)} distinct texts can be used, and a "
                f"report needs at least {MIN_TEXTS}. Add more."
            )
        return self


def text_inputs(file: UserFile, options: TextSettings) -> TextInputs:
    file = file.with_missing(options.missing)
    is_edits_file = all(_find_column(file, name) for name in (EDITED, "concept", "value"))
    if is_edits_file or _find_column(file, MODEL_LABELLED):
        file = replace(file, cells=without_formula_guards(file.cells))
    is_only_column = file.cells.shape[1] == 1 and options.text == TextSettings.text
    column = file.cells.columns[0] if is_only_column else file.column(options.text)
    texts = _texts(file, column).dropna()
    asked = _concepts(file, options.concepts or [], column)
    labelled = [name for name in asked if name in file.cells]
    labels = pd.DataFrame({name: _labels(file, name) for name in labelled}, file.cells.index)
    inputs = TextInputs(
        rows=len(file.cells),
        lines=dict(zip(texts[::-1], texts.index[::-1], strict=True)),
        labels=_by_text(labels.loc[texts.index], texts),
        notes=(*file.notes, f"The texts are in the column {column!r}."),
        labelled_earlier=_labelled_earlier(file, labelled),
        chosen=_chosen(texts, options.row or []),
    )
    if blank := inputs.rows - len(texts):
        inputs = inputs.with_notes(f"{blank:,} row(s) have no text, and were left out.")
    for name in labelled:
        if ABSENT in inputs.labels[name].array and ABSENT not in file.labels(name).array:
            inputs = inputs.with_notes(
                f"{name!r} has one value, so a blank was read as {ABSENT!r}."
            )

    counterfactual = options.counterfactual or _find_column(file, "counterfactual")
    if is_edits_file and not counterfactual and not labelled:
        counterfactual = EDITED
    if counterfactual:
        inputs = _with_edits(inputs, file, options, texts, file.column(counterfactual), list(asked))
    elif options.edited or options.value:
        raise InputError("--edited and --value describe edits. Add --counterfactual COLUMN.")
    else:
        inputs = _with_labels(inputs, file, options, asked)
        if repeats := len(texts) - texts.nunique():
            inputs = inputs.with_notes(
                f"{repeats:,} row(s) repeat a text, which counts once, with its commonest labels."
            )
    return _sampled(inputs.checked(), options)


def _chosen(texts: pd.Series, lines: list[Any]) -> dict[Any, str]:
    if len(set(lines)) > MAX_EXAMPLES:
        raise InputError(f"--row can name {MAX_EXAMPLES} texts at most.")
    if absent := [line for line in lines if line not in texts.index]:
        raise InputError(
            f"There is no text in row {absent[0]!r}. Give --row a line of the file, or a label of "
            "the DataFrame's index."
        )
    return {line: texts.at[line] for line in lines}


def _find_column(file: UserFile, name: str) -> str | None:
    return next((column for column in file.cells if fold(column) == fold(name)), None)


def _labelled_earlier(file: UserFile, concepts: list[str]) -> tuple[str, ...]:
    column = _find_column(file, MODEL_LABELLED)
    cells = file.text(column).unique() if column else []
    named = {fold(name) for cell in cells for name in cell.split(",")}
    return tuple(name for name in concepts if fold(name) in named)


def _texts(file: UserFile, column: str) -> pd.Series:
    texts = file.text(column).str.replace("\r\n", "\n")
    return texts.mask(texts.str.lower().isin(file.missing))


def _concepts(file: UserFile, given: list[str], text: str) -> dict[str, tuple[str, ...]]:
    """Each concept, by its column's name if it has one, with any values given after "="."""
    concepts: dict[str, tuple[str, ...]] = {}
    for option in given:
        # A column's own name may hold a comma or "=".
        parts = [option] if _find_column(file, option) else option.split(",")
        for part in filter(str.strip, parts):
            name, _, listed = (part, "", "") if _find_column(file, part) else part.partition("=")
            name = _find_column(file, name) or " ".join(name.split())
            values = tuple(dict.fromkeys(filter(None, map(fold, listed.split("/")))))
            if fold(name) in ("", "text", fold(text)):
                raise InputError(f"{part!r} cannot be a concept. Name something that a text has.")
            if values and name in file.cells:
                raise InputError(f"The column {name!r} has its own values. Leave out ={listed}.")
            _check_values(name, len(values))
            if fold(name) not in map(fold, concepts):
                concepts[name] = values
    _check_concepts(len(concepts))
    return concepts


def _check_concepts(count: int) -> None:
    if count > MAX_CONCEPTS:
        raise InputError(
            f"There are {count:,} concepts, and the limit is {MAX_CONCEPTS}. "
            "Choose some with --concepts."
        )


def _labels(file: UserFile, column: str) -> pd.Series:
    labels = file.labels(column)
    _check_values(column, labels.nunique())
    return labels.fillna(ABSENT) if labels.nunique() == 1 else labels


def _by_text(labels: pd.DataFrame, texts: pd.Series) -> pd.DataFrame:
    """A row for each distinct text, with its commonest label for each concept."""
    commonest = {}
    for name in labels:
        votes = pd.DataFrame({"text": texts, "label": labels[name]}).value_counts().reset_index()
        votes = votes.sort_values(["count", "label"], ascending=[False, True])
        commonest[name] = votes.drop_duplicates("text").set_index("text")["label"]
    return pd.DataFrame(commonest, index=pd.Index(texts.unique()))


def _with_labels(
    inputs: TextInputs, file: UserFile, options: TextSettings, asked: dict[str, tuple[str, ...]]
) -> TextInputs:
    if not asked and (options.proxy or options.zero_shot or options.pairs):
        raise InputError(
            "A proxy, --zero-shot and --pairs need concepts. Name them, as in --concepts "
            f"food,service. They may be columns of labels; the file has {', '.join(file.cells)}."
        )
    if not asked:
        return inputs
    to_label = {name: values for name, values in asked.items() if name not in inputs.labels}
    if to_label and not (options.zero_shot or options.labeller):
        try:
            file.column(next(iter(to_label)))
        except InputError as error:
            raise InputError(f"{error} To have a model label it, add --zero-shot.") from None
    if not to_label and (blank := inputs.labels.isna().all(axis=1)).any():
        inputs = inputs.without(inputs.labels.index[blank])
        inputs = inputs.with_notes(f"{blank.sum():,} text(s) have no label, and were left out.")
    for name in inputs.checked().labels:
        if inputs.labels[name].nunique() < 2:
            raise InputError(
                f"The concept {name!r} has fewer than two values, so nothing can be changed. "
                "Label texts with another value, or leave it out of --concepts."
            )
    return replace(inputs, to_label=to_label)


def _with_edits(
    inputs: TextInputs,
    file: UserFile,
    options: TextSettings,
    texts: pd.Series,
    column: str,
    asked: list[str],
) -> TextInputs:
    edits = pd.DataFrame({"text": texts, "counterfactual": _texts(file, column)}).dropna()
    edits = edits[edits["text"] != edits["counterfactual"]]
    replace(inputs, edits=edits).checked()
    if edited := options.edited or _find_column(file, "concept"):
        edits["concept"] = _required(file, file.column(edited), edits.index)
        if asked:
            chosen = [choose(name, edits["concept"].unique(), "concept") for name in asked]
            edits = edits[edits["concept"].isin(chosen)]
    elif len(asked) == 1:
        edits["concept"] = asked[0]
    else:
        raise InputError(
            f"Nothing says which concept each edit in {column!r} changes. Name a column that does "
            "with --edited, or give --concepts a single name."
        )
    _check_concepts(edits["concept"].nunique())
    new = options.value or _find_column(file, "value")
    old = _find_column(file, "base_value")
    edits["base_value"] = file.labels(old) if old else pd.Series(dtype="str")
    edits["value"] = _required(file, file.column(new), edits.index) if new else EDITED
    parts = [
        _with_values(file, str(name), part, bool(new)) for name, part in edits.groupby("concept")
    ]
    edits = pd.concat(parts).sort_index().drop_duplicates()

    notes = [f"The counterfactuals are in the column {column!r}."]
    if not new:
        notes.append(
            "No column gives each edit's new value (--value names one). It is taken to be the "
            f"other value of a concept that has two, and is otherwise called {EDITED!r}."
        )
    if unused := len(texts) - len(edits):
        notes.append(
            f"{unused:,} row(s) were left out, as they repeat a pair, edit another concept, or "
            "have no counterfactual that differs from the text."
        )
    lines = dict(zip(edits["counterfactual"], edits.index, strict=True)) | inputs.lines
    return replace(inputs, edits=edits, lines=lines, labels=inputs.labels.iloc[:0]).with_notes(
        *notes
    )


def _required(file: UserFile, column: str, lines: pd.Index) -> pd.Series:
    labels = file.labels(column)[lines]
    if labels.isna().any():
        raise InputError(
            f"Line {labels.isna().idxmax()} has a counterfactual, and nothing in the column "
            f"{column!r}. Fill it in, or delete the row."
        )
    return labels


def _with_values(file: UserFile, concept: str, edits: pd.DataFrame, given: bool) -> pd.DataFrame:
    """One concept's edits, with the values before and after as far as the file gives them."""
    old = edits["base_value"]
    new = edits["value"]
    known = old.dropna()
    if column := _find_column(file, concept):
        known = _labels(file, column).dropna()
        old = old.fillna(known)
    if not given and len(both := known.unique()) == 2:
        new = old.map(dict(zip(both, both[::-1], strict=True))).fillna(EDITED)
    spelling = usual_spellings(Counter([*old.dropna(), *new]), missing=(), kept=())
    _check_values(concept, len(set(spelling.values())))
    old, new = old.map(spelling), new.map(spelling)
    # A label that equals the new value describes the counterfactual, and not the text.
    return edits.assign(base_value=old.mask(old == new).astype("str"), value=new)


def _sampled(inputs: TextInputs, options: TextSettings) -> TextInputs:
    most = options.max_texts or (MAX_TEXTS_TO_LABEL if inputs.to_label else MAX_TEXTS)
    table = inputs.labels if inputs.edits is None else inputs.edits
    if len(table) <= most:
        return inputs
    kinds = [[name] for name in table] if inputs.edits is None else [["concept", "value"]]
    order = np.random.default_rng(options.seed).permutation(len(table))
    kept = table.iloc[np.sort(order[first_rows(table.iloc[order], kinds, most)])]
    note = (
        f"A sample of {most:,} of the {len(table):,} usable rows was taken, which keeps some of "
        "every value. --max-texts takes more."
    )
    inputs = replace(inputs, labels=kept) if inputs.edits is None else replace(inputs, edits=kept)
    return inputs.with_notes(note)


def first_rows(table: pd.DataFrame, kinds: list[list[str]], most: int) -> np.ndarray:
    """The places of `most` rows: the first few with each value of each kind, and then the first."""
    ranks = [table.groupby(names).cumcount().fillna(np.inf) for names in kinds]
    rank = np.min([np.full(len(table), _SAMPLED_FIRST), *ranks], axis=0)
    return np.sort(rank.argsort(kind="stable")[:most])


def _check_values(concept: str, count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(
            f"The concept {concept!r} has {count:,} values, and the limit is {MAX_VALUES}. "
            "Group them into fewer, such as low, middle and high."
        )

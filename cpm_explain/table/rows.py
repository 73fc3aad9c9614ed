"""The rows that a report shows, real or made up: examples, and an edit for each finding."""

from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic import CMIC
from cpm_core.cmic.beyond.interventions import Experiment
from cpm_core.cmic.predictions import OutputType
from cpm_core.names import choose, fold
from cpm_explain.reading.source import Source
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.made_up import ORDINARY_ROWS, made_up_rows
from cpm_explain.table.masking import Mask, cell
from cpm_explain.table.one_row import RowExplainer
from cpm_explain.table.options import TableSettings
from cpm_explain.table.summary import Driver, Edit, Example

_MOST_NAMED = 12  # Of the columns in one reason.


class ShownRows:
    """With `quote` they are the real ones. With no model to ask, none can be made up."""

    def __init__(self, cmic: CMIC, mask: Mask, members: pd.DataFrame, quote: bool) -> None:
        self.cmic = cmic
        self.mask = mask
        self.real = self.shown = mask.inputs
        self.members = members
        self.quote = quote
        self.is_made_up = False
        if not quote and (model := self.real.model) is not None:
            self.is_made_up = True
            self.shown = made_up_rows(self.real, members, mask)
            self.members = cmic.transform(self.shown.X).astype(bool)
            output = OutputType(cmic.classes_)
            self._experiment = Experiment(
                model, output, self.shown.X, self.real.together, np.random.default_rng(0)
            )
            self._trials: dict[str, Any] = {}

    def examples(
        self, asked: list[Any], fixed: list[str], drivers: list[Driver], settings: TableSettings
    ) -> list[Example]:
        """The real rows that were `asked` for, or else a few ordinary ones."""
        source, lines = self.real, asked
        if not asked and (self.quote or self.is_made_up):
            some = self.members.head(ORDINARY_ROWS) if self.is_made_up else self.members
            source, lines = self.shown, _ordinary(self.shown, some, settings.examples)
        if not lines:
            return []
        places = source.X.index.get_indexer(pd.Index(lines))
        X, answers = source.X.iloc[places], source.predictions.iloc[places]
        found: list[Any] = [{"reasons": [], "changes": [], "searched": None}] * len(lines)
        if source.model is not None:
            explainer = RowExplainer(self.real, X, answers, self.mask, settings.seed)
            found = explainer.explain(fixed, drivers, is_asked=bool(asked))
        members = self.cmic.transform(X).astype(bool)
        examples = []
        for i, (line, example) in enumerate(zip(lines, found, strict=True)):
            named = {name for one in example["reasons"] for name in one["columns"][:_MOST_NAMED]}
            named |= {name for one in example["changes"] for name in one["cells"]}
            names = [name for name in X if name in named or name in self.mask.names]
            own = {
                "prediction": self.mask.answer(answers.iloc[i]),
                "cells": {name: self._cell(X[name], i, source is self.real) for name in names},
                "concepts": members.columns[members.iloc[i]].tolist(),
            }
            examples.append(({"line": line} if source is self.real else {}) | own | example)
        return examples

    def _cell(self, cells: pd.Series, row: int, is_real: bool) -> str:
        if is_real:
            return cell(cells.iloc[row])
        if cells.name not in self.mask.names:  # Only those were rounded when the row was made.
            self.mask.blurred(cells.iloc[[row]])
        return self.mask.cell(cells.name, cells.iloc[row])

    def edit(self, effect: dict[Any, Any]) -> Edit | None:
        """For a row of `effects_`, a typical edit."""
        if pd.isna(effect["example"]):
            return None
        real = self.cmic.edits_.loc[effect["example"]]
        if (chosen := self._made_up_edit(effect) if self.is_made_up else real) is None:
            return None
        pair = self.shown.X.iloc[[chosen["row"], chosen["donor"]]]
        cells = [[c, *(self.mask.cell(c, one) for one in pair[c])] for c in effect["columns"]]
        edit: Any = {} if self.is_made_up else {"line": pair.index[0], "donor_line": pair.index[1]}
        edit |= {key: self.mask.answer(chosen[key]) for key in ("before", "after")}
        return edit | {"has": chosen["has"], "cells": [one for one in cells if one[1] != one[2]]}

    def _made_up_edit(self, effect: dict[Any, Any]) -> pd.Series | None:
        """Of those that go the effect's way, the nearest to it that switches the concept on."""
        if self.members[effect["concept"]].nunique() < 2:
            return None
        if effect["concept"] not in self._trials:  # One serves every class.
            members = self.members[effect["concept"]].to_numpy()
            self._trials[effect["concept"]] = self._experiment.intervene(members, effect["columns"])
        edits, responses = self._trials[effect["concept"]]
        changes = responses[self._experiment.output.names.index(effect["outcome"])].changes
        against = changes * effect["intervention"] <= 0
        best = np.lexsort([np.abs(changes - effect["intervention"]), edits["has"], against])[0]
        return None if against[best] else edits.iloc[best]


def fixed_in_file(source: Source, settings: TableSettings) -> list[str]:
    """The model may read only what is computed from these, so the table must keep them."""
    wanted = set(map(fold, _fixed_names(source, settings))) if settings.prediction is None else ()
    return [name for name in source.file.cells if fold(name) in wanted]


def fixed_columns(source: Source, inputs: TableInputs, settings: TableSettings) -> list[str]:
    """Each of --fixed is a column, or the name that some dummy columns share."""
    if not settings.fixed:
        return []
    named = {group.name: group.columns for group in inputs.together.things}
    named |= {name: (name,) for name in source.file.cells}
    chosen = (named[choose(name, named, "column")] for name in _fixed_names(source, settings))
    return list(dict.fromkeys(str(name) for some in chosen for name in some if name in inputs.X))


def _fixed_names(source: Source, settings: TableSettings) -> list[str]:
    texts = map(str, settings.fixed or ())
    return [name for t in texts for name in ([t] if t in source.file.cells else t.split(","))]


def _ordinary(inputs: TableInputs, members: pd.DataFrame, count: int) -> list[Any]:
    """Ordinary rows with unlike predictions: for each class, the commonest sets of concepts."""
    predictions = inputs.predictions.head(len(members))
    if inputs.numeric:
        lines = predictions.sort_values(kind="stable").index
        places = np.linspace(0.9, 0.1, count) * len(lines)
        return list(dict.fromkeys(lines[places.astype(int)]))
    # The extra column is there to be hashed when no concept was found.
    concepts = pd.util.hash_pandas_object(members.assign(_=0), index=False)
    rows = pd.DataFrame({"class": predictions, "concepts": concepts})
    rows["size"] = rows.groupby(["class", "concepts"]).transform("size")
    rows = rows.drop_duplicates().sort_values("size", ascending=False, kind="stable")
    rows["turn"] = rows.groupby("class").cumcount()
    return rows.sort_values(["turn", "size"], kind="stable").index[:count].tolist()


def edits_table(cmic: CMIC, inputs: TableInputs) -> pd.DataFrame:
    """Every edit that was made, with rows named as the user knows them."""
    edits = cmic.edits_
    return pd.DataFrame(
        {
            "edit": edits.index,
            "concept": edits["concept"],
            "line": inputs.X.index[edits["row"].to_numpy(int)],
            "donor_line": inputs.X.index[edits["donor"].to_numpy(int)],
            "has": edits["has"],
            "before": edits["before"].map(inputs.output.spell),
            "after": edits["after"].map(inputs.output.spell),
        }
    )

"""The rows that a report shows, real or made up: examples, and an edit for each finding."""

from typing import Any

import numpy as np
import pandas as pd

from cpm_core.cmic import CMIC
from cpm_core.cmic.beyond.interventions import Experiment
from cpm_core.cmic.predictions import OutputType
from cpm_explain.table.inputs import TableInputs
from cpm_explain.table.made_up import ORDINARY_ROWS, made_up_rows
from cpm_explain.table.masking import Mask, cell
from cpm_explain.table.summary import Edit, Example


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

    def examples(self, asked: list[Any], count: int) -> list[Example]:
        """The real rows that were `asked` for, or else `count` ordinary ones."""
        if asked:
            return [self._example(self.real, line) for line in asked]
        if not (self.quote or self.is_made_up):
            return []
        some = self.members.head(ORDINARY_ROWS) if self.is_made_up else self.members
        return [self._example(self.shown, line) for line in _ordinary(self.shown, some, count)]

    def _example(self, source: TableInputs, line: Any) -> Example:
        mask = self.mask
        own = (lambda _, value: cell(value)) if source is self.real else mask.cell
        row = source.X.iloc[[source.X.index.get_loc(line)]]
        switches: list[Any] = []
        if source is self.shown and source.model is not None:
            switches = self.cmic.explain_row(source.X, line).to_dict("records")
        elif source.model is not None:  # Its new cells must not be other people's.
            with_donors = pd.concat([row, self.shown.X], ignore_index=True)
            switches = self.cmic.explain_row(with_donors, 0).to_dict("records")
        for switch in switches:
            changes = switch["cells"].items()
            switch["cells"] = [[c, own(c, old), mask.cell(c, new)] for c, (old, new) in changes]
            switch |= {key: mask.answer(switch[key]) for key in ("before", "after")}
        has = self.cmic.transform(row).astype(bool).iloc[0]
        example: Example = {
            "prediction": mask.answer(source.predictions.loc[line]),
            "cells": {str(name): own(name, row[name].iloc[0]) for name in mask.names},
            "concepts": has.index[has].tolist(),
            "switches": switches,
        }
        return {"line": line, **example} if source is self.real else example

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

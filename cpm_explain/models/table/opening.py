"""What a model of a table is. Only here is the user's object looked at, and only once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from cpm_core.cmic.predictions import TableModel
from cpm_explain.models import boosters
from cpm_explain.models.table.trained_values import parts


class OpenedModel(TableModel):
    """A model that is asked with the report's table, which may have other columns and names.

    `kind` is "classes" or "number" if the model says which it predicts, and else "auto". `width`
    is the number of its columns, and `trees` are the boosters in it. `inputs.connect` sets
    `headings`, which maps each column that the model gets to the name that it gets it by.
    """

    def __init__(self, model: Any, like: Any = None) -> None:
        last = model.steps[-1][1] if hasattr(model, "steps") else model
        self.name = getattr(last, "__name__", type(last).__name__)
        self.trees = list(_boosters_in(model))
        self.is_booster = boosters.booster_of(model) is not None
        self.kind = "auto"
        self.notes: list[str] = []
        if boosters.booster_of(model) is model:
            model = boosters.BoosterModel(model)
            self.name = boosters.LIBRARIES[model.library]
            self.kind = "classes" if hasattr(model, "classes_") else "number"
            self.notes = model.notes
        elif isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model)):
            self.kind = "classes" if is_classifier(model) else "number"
        super().__init__(model, like)
        self.model = model
        self.width = getattr(model, "n_features_in_", None)
        self.classes = np.asarray(getattr(model, "classes_", ())).tolist()
        self.probabilities = self.asking(model, "predict_proba") if self.classes else None
        self.headings: dict[str, Any] = {}

    def given(self, frame: pd.DataFrame) -> Any:
        if self.headings:
            frame = frame[list(self.headings)].rename(columns=self.headings)
        return super().given(frame)


def _boosters_in(model: Any) -> Iterator[Any]:
    # A frozen estimator passes on its booster, but is not itself from either library.
    if (own := boosters.booster_of(model)) is not None:
        yield own
    else:
        for part in parts(model):
            yield from _boosters_in(part)

"""What a model of a table is. Only here is the user's object looked at, and only once."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from cpm_core.cmic.predictions import TableModel
from cpm_core.errors import InputError
from cpm_explain.models import boosters
from cpm_explain.models.table.trained_values import parts


class OpenedModel(TableModel):
    """A model that is asked with the report's table, which may have other columns and names.

    `width` is the number of its columns, and `trees` are the boosters in it. `inputs.connect` sets
    `headings`, which maps each column that the model gets to the name that it gets it by, and
    `spellings`, which turn the table's numbers and dates back into the text that it parses itself.
    """

    def __init__(self, model: Any, like: Any = None) -> None:
        last = model.steps[-1][1] if hasattr(model, "steps") else model
        self.name = getattr(last, "__name__", type(last).__name__)
        self.trees = list(_boosters_in(model))
        self.is_booster = boosters.booster_of(model) is not None
        self.notes: list[str] = []
        if boosters.booster_of(model) is model:
            model = boosters.BoosterModel(model)
            self.name = boosters.LIBRARIES[model.library]
            self.notes = model.notes
        super().__init__(model, like)
        self.width = getattr(model, "n_features_in_", None)
        if self.width == 0:  # As CatBoost's is after unpickling.
            self.width = len(getattr(model, "feature_names_", ()))
        self.margins = self.asking(model, "decision_function")
        self._predict_proba: Any = self.asking(model, "predict_proba")
        self.has_probabilities = bool(self.classes and self._predict_proba)
        # With this objective, XGBoost's predict_proba returns the margin.
        objective = getattr(getattr(last, "best_estimator_", last), "objective", None)
        self._needs_expit = objective == "binary:logitraw"
        self.headings: dict[str, Any] = {}
        self.spellings: dict[str, pd.Series] = {}

    def own_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        are_ready = list(self.headings.items()) == [(name, name) for name in frame]
        if self.headings and (self.spellings or not are_ready):
            frame = frame[list(self.headings)]
            for name, spelled in self.spellings.items():
                try:
                    frame[name] = spelled.loc[frame[name]].set_axis(frame.index)
                except KeyError:
                    raise InputError(
                        f"The model reads {name!r} as the file spells it, so it can be asked only "
                        "about values that the file has."
                    ) from None
            frame = frame.rename(columns=self.headings)
        return super().own_columns(frame)

    def probability(self, frame: pd.DataFrame, of_class: Any) -> np.ndarray:
        answers = self._predict_proba(frame)
        if isinstance(answers, pd.DataFrame) and set(answers) == set(self.classes):
            answers = answers[self.classes]
        table = np.asarray(answers, float).reshape(len(frame), -1)
        if self._needs_expit:
            table = expit(table[:, -1:])
        if table.shape[1] == 1:
            table = np.hstack([1 - table, table])
        if table.shape[1] != len(self.classes):
            raise InputError(
                f"The model has {len(self.classes)} classes, and predict_proba() gives "
                f"{table.shape[1]} numbers for each row. Use --output label."
            )
        return table[:, self.classes.index(of_class)]


def _boosters_in(model: Any) -> Iterator[Any]:
    # A frozen estimator passes on its booster, but is not itself from either library.
    if (own := boosters.booster_of(model)) is not None:
        yield own
    else:
        for part in parts(model):
            yield from _boosters_in(part)

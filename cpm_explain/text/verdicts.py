"""Whether the edits of a concept moved the model, beyond chance and beyond their control edits."""

import numpy as np
import pandas as pd

from cpm_explain.models.text.answers import CLASSES, SCORE, Answers
from cpm_explain.text.averages import CHANGE, by_text
from cpm_explain.text.intervals import at_least, margin

# From the strongest claim to the weakest.
VERDICTS = CLEAR, SOME_TEXTS, SMALL, UNCLEAR, NOTHING = (
    "clear",
    "in some texts",
    "small",
    "unclear",
    "nothing",
)
SMALL_EFFECT = 0.05  # in probability, or as a share of a score's range
COLUMNS = ["verdict", "at_least", "edits", "changed", "gained", "lost", "moved", "control"]


def judged(edits: pd.DataFrame, answers: Answers) -> pd.DataFrame:
    """A row for each change and class. A change's control edits count once all have an answer."""
    small = SMALL_EFFECT * (answers.spread if answers.kind == SCORE else 1)
    classes = 1 if answers.kind == CLASSES and len(answers.classes) == 2 else len(answers.classes)
    edits = edits.fillna({"base_value": ""})
    changes = edits.drop_duplicates(CHANGE)["concept"].value_counts()
    rows = []
    for change, some in edits.groupby(CHANGE):
        tried = classes * changes[change[0]]  # A concept's finding is the firmest of these.
        moves = by_text(answers.changes(some), some)
        least = at_least(moves, tried)
        control = np.full(len(answers.classes), np.nan)
        is_beyond = np.full(len(answers.classes), True)
        checked = some[some["control"].isin(answers.table.index) & some["is_checked"]]
        if len(checked):
            edited = answers.changes(checked)
            alone = answers.changes(checked.assign(counterfactual=checked["control"]))
            control = alone.mean(axis=0)
            net = (edited - alone) * np.sign(moves.mean(axis=0))
            least = np.minimum(least, net.mean(axis=0) - margin(net, tried))
            further = np.abs(edited) - np.abs(alone)
            is_beyond = further.mean(axis=0) > margin(further, tried)
        for column, name in enumerate(answers.classes):
            own = moves[:, column]
            flips = answers.flip_counts(some, column)
            has_moved = flips["changed"] > 0 or np.abs(own).max() >= 2 * small
            has_flips_or_moves = flips["gained"] or flips["lost"] or np.abs(own).mean() >= small
            tests = {
                CLEAR: least[column] > 0 and abs(own.mean()) >= small,
                SOME_TEXTS: is_beyond[column] and has_flips_or_moves,
                SMALL: least[column] > 0,
                UNCLEAR: has_moved or at_least(own) > 0,
            }
            figures = {
                "class": name,
                "effect": own.mean(),
                "margin": margin(own),
                "verdict": next((verdict for verdict in tests if tests[verdict]), NOTHING),
                "at_least": max(least[column], 0),
                "edits": len(some),
                "moved": np.abs(own).mean(),
                "control": control[column],
            }
            rows.append(dict(zip(CHANGE, change, strict=True)) | figures | dict(flips))
    return pd.DataFrame(rows, columns=[*CHANGE, "class", "effect", "margin", *COLUMNS])


def one_class_each(effects: pd.DataFrame, output: str, classes: list[str]) -> pd.DataFrame:
    """One row for each change, the largest first.

    Its class is the last of two, or the one that gains most. Labels and scores need not add up to
    1, so there it is the one that moves most.
    """
    size = effects["effect"].fillna(effects.get("in_pairs", 0))
    effects = effects.assign(size=size if output == CLASSES else size.abs())
    if output == CLASSES and len(classes) == 2:
        effects = effects[effects["class"] == classes[1]]
    effects = _by_verdict(effects.sort_values("size", ascending=False, kind="stable"))
    effects = effects.drop_duplicates(CHANGE)
    effects = effects.sort_values("size", key=abs, ascending=False, kind="stable")
    return effects.sort_values("effect", key=pd.isna, kind="stable")


def leading(changes: pd.DataFrame) -> pd.DataFrame:
    """Of `one_class_each`, the change that each edited concept's finding is about."""
    edited = changes[changes["verdict"].notna()]
    edited = edited.sort_values(["at_least", "changed", "moved"], ascending=False, kind="stable")
    firmest = _by_verdict(edited).drop_duplicates("concept")
    return _by_verdict(firmest.sort_values("effect", key=abs, ascending=False, kind="stable"))


def _by_verdict(effects: pd.DataFrame) -> pd.DataFrame:
    ranks = {verdict: rank for rank, verdict in enumerate(VERDICTS)}
    return effects.sort_values("verdict", key=lambda column: column.map(ranks), kind="stable")

"""Which of a model's outputs is which class: by --classes, and by its own predict()."""

import re

import pandas as pd

from cpm_core.errors import InputError
from cpm_core.names import fold

_NUMBER = re.compile(r"(?:label_)?(-?\d+)")
_AS_NUMBERS = {"no": "0", "false": "0", "yes": "1", "true": "1"}
_MOST_CONTRARY = 0.2  # of the texts; a rare class may be so by chance


def renamed(own: list[str], names: list[str], may_lack_some: bool = False) -> dict[str, str]:
    """The one of `names` for each of the model's `own` classes, in any order and letter case.

    Order counts only where the model merely numbers its classes. `own` may lack some if it is
    only the labels that have been seen.
    """
    spelling = {fold(name): name for name in names}
    matched = {name: spelling[fold(name)] for name in own if fold(name) in spelling}
    if len(matched) == len(own):
        return matched
    numbers = _numbers(own)
    if numbers and len(own) == len(names):
        return dict(zip(sorted(own, key=numbers.__getitem__), names, strict=True))
    if numbers and may_lack_some and set(numbers.values()) <= set(range(len(names))):
        return {name: names[number] for name, number in numbers.items()}
    unmatched = [name for name in own if name not in matched]
    unused = [name for name in names if name not in matched.values()]
    if not numbers and len(unmatched) == len(unused) == 1:
        return matched | {unmatched[0]: unused[0]}
    raise InputError(
        f"--classes has {', '.join(names)}, and the model's classes are {', '.join(own[:20])}. "
        "Give the model's own names in any order, or one for each number, or leave out --classes."
    )


def _numbers(names: list[str]) -> dict[str, int]:
    """Empty unless each name is a number, or like LABEL_0, True or yes."""
    found = {name: _NUMBER.fullmatch(_AS_NUMBERS.get(fold(name), fold(name))) for name in names}
    numbers = {name: int(match[1]) for name, match in found.items() if match}
    return numbers if len(numbers) == len(names) else {}


def own_decisions(
    table: pd.DataFrame, predicted: pd.Series
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The probabilities, and the column that predict() chooses for each text, if it chooses."""
    # Whatever the threshold, a class is likelier than usual in the texts that are given it.
    usual = table.mean() if predicted.nunique() > 1 else 0
    lifts = table.groupby(predicted.to_numpy()).mean() - usual
    if named := [name for name in lifts.index if name in table]:
        contrary = [name for name in named if lifts.at[name, name] < 0]
        is_likeliest = (predicted == table.idxmax(axis=1)).all()
        if not is_likeliest and predicted.isin(contrary).mean() > _MOST_CONTRARY:
            raise InputError(
                f"The model's predict() gives {contrary[0]!r} to texts in which predict_proba() "
                "finds that class less likely. See that classes_ is in the order of its columns, "
                "or pass whichever of the two methods you rely on as the model."
            )
        return table, predicted
    columns = lifts.idxmax(axis=1)
    if not columns.is_unique:  # predict() gives amounts, and no classes.
        return table, None
    if len(columns) == table.shape[1] and _numbers(list(table.columns)):
        return table.rename(columns=dict(zip(columns, columns.index, strict=True))), predicted
    return table, predicted.map(columns)

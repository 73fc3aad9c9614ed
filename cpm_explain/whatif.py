"""`cpm whatif`: one text's prediction, and the effect of every concept change on it."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from cpm_core.proxy.fitting.estimator import CausalProxy

LEVEL = 0.9


def star_values(classes: list[str]) -> np.ndarray | None:
    """The stars that each class stands for, if the classes are named like "4 stars"."""
    matches = [re.fullmatch(r"(\d+) stars?", name.strip().lower()) for name in classes]
    return np.array([float(match[1]) for match in matches if match]) if all(matches) else None


def answer(proxy: "CausalProxy", text: str) -> dict[str, Any]:
    """Each `stars` is an expected rating or a change in it, and None unless classes are ratings."""
    classes = proxy.classes_
    stars = star_values(classes)
    level = LEVEL if proxy.calibrated else None
    before = proxy.black_box_proba([text])[0]
    table = proxy.what_if([text], level)
    effects, bounds = np.hsplit(table.to_numpy(), [len(classes)])

    def rating(vector: np.ndarray) -> float | None:
        return None if stars is None else float(vector @ stars)

    return {
        "text": text,
        "classes": classes,
        "prediction": classes[before.argmax()],
        "probabilities": before.tolist(),
        "stars": rating(before),
        "level": level,
        "effects": [
            {
                "concept": concept,
                "value": value,
                "prediction": classes[(before + effect).argmax()],
                "effect": effect.tolist(),
                "stars": rating(effect),
                "bound": float(bound[0]) if len(bound) else None,
            }
            for (_, concept, value), effect, bound in zip(table.index, effects, bounds, strict=True)
        ],
    }


def in_words(result: dict[str, Any]) -> str:
    """The result of `answer`, as a sentence and a table."""
    effects = pd.DataFrame(result["effects"])
    probability = max(result["probabilities"])
    opening = f"The black box says {result['prediction']}, with probability {probability:.2f}."
    table = effects[["concept", "value", "prediction"]]
    table = table.set_axis(["if", "were", "it would say"], axis=1)
    if result["stars"] is not None:
        opening += f" Its expected rating is {result['stars']:.2f} stars."
        table["stars"] = effects["stars"]
    table[[f"P({name})" for name in result["classes"]]] = effects["effect"].tolist()
    closing = ""
    if result["level"] is not None:
        table["±"] = effects["bound"].map("{:.2f}".format)
        closing = (
            f"\n\nFor edits like those that it was checked on, {result['level']:.0%} of true "
            "changes in the probabilities are within ±."
        )
    shown = table.to_string(index=False, float_format="{:+z.2f}".format)
    return f"{opening}\nThe proxy estimates these changes:\n\n{shown}{closing}"
